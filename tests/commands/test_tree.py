import json
import pickle

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from simulated import SimulatedPeaks
from tree_cases import contents, random_frames, run, write_beds

SIMULATED = SimulatedPeaks(9, 4000)


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    path = SIMULATED.write(tmp_path_factory.mktemp("peaks"), ".narrowPeak.gz")
    table = pl.read_csv(path, separator="\t").with_columns(group=pl.Series([*"aaabbbcc", None]))
    table.write_csv(path, separator="\t")
    return path


def test_the_command_writes_the_true_tree_in_silence(sheet, tmp_path):
    done = run("tree", sheet, "-o", tmp_path / "out", "--export", "nexus", "--no-report")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    files = contents(tmp_path / "out")
    assert {
        "distances.tsv",
        "matrix.parquet",
        "ranks.parquet",
        "matrix.nex",
        "consensus.nwk",
    } <= set(files)
    assert ea.Tree.from_newick(files["tree.nwk"].decode()).splits() == SIMULATED.tree.splits()
    summary = json.loads(files["summary.json"])
    assert (summary["libraries"], summary["bootstrap"], len(summary["inputs"])) == (9, 1000, 10)
    assert summary["depth"]["applied"] == "match"


def test_files_are_identical_at_any_thread_count_and_in_any_order(sheet, tmp_path):
    header, *rows = sheet.read_text().splitlines(True)
    (sheet.parent / "reversed.tsv").write_text("".join([header, *reversed(rows)]))
    run("tree", sheet, "-o", tmp_path / "a", "--threads", 1, "--no-report", check=True)
    run("tree", sheet.parent / "reversed.tsv", "-o", tmp_path / "b", "--no-report", check=True)
    first, second = contents(tmp_path / "a"), contents(tmp_path / "b")
    # These two name the sheet.
    differing = [name for name in first if first[name] != second[name]]
    assert differing == ["summary.json", "tables/inputs.tsv"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bme", "distance": "jaccard"},
        {"method": "parsimony", "ratchet": 2},
        {"method": "likelihood"},
        {"representation": "window", "window": 1000, "distance": "logdet"},
        {"mask": True, "min_pvalue": 6},
        {"depth": "raw", "root": "cell3", "split": "cell1,cell2"},
    ],
    ids=str,
)
def test_every_method_finds_the_true_tree_and_loads_back_whole(sheet, tmp_path, options):
    result = ea.infer_tree(sheet, bootstrap=20, **options)
    assert result.tree.splits() == SIMULATED.tree.splits()
    assert not np.isnan(result.tree.supports[list(result.tree.split_masks())]).any()
    result.write(tmp_path / "first", report=False)
    pickle.loads(pickle.dumps(ea.load(tmp_path / "first"))).write(tmp_path / "again", report=False)
    assert contents(tmp_path / "again") == contents(tmp_path / "first")


@pytest.mark.parametrize("name", ["matrix.parquet", "distances.tsv", "distances.phy"])
def test_a_results_own_files_serve_as_input(sheet, tmp_path, name):
    result = ea.infer_tree(sheet, bootstrap=0, export=["phylip"])
    result.write(tmp_path / "out", report=False)
    again = ea.infer_tree(tmp_path / "out" / name, bootstrap=0)
    assert again.tree.to_newick() == result.tree.to_newick()
    again.write(tmp_path / "again", report=False)
    assert ea.load(tmp_path / "again").tree.splits() == result.tree.splits()


def test_a_bare_matrix_is_analysed_and_stored(sheet, tmp_path):
    matrix = ea.overlap_matrix(ea.read_peaks(sheet))
    result = ea.infer_tree(ea.PeakMatrix.from_numpy(matrix.to_numpy(), matrix.names))
    result.write(tmp_path / "out", report=False)
    assert np.array_equal(ea.load(tmp_path / "out").matrix.bits, matrix.bits)
    assert result.tree.splits() == SIMULATED.tree.splits()


def test_files_without_strength_use_the_raw_method_and_say_so():
    frames = random_frames(0)
    result = ea.infer_tree(frames | {"s3": frames["s3"].drop("pvalue")})
    assert result.summary["depth"] == {"applied": "raw"}
    assert "no peak strength in s3, so the libraries were compared as" in result.summary["notes"][0]
    bare = ea.PeakMatrix.from_numpy(result.matrix.to_numpy(), result.matrix.names)
    assert np.array_equal(result.distances.values, ea.infer_tree(bare).distances.values)


def test_excluded_regions_and_sex_chromosomes_are_left_out():
    frames = {
        name: each.with_columns(pl.col("chrom").replace("chr10", "chrX"))
        for name, each in random_frames(0).items()
    }
    exclude = pl.DataFrame({"chrom": ["2"], "start": [0], "end": [1000]})
    kept = (pl.col("chrom") == "chr1") | ((pl.col("chrom") == "chr2") & (pl.col("start") >= 1000))
    expected = ea.overlap_matrix(
        ea.read_peaks({name: each.filter(kept) for name, each in frames.items()})
    )
    assert ea.infer_tree(frames, exclude=exclude).matrix.to_polars().equals(expected.to_polars())


def test_a_filter_that_guts_a_library_names_it(roadmap):
    with pytest.raises(ea.InputError, match=r"leaves (\w+) .* with 14 of .* --drop \1"):
        roadmap("H3K27me3").strongest(10)


def test_a_filter_without_pvalues_names_the_library(tmp_path):
    with pytest.raises(ea.InputError, match=r"cannot apply to s0 .*--drop s0"):
        ea.infer_tree(write_beds(tmp_path, random_frames(0)), min_pvalue=5)


