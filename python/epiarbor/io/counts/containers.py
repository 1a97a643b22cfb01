"""Opens whatever holds matrices of cells: objects, HDF5 files, Zarr stores and folders."""

import os
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import Any

import polars as pl

from epiarbor.io.counts.annotated import AnnotatedCells, frame_of, series_of
from epiarbor.io.counts.cells import CellMatrix, beside, guarded
from epiarbor.io.counts.features import described_features
from epiarbor.io.counts.market import MarketFolder, is_market
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import recorded_meanwhile
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
# What tells the HDF5 files of other programs, and how their cells become an input.
_OTHER_FORMATS = {
    "row_attrs": "is a loom file. Convert it with anndata.io.read_loom(FILE).write_h5ad(NEW)",
    "Fragments": "is an Arrow file of ArchR. Give the fragments file that it was made from",
    "assays": "is an h5Seurat file. Convert it with SeuratDisk::Convert(FILE, dest = 'h5ad')",
}


def is_zarr(path: Path) -> bool:
    return any(os.path.isfile(located(str(path / name))) for name in (".zgroup", "zarr.json"))


def in_cell_ranger_folder(path: Path, wants_fragments: bool) -> Path | None:
    """The filtered matrix or the fragments of a run's folder, or of its `outs`."""
    matrices = [
        f"filtered_{kind}_bc_matrix{end}" for end in (".h5", "") for kind in ("peak", "feature")
    ]
    names = ["fragments.tsv.gz", "atac_fragments.tsv.gz"] if wants_fragments else matrices
    places = (folder / name for folder in (path, path / "outs") for name in names)
    return next((place for place in places if os.path.exists(located(place))), None)


def open_matrices(given: Any, name: str, layer: str | None, files: ExitStack) -> list[CellMatrix]:
    """The matrices of an input, which can be summed until `files` closes."""
    if is_path(given) and is_market(Path(name)) and layer is None:
        return [MarketFolder(name)]
    with guarded(name):
        if not is_path(given):
            return [AnnotatedCells(given, name, "an AnnData", layer)]
        if is_zarr(Path(name)):
            store = _library("zarr", "zarr").open_group(located(name), mode="r")
            return [AnnotatedCells(store, name, "a Zarr store", layer)]
        if not is_market(Path(name)):
            # Importing it registers Blosc and Zstandard, with which SnapATAC2 compresses.
            _library("hdf5plugin", "'epiarbor[cells]'")
            h5py = _library("h5py", "'epiarbor[cells]'")
            # Each chunk is read once, so a cache would only copy it.
            file = files.enter_context(h5py.File(located(name), "r", rdcc_nbytes=0))
            files.enter_context(recorded_meanwhile(name))
            if "uns/AnnDataSet" in file:
                return _members_of_set(file, Path(name), layer, files)
            if "obs" in file and "var" in file:
                reading = "an .h5mu file" if "mod" in file else "an .h5ad file"
                return [AnnotatedCells(file, name, reading, layer)]
            if "matrix/barcodes" not in file:
                causes = [cause for key, cause in _OTHER_FORMATS.items() if key in file]
                raise InputError(f"{causes[0] if causes else 'is not .h5ad, .h5mu or 10x .h5'}.")
            if layer is None:
                return [_TenX(name, file["matrix"])]
        raise InputError(f"has no layer {layer!r}. It has none.")


def _library(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"reading it needs {module}. Run `pip install {package}`.") from None


def _members_of_set(file: Any, path: Path, layer: str | None, files: ExitStack) -> list[CellMatrix]:
    """SnapATAC2's `.h5ads` describes the cells of several `.h5ad` files, and lists those."""
    obs = frame_of(file["obs"])
    matrices: list[CellMatrix] = []
    for stated in frame_of(file["uns/AnnDataSet"])["file_path"]:
        # The paths were right where the set was made. It may have moved since, with its files.
        tail = PureWindowsPath(stated).parts
        places = [path.parent / stated, *(path.parent.joinpath(*tail[-n:]) for n in (2, 1))]
        name = next((str(place) for place in places if located(str(place)).is_file()), None)
        if name is None:
            raise InputError(f"lists {stated}, which is neither there nor beside it.")
        matrices += open_matrices(name, name, layer, files)
    if obs.height != sum(len(matrix.barcodes) for matrix in matrices):
        raise InputError("has other cells than the files that it lists.")
    for matrix in matrices:
        cells = len(matrix.barcodes)
        matrix.obs, obs = beside(obs[:cells], matrix.obs), obs[cells:]
    return matrices


class _TenX(CellMatrix):
    reading = "a 10x .h5 file"

    def __init__(self, name: str, matrix: Any) -> None:
        self.name, self._matrix = name, matrix
        self.barcodes = series_of(matrix["barcodes"][:])
        stored = matrix["features"]
        var = {key: series_of(stored[key][:]) for key in ("id", "feature_type") if key in stored}
        self.features, self.is_peak = described_features(pl.DataFrame(var))
