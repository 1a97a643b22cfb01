from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.stats import mannwhitneyu

from epiarbor.data.tracks import Tracks
from epiarbor.io.genes.files import read_genes
from epiarbor.timing.as_counts import profile_distances
from epiarbor.timing.hmm.model import StateModel, absolute_thresholds
from epiarbor.timing.states.domains import classes_by_genes, domain_tables
from epiarbor.timing.states.rank_test import mann_whitney
from epiarbor.timing.states.tables import (
    bridged_runs,
    mean_run_lengths,
    state_colours,
)
from epiarbor.timing.states.waves import wave_periods


def test_domains_join_the_two_outer_states_and_stop_at_gaps():
    rows = [
        (0, 10, 1),
        (10, 30, 2),
        (30, 40, 3),
        (40, 50, 4),
        (50, 55, 5),
        (60, 70, 5),
        (70, 90, 2),
    ]
    runs = pl.DataFrame(
        [("1", *row) for row in rows] + [("2", 90, 95, 1)],
        ["chrom", "start", "end", "state"],
        orient="row",
    )
    assert domain_tables(runs, 5, {})["domains"]["kind", "size_bp", "spacing_bp"].rows() == [
        ("Early", 30, 40),
        ("Late", 15, 5),
        ("Late", 10, None),
        ("Early", 20, None),
        ("Early", 5, None),
    ]


def test_the_domain_test_takes_chromosomes_as_its_units():
    rows = [(str(n), start, start + 10 + n, 1) for n in range(6) for start in range(0, 500, 50)]
    runs = pl.DataFrame(rows, ["chrom", "start", "end", "state"], orient="row")
    classes = {str(n): "gene-dense" if n >= 3 else "gene-poor" for n in range(6)}
    test = domain_tables(runs, 4, classes)["domain_tests"].row(0, named=True)
    assert (test["dense_mean_bp"], test["poor_mean_bp"]) == (14, 11)
    # Three against three can be parted fully in 2 of 20 ways.
    assert test["p_value"] == pytest.approx(0.1)


@pytest.mark.parametrize("sizes", [(1, 1), (8, 6), (3, 40), (9, 9), (300, 200)])
@pytest.mark.parametrize("decimals", [0, 9])
def test_the_rank_test_equals_scipys(sizes, decimals):
    random = np.random.default_rng(0)
    for shift in (-2, 0, 0.5, 5):
        first, second = (random.normal(size=size) for size in sizes)
        first, second = first.round(decimals), (second + shift).round(decimals)
        expected = np.nan_to_num(mannwhitneyu(first, second).pvalue, nan=1)
        assert mann_whitney(first, second) == pytest.approx(expected, rel=1e-9)


def test_gene_density_is_per_analysed_base():
    tracks = Tracks.from_numpy(np.ones((70, 2)), lengths=[40, 20, 10])
    chrom = ["chr1"] * 4 + ["chr2"] * 3 + ["chr3"] * 2
    genes = pl.DataFrame({"chrom": chrom, "start": 0, "end": 9, "name": list("abcdefghi")})
    assert classes_by_genes(tracks, read_genes(genes)) == {
        "chr1": "gene-poor",
        "chr3": "gene-dense",
    }


def test_a_planted_wave_is_found_and_mere_smoothness_is_not_called_one():
    noise = lfilter([0.4], [1, -0.9], np.random.default_rng(0).normal(size=60_000))
    noise[:3000] += 1.5 * np.sin(2 * np.pi * np.arange(3000) / 80)
    tracks = Tracks.from_numpy(noise[:, None], lengths=[3000] * 20)
    tracks = tracks.where(np.arange(60_000) // 130 != 7)
    periods = wave_periods(tracks, tracks.values[:, 0])
    assert periods["period_bp"][0] == pytest.approx(4e6, rel=0.03)
    assert periods["is_regular"][0]
    assert periods["is_regular"][1:].sum() <= 1


def test_distances_are_those_of_the_profiles_with_short_gaps_bridged():
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 1)) + random.normal(size=(300, 4)) + 100
    values[random.random(values.shape) < 0.3] = np.nan
    tracks = Tracks.from_numpy(values)
    bridged = tracks.to_polars()[:, 3:].to_pandas().interpolate(limit_area="inside").dropna()
    np.testing.assert_allclose(profile_distances(tracks), -np.log(bridged.corr()), atol=1e-7)


def test_every_state_has_a_colour_of_its_own_and_kinds_lie_far_apart():
    names = [f"{kind}{n}" for n in range(1, 9) for kind in ("Early", "Dyn", "Mid", "Late")]
    even, means = np.full((33, 32), 1 / 32), np.ones((32, 1))
    model = StateModel(("a",), even[0], even[1:], means, means, absolute_thresholds(1))
    colours = state_colours(replace(model, names=tuple(names)))
    assert len(set(colours)) == 32
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    apart = np.linalg.norm(channels[::4, None] - channels[1::4], axis=2)
    assert apart.min() > 50


def test_gaps_neither_end_runs_nor_lengthen_them():
    random = np.random.default_rng(0)
    path = (np.cumsum(random.random(200_000) < 0.1) % 3 + 1).astype(np.int32)
    tracks, kept = Tracks.from_numpy(np.ones((len(path), 1))), random.random(len(path)) < 0.2
    whole = mean_run_lengths(tracks, path, 3)
    assert whole == pytest.approx(500_000, rel=0.03)
    assert mean_run_lengths(tracks.where(kept), path[kept], 3) == pytest.approx(whole, rel=0.15)
    few = tracks.on_rows(np.array([0, 2, 5, 40]))
    bridged = bridged_runs(few, np.array([1, 1, 2, 2]))
    assert bridged.select(pl.col("start", "end") // 50_000).rows() == [(0, 4), (4, 6), (40, 41)]