def test_replicates_pair_up_collapse_and_sweep(encode):
    result = ea.infer_tree(encode, collapse=True, sweep=True, root="Blood", chromosomes="19,20")
    assert result.tables["replicates"]["is_subtree"].all()
    assert sorted(result.tree.names) == ["A549", "GM12878", "HepG2", "K562", "MCF-7"]
    assert result.tree.clade_masks()[result.tree.branch_to(["GM12878", "K562"])] == 0b01010
    assert len(result.library_tree.names) == 10
    sweep = result.tables["sweep"]
    assert sweep.filter(pl.col("skipped").is_null()).height == 12
    one = ea.infer_tree(encode, one_replicate=True, min_pvalue=10, chromosomes="19,20")
    assert all(name.endswith("rep1") for name in one.tree.names)
    row = sweep.filter(replicates="one", min_pvalue=10, mask=False, representation="overlap")
    assert row["star_ratio"].item() == one.summary["star_ratio"]
    assert result.tables["tree"].filter(samples="K562_rep1, K562_rep2")["sweep_share"].item() == 1


def test_only_well_supported_and_incompatible_splits_conflict():
    first = ea.Tree.from_newick("((a,b)99,(c,d)50,((e,f)100,g)97,h);")
    second = ea.Tree.from_newick("((a,c)96,(b,d)60,e,(f,h)94,g);")
    comparison = ea.compare_trees(first, second)
    assert comparison.tables["splits"].filter("conflicts")["leaves"].to_list() == ["a, b", "a, c"]
    assert comparison.summary["conflicting_splits"] == 2


@pytest.mark.parametrize("supports", [("0.99", "0.5"), ("12.5/99", "100/50")])
def test_other_programs_supports_are_percentages(tmp_path, supports):
    (tmp_path / "x.nwk").write_text("((a,b){},(c,d){},e);".format(*supports))
    splits = ea.compare_trees(tmp_path / "x.nwk", tmp_path / "x.nwk").tables["splits"]
    assert splits["first_support"].to_list() == [99, 50]


def test_signal_tracks_make_no_tree(data):
    with pytest.raises(ea.InputError, match="as a signal track does"):
        ea.infer_tree(data / "timing" / "human_50kb_hg19" / "samples.tsv")


def test_chromosomes_may_be_given_as_a_range():
    peaks = ea.read_peaks(random_frames(0))
    assert peaks.on_chromosomes("chr1-2").chromosomes == ("chr1", "chr2")
    assert ea.infer_tree(peaks, bootstrap=1e2).summary["bootstrap"] == 100


def test_two_marks_are_compared_on_their_common_cell_types(roadmap, tmp_path):
    for mark in ("H3K4me3", "H3K27me3"):
        ea.infer_tree(roadmap(mark), bootstrap=0, chromosomes="1").write(
            tmp_path / mark, report=False
        )
    run("compare", tmp_path / "H3K4me3", tmp_path / "H3K27me3", "-o", tmp_path / "out", check=True)
    comparison = ea.load(tmp_path / "out")
    assert (comparison.summary["compared_on"], comparison.summary["leaves"]) == ("cell types", 14)
    assert comparison.summary["robinson_foulds"] == len(
        comparison.first.splits() ^ comparison.second.splits()
    )
    assert (tmp_path / "out" / "figures" / "tanglegram.pdf").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.tsv"], "absent.tsv: cannot be read"),
        (["."], "Name the files in it"),
        (["https://example.org/a.bed", "s0.bed"], "Download it first"),
        (["s0.bed", "s1.bed"], "at least three libraries"),
        (["s0.bed", "s1.bed", "s1.bed"], "given twice"),
        (
            ["s0.bed", "s1.bed", "s2.bed", "--method", "upgma"],
            "--method must be one of gains, refined",
        ),
        (["s0.bed", "s1.bed", "s2.bed", "--root", "x"], "not a sample, cell type or group"),
        (["s0.bed", "s1.bed", "s2.bed", "--chromosomes", "7"], "no chromosome '7'"),
        (["s0.bed", "s1.bed", "s2.bed", "--mask"], "no region is left"),
    ],
)
def test_bad_input_exits_with_one_message_and_leaves_nothing(tmp_path, arguments, message):
    before = set(write_beds(tmp_path, random_frames(0)))
    done = run("tree", *arguments, "-o", "out", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("method", ["nj", "bme", "parsimony"])
def test_a_tie_between_identical_libraries_has_no_support(method):
    result = ea.infer_tree(dict.fromkeys("abcde", random_frames(0)["s0"]), method=method)
    assert (np.nanmax(result.tree.supports), result.summary["reliable_splits"]) == (0, 0)
    assert "At distance 0" in result.summary["notes"][0]


def test_a_handful_of_replicates_makes_no_split_reliable(sheet):
    counts = [ea.infer_tree(sheet, bootstrap=n).summary["reliable_splits"] for n in (5, 20)]
    assert counts[0] == 0 < counts[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_pvalue": 1e-5}, "give 5"),
        ({"min_pvalue": 1e9}, "most libraries"),
        ({"window": 500}, "--representation"),
    ],
)
def test_an_option_that_would_do_nothing_or_drop_all_is_refused(sheet, options, message):
    with pytest.raises(ea.InputError, match=message):
        ea.infer_tree(sheet, **options)


def test_a_result_never_replaces_its_own_input(sheet, tmp_path):
    before = contents(ea.infer_tree(sheet, bootstrap=0).write(tmp_path, report=False))
    with pytest.raises(ea.InputError, match="holds the input"):
        ea.infer_tree(tmp_path / "distances.tsv").write(tmp_path, overwrite=True)
    assert contents(tmp_path) == before
