"""The whole model on simulated counts, whose true effects are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal

import epiarbor as ea
from epiarbor.data import verdicts
from epiarbor.data.counts import ranked_matrix
from epiarbor.data.matrix_values import Values
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.changes import neighbours, noise
from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.fitting import fit_changes
from epiarbor.phylo.changes.libraries import libraries_of

REGIONS = 4000
SERIES = ea.read_lineage("((c)b)a;")


def matrix_of(values, cell_types, kind="counts", **columns):
    names = [f"s{row}" for row in range(len(values))]
    samples = sample_table(names, cell_type=list(cell_types))
    samples = samples.with_columns(pl.Series(name, column) for name, column in columns.items())
    return ranked_matrix(samples, Values(np.float32(values), kind))


def simulated(depths, spread=0.15, seed=0):
    """Counts of a, b and c in turn. Regions 0 to 399 rise fourfold in b, and the next 400 fall."""
    random = np.random.default_rng(seed)
    levels = np.tile(random.normal(0, 0.7, REGIONS), (3, 1))
    levels[1:, :400] += 2
    levels[1:, 400:800] -= 2
    rows = levels[np.arange(len(depths)) % 3] + random.normal(0, spread, (len(depths), REGIONS))
    return random.poisson(np.exp2(rows) * np.array(depths)[:, None]).astype(np.float32)


def sure(fit, node, sign):
    rows = fit.changes.filter(sign * pl.col("effect") > 0, pl.col("probability") > 0.9, node=node)
    return set(rows["region"])


def check_finds_the_truth(fit, least=300):
    for sign, true in ((1, set(range(400))), (-1, set(range(400, 800)))):
        assert len(sure(fit, 1, sign) & true) > least
        assert len(sure(fit, 1, sign) - true) < 0.08 * len(sure(fit, 1, sign))
        assert len(sure(fit, 2, sign)) < 8


@pytest.mark.parametrize("replicates", [1, 3])
def test_gains_and_losses_are_found_alike_at_unequal_depths(replicates):
    fit = fit_changes(matrix_of(simulated([60, 200, 30] * replicates), "abc" * replicates), SERIES)
    check_finds_the_truth(fit, 100 * replicates)
    assert fit.noise["is_replicated"].to_list() == [replicates > 1] * 3 * replicates


def test_sparse_counts_of_unequal_depth_make_no_changes():
    fit = fit_changes(matrix_of(simulated([20, 20, 1.5] * 3), "abc" * 3), SERIES)
    check_finds_the_truth(fit, 200)


def test_a_reversed_branch_swaps_its_gains_and_losses():
    matrix = matrix_of(simulated([5, 3, 5] * 2), "abc" * 2)
    forward, backward = (fit_changes(matrix, ea.read_lineage(t)) for t in ("((c)b)a;", "((a)b)c;"))
    assert forward.history.effects[1] == pytest.approx(-backward.history.effects[2], abs=0.05)


def test_a_donors_effect_is_taken_out():
    counts = simulated([100] * 9)
    counts[3:6] = np.rint(counts[3:6] * np.exp2(np.random.default_rng(1).normal(0, 1.5, REGIONS)))
    matrix = matrix_of(counts[:8], "abcabcab", donor=list("xxxyyyzz"))
    check_finds_the_truth(fit_changes(matrix, SERIES, ["donor"]))
    assert len(sure(fit_changes(matrix, SERIES), 1, 1)) < 200


def test_missing_regions_have_no_effect_and_are_no_losses():
    counts = simulated([60] * 6)
    counts[2::3, 1000:2000] = counts[0, 2000:2500] = np.nan
    fit = fit_changes(matrix_of(counts, "abc" * 2), SERIES)
    check_finds_the_truth(fit)
    assert np.isnan(fit.history.effects).sum(axis=1).tolist() == [0, 0, 1000]
    assert np.isfinite(fit.history.levels).all()


def test_lanes_are_their_sum():
    counts = simulated([60] * 3)
    first = np.random.default_rng(1).binomial(counts.astype(int), 0.4)
    lanes = {verdicts.SAME_LIBRARY: ["s0", "s1", "s2"] * 2}
    split = fit_changes(matrix_of(np.vstack([first, counts - first]), "abc" * 2, **lanes), SERIES)
    whole = fit_changes(matrix_of(counts, "abc"), SERIES)
    assert split.history.effects == pytest.approx(whole.history.effects, abs=0.1)
    assert not split.noise["is_replicated"].any()


def test_a_swapped_library_is_left_out():
    resembles = {verdicts.RESEMBLES: [None] * 6 + ["a"]}
    check_finds_the_truth(
        fit_changes(matrix_of(simulated([60] * 7), "abcabcb", **resembles), SERIES)
    )


def test_spike_ins_show_a_fall_of_all_regions():
    sizes = {verdicts.SIZE_FACTOR: [20.0, 20.0, 80.0] * 2}
    fit = fit_changes(matrix_of(simulated([100] * 6), "abc" * 2, **sizes), SERIES)
    assert len(sure(fit, 2, -1)) > 0.95 * REGIONS
    assert not sure(fit, 2, 1)


def test_timing_keeps_its_units_and_errors_cover_the_truth():
    random = np.random.default_rng(0)
    truth = np.cumsum(random.normal(0, [[30], [10], [3]], (3, REGIONS)), axis=0)
    tracks = np.tile(truth, (3, 1)) + random.normal(0, 3, (9, REGIONS))
    history = fit_changes(matrix_of(tracks, "abc" * 3, "timing"), SERIES).history
    scores = (history.effects[1:] - np.diff(truth, axis=0)) / history.standard_errors[1:]
    assert 0.6 < scores.std() < 1.1


def test_an_unobserved_root_gives_each_side_its_difference_from_the_other():
    fit = fit_changes(matrix_of(simulated([60] * 6), "abc" * 2), ea.read_lineage("(a,(c)b);"))
    assert fit.history.effects[1] == pytest.approx(-fit.history.effects[2])
    assert sure(fit, 1, -1) == sure(fit, 2, 1) > set()


@pytest.mark.parametrize("kind", ["counts", "binary", "timing"])
def test_identical_libraries_have_no_changes(kind):
    values = np.tile(np.arange(50) % 2, (3, 1))
    assert fit_changes(matrix_of(values, "abc", kind), SERIES).changes.is_empty()


@pytest.mark.parametrize("reads", [0.7, 20, 900])
def test_the_moments_of_log_counts_are_those_of_simulated_ones(reads):
    levels = np.array([-1.5, 0, 2])
    counts = np.random.default_rng(0).poisson((2**levels - 0.25) * reads, (100_000, 3))
    seen = np.log2(counts / reads + 0.25)
    bias, variance = noise._poisson_moments(levels, reads, 0.25)
    assert bias == pytest.approx(seen.mean(axis=0) - levels, abs=0.015)
    assert variance == pytest.approx(seen.var(axis=0), rel=0.03)


def test_the_correlation_behind_calls_is_recovered():
    hidden = multivariate_normal(cov=[[1, 0.9], [0.9, 1]], seed=0).rvs(40_000).T
    matrix = ea.PeakMatrix.from_numpy(hidden > [[0.2], [1.0]])
    halved = neighbours.halved_differences(libraries_of(matrix), Design.of(matrix.samples, []))
    assert halved[0, 1] == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("replicates", [1, 2])
def test_noisy_calls_of_one_cell_type_make_no_series_of_changes(replicates):
    random = np.random.default_rng(0)
    hidden = 0.8 * random.normal(size=20_000) + 0.6 * random.normal(size=(4 * replicates, 20_000))
    matrix = ea.PeakMatrix.from_numpy(hidden > 0)
    samples = matrix.samples.with_columns(cell_type=pl.Series(list("abcd" * replicates)))
    fit = fit_changes(replace(matrix, samples=samples), ea.read_lineage("(((d)c)b)a;"))
    assert fit.noise["spread"].min() > 0.4
    assert (fit.changes["probability"] < 0.9).all()
