import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import epiarbor as ea
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation

STATES = pl.DataFrame(
    {
        "chrom": ["1", "1", "2", "3", "4"],
        "start": [0, 2_000_000, 0, 0, 0],
        "end": [2_000_000, 8_000_000, 8_000_000, 8_000_000, 8_000_000],
        "name": ["Early1", "Late1", "Early1", "Late1", "Late1"],
    }
)
GENES = pl.DataFrame(
    [
        (f"chr{chrom}", 50_000 * n, 50_000 * n + 900, f"G{chrom}x{n}", "+")
        for chrom in "1234"
        for n in range(160)
    ],
    ["chrom", "start", "end", "name", "strand"],
    orient="row",
)


@pytest.fixture(scope="module")
def simulated():
    return simulate_differentiation(5, 16_000, sampled_ancestors=0.6, depth_ratio=2, seed=3)


@pytest.fixture(scope="module")
def tree(simulated):
    return ea.infer_tree(simulated.peaks, bootstrap=100)


@pytest.fixture(scope="module")
def written(simulated, tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ancestors")
    result = ea.infer_ancestors(
        tree.write(folder / "tree", report=False),
        ROOT,
        states=STATES,
        genes=GENES,
        progenitors=sorted(simulated.ancestors)[:1],
    )
    return result, result.write(folder / "out")


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_has_a_named_tree_posteriors_and_ranked_beds(simulated, written):
    result, folder = written
    assert set(json.loads((folder / "summary.json").read_text())["lifted"]) == {"progenitor01"}
    tree = ea.Tree.from_newick((folder / "tree.nwk").read_text())
    assert tree.inner_names[tree.root] == ROOT
    presence = pl.read_parquet(folder / "ancestors.parquet")
    assert set(presence.columns[3:]) == {*tree.names, *tree.inner_names.values()}
    for node, parent in result.tables["nodes"]["node", "parent"].rows()[1:]:
        for direction, sign in (("gained", 1), ("lost", -1)):
            path = folder / "branches" / f"{node}.{direction}.bed"
            if result.changes(node, direction).is_empty():
                assert path.read_text() == ""
                continue
            names = ["chrom", "start", "end", "name", "score", "strand"]
            bed = pl.read_csv(path, separator="\t", has_header=False, new_columns=names)
            assert bed["score"].is_sorted(descending=True)
            assert bed["name"].is_unique().all()
            rows = bed.join(presence, ["chrom", "start", "end"])
            assert rows.height == result.changes(node, direction).height
            assert (sign * (rows[node] - rows[parent]) > 0).mean() > 0.8
            assert (sign * result.changes(node, direction)["effect"] > 0).all()
    assert min(result.summary["gained"], result.summary["lost"]) > 300
    figures = {path.stem for path in (folder / "figures").iterdir()}
    assert figures >= {"nodes", "change_map", "change_states"}
    assert figures <= {path.stem for path in (folder / "tables").iterdir()}


def test_every_region_has_an_effect_on_every_branch(written):
    result, folder = written
    effects, nodes = pl.read_parquet(folder / "effects.parquet"), result.tables["nodes"]
    place = ["chrom", "start", "end"]
    assert effects.columns == ["node", *place, "effect", "standard_error", "probability"]
    assert effects.height == (nodes.height - 1) * result.regions.height
    assert (effects["standard_error"] > 0).all()
    listed = result.tables["changes"].join(effects, ["node", *place])
    assert listed["effect"].to_numpy() == pytest.approx(listed["effect_right"], abs=0.006)
    levels, (node, parent) = pl.read_parquet(folder / "levels.parquet"), nodes.row(2)[:2]
    assert (levels[node] - levels[parent] - effects.filter(node=node)["effect"]).abs().mean() < 0.01
    assert_frame_equal(ea.load(folder).effects, effects)


def test_each_change_has_its_nearest_gene_and_its_state(written):
    tables = written[0].tables
    changes = tables["changes"].with_columns(middle=(pl.col("start") + pl.col("end")) // 2)
    number = (pl.col("middle") / 50_000).round().clip(0, 159).cast(int)
    expected = changes.select(pl.format("G{}x{}", pl.col("chrom").str.slice(3), number))
    assert changes["gene_name"].to_list() == expected.to_series().to_list()
    is_early = (pl.col("chrom") == "chr2") | (pl.col("chrom") == "chr1") & (pl.col("start") < 2e6)
    early = changes.group_by("node", "direction", maintain_order=True).agg(is_early.sum())
    counted = tables["change_states"].filter(state_name="Early1")
    assert counted["node", "direction", "regions"].rows() == early.rows()
    assert counted["background_regions"][0] == written[0].regions.filter(is_early).height


def test_the_folder_loads_and_pickles_whole(written, tmp_path):
    result, folder = written
    loaded = pickle.loads(pickle.dumps(ea.load(folder)))
    assert loaded.lifted == result.lifted
    assert_frame_equal(loaded.presence, result.presence)
    assert files_of(loaded.write(tmp_path / "again")) == files_of(folder)


def test_neither_sample_order_nor_threads_change_a_byte(simulated, tree, tmp_path):
    turned = ea.infer_tree(simulated.peaks.select(simulated.peaks.names[::-1]), bootstrap=100)
    one = ea.infer_ancestors(tree, ROOT).write(tmp_path / "one", report=False)
    other = ea.infer_ancestors(turned, ROOT, threads=1).write(tmp_path / "other", report=False)
    assert files_of(one) == files_of(other)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bme"},
        {"method": "parsimony"},
        {"method": "likelihood"},
        {"collapse": True},
        {"root": "type01"},
        {"mask": True},
        {"representation": "window", "window": 1000},
    ],
    ids=str,
)
def test_any_kind_of_tree_will_do(simulated, options):
    tree = ea.infer_tree(simulated.peaks, bootstrap=20, **options)
    result = ea.infer_ancestors(tree, ROOT, progenitors=sorted(simulated.ancestors))
    assert set(result.lifted) == simulated.ancestors
    assert min(result.summary["gained"], result.summary["lost"]) > 100


