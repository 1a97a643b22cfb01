from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from epiarbor.data.fractions import replication_times
from epiarbor.data.track_reading import read_tracks
from epiarbor.data.tracks import Tracks
from epiarbor.data.verdicts import library_of
from epiarbor.io.sheets import sample_table
from epiarbor.runtime.errors import InputError
from epiarbor.timing.checks import check_tracks
from epiarbor.timing.gaps import filled_gaps, without_filled_gaps
from epiarbor.timing.preparation import prepare_tracks
from epiarbor.timing.replicates import replicate_halves, replicate_noise


@pytest.fixture(scope="module")
def nine(data):
    return read_tracks(data / "timing/human_50kb_hg19/samples_mixed_scales.tsv")


@pytest.fixture(scope="module")
def six(nine):
    return nine.on_columns(range(6)).where_measured()


@pytest.fixture(scope="module")
def mouse(data):
    folder = data / "timing/mouse_differentiation_mm9"
    return read_tracks(folder / "pseudobulk.tsv.gz", 80_000, groups=folder / "groups.tsv")


@pytest.fixture(scope="module")
def fraction_sheet(data):
    return data / "timing/six_fractions_chr22/samples.tsv"


def test_sound_real_tracks_pass_whole(nine, mouse):
    coarse = read_tracks(nine.to_polars(), 1_000_000)
    for tracks in (nine, mouse, coarse, read_tracks(mouse.to_polars())):
        assert without_filled_gaps(tracks) is tracks
        assert prepare_tracks(tracks).quality["agreement"].min() > 0.7


@pytest.fixture(scope="module")
def yeast(data):
    return read_tracks(data / "timing/yeast_knockouts/samples.tsv")


def findings(tracks):
    return set(tracks.findings["checks"]["sample", "finding"].rows())


def test_noise_is_left_out_and_what_only_the_user_can_settle_is_refused(six):
    values = six.values.copy()
    np.random.default_rng(0).shuffle(values[:, 1])
    values[:, 2] = np.roll(values[:, 2], 900)
    values[:, 4] *= -1
    failed = replace(six, values=values)
    with pytest.raises(InputError, match=r"^T2P runs against.*--flip T2P"):
        prepare_tracks(failed)
    with pytest.raises(InputError, match=r"^H1650 is unlike.*--drop"):
        prepare_tracks(failed, flip=["T2P"])
    left = prepare_tracks(failed, flip=["T2P"], keep=["H1650"])
    assert set(six.names) - set(left.names) == {"A549encode"}
    assert ("A549encode", "no signal") in findings(left)
    assert prepare_tracks(failed, flip=["T2P"], keep=["A549encode", "H1650"]).names == six.names


def test_swapped_labels_are_marked_and_right_ones_pass_on_any_chromosome(six):
    for name in six.chromosomes[:22]:
        right = six.where((six.bins["chrom"] == name).to_numpy())
        assert not findings(check_tracks(right))
        wrong = check_tracks(replace(right, values=right.values[:, [0, 3, 2, 1, 4, 5]]))
        assert {finding for _, finding in findings(wrong)} == {"swapped"}


@pytest.mark.parametrize("size", [1000, 200])
def test_yeast_is_checked_on_its_own_scale(yeast, size):
    assert (yeast.bin_size, yeast.window) == (1000, 1000)
    values = yeast.values.copy()
    values[:, [0, 12]] = values[:, [12, 0]]
    np.random.default_rng(0).shuffle(values[:, 7])
    values[(yeast.bins["chrom"] == "chrVII").to_numpy(), 9:12] += 0.12
    assert not findings(prepare_tracks(read_tracks(yeast.to_polars(), size)))
    failed = read_tracks(replace(yeast, values=values).to_polars(), size, groups=yeast.samples)
    assert findings(prepare_tracks(failed)) == {
        ("WT_rep1", "swapped"),
        ("CTF19_rep1", "swapped"),
        ("RIF1_rep2", "no signal"),
        *((f"KU70_rep{number}", "copy number") for number in (1, 2, 3)),
    }


