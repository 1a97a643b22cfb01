import gzip
import re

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


def test_columns_that_are_constant_within_samples_come_along(tmp_path):
    obs = OBS.assign(
        Group=np.where(OBS["kind"] == "B", "b", "t or nk"),
        sample=OBS["kind"] + "'s tube",
        is_sorted=OBS["kind"] == "T",
        depth=np.arange(len(OBS)) / 2,
    )
    cells = annotated(MATRIX, obs, PEAKS)
    sources = [(cells, None), (write_h5ad(cells, tmp_path / "c.h5ad"), None)]
    obs.to_csv(tmp_path / "obs.csv")
    for source, table in [*sources, (annotated(MATRIX, OBS[[]], PEAKS), tmp_path / "obs.csv")]:
        samples = ea.read_counts(source, cells=table, group_by="kind").samples
        assert samples.drop("cells").row(-1, named=True) == {
            **{"sample": "T_half2", "cell_type": "T", "group": "t or nk", "half": "2"},
            **{"cells_sample": "T's tube", "is_sorted": "True"},
        }
    donors = ea.read_counts(cells, group_by="kind", replicate_by="donor", min_cells=1).samples
    assert donors["donor"].to_list() == ["1", "2"] * 3


def test_several_columns_make_one_cell_type():
    counts = ea.read_counts(annotated(MATRIX, OBS, PEAKS), group_by=["kind", "donor"], min_cells=2)
    assert counts.samples.select("sample", "kind", "donor").row(2) == ("B_2_half1", "B", "2")
    both = OBS["kind"] + OBS["donor"].astype(str)
    assert np.array_equal(counts.by_cell_type().to_numpy(), sums_by(MATRIX, both))


def test_names_are_treated_alike_in_obs_and_in_a_table(tmp_path):
    obs = OBS.assign(kind=["Ca"] * 30 + ["CA "] * 20 + ["NA"] * 15 + ["b"] * 25)
    obs.to_csv(tmp_path / "obs.csv")
    for table in (None, obs, tmp_path / "obs.csv"):
        counts = ea.read_counts(annotated(MATRIX, obs, PEAKS), cells=table, group_by="kind")
        assert counts.samples["cell_type"].to_list() == ["Ca", "Ca", "b", "b"]
        assert counts.notes == ("15 cells have no group and were left out.",)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("dtype", [">f8", "u1", "<i4"])
