"""A quick part of benches/ancestors_real.py, on a few chromosomes."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea

PLACE = ["chrom", "start", "end"]
CHROMOSOMES = ["chr1", "chr2"]


def part_of(matrix):
    return matrix.where(matrix.regions["chrom"].cast(pl.String).is_in(CHROMOSOMES).to_numpy())


def tree_of(matrix):
    return ea.infer_tree(matrix, bootstrap=0)


def share_gained(result, name, regions):
    wanted = regions.cast({"chrom": pl.String})
    assert wanted.height > 100
    return wanted.join(result.changes(name, "gained"), PLACE, how="semi").height / wanted.height


@pytest.fixture(scope="module")
def encode(data):
    peaks = ea.read_peaks(data / "peaks/encode_h3k4me3_replicates/samples.tsv")
    matrix = ea.overlap_matrix(peaks).ranked()
    strong = np.array([matrix.row(row, 25_000) for row in range(10)])
    is_kept = matrix.regions["chrom"].cast(pl.String).is_in(CHROMOSOMES).to_numpy()
    return matrix.where(is_kept), strong[:, is_kept]


@pytest.fixture(scope="module")
def brain(data):
    folder = data / "lineages/brain"
    counts = ea.read_counts(folder / "counts.tsv.gz", groups=folder / "groups.tsv")
    return part_of(counts.to_matrix())


@pytest.mark.parametrize("replicates", [1, 2])
def test_a_cell_lines_strong_private_regions_are_its_gains(encode, replicates):
    matrix, strong = encode
    used = matrix.select(matrix.names[:: 3 - replicates])
    result = ea.infer_ancestors(tree_of(used), "Blood")
    types = matrix.samples["cell_type"].to_numpy()
    assert not result.lifted
    for name in set(types):
        is_private = strong[types == name].all(0) & ~matrix.to_numpy()[types != name].any(0)
        assert share_gained(result, name, matrix.regions.filter(is_private)) > 0.85


def test_fourfold_counts_are_gains_with_that_effect(brain):
    result = ea.infer_ancestors(tree_of(brain), "neural")
    scaled = brain.values.array / brain.values.array.mean(axis=1, keepdims=True)
    types = brain.samples["cell_type"].to_numpy()
    means = {name: scaled[types == name].mean(axis=0) + 0.05 for name in set(types)}
    assert not result.lifted
    for name, own in means.items():
        is_higher = own > 4 * np.max([means[other] for other in means if other != name], axis=0)
        assert share_gained(result, name, brain.regions.filter(is_higher)) > 0.8
        assert result.changes(name, "gained")["effect"][:200].median() > 2


def test_an_effect_is_the_log2_fold_change_and_its_error_covers_it(brain):
    oligo = brain.select([name for name in brain.names if name.startswith("oligo")])
    oligo = oligo.where(oligo.values.array.min(axis=0) > 0)
    random, reads = np.random.default_rng(0), oligo.values.array
    is_cut = random.random(oligo.n_regions) < 0.1
    copies = random.poisson(reads * np.where(is_cut, 0.25, 1))
    names = [f"{kind}_{number}" for kind in ("before", "after") for number in (1, 2, 3)]
    groups = pl.DataFrame({"sample": names, "cell_type": [name[:-2] for name in names]})
    table = oligo.regions.hstack(pl.DataFrame(np.vstack([reads, copies]), names, orient="col"))
    tree = ea.infer_tree(table, groups=groups, bootstrap=0, keep=names)
    effects = ea.infer_ancestors(tree, lineage="(after)before;").effects
    cut = effects.filter(is_cut & (reads.mean(axis=0) > 50))
    assert cut["effect"].median() == pytest.approx(-2, abs=0.3)
    assert ((cut["effect"] + 2).abs() < 2 * cut["standard_error"]).mean() > 0.85


@pytest.mark.parametrize("name", ["encode", "brain"])
def test_replicates_entered_as_cell_types_hardly_change(name, request):
    matrix = request.getfixturevalue(name)
    matrix = matrix[0] if name == "encode" else matrix
    twins = matrix.samples.group_by("cell_type").agg("sample")["sample"].to_list()
    lineage = "(" + ",".join(f"({','.join(names)})" for names in sorted(twins)) + ");"
    apart = replace(matrix, samples=matrix.samples.with_columns(cell_type="sample"))
    nodes = ea.infer_ancestors(tree_of(apart), lineage=lineage).tables["nodes"][1:]
    changes, is_twin = nodes["gained"] + nodes["lost"], nodes["kind"] == "leaf"
    assert changes.filter(is_twin).mean() < 0.05 * changes.filter(~is_twin).mean()


def test_gaps_in_a_table_cost_few_changes(brain):
    array = brain.values.array.copy()
    array[np.random.default_rng(0).random(array.shape) < 0.02] = np.nan
    whole, gapped = (
        ea.infer_ancestors(tree_of(matrix), "microglia").changes("neuron", "gained")
        for matrix in (brain, replace(brain, values=replace(brain.values, array=array)))
    )
    assert whole.join(gapped, PLACE).height > 0.97 * max(whole.height, gapped.height)


def test_changes_of_two_donors_hold_in_the_other_two(data):
    folder = data / "lineages/stimulated_t_cells"
    counts = ea.read_counts(folder / "counts.tsv.gz", groups=folder / "groups.tsv")
    fitted = counts.select(name for name in counts.names if name.endswith(("1002", "1004")))
    result = ea.infer_ancestors(tree_of(fitted), lineage=folder / "lineage.nwk")
    table = counts.to_polars().cast({"chrom": pl.String})
    table = table.with_columns(pl.col(name) / pl.col(name).mean() for name in counts.names)
    wrong = 0
    for node, parent in result.tables["nodes"]["node", "parent"].rows()[1:]:
        rows = result.tables["changes"].filter(node=node).join(table, PLACE)
        end, start = (rows[f"{name}_1001"] + rows[f"{name}_1003"] for name in (node, parent))
        wrong += ((end - start) * rows["effect"] < 0).sum()
    assert result.summary["covariates"] == ["donor"]
    assert result.tables["changes"].height > 1000
    assert wrong < 0.05 * result.tables["changes"].height


def test_plain_peaks_of_a_series_list_what_only_the_first_stage_has(data):
    folder = data / "lineages/fly_embryo"
    matrix = ea.overlap_matrix(ea.read_peaks(folder / "samples.tsv"))
    result = ea.infer_ancestors(tree_of(matrix), lineage=folder / "lineage.nwk")
    is_own = matrix.row(matrix.names.index("dmel24")) & (matrix.to_numpy().sum(axis=0) == 1)
    own = matrix.regions.filter(is_own).cast({"chrom": pl.String}).join(result.regions, PLACE)
    assert own.join(result.changes("dmel68", "lost"), PLACE).height > 0.9 * own.height > 1000
    assert set(own.join(result.tables["changes"], PLACE)["node"]) == {"dmel68"}


def test_plain_peaks_of_unrelated_lines_list_changes_without_replicates(encode):
    matrix = encode[0].select(name for name in encode[0].names if name.endswith("rep1"))
    result = ea.infer_ancestors(tree_of(replace(matrix, ranked_by=None)), "A549")
    gained = result.changes("HepG2", "gained").join(
        matrix.to_polars().cast({"chrom": pl.String}), PLACE
    )
    assert gained.height > 1000
    assert gained["HepG2_rep1"].all()
