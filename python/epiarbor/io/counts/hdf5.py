"""Matrices of cells in HDF5 files: anndata's `.h5ad`, and the `.h5` of 10x Genomics."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from epiarbor.io.counts.cells import CellMatrix, chosen_layer, no_column, no_layer
from epiarbor.io.counts.compressed import compressed_sums, dense_sums
from epiarbor.io.counts.features import TYPE_COLUMNS, described_features
from epiarbor.io.tables.text import PathLike, Source
from epiarbor.runtime.arrays import Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.runtime.parallel import located

if TYPE_CHECKING:
    import h5py

MAGIC = b"\x89HDF\r\n\x1a\n"


def open_hdf5(path: PathLike, layer: str | None) -> CellMatrix:
    """The cells of a file, by what it holds and whatever its name."""
    name = os.fspath(path)
    with _opened(name) as file:
        Source.of_file(name)
        if "mod" in file:
            raise InputError(
                f"{name}: is a MuData file, with {listed(file['mod'])}. Write the part that has "
                "the peaks to an .h5ad file, as with mdata['atac'].write('atac.h5ad')."
            )
        if "obs" in file and "var" in file:
            return _H5ad(name, file, layer)
        if "matrix/barcodes" not in file:
            raise InputError(f"{name}: is neither an .h5ad file nor a matrix of 10x Genomics.")
        if layer is not None:
            raise no_layer(name, layer, [])
        return _TenX(name, file["matrix"])


class _H5ad(CellMatrix):
    reading = "an .h5ad file"

    def __init__(self, name: str, file: h5py.File, layer: str | None) -> None:
        self.name = name
        layers = list(file.get("layers", ()))
        layer = chosen_layer(layer, layers)
        if layer is not None:
            self.reading = f"the layer {layer} of an .h5ad file"
        self._key = "X" if layer is None else f"layers/{layer}"
        if self._key not in file or file[self._key].attrs.get("encoding-type") == "null":
            raise no_layer(name, layer, layers)
        if not hasattr(file["obs"], "keys"):
            raise InputError(f"{name}: is from before anndata 0.7. Read it and write it again.")
        var = file["var"]
        self.barcodes = _index(file["obs"])
        types = [_column(var, column) for column in TYPE_COLUMNS if column in var]
        self.features, self.is_peak = described_features(
            _index(var), types[0] if types else None, list(var), lambda name: _column(var, name)
        )

    def annotation(self, column: str, option: str) -> pl.Series:
        with _opened(self.name) as file:
            obs = file["obs"]
            columns = [name for name in obs if name not in ("_index", "__categories")]
            if column not in columns:
                raise no_column(self.name, column, option, columns)
            return _column(obs, column)

    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        features = len(self.is_peak)
        with _opened(self.name) as file:
            matrix = file[self._key]
            if not hasattr(matrix, "keys"):
                return dense_sums(matrix, features, groups, count)
            are_cells = _text(matrix.attrs["encoding-type"]) == "csr_matrix"
            return compressed_sums(_parts(matrix), are_cells, features, groups, count)


class _TenX(CellMatrix):
    reading = "a 10x .h5 file"

    def __init__(self, name: str, matrix: h5py.Group) -> None:
        self.name = name
        self.barcodes = _values(matrix["barcodes"])
        features = matrix["features"]
        types = _values(features["feature_type"]) if "feature_type" in features else None
        self.features, self.is_peak = described_features(_values(features["id"]), types)

    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        with _opened(self.name) as file:
            return compressed_sums(_parts(file["matrix"]), True, len(self.is_peak), groups, count)


@contextmanager
def _opened(name: str) -> Iterator[h5py.File]:
    try:
        import h5py

        # Importing it registers Blosc and Zstandard, with which SnapATAC2 compresses.
        import_module("hdf5plugin")
    except ImportError:
        raise InputError(
            f"{name}: reading HDF5 needs an extra. Run `pip install 'epiarbor[cells]'`."
        ) from None
    try:
        with h5py.File(located(name), "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, pl.exceptions.PolarsError) as cause:
        raise InputError(f"{name}: cannot be read, or is cut short or damaged ({cause}).") from None


def _parts(matrix: h5py.Group) -> tuple[h5py.Dataset, h5py.Dataset, h5py.Dataset]:
    return matrix["indptr"], matrix["indices"], matrix["data"]


def _index(frame: h5py.Group) -> pl.Series:
    return _column(frame, _text(frame.attrs["_index"]))


def _column(frame: h5py.Group, name: str) -> pl.Series:
    """A column of a stored data frame as text, in any of anndata's encodings."""
    stored = frame[name]
    if not hasattr(stored, "keys"):
        # anndata 0.7 kept the categories apart from their codes.
        is_coded = name in frame.get("__categories", ())
        return (
            _decoded(stored, _column(frame["__categories"], name)) if is_coded else _values(stored)
        )
    if "codes" in stored:
        return _decoded(stored["codes"], _column(stored, "categories"))
    return _values(stored["values"]).scatter(np.flatnonzero(stored["mask"][:]), None)


def _decoded(codes: h5py.Dataset, categories: pl.Series) -> pl.Series:
    numbers = pl.Series(codes[:].astype(np.int64))
    return categories.gather(numbers.set(numbers < 0, None))


def _values(stored: h5py.Dataset) -> pl.Series:
    values = stored[:]
    if values.dtype.kind in "OS":
        return pl.Series(values.tolist(), dtype=pl.Binary).cast(pl.String)
    # As Python spells them, so that a file and its AnnData give the same names.
    text = [None if value != value else str(value) for value in values.tolist()]
    return pl.Series(text, dtype=pl.String)


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else attribute