def test_gzipped_chunks_are_inflated_as_hdf5_would(shuffle, dtype, tmp_path):
    path = write_h5ad(annotated(MATRIX, OBS, PEAKS), tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        for name, kind, length in (("data", dtype, 33), ("indices", "i8", 100)):
            values = file["X"].pop(name)[:].astype(kind)
            options = {"chunks": (length,), "compression": "gzip", "shuffle": shuffle}
            file["X"].create_dataset(name, data=values, **options)
    assert np.array_equal(summed(path), SUMS)


def test_a_damaged_hdf5_file_gives_counts_or_an_input_error(tmp_path):
    path = write_h5ad(annotated(MATRIX, OBS, PEAKS), tmp_path / "c.h5ad", compression="gzip")
    whole, refused = path.read_bytes(), 0
    marks = [found.start() for found in re.finditer(b"TREE|SNOD|HEAP|GCOL|x\x5e", whole)]
    for number, at in enumerate(marks):
        (path := tmp_path / f"{number}.h5ad").write_bytes(whole[:at] + b"?" + whole[at + 1 :])
        try:
            assert np.array_equal(summed(path), SUMS)
        except ea.InputError:
            refused += 1
    assert refused > 10


def test_counts_in_raw_are_preferred_to_logarithms(tmp_path):
    cells = annotated(MATRIX.log1p()[:, :20], OBS, PEAKS[:20])
    cells.raw = annotated(MATRIX, OBS, PEAKS)
    for source in (cells, write_h5ad(cells, tmp_path / "cells.h5ad")):
        assert np.array_equal(summed(source), SUMS)
        assert summed(source, layer="X").shape == (3, 20)


def test_a_dask_array_is_summed_by_its_blocks():
    import dask.array

    for matrix in (MATRIX, MATRIX.toarray()):
        blocks = dask.array.from_array(matrix, chunks=(25, 40), asarray=False)
        assert np.array_equal(summed(annotated(blocks, OBS, PEAKS)), SUMS)


def test_peaks_are_found_among_more_genes():
    genes = [f"gene{number}" for number in range(69)] + ["KRTAP9-2-1"]
    matrix = scipy.sparse.hstack([np.ones((len(OBS), 70)), MATRIX]).tocsr()
    assert np.array_equal(summed(annotated(matrix, OBS, genes + PEAKS)), SUMS)


def test_the_peaks_of_a_mudata_file_take_their_labels_from_any_modality(tmp_path):
    parts = {
        "chromatin": annotated(MATRIX, OBS[[]], PEAKS),
        "rna": annotated(MATRIX[::-1], OBS[::-1], [f"gene{at}" for at in range(len(PEAKS))]),
    }
    with h5py.File(tmp_path / "m.h5mu", "w", userblock_size=512) as file:
        for name, part in parts.items():
            with h5py.File(write_h5ad(part, tmp_path / name)) as stored:
                file.copy(stored, f"mod/{name}")
        for frame in ("obs", "var"):
            file.copy(f"mod/chromatin/{frame}", frame)
    counts = ea.read_counts(tmp_path / "m.h5mu", group_by="rna:kind")
    assert np.array_equal(counts.by_cell_type().to_numpy(), SUMS)


def test_a_set_of_snapatac2_is_read_after_it_has_moved(tmp_path):
    path = write_h5ad(annotated(MATRIX, OBS, PEAKS), tmp_path / "all.h5ads")
    with h5py.File(path, "r+") as file:
        del file["X"]
        file["uns/AnnDataSet/keys"] = ["a", "b"]
        file["uns/AnnDataSet/file_path"] = ["/old/a.h5ad", "b.h5ad"]
        file["uns/AnnDataSet"].attrs["_index"] = "keys"
    write_h5ad(annotated(MATRIX[:40], OBS[:40][[]], PEAKS), tmp_path / "a.h5ad")
    with pytest.raises(ea.InputError, match=r"lists b\.h5ad, which is neither"):
        summed(path)
    write_h5ad(annotated(MATRIX[40:], OBS[40:][[]], PEAKS), tmp_path / "b.h5ad")
    assert np.array_equal(summed(path), SUMS)


@pytest.mark.parametrize(
    ("case", "file", "table"),
    [
        ("containers", "both.h5mu", None),
        ("containers", "cells.zarr", None),
        ("h5ad-raw", "cells.h5ad", None),
        ("multiome-more-genes", "cells.h5ad", None),
        ("mtx-spacing", "mex", "cells.tsv"),
        ("mtx-unsigned", "mex", "cells.tsv"),
        ("signac-cell-id", "mex", "meta.csv"),
    ],
)
def test_files_of_other_programs_give_the_same_counts(case, file, table, data):
    folder = data.parent / "cases/reading" / case
    counts = ea.read_counts(folder / file, cells=table and folder / table, group_by="cell_type")
    assert (counts.regions.height, counts.to_numpy().sum()) == (60, 1270)


def test_other_containers_are_refused_by_their_names(tmp_path):
    with h5py.File(tmp_path / "a", "w") as file:
        file.create_group("row_attrs")
    (tmp_path / "b").write_bytes(gzip.compress((tmp_path / "a").read_bytes()))
    (tmp_path / "c").write_bytes(gzip.compress(b"X\n\0\0\0\3"))
    for name, cause in zip("abc", ("a loom file", "gunzip", "an object of R"), strict=True):
        with pytest.raises(ea.InputError, match=cause):
            summed(tmp_path / name)


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("heading", ["barcode", "Cell.Barcode", False])
def test_a_table_of_cells_may_have_any_separator_and_heading(separator, heading, market):
    OBS[["kind"]].to_csv(market / "obs.txt", sep=separator, index_label=heading)
    assert np.array_equal(summed(market, cells=market / "obs.txt"), SUMS)
