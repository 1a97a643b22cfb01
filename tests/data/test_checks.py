"""Each check finds a flaw that is put into real data, names no more, and passes the clean data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.data.checks.replicates import differ_by_counting, differ_by_white_noise
from epiarbor.data.checks.stage import check_study
from epiarbor.data.levels import levels
from epiarbor.data.matrix_values import Values
from epiarbor.data.verdicts import is_swapped, library_of


def every(counts, step):
    return counts.where(np.arange(counts.shape[1]) % step == 0)


@pytest.fixture(scope="module")
def brain(data):
    folder = data / "lineages" / "brain"
    return every(ea.read_counts(folder / "counts.tsv.gz", groups=folder / "groups.tsv"), 10)


@pytest.fixture(scope="module")
def erythroid(data):
    return every(ea.read_counts(data / "lineages" / "erythroid_counts" / "counts.tsv.gz"), 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reads_of(counts, name):
    return counts.to_numpy()[counts.names.index(name)].astype(int)


def changed(counts, **columns):
    array = counts.to_numpy().copy()
    for name, reads in columns.items():
        array[counts.names.index(name)] = reads
    return replace(counts, values=Values(array, counts.kind))


def findings(table):
    return set(table.select("sample", "finding").rows())


def checked(counts, **options):
    return check_study(counts.to_matrix(), **options)


@pytest.mark.parametrize("name", ["stimulated_t_cells", "time_course_duplicates", "immune_atlas"])
def test_clean_studies_pass_without_a_word(data, name):
    folder = data / "lineages" / name
    counts = ea.read_counts(next(folder.glob("*.tsv.gz")), groups=folder / "groups.tsv")
    assert checked(counts).notes == []


def test_a_shallow_and_noisy_replicate_is_no_flaw(brain, erythroid, rng):
    reads = reads_of(brain, "oligo_2")
    poor = rng.poisson(0.01 * reads * rng.lognormal(0, 0.3, len(reads)))
    assert checked(changed(brain, oligo_2=poor)).notes == checked(erythroid).notes == []


def test_a_cell_type_that_is_unlike_all_others_has_signal(brain):
    assert checked(brain.select(["microglia_2", "microglia_3", "neuron_2"])).notes == []


def test_controls_and_empty_libraries_are_left_out_unless_kept(brain, rng):
    widths = (brain.regions["end"] - brain.regions["start"]).to_numpy()
    # An input is a little higher in open chromatin.
    background = widths / 50 * (1 + 0.3 * (reads_of(brain, "neuron_1") / widths > 0.1))
    flawed = changed(brain, neuron_3=rng.poisson(background), oligo_1=0)
    result = ea.infer_tree(flawed, bootstrap=0)
    assert findings(result.tables["checks"]) == {
        ("neuron_3", "no signal"),
        ("oligo_1", "no signal"),
    }
    assert set(brain.names) - set(result.tree.names) == {"neuron_3", "oligo_1"}
    assert "neuron_3" in ea.infer_tree(flawed, bootstrap=0, keep=["neuron_3"]).tree.names
    with pytest.raises(ea.InputError, match="--keep: there is no sample 'neuron_9'"):
        ea.infer_tree(flawed, keep=["neuron_9"])


def test_just_the_swapped_libraries_are_named_stored_and_drawn_where_they_belong(brain, tmp_path):
    one, other = "astrocyte_1", "oligo_3"
    flawed = changed(brain, **{one: reads_of(brain, other), other: reads_of(brain, one)})
    ea.infer_tree(flawed, bootstrap=0).write(tmp_path / "tree", report=False)
    saved = open_tree(tmp_path / "tree")
    marked = saved.matrix.samples.filter(is_swapped(saved.matrix.samples))
    assert marked.select("sample", "resembles").rows() == [(one, "oligo"), (other, "astrocyte")]
    assert saved.tree.branch_to([one, "oligo_1", "oligo_2"]) is not None
    assert one in saved.check_notes[0]


def test_lanes_are_one_library_and_their_split_is_not_counted(brain, rng):
    reads = reads_of(brain, "microglia_1")
    lane = rng.binomial(reads, 0.3)
    result = ea.infer_tree(changed(brain, microglia_1=lane, microglia_2=reads - lane), bootstrap=20)
    libraries = dict(zip(result.matrix.names, library_of(result.matrix.samples), strict=True))
    assert {name for name in libraries if libraries[name] != name} == {"microglia_2"}
    assert result.summary["splits"] == len(brain.names) - 3 - 1


def test_one_peak_file_under_two_names_is_one_library(data):
    peaks = ea.read_peaks(data / "peaks/encode_h3k4me3_replicates/samples.tsv")
    first, _, *others = peaks.libraries
    matrix = ea.overlap_matrix(replace(peaks, libraries=(first, first, *others)))
    samples = check_study(matrix).matrix.samples
    assert library_of(samples) == [peaks.names[0]] * 2 + list(peaks.names[2:])


def test_counting_noise_is_told_from_a_tenth_of_variation_also_if_both_mates_are_counted(rng):
    means = rng.lognormal(4, 1, 20_000)
    for mates in (1, 2):
        first, lane, replicate = (
            mates * rng.poisson(means * rng.lognormal(0, spread, len(means))).astype(np.float32)
            for spread in (0, 0, 0.1)
        )
        assert differ_by_counting(first, lane)
        assert not differ_by_counting(first, replicate)
    # With hardly a read, nothing shows that two libraries are one.
    assert not differ_by_counting(*rng.poisson(means / 200, (2, len(means))).astype(np.float32))


def test_tracks_are_lanes_if_neighbouring_bins_share_no_difference(rng):
    track, noise = rng.normal(size=(2, 20_000)).astype(np.float32)
    assert differ_by_white_noise(track, track + noise)
    assert not differ_by_white_noise(track, track + noise + np.roll(noise, 1))


def test_a_library_that_was_cut_short_is_missing_there_and_keeps_its_place(erythroid, tmp_path):
    chrom, start = erythroid.regions["chrom"], erythroid.regions["start"]
    is_lost = (chrom.is_in(["chr4", "chr5"]) | ((chrom == "chr3") & (start > 1e8))).to_numpy()
    flawed = changed(erythroid, P5=reads_of(erythroid, "P5") * ~is_lost)
    ea.infer_tree(flawed, bootstrap=0).write(tmp_path / "tree", report=False)
    result = ea.load(tmp_path / "tree")
    assert findings(result.tables["checks"]) == {("P5", "missing")}
    assert np.isnan(levels(result.matrix)).sum() == pytest.approx(is_lost.sum(), rel=0.01)
    assert ea.robinson_foulds(result.tree, ea.infer_tree(erythroid, bootstrap=0).tree) == 0


def test_regions_that_one_run_never_counted_are_missing(erythroid):
    run = ["P6", "P7", "P8"]
    sums = sum(reads_of(erythroid, name) for name in run)
    is_counted = sums > np.quantile(sums, 0.3)
    found = checked(changed(erythroid, **{n: reads_of(erythroid, n) * is_counted for n in run}))
    assert findings(found.table) == {(name, "missing") for name in run}
    assert np.isnan(found.matrix.values.array).sum() == 3 * (~is_counted).sum()


def test_zeros_for_each_librarys_own_absent_peaks_are_not_missing(erythroid):
    reads = erythroid.to_numpy()
    called = reads * (reads > np.median(reads, axis=1, keepdims=True))
    assert checked(replace(erythroid, values=Values(called, "counts"))).notes == []


def test_runs_that_share_no_region_are_refused(erythroid):
    is_first = np.arange(erythroid.shape[1]) % 2 == 0
    columns = {
        name: reads_of(erythroid, name) * (is_first == name.startswith("P"))
        for name in erythroid.names
    }
    with pytest.raises(ea.InputError, match=r"share no region.*one peak set"):
        ea.infer_tree(changed(erythroid, **columns))


def test_copy_number_is_listed_and_taken_out_also_after_loading(erythroid, rng, tmp_path):
    chrom, start = erythroid.regions["chrom"], erythroid.regions["start"]
    gained, lost = (chrom == "chr12").to_numpy(), ((chrom == "chr5") & (start > 1e8)).to_numpy()
    reads = rng.binomial(reads_of(erythroid, "P4"), (2 + gained - 1.0 * lost) / 3)
    ea.infer_tree(changed(erythroid, P4=reads), bootstrap=0).write(tmp_path / "t", report=False)
    result = ea.load(tmp_path / "t")
    trisomy, deletion = result.tables["copy_number"].rows(named=True)
    assert (trisomy["sample"], trisomy["chrom"], deletion["chrom"]) == ("P4", "chr12", "chr5")
    assert (trisomy["offset"], deletion["offset"]) == pytest.approx((0.58, -1), abs=0.1)
    assert deletion["start"] == pytest.approx(1e8, abs=5e6)
    clean, row = ea.infer_tree(erythroid, bootstrap=0).matrix, result.matrix.names.index("P4")
    shifts = result.matrix.regions.with_columns(shift=(levels(result.matrix) - levels(clean))[row])
    assert shifts.group_by("chrom").agg(pl.mean("shift"))["shift"].abs().max() < 0.1


def test_copy_number_is_measured_in_a_cell_type_without_a_close_relative(data, rng):
    folder = data / "lineages" / "brain"
    clean = ea.read_counts(folder / "counts.tsv.gz", groups=folder / "groups.tsv")
    assert checked(clean).notes == []
    chrom = clean.regions["chrom"]
    share = (2 + 2.0 * (chrom == "chr1").to_numpy() - (chrom == "chr12").to_numpy()) / 4
    names = [f"oligo_{number}" for number in "123"]
    flawed = changed(clean, **{name: rng.binomial(reads_of(clean, name), share) for name in names})
    found = checked(flawed).matrix.copy_number
    assert sorted(found["sample"].unique()) == names
    offsets = dict(found.select("chrom", "offset").rows())
    assert offsets == pytest.approx({"chr1": 1, "chr12": -1}, abs=0.1)


def test_a_global_shift_stops_relative_changes_until_a_scale_is_chosen(brain, rng):
    totals = brain.to_numpy().sum(axis=1)
    spike_ins = rng.poisson(totals / 100 * rng.lognormal(0, 0.1, len(totals)))
    level = replace(brain, samples=brain.samples.with_columns(spike_in=spike_ins))
    open_tree(ea.infer_tree(level, bootstrap=0)).check_scale()

    names = [f"oligo_{number}" for number in "123"]
    flawed = changed(level, **{name: rng.binomial(reads_of(brain, name), 0.25) for name in names})
    with pytest.raises(ea.InputError, match=r"global shift.*oligo.*--spike-ins use"):
        open_tree(ea.infer_tree(flawed, bootstrap=0)).check_scale()
    means = {}
    for choice in ("use", "ignore"):
        saved = open_tree(ea.infer_tree(flawed, bootstrap=0, spike_ins=choice))
        saved.check_scale()
        amounts = (2 ** levels(saved.matrix) - 0.25).mean(axis=1)
        is_treated = np.isin(saved.matrix.names, names)
        means[choice] = amounts[is_treated].mean() / amounts[~is_treated].mean()
    assert means["use"] == pytest.approx(0.25, rel=0.15)
    assert means["ignore"] > 0.7
    with pytest.raises(ea.InputError, match="every library needs spike-in reads"):
        ea.infer_tree(brain, spike_ins="use")


def test_a_stored_tree_keeps_its_verdicts_and_ancestors_act_on_them():
    folder = Path(__file__).parents[1] / "fixtures" / "tree-checked"
    saved = open_tree(folder)
    assert saved.summary["findings"] == ["copy number", "missing", "no signal", "swapped"]
    assert saved.matrix.samples.filter(is_swapped(saved.matrix.samples))["sample"].to_list() == [
        "A2",
        "C2",
    ]
    assert np.isnan(levels(saved.matrix)).sum() == 250
    assert set(saved.check_notes) <= set(ea.infer_ancestors(folder, "A").summary["notes"])
