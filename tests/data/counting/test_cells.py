import gzip

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
import scipy.io

import epiarbor as ea
from count_cases import annotated, small_cells, sums_by, write_h5ad
from epiarbor.io.counts import compressed

pytestmark = pytest.mark.filterwarnings("ignore:The .* option is deprecated")

MATRIX, OBS, PEAKS = small_cells()
SUMS = sums_by(MATRIX, OBS["kind"])


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(compressed, "_ENTRIES_AT_ONCE", 70)


def summed(source, **keywords):
    counts = ea.read_counts(source, group_by="kind", **keywords)
    assert counts.regions.row(1) == ("chr1", 1000, 1500)
    return counts.by_cell_type().to_numpy()


@pytest.mark.parametrize("layout", ["tocsr", "tocsc", "toarray"])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_sums_equal_those_of_pandas(layout, dtype, tmp_path):
    import anndata

    cells = annotated(getattr(MATRIX.astype(dtype), layout)(), OBS, PEAKS)
    path = write_h5ad(cells, tmp_path / "cells.h5ad")
    for source in (cells, path, anndata.read_h5ad(path, backed="r")):
        assert np.array_equal(summed(source), SUMS)
    assert np.array_equal(summed(cells[10:]), sums_by(MATRIX[10:], OBS["kind"][10:]))


def test_a_layer_is_read_from_a_blosc_file_with_nullable_strings(tmp_path):
    kinds = OBS["kind"].astype("string[python]").mask(np.arange(len(OBS)) < 5)
    cells = annotated(-MATRIX, OBS.assign(kind=kinds), PEAKS, layers={"raw": MATRIX})
    blosc = hdf5plugin.Blosc(cname="zstd")
    options = {"compression": blosc.filter_id, "compression_opts": blosc.filter_options}
    path = write_h5ad(cells, tmp_path / "c.h5ad", convert_strings_to_categoricals=False)
    with h5py.File(path, "r+") as file:
        assert file["obs/kind"].attrs["encoding-type"] == "nullable-string-array"
        for name in ("data", "indices"):
            file["layers/raw"].create_dataset(name, data=file["layers/raw"].pop(name)[:], **options)
    assert np.array_equal(summed(path, layer="raw"), sums_by(MATRIX[5:], OBS["kind"][5:]))
    with pytest.raises(ea.InputError, match=r"negative .* --layer"):
        summed(path)
    with pytest.raises(ea.InputError, match=r"no layer 'counts'\. Its layers are raw"):
        summed(path, layer="counts")


def multiome():
    """Features by cells, with two genes before the peaks."""
    genes = np.full((2, MATRIX.shape[0]), 7)
    matrix = (
        scipy.sparse.vstack([scipy.sparse.csr_matrix(genes), MATRIX.T]).tocsc().astype(np.int32)
    )
    return matrix, ["ENSG1", "ENSG2", *PEAKS], ["Gene Expression"] * 2 + ["Peaks"] * len(PEAKS)


def test_only_the_peaks_of_a_multiome_file_count(tmp_path):
    matrix, names, types = multiome()
    with h5py.File(tmp_path / "m.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/barcodes"] = np.array(list(OBS.index), "S")
        file["matrix/features/id"] = np.array(names, "S")
        file["matrix/features/feature_type"] = np.array(types, "S")
    assert np.array_equal(summed(tmp_path / "m.h5", cells=OBS[::-1]), SUMS)


