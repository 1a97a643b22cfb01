"""AnnData and MuData, as objects or as groups of HDF5 or Zarr. Neither package is imported."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from epiarbor.io.counts.cells import CellMatrix, beside
from epiarbor.io.counts.compressed import first_values
from epiarbor.io.counts.features import described_features
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


@runtime_checkable
class AnnData(Protocol):
    """What tells an `anndata.AnnData` or a `mudata.MuData`."""

    @property
    def obs_names(self) -> Any: ...
    @property
    def var_names(self) -> Any: ...


class AnnotatedCells(CellMatrix):
    """The peaks of an AnnData, or of the modality of a MuData that has them."""

    def __init__(self, cells: Any, name: str, reading: str, layer: str | None) -> None:
        self.name, self.reading = name, reading
        others = []
        if (modalities := _member(cells, "mod")) is not None:
            chosen = _modality_of_peaks(modalities)
            others = [("", cells), *((f"{key}:", modalities[key]) for key in modalities)]
            cells, self.reading = modalities[chosen], f"the modality {chosen} of {reading}"
        obs = frame_of(_member(cells, "obs"))
        self.barcodes = obs[""]
        for prefix, other in others:
            more = frame_of(_member(other, "obs"))
            if more[""].is_unique().all():
                rows = self.barcodes.replace_strict(more[""], range(more.height), default=None)
                obs = beside(obs, more.select(pl.exclude("").gather(rows).name.prefix(prefix)))
        self.obs = obs
        self._matrix, var = self._chosen_matrix(cells, layer)
        self.features, self.is_peak = described_features(frame_of(var))

    def _chosen_matrix(self, cells: Any, layer: str | None) -> tuple[Any, Any]:
        """The matrix to sum, and its `var`.

        scanpy, muon and scvi-tools have users keep the counts in the layer `counts` or in `.raw`,
        and then normalise `X` in place.
        """
        raw, layers = _member(cells, "raw"), _member(cells, "layers") or {}
        holders = {"X": cells, "raw": raw}
        found = {key: _member(holder, "X") for key, holder in holders.items()}
        found = {key: matrix for key, matrix in found.items() if matrix is not None}
        present = [*found, *filter(None, layers)]
        if layer is None:
            layer = "counts" if "counts" in present else "X"
            if layer == "X" and _has_counts(found.get("raw")) and not _has_counts(found.get("X")):
                layer = "raw"
                self.notes = ("X does not hold counts, so those of .raw were used (--layer raw).",)
        if layer not in present:
            known = listed(key for key in present if key != "X")
            cure = f"Its layers are {known}: choose one with --layer." if known else "It has none."
            raise InputError(f"has no layer {layer!r}. {cure}")
        if layer != "X":
            self.reading = f"the layer {layer} of {self.reading}"
        if layer in layers:
            return layers[layer], _member(cells, "var")
        return found[layer], _member(holders[layer], "var")


def _modality_of_peaks(modalities: Any) -> str:
    found = [key for key in modalities if key.lower() in ("atac", "peaks")] or [
        key
        for key in modalities
        if described_features(frame_of(_member(modalities[key], "var")))[0].regions is not None
    ]
    if len(found) != 1:
        raise InputError(
            f"is a MuData with {listed(modalities)}, and it is unclear which has the peaks. Give "
            "that one alone: mdata[NAME], or the file from its write_h5ad."
        )
    return str(found[0])


def _has_counts(matrix: Any) -> bool:
    if matrix is None:
        return False
    values = first_values(matrix).astype(np.float64)
    return bool((np.abs(values.round()) == values).all())


def _member(holder: Any, key: str) -> Any:
    """An attribute of an object or an element of a stored group, if there is one."""
    if not hasattr(holder, "require_group"):
        return getattr(holder, key, None)
    element = holder.get(key)
    return None if element is None or element.attrs.get("encoding-type") == "null" else element


def frame_of(frame: Any) -> pl.DataFrame:
    """A frame of pandas, a lazy one or a stored one. Its index comes first, with no heading."""
    if hasattr(frame, "require_group"):
        index = frame.attrs["_index"]
        index = index.decode() if isinstance(index, bytes) else index
        names = sorted(set(frame) - {index, "__categories"})
        columns = [_stored_column(frame, name).alias(name) for name in names]
        labels = _stored_column(frame, index)
    elif hasattr(frame, "columns"):
        frame = frame.to_memory() if hasattr(frame, "to_memory") else frame
        names = sorted(set(frame.columns), key=str)
        columns = [_pandas_column(frame[name]).alias(str(name)) for name in names]
        labels = _pandas_column(frame.index)
    else:
        raise InputError(
            "its obs is not a frame. Give SnapATAC2's data as the name of its file. Read a file "
            "from before anndata 0.7, and write it again."
        )
    columns = [column for column in columns if column.name and len(column) == len(labels)]
    return pl.DataFrame({"": labels.cast(pl.String)}).hstack(columns)


def _stored_column(frame: Any, name: str) -> pl.Series:
    """A column in any of anndata's encodings. Empty if it is in none."""
    stored = frame[name]
    if not hasattr(stored, "keys"):
        if name not in (frame.get("__categories") or ()):
            return series_of(stored[:])
        # anndata 0.7 kept the categories apart from their codes.
        codes, categories = stored, _stored_column(frame["__categories"], name)
    elif "codes" in stored:
        codes, categories = stored["codes"], _stored_column(stored, "categories")
    elif "mask" in stored:
        return series_of(stored["values"][:]).scatter(np.flatnonzero(stored["mask"][:]), None)
    else:
        return pl.Series()
    numbers = pl.Series(codes[:].astype(np.int64))
    return categories.gather(numbers.set(numbers < 0, None))


def _pandas_column(column: Any) -> pl.Series:
    return series_of(np.asarray(column)).scatter(np.flatnonzero(column.isna()), None)


def series_of(values: Any) -> pl.Series:
    """Numbers as they are, and all else as text, spelled as Python does."""
    if values.ndim != 1:
        return pl.Series()
    if values.dtype.kind in "iuf":
        return pl.Series(values.astype(values.dtype.newbyteorder("=")), nan_to_null=True)
    cells = values.tolist()
    if cells and isinstance(cells[0], bytes):
        return pl.Series(cells, dtype=pl.Binary).cast(pl.String)
    return pl.Series(list(map(str, cells)), dtype=pl.String)
