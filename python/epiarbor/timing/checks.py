"""Puts timing tracks through the checks of a study, with the measures that suit a profile.

They see the tracks in windows of the data's own scale, so neither the bin nor the species decides.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.data.checks.copy_number import long_offsets
from epiarbor.data.checks.findings import Findings
from epiarbor.data.checks.libraries import swapped
from epiarbor.data.checks.replicates import differ_by_white_noise, same_libraries
from epiarbor.data.covariates import covariates
from epiarbor.data.normalization import correlations, ranked
from epiarbor.data.smoothness import WIDEST_WINDOW
from epiarbor.data.tracks import Tracks
from epiarbor.data.verdicts import COLUMNS, is_swapped
from epiarbor.runtime.arrays import Floats, Floats32, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.orientation import check_orientation, refuse_fractions

FINDINGS = ("checks", "copy_number")
"""The tables that the checks leave with the tracks."""
_SAMPLED_WINDOWS = 5_000
_LEAST_WINDOWS = 30
_WINDOWS_AT_ONCE = 256
# On less of the genome, sound tracks can be unlike each other: one domain may be all that varies.
_TELLING_WINDOWS = 600
# Each measure is held against half of what the study's best track reaches.
_HALF = 0.5
# The correlation of the signs of a difference in neighbouring windows. Real ones have 0.4 or more.
_PERSISTENT = 0.25
# A log2 ratio of S to G1 phase spans one doubling, and so has about this standard deviation.
# One that spreads four times as far is of early to late, in which copy number cancels.
_COPY_RATIO_SD, _EARLY_LATE_SD = 0.3, 1.2
_METHODS = {
    "no signal": "Tracks without signal were left out: {}.",
    "copy number": "Long-range offsets, as of copy number, were subtracted from {}.",
}


def check_tracks(
    tracks: Tracks,
    flip: Collection[str] = (),
    keep: Collection[str] = (),
    species: str | None = None,
    flattened: Mapping[str, float] | None = None,
    asked_covariates: Sequence[str] = (),
) -> Tracks:
    """The tracks that have signal, without copy number, and with their verdicts and measures.

    Refuses what only the user can settle: reversed tracks, fractions, and a lone foreign profile.
    With a `species`, tracks are also held against the density of genes on its chromosomes.
    """
    found = Findings(tracks.samples.with_columns(cell_type=pl.Series(tracks.cell_types)), keep)
    flattened = flattened or {}
    sizes = {name: f"{size:.0%} of the spread" for name, size in flattened.items()}
    found.record("flattened programme", {name: sizes[name] for name in sizes if name not in keep})
    windows, names = _in_windows(tracks), np.array(tracks.names)
    is_telling = len(windows.values) >= _TELLING_WINDOWS
    rows = windows.sampled_rows(_SAMPLED_WINDOWS)
    # Bins without reads in any track would make all tracks look alike.
    rows = rows[np.nan_to_num(windows.values[rows]).any(axis=1)]
    here, ahead = ranked(windows.values[rows]), ranked(windows.values_ahead(rows, 1))
    pairs = zip(here.T, ahead.T, strict=True)
    autocorrelation = np.array([_known_correlations(np.c_[pair])[0, 1] for pair in pairs])
    likeness = _known_correlations(here)
    is_checked, is_positive = ~np.isin(names, list(keep)), ~(windows.values[rows] < 0).any(axis=0)
    if is_telling:
        refuse_fractions(likeness, is_positive & is_checked)

    lacks = _lacks_of_signal(windows, autocorrelation)
    found.without_signal(lacks)
    if found.samples.is_empty():
        raise InputError(f"no track has any signal: {names[0]} is {lacks[names[0]]}.")
    signs = np.where(np.isin(names, list(flip)), -1, 1)
    likeness *= np.outer(signs, signs)
    # Neither noise nor a lost programme is a yardstick for the others.
    is_typical = ~np.isin(names, [*lacks, *flattened])
    typical = np.where(np.outer(is_typical, is_typical), likeness, np.nan)
    are_replicates = np.equal.outer(*[np.array(tracks.cell_types)] * 2)
    own = _median_of_rows(np.where(are_replicates, likeness, np.nan))
    is_smooth = np.fmax.reduce(autocorrelation) > _HALF
    unlike = _unlike(tracks.names, typical, is_smooth) if is_telling else {}
    # Replicates that agree with each other have a programme of their own.
    doubtful = {name: it for name, it in unlike.items() if not own[names == name][0] > _HALF}
    is_typical &= ~np.isin(names, list(unlike))
    check_orientation(windows, rows, likeness, is_typical, flip, keep, species)
    if refused := found.record("unlike the others", doubtful):
        raise InputError(
            "; ".join(f"{name} is unlike the other tracks ({it})" for name, it in refused.items())
            + ". Is it on another assembly, or no timing profile? Leave it out with --drop "
            "SAMPLE, or take it as it is with --keep SAMPLE."
        )
    if apart := unlike.keys() - doubtful.keys():
        found.notes.append(f"Unlike the other cell types, but like each other: {listed(apart)}.")
    if not is_smooth and windows.bin_size <= WIDEST_WINDOW and len(rows) >= _LEAST_WINDOWS:
        found.notes.append(
            f"No track is as smooth as timing is (autocorrelation {autocorrelation.max():.2f} at "
            "best), so the tracks could not be checked against each other."
        )
    measures = {
        "sample": names,
        "autocorrelation": autocorrelation,
        "agreement": _median_of_rows(likeness),
        "replicate_agreement": own,
    }
    left = np.flatnonzero(np.isin(names, found.samples["sample"].to_list())).tolist()
    if len(left) < len(names):
        tracks, windows = tracks.on_columns(left).where_measured(), windows.on_columns(left)
    tables = {}
    if is_telling:
        windows = replace(windows, values=windows.values * signs[left])
        stretches = _compare(windows, found, flattened, asked_covariates)
        if stretches is not None:
            tables["copy_number"] = stretches
            tracks = _without_offsets(tracks, stretches, flip)
    verdicts = [found.samples[column] for column in COLUMNS if column in found.samples]
    return replace(
        tracks,
        samples=tracks.samples.with_columns(verdicts),
        quality=pl.DataFrame(measures, nan_to_null=True)[left],
        notes=(*tracks.notes, *found.notes),
        methods=(*tracks.methods, *_methods(found)),
        findings={"checks": found.table, **tables},
    )


def findings_note(tracks: Tracks) -> tuple[str, ...]:
    """For a later command, what the checks found in stored tracks, if anything."""
    if not len(table := tracks.findings.get("checks", pl.DataFrame())):
        return ()
    found = listed(f"{name} ({finding}: {detail})" for name, finding, detail in table.rows())
    return (f"When these tracks were prepared, the checks found: {found}.",)


def _methods(found: Findings) -> list[str]:
    acted = found.table.filter(~pl.col("detail").str.ends_with("kept as asked"))
    return [
        sentence.format(listed(names))
        for finding, sentence in _METHODS.items()
        if (names := acted.filter(finding=finding)["sample"].to_list())
    ]


def _in_windows(tracks: Tracks) -> Tracks:
    """The tracks averaged to their own scale, if the bins are finer."""
    size = tracks.window // tracks.bin_size * tracks.bin_size
    if size <= tracks.bin_size:
        return tracks
    starts = tracks.bins["start"].to_numpy()
    firsts = np.flatnonzero(np.diff(tracks.positions - starts % size, prepend=-1))
    # In parts that stay in the cache.
    parts = range(0, len(firsts), _WINDOWS_AT_ONCE)
    blocks = np.split(tracks.values, firsts[parts[1:]])
    means = [
        _means(block, firsts[part : part + _WINDOWS_AT_ONCE] - firsts[part])
        for part, block in zip(parts, blocks, strict=True)
    ]
    start = pl.col("start") // size * size
    bins = tracks.bins[firsts].with_columns(start, end=start + size)
    return Tracks(tracks.samples, bins, np.concatenate(means), size)


def _means(values: Floats, firsts: Ints) -> Floats:
    """The mean of the values that are present, from each of these rows to the next."""
    is_present = ~np.isnan(values)
    sums = np.add.reduceat(np.where(is_present, values, 0), firsts)
    counts = np.add.reduceat(is_present, firsts, dtype=np.int32)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _known_correlations(values: Floats) -> Floats:
    """NaN on the diagonal, and for two columns that share too few rows."""
    present = (~np.isnan(values)).astype(np.float32)
    matrix = np.where(present.T @ present >= _LEAST_WINDOWS, correlations(values), np.nan)
    np.fill_diagonal(matrix, np.nan)
    return matrix


def _median_of_rows(matrix: Floats) -> Floats:
    """The upper median, so that one bad partner of two does not count against a track."""
    counts = (~np.isnan(matrix)).sum(axis=1)
    return np.asarray(np.sort(matrix, axis=1)[np.arange(len(matrix)), counts // 2])


def _lacks_of_signal(windows: Tracks, autocorrelation: Floats) -> dict[str, str]:
    is_constant = np.fmax.reduce(windows.values) == np.fmin.reduce(windows.values)
    is_constant &= len(windows.values) >= _LEAST_WINDOWS
    best, lacks = np.fmax.reduce(autocorrelation), {}
    for name, constant, own in zip(windows.names, is_constant, autocorrelation, strict=True):
        if constant:
            lacks[name] = "constant"
        elif best > _HALF and own < _HALF * best:
            lacks[name] = f"mostly noise: autocorrelation {own:.2f}, against {best:.2f} at best"
    return lacks


def _unlike(names: Sequence[str], likeness: Floats, is_smooth: bool) -> dict[str, str]:
    """The tracks that neither follow the others nor run against them."""
    agreement = _median_of_rows(np.abs(likeness))
    best = np.fmax.reduce(agreement)
    is_unlike = (agreement < _HALF * max(best, _HALF)) & (is_smooth or best > _HALF)
    rows = np.flatnonzero(is_unlike).tolist()
    return {names[row]: f"correlation {agreement[row]:.2f}" for row in rows}


def _compare(
    windows: Tracks, found: Findings, flattened: Collection[str], asked: Sequence[str]
) -> pl.DataFrame | None:
    """Finds swapped labels and lanes. Returns the stretches of another copy number, if any."""
    centres, spreads = np.nanmean(windows.values, axis=0), np.nanstd(windows.values, axis=0)
    spreads[spreads == 0] = 1
    levels = np.ascontiguousarray(((windows.values - centres) / spreads).T, np.float32)
    sample = levels[:, windows.sampled_rows(_SAMPLED_WINDOWS)]
    found.swapped(swapped(sample, found.samples, covariates(found.samples, asked)))
    is_right = ~is_swapped(found.samples)
    found.lanes(_lanes(levels[is_right], found.samples.filter(is_right)))

    is_given = np.array([made is None for made in windows.made_from])
    is_early_late = (np.fmin.reduce(windows.values) < 0) & (spreads > _EARLY_LATE_SD)
    may_shift = is_given & is_right & ~is_early_late & ~np.isin(windows.names, list(flattened))
    stretches = _long_offsets(windows, levels[may_shift], found.samples.filter(may_shift))
    to_given = pl.col("sample").replace_strict(dict(zip(windows.names, spreads, strict=True)))
    return found.copy_number(stretches.with_columns((pl.col("offset") * to_given).round(3)))


def _lanes(levels: Floats32, samples: pl.DataFrame) -> dict[str, str]:
    """Replicates whose difference is white, where that from any other cell type is smooth.

    Where cell types differ by white noise as well, in most of the genome, nothing is understated.
    """
    first_of = same_libraries(levels, samples, differ_by_white_noise)
    names, cell_types = samples["sample"].to_list(), samples["cell_type"].to_numpy()

    def stands_apart(name: str) -> bool:
        row = names.index(name)
        signs = np.sign(levels[cell_types != cell_types[row]] - levels[row])
        persistence = np.nansum(signs[:, 1:] * signs[:, :-1], axis=1)
        return bool(len(signs) and (persistence > _PERSISTENT * np.nansum(signs**2, axis=1)).all())

    apart = set(filter(stands_apart, set(first_of.values())))
    return {name: first for name, first in first_of.items() if first in apart}


def _long_offsets(windows: Tracks, levels: Floats32, samples: pl.DataFrame) -> pl.DataFrame:
    """Those of standardised tracks, which are put on the scales of a mammal's S/G1 ratio."""
    factor = max(1, WIDEST_WINDOW // max(windows.window, windows.bin_size))
    regions = windows.bins.cast({"chrom": pl.String}).with_columns(pl.col("start", "end") * factor)
    stretches = long_offsets(_COPY_RATIO_SD * levels, samples, regions)
    return stretches.with_columns(
        pl.col("start", "end") // factor, pl.col("offset") / _COPY_RATIO_SD
    )


def _without_offsets(tracks: Tracks, stretches: pl.DataFrame, flip: Collection[str]) -> Tracks:
    values = tracks.values.copy()
    for name, chrom, start, end, offset in stretches.rows():
        bins = tracks.bins
        inside = (bins["chrom"] == chrom) & (bins["end"] > start) & (bins["start"] < end)
        values[inside.to_numpy(), tracks.names.index(name)] -= -offset if name in flip else offset
    return replace(tracks, values=values)