def test_the_default_bin_follows_the_data(data, six, mouse):
    smooth = data / "formats/signal/UW_HUVEC_WaveSignal_chr10_1kb.bedGraph"
    assert (six.bin_size, read_tracks(smooth).bin_size, mouse.window) == (50_000,) * 3
    assert read_tracks(mouse.to_polars()).bin_size == 80_000
    assert read_tracks((data / "timing/yeast_knockouts").glob("sortseq*")).bin_size == 1000
    shrunk = six.to_polars().filter(pl.col("end") % 50_000 == 0)
    assert read_tracks(shrunk.with_columns(pl.col("start", "end") // 50)).bin_size == 1000
    noise = Tracks.from_numpy(np.random.default_rng(0).normal(size=(5000, 2)), bin_size=10_000)
    assert read_tracks(noise.to_polars()).bin_size == 50_000


def study(six, columns, **labels):
    names = [f"{kind}_{number}" for kind in ("wt", "ko") for number in (1, 2)]
    samples = sample_table(names, cell_type=["wt", "wt", "ko", "ko"], **labels)
    return Tracks(samples, six.bins, np.column_stack(columns), six.bin_size)


def test_lanes_are_one_library_and_a_paired_design_is_no_swap(six):
    noise = np.random.default_rng(0).normal(0, 0.1, (4, len(six.values)))
    lanes = prepare_tracks(study(six, six.values.T[[4, 4, 5, 5]] + noise))
    assert library_of(lanes.samples) == ["wt_1", "wt_1", "ko_1", "ko_1"]
    assert replicate_halves(lanes) == ([], [])
    paired = study(six, six.values.T[[4, 5, 4, 5]] + noise, batch=["a", "b", "a", "b"])
    assert not findings(prepare_tracks(paired))
    # Simulated cell types, which differ by nothing but noise of the same kind.
    assert not findings(prepare_tracks(study(six, six.values.T[[4] * 4] + noise)))


def test_copy_number_is_taken_out(six):
    is_gained = (six.bins["chrom"] == "chr8").to_numpy()
    noise = np.nan_to_num(six.values[:, 2] - six.values[:, 3])
    ratios = [0.15 * (six.values[:, 4] + np.roll(noise, 7919 * turn)) for turn in range(4)]
    tracks = prepare_tracks(study(six, ratios + np.outer([0, 0, 0.58, 0.58], is_gained)))
    assert set(tracks.findings["copy_number"]["chrom"]) == {"chr8"}
    means = np.nanmean(tracks.values[(tracks.bins["chrom"] == "chr8").to_numpy()], axis=0)
    assert np.ptp(means) < 0.05


def test_sound_tracks_pass_on_short_regions(nine):
    for first in range(0, 50_000, 2_500):
        check_tracks(nine.on_rows(slice(first, first + 200)))


def test_a_track_that_spreads_less_but_follows_the_others_is_stretched_with_a_note(six):
    tracks = prepare_tracks(replace(six, values=six.values * [1, 1, 1, 1, 0.4, 0.4]))
    assert tracks.quality["sd_as_given"].to_list() == pytest.approx([2] * 4 + [0.8] * 2, rel=0.02)
    assert "T2P (40%)" in tracks.notes[-1]


@pytest.mark.parametrize(("track", "filler"), [(0, 0), (0, -10), (7, 0), (7, 50)])
def test_a_filled_gap_is_missing_with_the_short_ones_of_its_filler(nine, track, filler):
    profile, gaps = nine.values[:, track].copy(), np.r_[3000:3020, 9000:9002, 9500]
    profile[gaps] = filler
    assert np.flatnonzero(filled_gaps(profile)).tolist() == gaps.tolist()


def test_rounded_and_clipped_tracks_keep_their_runs(six):
    for profile in (six.values[:, 0].round(1), six.values[:, 0].clip(-2.6, 2.6)):
        assert not filled_gaps(profile).any()


def test_s50_is_where_the_cumulative_reads_pass_a_half():
    reads = np.random.default_rng(0).poisson(20, (200, 6)) * np.array([1.0, 5, 1, 2, 1, 9])
    reads[7], reads[9] = 0, reads[9] / 10
    made = np.c_[np.zeros(200), (reads / reads.sum(axis=0)).cumsum(axis=1)]
    expected = np.array([np.interp(row[-1] / 2, row, np.arange(7) / 6) for row in made])
    expected[[7, 9]] = np.nan
    np.testing.assert_allclose(replication_times(reads, [0.5])[0], expected)


def test_labelled_fractions_become_timing_however_they_are_listed(fraction_sheet):
    tracks = read_tracks(fraction_sheet)
    assert tracks.names == ("NT", "Aph")
    assert read_tracks(fraction_sheet, drop="Aph").names == ("NT",)
    files = sorted(fraction_sheet.parent.glob("*.bdg"), reverse=True)
    groups = {
        "sample": [file.stem for file in files],
        "group": [file.stem[:-3] for file in files],
        "fraction": ["G2", "S4", "S3", "S2", "S1", "G1b"] * 2,
    }
    np.testing.assert_allclose(
        read_tracks(files, groups=pl.DataFrame(groups)).values, tracks.values
    )
    columns = read_tracks({"first": files[5], "last": files[0]}).to_polars()
    both = tracks.to_polars().join(columns, "start").filter(pl.col("last") > 0)
    ratio = pl.col("first") / pl.col("last")
    assert both.select(pl.corr("NT", ratio, method="spearman")).item() > 0.7
    with pytest.raises(InputError, match="with none left out"):
        read_tracks(files[:2] + files[3:], groups=pl.DataFrame(groups), drop="NT_s4")


@pytest.mark.parametrize("flip", [[], ["NT_s1"]])
def test_unlabelled_fractions_are_refused_even_if_flipped(fraction_sheet, flip):
    tracks = read_tracks(sorted(fraction_sheet.parent.glob("NT*.bdg")))
    with pytest.raises(InputError, match=r"look like S-phase fractions.*`fraction`") as refusal:
        prepare_tracks(tracks, flip=flip)
    assert "--flip" not in str(refusal.value)
    assert prepare_tracks(tracks, normalization=False).values is tracks.values


def test_single_cells_are_refused_or_pooled(data):
    file = data / "timing/mouse_differentiation_mm9/cells.txt.gz"
    table = pl.read_csv(file, separator="\t", n_rows=2400, columns=list(range(43)))
    groups = {name: "ab"[number % 2] for number, name in enumerate(table.columns[3:])}
    cells = read_tracks(table, groups=groups, missing=0)
    with pytest.raises(InputError, match=r"single cells.*--merge-replicates"):
        prepare_tracks(cells)
    pooled = prepare_tracks(cells, cells="pooled")
    assert pooled.names == ("a", "b")
    assert pooled.quality["agreement"].min() > 0.9


def test_noise_is_that_of_replicates_and_is_guessed_well_without_them(six):
    differences = six.values[:, ::2] - six.values[:, 1::2]
    noise = replicate_noise(six)
    assert noise.from_replicates
    assert noise.sd == pytest.approx(np.sqrt(np.nanmean(differences**2) / 2), rel=0.03)
    assert np.nanmean(np.abs(differences) > noise.limit()) == pytest.approx(0.05, abs=0.015)
    for half in replicate_halves(six):
        guess = replicate_noise(six.on_columns(half))
        assert not guess.from_replicates
        assert guess.sd == pytest.approx(noise.sd, rel=0.2)


def test_masked_cells_are_missing():
    values = np.ma.masked_equal([[1, -999], [2, 3]], -999)
    np.testing.assert_array_equal(Tracks.from_numpy(values).values, [[1, np.nan], [2, 3]])


def test_tracks_that_are_all_reversed_are_told_by_their_chromosomes(nine, mouse):
    for tracks in (nine, mouse):
        reversed_tracks = replace(tracks, values=-tracks.values)
        flips = " ".join(f"--flip {name}" for name in tracks.names)
        with pytest.raises(InputError, match=f"late on the gene-dense.*{flips}\\."):
            prepare_tracks(reversed_tracks)
        prepare_tracks(reversed_tracks, flip=tracks.names)
        with pytest.raises(InputError, match="Do not flip"):
            prepare_tracks(tracks, flip=tracks.names)


def test_a_reversed_majority_is_the_one_to_flip(six):
    with pytest.raises(InputError) as refusal:
        prepare_tracks(replace(six, values=six.values * [-1, -1, -1, -1, 1, 1]))
    assert "with --flip A549 --flip A549encode --flip H1650 --flip H1650rep." in str(refusal.value)


def test_the_late_plateau_of_pooled_cells_is_no_gap(data):
    folder = data / "timing/mouse_differentiation_mm9"
    described = pl.read_csv(folder / "cell_info.txt", separator="\t", infer_schema=False)
    names = described.filter(set="d6")["lib_id"].to_list()
    cells = pl.read_csv(folder / "cells.txt.gz", separator="\t", columns=names).to_numpy()
    for pool in (cells, cells[:, ::2]):
        known = np.abs(pool).sum(axis=1)
        assert not filled_gaps(pool.sum(axis=1)[known > 0] / known[known > 0]).any()
