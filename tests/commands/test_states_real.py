"""States on real profiles, against nulls that are made from them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.simulate.tracks import simulate_tracks
from epiarbor.timing.hmm.choice import chosen_count
from epiarbor.timing.states.waves import wave_periods


@pytest.fixture(scope="module")
def genome(data):
    return ea.read_tracks(data / "timing/human_50kb_hg19/samples.tsv")


@pytest.fixture(scope="module")
def six(genome):
    return genome.where(genome.bins["chrom"].is_in(["chr4", "chr5", "chr11"]).to_numpy())


@pytest.fixture(scope="module")
def result(six):
    return ea.infer_states(six, restarts=1)


def kinds(result):
    return {name.rstrip("0123456789") for name in result.model.state_names}


def test_only_states_in_which_lines_differ_are_dynamic(result):
    lines = result.tracks.values.reshape(-1, 3, 2).mean(axis=2)
    switches = (lines.max(axis=1) > 0.3) & (lines.min(axis=1) < -0.3)
    assert kinds(result) >= {"Early", "Dyn", "Late"}
    for state, name in enumerate(result.model.state_names, 1):
        share = switches[result.states == state].mean()
        assert share > 0.1 if name.startswith("Dyn") else share < 0.3


@pytest.mark.parametrize("columns", [(0, 0, 0), (2, 3), (4, 5)])
def test_copies_and_unlabelled_replicates_have_mid_states_and_no_dynamic_one(six, columns):
    names = [f"type{number}" for number in range(len(columns))]
    alike = replace(six, samples=sample_table(names), values=six.values[:, columns], extents=())
    found = ea.infer_states(alike.where_measured(), restarts=1)
    assert kinds(found) == {"Early", "Mid", "Late"}


def test_a_switch_that_its_state_hides_is_marked(result):
    bins = result.bins.with_columns(lead=pl.col("H1650") - pl.col("A549"))
    assert not bins.filter(chrom="chr4", start=157_650_000)["described"].item()
    assert bins.filter(pl.col("lead").abs() > 3.5)["described"].mean() < 0.15
    assert 0.7 < result.summary["described_fraction"] < 0.95
    regions = result.tables["undescribed"]
    marked = bins.filter(~pl.col("described"))
    assert (regions["end"] - regions["start"]).sum() == (marked["end"] - marked["start"]).sum()


def test_the_shares_of_variance_are_those_of_the_state_means(result):
    whole = ~np.isnan(result.tracks.values).any(axis=1)
    lines = result.tracks.values[whole].reshape(-1, 3, 2).mean(axis=2)
    left = lines - result.model.means[result.states[whole] - 1].reshape(-1, 3, 2).mean(axis=2)
    of_mean = 1 - left.mean(axis=1).var() / lines.mean(axis=1).var()
    of_pair = 1 - np.diff(left[:, :2]).var() / np.diff(lines[:, :2]).var()
    assert result.summary["explained"]["mean"] == pytest.approx(of_mean, abs=0.01)
    assert result.tables["differences"].row(0)[:2] == ("A549", "H1650")
    assert result.tables["differences"]["explained"][0] == pytest.approx(of_pair, abs=0.02)


def test_confidence_predicts_a_replicate_that_the_fit_never_saw(six):
    whole = six.where(~np.isnan(six.values).any(axis=1))
    first = ea.infer_states(whole.on_columns([0, 2, 4]), restarts=1)
    second = replace(whole.on_columns([1, 3, 5]), samples=first.tracks.samples)
    agrees = ea.decode_states(first, second).states == first.states
    assert first.posterior.mean() > agrees.mean() + 0.2
    assert first.confidence.mean() == pytest.approx(agrees.mean(), abs=0.08)
    assert roc_auc_score(agrees, first.confidence) > 0.62


def test_the_agreement_of_replicates_is_reported(result):
    halves = [result.tracks.on_columns(columns) for columns in ([0, 2, 4], [1, 3, 5])]
    reported = result.summary["replicate_agreement"]
    decoded = adjusted_rand_score(*(result.model.decode(half) for half in halves))
    fitted = adjusted_rand_score(*(ea.fit_states(it, restarts=1).decode(it) for it in halves))
    assert reported["decoded_apart"] == pytest.approx(decoded)
    assert reported["fitted_apart"] == pytest.approx(fitted, abs=0.05)


@pytest.mark.parametrize(
    ("reproducibility", "bic", "row"),
    [([0.9, 0.85, 0.5], [3, 2, 1], 1), ([0.5, 0.6, 0.3], [3, 2, 1], 1), ([1, 1, 1], [2, 1, 3], 1)],
)
def test_the_count_that_reproduces_is_chosen(reproducibility, bic, row):
    assert (
        chosen_count(pl.DataFrame({"reproducibility": reproducibility, "bic": bic}, strict=False))
        == row
    )


@pytest.mark.parametrize("columns", [[0], [0, 1, 2, 3, 4, 5]])
def test_decoding_refuses_reversed_tracks_even_if_all_are(six, result, columns):
    some = six.on_columns(columns).where_measured()
    reversed_ = replace(some, values=-some.values)
    for fitted in (result, ea.StateModel.from_json(result.model.to_json())):
        with pytest.raises(ea.InputError, match=r"A549.*inverted.*--flip A549"):
            ea.decode_states(fitted, reversed_)
    cured = ea.decode_states(result, reversed_, flip=some.names)
    np.testing.assert_array_equal(cured.states, ea.decode_states(result, some).states)


def test_a_fifth_of_the_bins_shows_the_waves_of_all(genome):
    timing = np.nanmean(genome.values, axis=1)
    kept = np.random.default_rng(0).random(len(timing)) < 0.2
    whole, sparse = wave_periods(genome, timing), wave_periods(genome.where(kept), timing[kept])
    assert sparse["is_regular"].sum() <= whole["is_regular"].sum() + 1
    assert (sparse["period_bp"] / whole["period_bp"]).median() == pytest.approx(1, abs=0.1)
    assert sparse["period_bp"].min() > 1e6


def test_merged_replicates_stay_in_the_folder_and_methods_say_what_was_dropped(genome, tmp_path):
    options = {"chromosomes": "20-22", "drop": "T2Prep", "restarts": 1}
    merged = ea.infer_states(genome, 4, merge_replicates=True, genome="hg19", **options)
    loaded = ea.load(merged.write(tmp_path / "out", report=False))
    assert loaded.tracks.names == ("A549", "H1650", "T2P")
    assert loaded.replicates.cell_types == ("A549", "A549", "H1650", "H1650", "T2P")
    np.testing.assert_array_equal(loaded.replicates.values, merged.replicates.values)
    assert "the centromeres and telomeres of hg19 and the track T2Prep" in loaded._page().methods
    assert "chrX" in loaded.summary["chromosomes_left_out"]
    rows = loaded.tables["inputs"].filter(step="bins outside centromeres and telomeres")["rows"]
    assert sorted(rows) == sorted(loaded.tables["replicates"]["bins"])


def test_genes_of_another_assembly_are_refused(genome):
    genes = pl.DataFrame({"chrom": ["chr17", "chr18", "chr20"], "name": list("abc")}).with_columns(
        start=pl.Series([83_200_000, 80_300_000, 64_400_000]), end=pl.lit(90_000_000)
    )
    with pytest.raises(ea.InputError, match="another assembly"):
        ea.infer_states(genome, genes=genes)


def test_confidence_without_replicates_is_what_the_replicates_then_show(data):
    yeast = ea.read_tracks(data / "timing/yeast_knockouts/samples.tsv").normalized()
    first, second = (yeast.on_columns(columns) for columns in ([0, 6, 9, 12], [1, 7, 10, 13]))
    found = ea.infer_states(first, 8)
    repeat = found.model.decode(replace(found.tracks, values=second.values))
    observed = [(repeat[found.states == state] == state).mean() for state in range(1, 9)]
    assert found.tables["states"]["confidence"].to_list() == pytest.approx(observed, abs=0.1)


def test_confidence_without_replicates_is_not_understated_in_the_latest_state(genome):
    tracks = genome.where(~np.isnan(genome.values).any(axis=1)).normalized()
    found = ea.infer_states(tracks.on_columns([1, 3, 5]), 5)
    repeat = found.model.decode(replace(found.tracks, values=tracks.values[:, [0, 2, 4]]))
    observed = (repeat[found.states == 5] == 5).mean()
    assert found.tables["states"]["confidence"][-1] == pytest.approx(observed, abs=0.1)


def test_no_state_is_one_value_at_which_a_track_saturates(data):
    table = data / "timing/mouse_differentiation_mm9/pseudobulk.tsv.gz"
    tracks = ea.read_tracks(table).normalized()
    found = ea.infer_states(tracks.on_columns(range(0, 16, 2)))
    assert found.model.variances.min() > 0.03**2
    assert found.tables["states"]["confidence"].min() > 0.4


def test_the_share_of_bins_described_does_not_fall_with_the_number_of_cell_types():
    shares = []
    for count in (2, 22):
        tracks = simulate_tracks(3000, 2 * count, 3, noise=0.3).tracks
        # Each cell type departs from its states by as much as two replicates differ.
        own = np.random.default_rng(0).normal(0, 0.3 * 1.5**0.5, (3000, count)).repeat(2, axis=1)
        labels = sample_table(tracks.names, cell_type=[f"t{at // 2}" for at in range(2 * count)])
        tracks = replace(tracks, samples=labels, values=tracks.values + own)
        result = ea.infer_states(tracks, 3, normalize="none")
        shares.append(result.summary["described_fraction"])
    assert shares[1] > shares[0] - 0.05 > 0.85