@pytest.mark.parametrize("depth", ["raw", "match"])
def test_fitch_changes_sum_to_the_trees_parsimony_score(simulated, depth, tmp_path):
    tree = ea.infer_tree(simulated.peaks, method="parsimony", depth=depth, bootstrap=0)
    result = ea.infer_ancestors(tree, ROOT, reconstruction="fitch")
    beds = (result.write(tmp_path / "out", report=depth == "raw") / "branches").iterdir()
    assert sum(len(bed.read_text().splitlines()) for bed in beds) == tree.summary["parsimony_score"]


def test_a_note_says_why_a_masked_and_matched_tree_has_another_score(simulated):
    tree = ea.infer_tree(simulated.peaks, method="parsimony", mask=True, bootstrap=0)
    summary = ea.infer_ancestors(tree, ROOT, reconstruction="fitch").summary
    changes, score = summary["gained"] + summary["lost"], tree.summary["parsimony_score"]
    assert f"{changes:,} changes" in summary["notes"][-1]
    assert f"own {score:,}" in summary["notes"][-1]


def test_awkward_names_stay_text_and_inside_the_folder(simulated, tmp_path):
    types = sorted(set(simulated.peaks.samples["cell_type"]) - {ROOT})
    names = dict(zip(types, ["001", "../<script>", "=1+1", "Node1", "a b", "A B"], strict=False))
    samples = simulated.peaks.samples.with_columns(pl.col("cell_type").replace(names))
    result = ea.infer_ancestors(ea.infer_tree(replace(simulated.peaks, samples=samples)), ROOT)
    folder = result.write(tmp_path / "out")
    beds = {path.name.lower() for path in (folder / "branches").iterdir()}
    assert len(beds) == 2 * (result.tables["nodes"].height - 1)
    assert "../<script>" not in (folder / "report.html").read_text()
    assert ea.load(folder).tree.to_newick() == result.tree.to_newick()


def test_a_group_roots_between_itself_and_the_rest(simulated):
    truth = simulated.tree
    clade = [truth.names[leaf] for leaf in truth.leaves_under(len(truth.names))]
    members = pl.col("cell_type").is_in(clade)
    samples = simulated.peaks.samples.with_columns(group=pl.when(members).then(pl.lit("early")))
    result = ea.infer_ancestors(ea.infer_tree(replace(simulated.peaks, samples=samples)), "early")
    assert len(result.tree.children[result.tree.root]) == 2
    assert any("root itself is unobserved" in note for note in result.summary["notes"])
    one, other = result.tables["nodes"].filter(parent="root")["node"]
    gained, lost = result.changes(one, "gained"), result.changes(other, "lost")
    assert gained.height > 20
    assert gained["start"].to_list() == lost["start"].to_list()
    assert gained["effect"].to_list() == (-lost["effect"]).to_list()