@pytest.fixture
def market(tmp_path):
    matrix, names, types = multiome()
    with gzip.open(tmp_path / "GSM1_matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, matrix)
    (tmp_path / "GSM1_barcodes.tsv").write_text("\n".join(OBS.index))
    rows = (f"{name}\t{name}\t{kind}\n" for name, kind in zip(names, types, strict=True))
    (tmp_path / "GSM1_features.tsv").write_text("".join(rows))
    return tmp_path


def test_a_matrix_market_folder_is_summed(market):
    OBS.to_csv(market / "obs.csv")
    for source in (market, market / "GSM1_matrix.mtx.gz"):
        assert np.array_equal(summed(source, cells=market / "obs.csv"), SUMS)


def test_a_cut_matrix_is_refused(market):
    path = market / "GSM1_matrix.mtx.gz"
    lines = gzip.decompress(path.read_bytes()).splitlines(True)
    for damaged in (path.read_bytes()[:-200], gzip.compress(b"".join(lines[:-3]))):
        path.write_bytes(damaged)
        with pytest.raises(ea.InputError, match="cut short"):
            summed(market, cells=OBS)


def test_a_dense_table_of_cells_is_summed(tmp_path):
    pd.DataFrame(MATRIX.toarray().T, PEAKS, OBS.index).to_csv(tmp_path / "cells.csv")
    assert np.array_equal(summed(tmp_path / "cells.csv", cells=OBS), SUMS)


def test_barcodes_that_differ_are_shown_from_both_sides(market):
    bare = OBS.set_axis([name[::-1][2:] for name in OBS.index])
    with pytest.raises(ea.InputError, match=f"has {bare.index[0]}, .* has {OBS.index[0]}, "):
        summed(market, cells=bare)


def test_halves_part_each_cell_type_evenly_whatever_the_order_of_cells():
    counts = ea.read_counts(annotated(MATRIX, OBS, PEAKS), group_by="kind")
    assert counts.names[:2] == ("B_half1", "B_half2")
    assert "replicate" not in counts.samples
    sizes = counts.samples["cells"].cast(int).to_numpy().reshape(-1, 2)
    assert sizes.sum(axis=1).tolist() == OBS["kind"].value_counts().sort_index().tolist()
    assert np.ptp(sizes, axis=1).max() <= 1
    backwards = annotated(MATRIX[::-1], OBS[::-1], PEAKS)
    assert np.array_equal(ea.read_counts(backwards, group_by="kind").to_numpy(), counts.to_numpy())
    reseeded = ea.read_counts(backwards, group_by="kind", seed=1)
    assert not np.array_equal(reseeded.to_numpy(), counts.to_numpy())


def test_donors_become_replicates():
    cells = annotated(MATRIX, OBS, PEAKS)
    counts = ea.read_counts(cells, group_by="kind", replicate_by="donor", min_cells=1)
    assert counts.names[:3] == ("B_1", "B_2", "NK_1")
    assert "half" not in counts.samples
    assert np.array_equal(
        counts.to_numpy(), sums_by(MATRIX, OBS["kind"] + OBS["donor"].astype(str))
    )


def test_small_groups_are_listed_and_left_out():
    obs = OBS.assign(kind=OBS["kind"].mask(np.arange(len(OBS)) < 3, "rare"))
    result = ea.infer_tree(annotated(MATRIX, obs, PEAKS), group_by="kind", bootstrap=0)
    assert set(result.tables["samples"]["cell_type"]) == {"B", "NK", "T"}
    assert "Left out, with fewer than 10 cells: rare (3)." in result.summary["notes"]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "Name the column of cell types with --group-by"),
        ({"group_by": "leiden"}, "no column 'leiden'. It has donor, kind"),
        ({"group_by": "kind", "regions": "peaks.bed"}, "--regions cannot apply"),
    ],
)
def test_wrong_keywords_are_refused(keywords, cause, tmp_path):
    cells = annotated(MATRIX, OBS, PEAKS)
    for source in (cells, write_h5ad(cells, tmp_path / "cells.h5ad")):
        with pytest.raises(ea.InputError, match=cause):
            ea.infer_tree(source, **keywords)


def test_an_index_outside_the_matrix_is_refused(tmp_path):
    path = write_h5ad(annotated(MATRIX, OBS, PEAKS), tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][5] = len(PEAKS)
    with pytest.raises(ea.InputError, match=r"cells\.h5ad: an index points outside"):
        summed(path)


def test_a_missing_file_is_not_taken_for_fragments(tmp_path):
    with pytest.raises(ea.InputError, match=r"cells\.h5ad: there is no such file"):
        summed(tmp_path / "cells.h5ad")


def numbered(names, separator, first):
    return "".join(f'"{row}"{separator}"{name}"\n' for row, name in enumerate(names, first))


LISTS = {
    "write.table": ("tsv", lambda names: '"x"\n' + numbered(names, " ", 1)),
    "write.csv": ("csv", lambda names: '"","x"\n' + numbered(names, ",", 1)),
    "pandas": ("csv", lambda names: pd.Series(names).to_csv()),
    "quoted": ("txt", lambda names: "".join(f'"{name}"\r\n' for name in names)),
    "headed": ("tsv", lambda names: "\n".join(["Name", *names])),
    "twice": ("tsv", lambda names: "".join(f"{name}\t{name}\n" for name in names)),
}


@pytest.mark.parametrize("writer", LISTS)
def test_the_lists_beside_a_matrix_may_be_saved_by_r_or_pandas(writer, tmp_path):
    suffix, write = LISTS[writer]
    scipy.io.mmwrite(tmp_path / "matrix.mtx", MATRIX.T)
    (tmp_path / f"barcodes.{suffix}").write_text(write(list(OBS.index)))
    (tmp_path / f"genes.{suffix}").write_text(write(PEAKS))
    assert np.array_equal(summed(tmp_path, cells=OBS), SUMS)


def test_the_layer_of_counts_is_preferred_to_a_normalised_x(tmp_path):
    cells = annotated(MATRIX * 0.37, OBS, PEAKS, layers={"counts": MATRIX})
    for source in (cells, write_h5ad(cells, tmp_path / "cells.h5ad")):
        assert np.array_equal(summed(source), SUMS)
        stated = ea.read_counts(source, group_by="kind", layer="X")
        assert "not whole numbers" in stated.notes[0]


def test_clusters_that_pandas_turned_into_floats_and_text_keep_their_numbers():
    clusters = [str(value) for value in OBS["donor"].mask(np.arange(len(OBS)) < 20)]
    counts = ea.read_counts(annotated(MATRIX, OBS.assign(kind=clusters), PEAKS), group_by="kind")
    assert counts.by_cell_type().names == ("1", "2")
    assert counts.notes[0].startswith("20 cells have no group")
