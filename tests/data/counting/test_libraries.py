"""Several libraries of cells, and the tags that merging gives their barcodes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import epiarbor as ea
from count_cases import annotated, small_cells, sums_by, write_h5ad

REGIONS = pl.DataFrame({"chrom": "chr1", "start": range(0, 60_000, 1000)})
REGIONS = REGIONS.with_columns(end=pl.col("start") + 500)
NAMES = ("lung", "gut")


def libraries(shared):
    """Two libraries, of whose barcodes the first `shared` are the same."""
    (first, ours, peaks), (second, theirs, _) = small_cells(1), small_cells(2)
    theirs.index = [*ours.index[:shared], *theirs.index[shared:]]
    return [(first, ours), (second, theirs)], peaks


def write_fragments(path, matrix, obs):
    """A fragment for each count, with one end in its region."""
    entries = matrix.tocoo()
    cells, regions = (np.repeat(side, entries.data.astype(int)) for side in entries.coords)
    lines = (
        f"chr1\t{1000 * region + 400}\t{1000 * region + 600}\t{obs.index[cell]}\t1\n"
        for region, cell in sorted(zip(regions, cells, strict=True))
    )
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text("".join(lines))
    return path


def summed(source, cells, **keywords):
    return (
        ea.read_counts(source, cells=cells, group_by="kind", **keywords).by_cell_type().to_numpy()
    )


def expected(parts):
    return sum(sums_by(matrix, obs["kind"]) for matrix, obs in parts)


TAGS = {
    "aggr": "{bases}-{number}",
    "Seurat": "{bases}-1_{number}",
    "Seurat with names": "{name}_{bases}-1",
    "ArchR": "{name}#{bases}-1",
    "anndata": "{bases}-1-{name}",
    "cisTopic": "{bases}-1___{name}",
    "cisTopic without -1": "{bases}___{name}",
}


def merged(parts, tag):
    return pd.concat(
        obs.rename(lambda code: tag.format(bases=code[:-2], name=name, number=number))  # noqa: B023
        for number, (name, (_, obs)) in enumerate(zip(NAMES, parts, strict=True), 1)
    )


@pytest.mark.parametrize("tag", TAGS)
@pytest.mark.parametrize("shared", [3, 90])
def test_a_sheet_of_fragments_finds_tagged_cells(tag, shared, tmp_path):
    parts, _ = libraries(shared)
    for number, part in enumerate(parts):
        write_fragments(tmp_path / f"{number}.tsv", *part)
    (tmp_path / "sheet.csv").write_text("sample,fragments\nlung,0.tsv\ngut,1.tsv\n")
    found = summed(tmp_path / "sheet.csv", merged(parts, TAGS[tag]), regions=REGIONS)
    assert np.array_equal(found, expected(parts))


@pytest.mark.parametrize("tag", [*TAGS, "column"])
def test_the_reads_tell_which_file_a_tag_means_whatever_its_name_and_place(tag, tmp_path):
    parts, _ = libraries(shared=3)
    files = [write_fragments(tmp_path / f"x{at}.tsv", *part) for at, part in enumerate(parts)]
    cells = merged(parts, TAGS.get(tag, "{bases}-1"))
    if tag == "column":
        cells["sample"] = np.repeat(NAMES, 90)
    assert np.array_equal(summed(files[::-1], cells, regions=REGIONS), expected(parts))
    # The cells of the library that is not given stay out, even those that share a barcode.
    assert np.array_equal(summed(files[1], cells, regions=REGIONS), expected(parts[1:]))


def test_libraries_that_nothing_tells_apart_are_refused(tmp_path):
    parts, _ = libraries(shared=90)
    files = [write_fragments(tmp_path / f"x{at}.tsv", *part) for at, part in enumerate(parts)]
    with pytest.raises(ea.InputError, match="add a column `file`"):
        summed(files, merged(parts, TAGS["anndata"]))


def test_a_file_whose_cells_the_table_lacks_is_refused(tmp_path):
    parts, _ = libraries(shared=3)
    other = small_cells(3)[:2]
    other[1].index = [*parts[0][1].index[:2], *other[1].index[2:]]
    files = [write_fragments(tmp_path / f"x{at}", *part) for at, part in enumerate([*parts, other])]
    with pytest.raises(ea.InputError, match=r"are not in .*x2"):
        summed(files, merged(parts, TAGS["aggr"]))


def test_the_barcodes_are_the_column_whose_values_match():
    matrix, obs, peaks = small_cells()
    cells = obs.reset_index(names="nucleus").assign(barcode=range(90), cell_id="_cell")
    found = summed(annotated(matrix, obs[["donor"]], peaks), cells[cells.columns[::-1]])
    assert np.array_equal(found, sums_by(matrix, obs["kind"]))


def test_several_matrices_are_summed_with_what_their_sheet_says(tmp_path):
    parts, peaks = libraries(shared=90)
    objects = [annotated(matrix, obs[["kind"]], peaks) for matrix, obs in parts]
    files = [
        write_h5ad(each, tmp_path / f"{name}.h5ad")
        for name, each in zip(NAMES, objects, strict=True)
    ]
    for source in (files, objects, dict(zip(NAMES, objects, strict=True))):
        assert np.array_equal(summed(source, None), expected(parts))
    assert np.array_equal(summed(files, merged(parts, TAGS["anndata"])), expected(parts))
    (tmp_path / "s.tsv").write_text("sample\tpath\tBatch\nx\tlung.h5ad\t1\ny\tgut.h5ad\t2\n")
    counts = ea.read_counts(tmp_path / "s.tsv", group_by="kind", replicate_by="sample")
    assert counts.samples.select("sample", "Batch").rows()[:2] == [("B_x", "1"), ("B_y", "2")]
    assert np.array_equal(counts.to_numpy()[1::2], expected(parts[1:]))
    with pytest.raises(ea.InputError, match="has no column 'cell_type'"):
        ea.read_counts(files, group_by="cell_type")
    with pytest.raises(ea.InputError, match="has other regions than"):
        summed([objects[0], objects[1][:, 1:]], None)


def test_a_fragments_file_for_each_sample_needs_no_barcodes(tmp_path):
    parts, _ = libraries(shared=0)
    sums = [np.asarray(matrix.sum(axis=0))[0].tolist() for matrix, _ in parts]
    files = [
        write_fragments(tmp_path / name / "outs/fragments.tsv", *part)
        for name, part in zip(NAMES, parts, strict=True)
    ]
    counts = ea.read_counts(files, regions=REGIONS)
    assert (counts.names, counts.to_numpy().tolist()) == (NAMES, sums)
    for name, file in zip(NAMES, files, strict=True):
        lines = (line.rsplit("\t", 2)[0] for line in file.read_text().splitlines())
        (tmp_path / f"{name}.bed").write_text("\n".join(lines))
    bare = [tmp_path / f"{name}.bed" for name in NAMES]
    assert ea.read_counts(bare, regions=REGIONS).to_numpy().tolist() == sums


def test_cell_rangers_folder_stands_for_its_matrix_or_its_fragments(tmp_path):
    import scipy.io

    matrix, obs, peaks = small_cells()
    write_fragments(tmp_path / "outs/fragments.tsv.gz", 2 * matrix, obs)
    (folder := tmp_path / "outs/filtered_peak_bc_matrix").mkdir()
    scipy.io.mmwrite(folder / "matrix.mtx", matrix.T.astype(np.uint32))
    (folder / "barcodes.tsv").write_text("\n".join(obs.index))
    (folder / "features.tsv").write_text("\n".join(peaks))
    for source in (tmp_path, tmp_path / "outs"):
        assert np.array_equal(summed(source, obs), sums_by(matrix, obs["kind"]))
        assert np.array_equal(summed(source, obs, regions=REGIONS), 2 * summed(source, obs))


def test_a_merged_matrix_keeps_all_cells_though_it_is_named_like_one_library(tmp_path):
    matrix, obs, peaks = small_cells()
    file = write_h5ad(annotated(matrix, obs[[]], peaks), tmp_path / "lung.h5ad")
    found = summed(file, obs.assign(sample=np.repeat(NAMES, 45)))
    assert np.array_equal(found, sums_by(matrix, obs["kind"]))


def test_cells_that_may_be_in_any_file_take_nothing_from_the_sheet(tmp_path):
    parts, _ = libraries(shared=0)
    for name, part in zip(NAMES, parts, strict=True):
        write_fragments(tmp_path / name, *part)
    (sheet := tmp_path / "sheet.csv").write_text("sample,path\na,lung\nb,gut\n")
    cells = merged(parts, "{bases}-1")
    assert np.array_equal(summed(sheet, cells, regions=REGIONS), expected(parts))
    with pytest.raises(ea.InputError, match="has no column 'sample'"):
        summed(sheet, cells, replicate_by="sample")