def test_a_lineage_keeps_its_sampled_ancestors_and_its_forks(tree, tmp_path):
    lineage = "((type01,type02,Type03),(type04)type05,unsampled)stem;"
    (tmp_path / "known.nwk").write_text(lineage)
    result = ea.infer_ancestors(tree, lineage=tmp_path / "known.nwk")
    fork = "type01+type02+type03"
    assert dict(result.tables["nodes"]["node", "parent"].rows()) == {
        ROOT: None,
        fork: ROOT,
        **dict.fromkeys(["type01", "type02", "type03"], fork),
        "type05": ROOT,
        "type04": "type05",
    }
    notes = " ".join(result.summary["notes"])
    assert "unsampled had no usable samples" in notes
    assert "no place for progenitor01" in notes
    assert "makes an ancestor of type05" in notes
    assert ea.load(result.write(tmp_path / "out", report=False)).lifted == ["type05"]
    assert ea.infer_ancestors(tree, ROOT, lineage=lineage).lifted == ["type05"]
    with pytest.raises(ea.InputError, match="is not rooted at type01"):
        ea.infer_ancestors(tree, "type01", lineage=lineage)
    with pytest.raises(ea.InputError, match="give --root, or a --lineage"):
        ea.infer_ancestors(tree)


def test_a_matrix_without_coordinates_or_changes_still_gives_a_result(tmp_path):
    tree = ea.infer_tree(ea.PeakMatrix.from_numpy(np.ones((4, 50))))
    folder = ea.infer_ancestors(tree, "0").write(tmp_path / "out")
    assert ea.load(folder).presence.columns[0] == "region"
    assert ea.load(folder).tables["changes"].is_empty()
    assert "branches have under 10 changes" in ea.load(folder).summary["notes"][-1]
    with pytest.raises(ea.InputError, match="no coordinates"):
        ea.infer_ancestors(tree, "0", genes=GENES)


def test_mistakes_are_named(tree, written):
    with pytest.raises(ea.InputError, match="'stam' is not a sample, cell type or group"):
        ea.infer_ancestors(tree, "stam")
    with pytest.raises(ea.InputError, match="result of `ancestors`, not of `tree`"):
        ea.infer_ancestors(written[1], ROOT)
    with pytest.raises(ea.InputError, match="built from distances"):
        ea.infer_ancestors(ea.infer_tree(tree.distances), ROOT)
    with pytest.raises(ea.InputError, match="no chromosome in common"):
        ea.infer_ancestors(tree, ROOT, genes=GENES.with_columns(chrom=pl.lit("chr9")))
    with pytest.raises(ea.InputError, match="--fdr must be"):
        ea.infer_ancestors(tree, ROOT, fdr=5)


def test_the_given_trees_root_does_not_matter(simulated, tree):
    rooted = ea.infer_tree(simulated.peaks, bootstrap=100, root="type02")
    one, other = (ea.infer_ancestors(each, ROOT).tables for each in (tree, rooted))
    for name in ("nodes", "changes"):
        assert_frame_equal(one[name], other[name], check_exact=True)


def test_unobserved_nodes_are_not_compared_as_cell_types(simulated, written):
    result, folder = written
    assert "supported" in result.tables["nodes"]["kind"]
    compared = ea.compare_trees(result, folder)
    assert compared.summary["robinson_foulds"] == 0
    assert set(compared.first.names) == set(simulated.tree.names)


@pytest.mark.parametrize("name", ["ancestors", "ancestors-of-counts", "ancestors-with-effects"])
def test_stored_folders_load_and_redraw(name, tmp_path):
    result = ea.load(Path(__file__).parents[2] / "fixtures" / name)
    page = (result.write(tmp_path / "out") / "report.html").read_text()
    assert result.summary["root"] in page
    assert (result.history is None) == (name != "ancestors-with-effects")
    assert result.summary["gained"] == result.tables["changes"].filter(direction="gained").height


def test_two_cell_types_and_a_nearly_empty_library_give_a_result(tmp_path):
    random = np.random.default_rng(0)
    means = np.tile(random.lognormal(3, 1, 2000), (4, 1))
    means[2:, :100] *= 8
    counts = random.poisson(means * [[1], [0.002], [1], [1]])
    names = ["a1", "a2", "b1", "b2"]
    groups = pl.DataFrame({"sample": names, "cell_type": list("aabb")})
    ids = pl.select(peak=pl.format("peak_{}", pl.int_range(2000)))
    table = ids.hstack(pl.DataFrame(counts, names, orient="col"))
    tree = ea.infer_tree(ea.read_counts(table, groups=groups), bootstrap=0)
    for lineage in ("(b)a;", "(a,b);"):
        result = ea.infer_ancestors(tree, lineage=lineage)
        assert 75 < result.changes("b", "gained").height < 110
    assert ea.load(result.write(tmp_path / "out")).summary["gained"] == result.summary["gained"]
