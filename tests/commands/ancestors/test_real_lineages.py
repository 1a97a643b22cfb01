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
        assert 1.5 < result.changes(name, "gained")["effect"].median() < 4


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


def test_the_erythroid_stages_are_lifted_in_their_order(data):
    counts = ea.read_counts(data / "lineages/erythroid_counts/counts.tsv.gz")
    stages = ["HSC", "MPP", "CMP", "MEP", *(f"P{number}" for number in range(2, 9))]
    result = ea.infer_ancestors(tree_of(part_of(counts.select(stages).to_matrix())), "HSC")
    assert result.tables["nodes"]["node"].to_list() == stages
    assert set(result.lifted) == set(stages[1:-1])
