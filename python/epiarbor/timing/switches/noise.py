"""The noise of timing profiles, taken from replicates with its correlation along the genome."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.timing.flattening import FLAT
from epiarbor.timing.smoothing import local_mean

# Noise is told apart by timing, in classes that each hold this many windows: 50 Mb in mammals.
_CLASS_WINDOWS, _MOST_CLASSES = 1000, 20
# A centre needs fewer bins than a variance, and changes faster at the ends of the scale.
_FINER_FOR_SHIFTS = 5
_MOST_SPLITS = 4
_MOST_BORROWED = 8
# Timing changes in domains of 400 to 800 kb (Hiratani et al. 2008), which no span may drown.
_WIDEST_SPAN_WINDOWS = 16
# Where a scale saturates, replicates agree exactly, although the timing is no better known.
_LEAST_VARIANCE_SHARE = 0.1
_MEDIAN_OF_CHI_SQUARED = 0.455


@dataclass(frozen=True)
class Curve:
    """A statistic as a function of timing."""

    timings: Floats
    values: Floats

    def at(self, timing: Floats) -> Floats:
        return np.asarray(np.interp(timing, self.timings, self.values))


@dataclass(frozen=True)
class ProfileNoise:
    """The error of one profile."""

    variance: Curve
    draws: list[Floats]
    """Profiles of pure noise, with variance 1 at every timing."""

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.variance.values.mean()))


@dataclass(frozen=True)
class Smoother:
    """Treats a difference between conditions and one between replicates in the same way."""

    tracks: Tracks
    recentres: bool
    """Whether a shift that all bins of one timing share is put down to normalisation."""
    span: int | None = None

    def tuned(self, replicate_sets: Sequence[Floats]) -> "Smoother":
        """With the smoothing at which half of the replicates best predict the other half."""
        halves = [
            [mean_profile(half) for half in next(_splits(replicates))]
            for replicates in replicate_sets[:_MOST_BORROWED]
        ]

        def error(smoother: Smoother) -> float:
            pairs = [pair for one, other in halves for pair in ((one, other), (other, one))]
            return sum(float(np.nansum((smoother.smooth(a) - b) ** 2)) for a, b in pairs)

        best, least, span = self, error(self), 4 * self.tracks.bin_size
        while span <= _WIDEST_SPAN_WINDOWS * self.tracks.window:
            wider = replace(self, span=span)
            if (found := error(wider)) >= least:
                break
            best, least, span = wider, found, 2 * span
        return best

    def smooth(self, profile: Floats) -> Floats:
        if self.span is None:
            return profile
        return local_mean(profile, self.tracks.positions, self.tracks.bin_size, self.span)

    def contrast(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """How much earlier the second profile is, and the timing that the two have on average."""
        difference, timing = self.smooth(second - first), self.smooth((first + second) / 2)
        if not self.recentres or np.isnan(difference).all():
            return difference, timing
        # Quantile normalisation makes room for regions that moved by shifting all the others. The
        # shift is only ever taken off, so that it cannot make a difference of its own.
        shift = self._curve(timing, difference, _centres, _FINER_FOR_SHIFTS).at(timing)
        explained = np.clip(shift, np.minimum(difference, 0), np.maximum(difference, 0))
        return difference - explained, timing

    def noise(self, replicates: Floats) -> ProfileNoise | None:
        """That of one of these columns. None if they are copies, or share no bins."""
        errors, timings = [], []
        for first, second in _splits(replicates):
            difference, timing = self.contrast(mean_profile(first), mean_profile(second))
            errors.append(
                difference / np.sqrt(1 / measured_count(first) + 1 / measured_count(second))
            )
            timings.append(timing)
        if not np.nan_to_num(errors).any():
            return None
        variance = self._curve(np.concatenate(timings), np.concatenate(errors) ** 2, _means)
        least = _LEAST_VARIANCE_SHARE * variance.values.mean()
        variance = Curve(variance.timings, np.maximum(variance.values, least))
        pairs = zip(errors, timings, strict=True)
        return ProfileNoise(variance, [error / np.sqrt(variance.at(at)) for error, at in pairs])

    def typical_difference(self, first: Floats, second: Floats) -> ProfileNoise:
        """For two tracks without replicates: the median difference, taken as the noise of each.

        If one is flattened, the part that follows the other is the programme it lost, not noise.
        There are no draws, since nothing shows how large a region noise alone can make.
        """
        difference, _ = self.contrast(first, second)
        is_known = ~np.isnan(difference)
        errors = difference[is_known]
        flatter, wider = sorted((self.smooth(it)[is_known] for it in (first, second)), key=np.std)
        if flatter.std() < FLAT * wider.std():
            errors -= np.polyval(np.polyfit(wider, errors, 1), wider)
        variance = np.median(errors**2) / 2 / _MEDIAN_OF_CHI_SQUARED
        if not variance > 0:
            raise InputError("the two sides are copies of one track in most bins.")
        return ProfileNoise(Curve(np.zeros(1), np.array([variance])), [])

    def _curve(
        self, timing: Floats, values: Floats, statistic: Callable[[Floats], Floats], finer: int = 1
    ) -> Curve:
        rows = np.flatnonzero(~np.isnan(values))
        rows = rows[np.argsort(timing[rows])]
        bases = min(len(rows), len(self.tracks.values)) * self.tracks.bin_size
        count = finer * bases // (_CLASS_WINDOWS * self.tracks.window)
        count = np.clip(count, 1, min(finer * _MOST_CLASSES, len(rows)))
        # A row for each class. The few bins that are over are left out evenly.
        size = len(rows) // count
        classes = rows[np.arange(count * size) * len(rows) // (count * size)].reshape(count, size)
        return Curve(_means(timing[classes]), statistic(values[classes]))


def borrowed(others: Sequence[ProfileNoise], excess: float) -> ProfileNoise:
    """The noise of a profile without replicates: at each timing, the others' upper quartile."""
    timings = np.sort(np.concatenate([other.variance.timings for other in others]))
    upper = excess * _upper_quartile(np.array([each.variance.at(timings) for each in others]))
    stride = -(-len(others) // _MOST_BORROWED)
    return ProfileNoise(Curve(timings, upper), [other.draws[0] for other in others[::stride]])


def excess_noise(profile: Floats, replicates: Sequence[Floats], positions: Ints) -> float:
    """How many times the replicates' noise variance this profile has, and at least 1.

    Timing bends about as much in one cell type as in another, so what a profile bends more than
    the replicates do is noise. Switches do not enter, because no two cell types are subtracted.
    """
    steps = np.diff(positions)
    is_even = steps[1:] == steps[:-1]

    def roughness(values: Floats) -> float:
        bends = np.diff(values, 2, axis=0)[is_even]
        return float(np.nansum(bends**2) / max(np.isfinite(bends).sum(), 1))

    # Of a pair's difference, half is each replicate's.
    noises = np.array([roughness(each[:, 0] - each[:, 1]) / 2 for each in replicates])
    timing = np.mean([roughness(each[:, :2]) for each in replicates] - noises)
    usual = _upper_quartile(noises)
    return max(1.0, float((roughness(profile) - timing) / usual)) if usual else 1.0


def _upper_quartile(values: Floats) -> Floats:
    return np.asarray(np.quantile(values, 0.75, axis=0, method="higher"))


def _means(classes: Floats) -> Floats:
    return np.asarray(classes.mean(axis=1))


def _centres(classes: Floats) -> Floats:
    """In each row, the median of the values near the median, which switches pull on less."""
    ordered, rows = np.sort(classes), np.arange(len(classes))
    centres = np.median(ordered, axis=1)
    for _ in range(2):
        offsets = ordered - centres[:, None]
        reach = 2 * np.median(np.abs(offsets), axis=1, keepdims=True)
        ends = (offsets < -reach).sum(axis=1) + (offsets <= reach).sum(axis=1)
        centres = (ordered[rows, (ends - 1) // 2] + ordered[rows, ends // 2]) / 2
    return np.asarray(centres)


def measured_count(profiles: Floats) -> Floats:
    """The number of columns that have a value in each bin, or NaN if none has."""
    # Column by column, which for a few columns is several times as fast as along the rows.
    counts = np.zeros(len(profiles))
    for column in profiles.T:
        counts += ~np.isnan(column)
    return np.where(counts > 0, counts, np.nan)


def mean_profile(profiles: Floats) -> Floats:
    """Each bin's mean over the columns that have a value in it."""
    sums = np.zeros(len(profiles))
    for column in profiles.T:
        np.add(sums, column, out=sums, where=~np.isnan(column))
    return sums / measured_count(profiles)


def _splits(replicates: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Some ways to halve the columns."""
    count = replicates.shape[1]
    distinct = count if count % 2 else count // 2
    for turn in range(0, distinct, -(-distinct // _MOST_SPLITS)):
        order = np.roll(np.arange(count), turn)
        yield replicates[:, order[: count // 2]], replicates[:, order[count // 2 :]]
