"""`AnnData` objects in memory. The anndata package itself is never imported."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from epiarbor.io.counts.cells import CellMatrix, chosen_layer, no_column, no_layer
from epiarbor.io.counts.compressed import compressed_sums, dense_sums
from epiarbor.io.counts.features import TYPE_COLUMNS, described_features
from epiarbor.runtime.arrays import Floats32, Ints32
from epiarbor.runtime.errors import InputError


@runtime_checkable
class AnnData(Protocol):
    """What is used of an `anndata.AnnData`."""

    @property
    def obs_names(self) -> Any: ...
    @property
    def var_names(self) -> Any: ...
    @property
    def obs(self) -> Any: ...
    @property
    def var(self) -> Any: ...


class CellsInMemory(CellMatrix):
    """An `AnnData`, a view of one, or one that is backed by a file."""

    name = "the AnnData"
    reading = "an AnnData"

    def __init__(self, cells: Any, layer: str | None) -> None:
        if not hasattr(cells.obs, "columns"):
            raise InputError("give SnapATAC2's data as the name of its file, or `.to_memory()`.")
        self._obs = cells.obs
        layers = [name for name in cells.layers if name is not None]
        layer = chosen_layer(layer, layers)
        if layer is not None:
            self.reading = f"the layer {layer} of an AnnData"
        self._matrix = cells.X if layer is None else cells.layers.get(layer)
        if self._matrix is None:
            raise no_layer(self.name, layer, layers)
        self.barcodes = _as_text(cells.obs_names)
        types = [_as_text(cells.var[name]) for name in TYPE_COLUMNS if name in cells.var]
        self.features, self.is_peak = described_features(
            _as_text(cells.var_names),
            types[0] if types else None,
            list(map(str, cells.var.columns)),
            lambda name: _as_text(cells.var[name]),
        )

    def annotation(self, column: str, option: str) -> pl.Series:
        if column not in self._obs.columns:
            raise no_column(self.name, column, option, list(map(str, self._obs.columns)))
        return _as_text(self._obs[column])

    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        matrix, features = self._matrix, len(self.is_peak)
        layout = getattr(matrix, "format", None)
        if layout is None:
            return dense_sums(matrix, features, groups, count)
        if hasattr(matrix, "group"):
            stored = matrix.group
            parts = stored["indptr"], stored["indices"], stored["data"]
        else:
            matrix = matrix if layout in ("csr", "csc") else matrix.tocsr()
            parts = matrix.indptr, matrix.indices, matrix.data
        return compressed_sums(parts, matrix.format == "csr", features, groups, count)


def _as_text(column: Any) -> pl.Series:
    """A pandas column or index, with null for what is missing."""
    text = pl.Series([str(cell) for cell in column.tolist()], dtype=pl.String)
    return text.scatter(np.flatnonzero(column.isna()), None)
