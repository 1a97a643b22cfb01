import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata

from epiarbor.data.normalization import ranked
from epiarbor.data.track_reading import read_tracks
from epiarbor.data.tracks import Tracks
from epiarbor.genome.assemblies import GENOMES
from epiarbor.runtime.errors import InputError
from epiarbor.simulate.tracks import simulate_tracks
from epiarbor.timing.bin_selection import read_excluded, select_bins


@pytest.fixture(scope="module")
def values():
    return simulate_tracks(900, 5, 4, missing=0.1).tracks.values


def test_normalisation_equals_limma_with_ties_and_gaps(values, program, tmp_path):
    tied = (values * [1, 2, 0.5, 1, 1] + [0, 0.3, 0, -0.2, 0]).round(1)
    tied[:, 0] = np.nan_to_num(values[:, 0], nan=0.25)
    np.savetxt(tmp_path / "in.txt", tied)
    script = (
        'x <- as.matrix(read.table("in.txt", na.strings="nan"));'
        'write.table(limma::normalizeQuantiles(x), "out.txt", na="nan", row.names=F, col.names=F)'
    )
    subprocess.run([program("Rscript"), "-e", script], cwd=tmp_path, check=True)
    ours = Tracks.from_numpy(tied).normalized().values
    np.testing.assert_allclose(ours, np.loadtxt(tmp_path / "out.txt"), atol=1e-10)


def test_another_scale_takes_the_quantiles_of_the_log_ratios(values):
    mixed = np.column_stack([values[:, :4], 50 + 15 * values[:, 4]])
    tracks, alone = Tracks.from_numpy(mixed).normalized(), Tracks.from_numpy(values[:, :4])
    np.testing.assert_allclose(tracks.values[:, :4], alone.normalized().values)
    ranges = np.nanquantile(tracks.values, [0, 0.5, 1], axis=0)
    np.testing.assert_allclose(ranges[:, 4], ranges[:, 0], atol=0.01)
    assert "track5" in tracks.notes[0]
    assert not tracks.normalization.relative


def test_without_a_log_ratio_the_scale_is_relative(values):
    tracks = Tracks.from_numpy(50 + 10 * values).normalized()
    assert tracks.normalization.relative
    assert (np.nanmean(tracks.values), np.nanstd(tracks.values)) == pytest.approx((0, 1), abs=0.02)


def test_a_reversed_track_is_named_with_its_cure(values):
    reversed_ = Tracks.from_numpy(values * [1, 1, -1, 1, 1])
    with pytest.raises(InputError, match=r"track3 runs against .* --flip track3"):
        reversed_.normalized()
    expected = Tracks.from_numpy(values).normalized().values
    np.testing.assert_array_equal(reversed_.normalized(flip=["track3"]).values, expected)


def test_a_constant_track_is_named_with_its_cure(values):
    with pytest.raises(InputError, match=r"'track2' is constant.*--drop track2"):
        Tracks.from_numpy(values * [1, 0, 1, 1, 1]).normalized()


def test_a_stored_normalisation_repeats_on_whole_rescaled_and_partial_data(values):
    tracks = Tracks.from_numpy(values).normalized()
    apply, late = tracks.normalization.apply, np.nanmean(values, axis=1) < 0
    np.testing.assert_allclose(apply(tracks.names, 3 * values + 1)[0], tracks.values)
    np.testing.assert_allclose(apply(tracks.names, values[late])[0], tracks.values[late], atol=0.15)
    with pytest.raises(InputError, match="not on the scale that the model saw"):
        apply(tracks.names, 50 + values[late])


def test_replicates_are_averaged_over_those_present():
    tracks = Tracks.from_numpy([[1, 3, 5], [np.nan, 4, np.nan]], "abc")
    with pytest.raises(InputError, match="nothing says which tracks are replicates"):
        tracks.merged()
    typed = tracks.samples.with_columns(cell_type=pl.Series(["x", "x", "y"]), group=pl.lit("g"))
    merged = replace(tracks, samples=typed).merged()
    assert merged.names == ("x", "y")
    np.testing.assert_array_equal(merged.values, [[2, 5], [4, np.nan]])


def spans(*rows):
    return pl.DataFrame(list(rows), ["chrom", "start", "end"], orient="row").with_columns(x=1.0)


def test_a_genome_drops_gaps_and_the_chain_breaks_there():
    whole = spans(("21", 0, 48_150_000), ("X", 0, 10**6), ("Un_gl000220", 0, 10**5))
    excluded = read_excluded(spans(("chr21", 20_000_001, 20_000_002)))
    tracks = select_bins(read_tracks({"a": whole, "b": whole}), genome="hg19", exclude=excluded)
    starts = set(range(50_000, 48_100_000, 50_000)) - set(range(11_250_000, 14_300_000, 50_000))
    assert tracks.bins["start"].to_list() == sorted(starts - {20_000_000})
    assert (tracks.chromosomes, len(tracks.chains)) == (("21",), 2)


def test_data_may_pass_a_chromosome_by_one_of_its_own_bins_only():
    def read(last):
        rows = spans(*(("chr21", start, start + 1000) for start in range(48_000_000, last, 1000)))
        return read_tracks({"a": rows, "b": rows})

    assert select_bins(read(48_130_000), genome="hg19").bins.height == 2
    with pytest.raises(InputError, match="chr21 reaches 48,131,000, but ends at 48,129,895"):
        select_bins(read(48_131_000), genome="hg19")


def test_a_track_on_no_shared_chromosome_is_refused():
    inputs = {"a": spans(("1", 0, 9)), "b": spans(("1", 0, 9)), "c": spans(("NC_1", 0, 9))}
    with pytest.raises(InputError, match=r"track 'c'\): has no chromosome in common"):
        select_bins(read_tracks(inputs))


def test_a_track_on_another_assembly_is_refused_without_being_told(data):
    folder = data / "timing"
    inputs = {
        name: folder / f"human_50kb_hg19/{name}.loess300000.bedGraph.gz" for name in ("A549", "T2P")
    }
    inputs["H1_S1"] = folder / "zhao2020_16fraction_hg38/zhao2020_16fraction.tsv.gz"
    with pytest.raises(InputError, match=r"'H1_S1'.* another assembly.* hg19 fits.* fits hg38"):
        select_bins(read_tracks(inputs))


def test_a_fixed_grid_is_clipped_to_an_evident_assembly_without_being_told():
    lengths = GENOMES["hg19"].lengths
    rows = [(c, s, s + 10**6, s % 7) for c, n in lengths.items() for s in range(0, n, 10**6)]
    grid = pl.DataFrame(rows, ["chrom", "start", "end", "value"], orient="row")
    tracks = select_bins(read_tracks({"a": grid, "b": grid}, 10**6), "all")
    assert dict(tracks.bins.group_by("chrom").agg(pl.max("end")).rows()) == lengths
    part = grid.filter(chrom="chr19")
    assert select_bins(read_tracks({"a": part, "b": part}, 10**6)).bins["end"].max() == 60 * 10**6


def test_values_that_differ_only_in_their_last_bits_keep_their_order():
    steps = np.random.default_rng(0).integers(-300, 300, (1000, 2))
    values = [1.0, -1.0] + steps * np.spacing(1.0)
    expected = (rankdata(values, axis=0) - 1) / (len(values) - 1)
    np.testing.assert_allclose(ranked(values), expected, atol=1e-12)
