"""`epiarbor switches` as one call."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.track_reading import prepared_tracks, tracks_summary
from epiarbor.commands.switches.options import SwitchesOptions
from epiarbor.commands.switches.result import STATE_NAMES, SwitchesResult
from epiarbor.data.covariates import covariates
from epiarbor.data.tracks import Tracks
from epiarbor.runtime import progress
from epiarbor.runtime.naming import listed
from epiarbor.timing.switches.calling import call_regions
from epiarbor.timing.switches.comparison import Comparison, adjusted, compare_sides
from epiarbor.timing.switches.sides import Side, find_sides

# Below this, a factor on the variance changes the standard error by a few percent.
_NOTED_EXCESS = 1.2


@analysis(SwitchesOptions)
def find_switches(options: SwitchesOptions) -> SwitchesResult:
    """Finds the regions whose replication timing differs between two sides, A and B.

    A switch is a run of bins that differ by more than two standard errors. Its q-value compares it
    with the runs that differences between replicates give. A side without replicates borrows the
    noise of the cell types that have them. If none has, regions are only ranked, by `score`.

    Returns:
        The result. Its `switches` has a row for each region: `chrom`, `start`, `end`,
        `difference` (B minus A, so positive where B is earlier), `q_value`, `direction`,
        `timing_a`, `timing_b`, `largest_difference`, `bins` and `score`.

    Raises:
        InputError: If a track cannot be read, or a side is unknown.

    Examples:
        >>> table = "data/formats/signal/six_lines_chr21_22_with_NA.csv"
        >>> found = ea.find_switches(table, between=("T2P,T2Prep", "H1650,H1650rep"))
        >>> sorted(set(found.switches["direction"]))
        ['earlier', 'later']
    """
    tracks = prepared_tracks(options.tracks, options, covariates=options.covariate)
    sides = find_sides(tracks, options.between)
    progress.step("Comparing the sides")
    columns = covariates(tracks.samples, options.covariate)
    paired = adjusted(tracks, sides, columns)
    comparison = compare_sides(paired or tracks, sides)
    found = call_regions(tracks, comparison.contrast, options.fdr, options.min_difference)
    is_tested = np.isfinite(comparison.contrast.scores)
    tracks.record("with a value on both sides", is_tested)

    bins = _bin_table(tracks, comparison, found).filter(is_tested)
    compared = tracks.on_columns(sides[0].columns + sides[1].columns).where(is_tested)
    labels = ["A"] * len(sides[0].columns) + ["B"] * len(sides[1].columns)
    tables = {
        "switches": _switch_table(comparison, found),
        "sides": _side_table(comparison),
        "tracks": compared.samples.select("sample", "cell_type", "group", side=pl.Series(labels)),
        **tracks.findings,
    }
    lengths = bins["end"] - bins["start"]
    summary = tracks_summary("switches", options, tracks) | {
        "bins": bins.height,
        "switches": found.height,
        "earlier_share": int(lengths.filter(bins["state"] == 1).sum()) / int(lengths.sum()),
        "later_share": int(lengths.filter(bins["state"] == 3).sum()) / int(lengths.sum()),
        "is_tested": bool(comparison.contrast.draws),
        "covariates": columns if paired else [],
        "span": comparison.span,
        "states": [{"number": at, "name": name} for at, name in enumerate(STATE_NAMES, start=1)],
        "notes": [*tracks.notes, *_confounded(tracks, sides, columns), *_notes(comparison, found)],
    }
    return SwitchesResult(summary, tables, bins, compared)


def _bin_table(tracks: Tracks, comparison: Comparison, found: pl.DataFrame) -> pl.DataFrame:
    states = np.full(tracks.bins.height, 2)
    for first, stop, difference in found["first", "stop", "difference"].rows():
        states[first:stop] = 1 if difference > 0 else 3
    columns = {
        "state": states,
        "timing_a": comparison.profiles[0],
        "timing_b": comparison.profiles[1],
        "difference": comparison.contrast.difference,
        "standard_error": comparison.contrast.standard_error,
    }
    return tracks.bins.cast({"chrom": pl.String}).hstack(pl.DataFrame(columns))


def _switch_table(comparison: Comparison, found: pl.DataFrame) -> pl.DataFrame:
    tested = np.where(np.isnan(comparison.contrast.difference), 0, comparison.profiles[0])
    sums = np.r_[0, np.cumsum(tested)]
    before = (sums[found["stop"].to_numpy()] - sums[found["first"].to_numpy()]) / found["bins"]
    table = found.with_columns(timing_a=pl.Series(before, dtype=pl.Float64)).select(
        *("chrom", "start", "end", "difference", "q_value", "direction", "timing_a"),
        (pl.col("timing_a") + pl.col("difference")).alias("timing_b"),
        *("largest_difference", "bins", "score"),
    )
    return table if comparison.contrast.draws else table.sort("score", descending=True)


def _side_table(comparison: Comparison) -> pl.DataFrame:
    rows = []
    for label, side, noise in zip("AB", comparison.sides, comparison.noises, strict=True):
        if not noise.draws:
            source = "the typical difference between the sides"
        elif len(side.members) == 1:
            source = f"borrowed from {listed(comparison.borrowed_from)}"
        elif side.has_cell_types:
            source = f"its {len(side.members)} cell types"
        else:
            source = f"its {len(side.members)} tracks"
        rows.append((label, side.name, len(side.columns), noise.sd, source))
    return pl.DataFrame(rows, ["side", "name", "tracks", "noise_sd", "noise_from"], orient="row")


def _confounded(tracks: Tracks, sides: tuple[Side, Side], columns: list[str]) -> Iterator[str]:
    for column in columns:
        first, second = (set(tracks.samples[column][side.columns].drop_nulls()) for side in sides)
        # Where each track has a value of its own, as with unrelated donors, replicates show it.
        if first and second and first.isdisjoint(second) and min(len(first), len(second)) == 1:
            yield f"The sides also differ in `{column}`, which may be the cause of any switch."


def _notes(comparison: Comparison, found: pl.DataFrame) -> Iterator[str]:
    if not comparison.contrast.draws:
        yield (
            "No cell type has replicates, so there are no q-values. The regions are ranked by how "
            "far they stand out from the typical difference, and some will be noise."
        )
        return
    for side, excess in zip(comparison.sides, comparison.excesses, strict=True):
        if len(side.members) == 1:
            yield (
                f"{side.name} has no replicates, so its noise is borrowed from "
                f"{listed(comparison.borrowed_from)}. The q-values hold if it was measured as "
                "well as they were, and in the same way."
            )
        elif side.has_cell_types:
            yield (
                f"{side.name} holds several cell types, so a switch must stand out from how these "
                "differ among themselves, not only from their replicates."
            )
        if excess > _NOTED_EXCESS:
            yield (
                f"{side.name} is rougher than those replicates, so it was given "
                f"{np.sqrt(excess):.1f} times their noise."
            )
    if found.is_empty():
        yield "No region differs by more than replicates do."
