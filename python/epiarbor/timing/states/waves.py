"""The period of the wave from early to late and back, on each chromosome."""

import numpy as np
import polars as pl

from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.runtime.arrays import Floats, Ints

_LEAST_BINS = 64
_SHORTEST_PERIOD, _LEAST_CYCLES = 4, 4
# Periods are tried 1% apart, and the spectrum is smoothed over 15%.
_STEP, _SMOOTHING = 0.01, 0.15
_STANDARD_ERRORS = 3
_SCHEMA = {
    "chrom": pl.String,
    "period_bp": pl.Int64,
    "variance_fraction": pl.Float64,
    "autocorrelation": pl.Float64,
    "standard_error": pl.Float64,
    "is_regular": pl.Boolean,
}


def wave_periods(tracks: Tracks, timing: Floats) -> pl.DataFrame:
    """Each chromosome's dominant period, given each bin's timing, and whether it truly repeats."""
    codes = tracks.bins["chrom"].to_physical().to_numpy()
    places = tracks.bins["start"].to_numpy() // tracks.bin_size
    bounds = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1], True])
    rows = []
    for name, first, end in zip(tracks.chromosomes, bounds, bounds[1:], strict=False):
        if end - first >= _LEAST_BINS and np.ptp(timing[first:end]) > 0:
            period, *measures = _wave(places[first:end] - places[first], timing[first:end])
            rows.append((name, round(period) * tracks.bin_size, *measures))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _wave(places: Ints, values: Floats) -> tuple[float, float, float, float, bool]:
    length = int(places[-1]) + 1
    # The padding keeps the autocorrelation from wrapping round.
    series = np.zeros(1 << (4 * length).bit_length())
    series[:length] = _without_gaps(places, values - values.mean())
    power = np.abs(np.fft.rfft(series)) ** 2
    periods = len(series) / np.arange(1, len(power))
    # The variance at each period, on a logarithmic axis.
    spectrum = np.bincount(np.rint(np.log(periods) / _STEP).astype(np.int64), power[1:])
    reach = round(3 * _SMOOTHING / _STEP)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP / _SMOOTHING) ** 2)
    tried = np.exp(np.arange(len(spectrum)) * _STEP)
    allowed = (tried >= _SHORTEST_PERIOD) & (tried <= length / _LEAST_CYCLES)
    period = float(tried[(np.convolve(spectrum, kernel, "same") * allowed).argmax()])
    near = (periods > period / np.sqrt(2)) & (periods < period * np.sqrt(2))
    correlation = np.fft.irfft(power)
    correlation /= correlation[0]
    # Bartlett's formula, for a series that forgets within half a period.
    covered = np.count_nonzero(series)
    error = float(np.sqrt((1 + 2 * np.sum(correlation[1 : round(period / 2)] ** 2)) / covered))
    again = float(correlation[round(period)])
    share = float(power[1:][near].sum() / power[1:].sum())
    # Mere smoothness correlates too, but more at half the period than at the whole.
    is_regular = again > max(_STANDARD_ERRORS * error, float(correlation[round(period / 2)]))
    return period, share, again, error, is_regular


def _without_gaps(places: Ints, values: Floats) -> Floats:
    """A value for every bin. Small gaps are bridged, since a hole in each would look like a wave.

    A gap that is large even for the spacing of these bins, as a centromere is, counts as average.
    """
    filled = np.interp(np.arange(places[-1] + 1), places, values)
    steps = np.diff(places)
    for gap in np.flatnonzero(steps > (MAX_GAP_BINS + 1) * np.median(steps)):
        filled[places[gap] + 1 : places[gap + 1]] = 0
    return np.asarray(filled)
