import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.inputs.marks import Marks
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import blocks_of

TYPES = list("abcde")


def write_marks(folder, pairs_of_mark, lacking=()):
    """A sheet in which each mark's pair of cell types shares peaks that no other has."""
    rng, rows = np.random.default_rng(0), []
    for mark, pair in pairs_of_mark.items():
        for kind in TYPES:
            has = rng.random(3000) < 0.3
            has[::5] = kind in pair
            start = 1000 * np.flatnonzero(has)
            peaks = {
                "chrom": "chr1",
                "start": start,
                "end": start + 300,
                "score": rng.random(len(start)),
            }
            pl.DataFrame(peaks).write_csv(folder / f"{kind}_{mark}.csv")
            if (kind, mark) not in lacking:
                rows.append((f"{kind}_{mark}", f"{kind}_{mark}.csv", kind, mark))
    pl.DataFrame(rows, ["sample", "path", "cell_type", "mark"], orient="row").write_csv(
        folder / "s.csv"
    )
    return folder / "s.csv"


def marks_of(result):
    return dict(result.tables["tree"].filter(pl.col("size") > 1).select("samples", "marks").rows())


def test_each_split_names_the_marks_that_have_it(tmp_path):
    sheet = write_marks(tmp_path, {"K4": "ab", "K27": "de"})
    result = ea.infer_tree(sheet, mark=["K4", "K27"], bootstrap=50)
    assert set(marks_of(result)) == {"a, b", "d, e"}
    for pair, named in marks_of(result).items():
        own = dict(result.tables["marks"].select("mark", "tree").rows())
        sides = {frozenset(pair.split(", ")), frozenset(TYPES) - set(pair.split(", "))}
        having = [mark for mark in own if sides & ea.Tree.from_newick(own[mark]).splits()]
        assert named.split(", ") == having
    assert "K4" in marks_of(result)["a, b"]
    assert "K27" in marks_of(result)["d, e"]
    again = ea.infer_tree(sheet, mark=["K27", "K4"], bootstrap=50)
    assert again.tree.to_newick() == result.tree.to_newick()
    folder = result.write(tmp_path / "tree")
    assert ea.load(folder).tables["tree"].equals(result.tables["tree"])
    with pytest.raises(ea.InputError, match="joins several marks"):
        ea.infer_ancestors(folder, "a")


def test_weights_settle_a_conflict(tmp_path):
    sheet = write_marks(tmp_path, {"K4": "ab", "K27": "ac"})
    for weights, winner in (([3, 1], "a, b"), ([1, 3], "a, c")):
        result = ea.infer_tree(sheet, mark=["K4", "K27"], mark_weights=weights, bootstrap=0)
        assert winner in marks_of(result)


def test_a_cell_type_that_lacks_a_mark_is_left_out_and_named(tmp_path):
    sheet = write_marks(tmp_path, {"K4": "ab", "K27": "de"}, lacking=[("c", "K27")])
    result = ea.infer_tree(sheet, mark=["K4", "K27"], bootstrap=0)
    assert sorted(result.tree.names) == list("abde")
    assert any("lacks a mark: c_K4" in note for note in result.summary["notes"])


def test_distances_are_scaled_means_and_the_blocks_shares_add_up_to_them():
    rng, parts, expected = np.random.default_rng(0), {}, 0
    for mark, regions, weight in (("x", 500, 0.25), ("y", 4000, 0.75)):
        present = rng.random((10, regions)) < 0.4
        matrix = ea.PeakMatrix.from_numpy(present, [f"{9 - row}{mark}" for row in range(10)])
        samples = matrix.samples.with_columns(cell_type=pl.Series(TYPES * 2))
        parts[mark] = Presence(ea.PeakMatrix(samples, matrix.bits, regions))
        differences = (
            (present[:, None] != present).sum(axis=2).reshape(2, 5, 2, 5).mean(axis=(0, 2))
        )
        np.fill_diagonal(differences, 0)
        expected += weight * differences / (differences.sum() / 20)
    marks = Marks(sample_table(TYPES), parts, {"x": 0.25, "y": 0.75})
    comparison = marks.compare("differences")
    assert comparison.distances.values == pytest.approx(expected)
    shares = np.sum(comparison.shares(blocks_of(marks)), axis=0)
    assert shares == pytest.approx(comparison.distances.lower_triangle(), rel=1e-5)


def test_two_real_marks_contradict_no_known_split(data):
    folder = data / "lineages" / "reprogramming"
    result = ea.infer_tree(
        folder / "samples.tsv", mark=["Sox2", "Oct4"], lineage=folder / "lineage.nwk", bootstrap=100
    )
    verdicts = result.tables["lineage"]["verdict"].to_list()
    assert "supported" in verdicts
    assert "rejected" not in verdicts
