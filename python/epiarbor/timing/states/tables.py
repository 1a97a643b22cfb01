"""What a segmentation says about its states, its tracks and its chromosomes."""

import numpy as np
import polars as pl

from epiarbor.data.normalization import EARLY, sampled
from epiarbor.data.tracks import Tracks, cell_type_means
from epiarbor.runtime.arrays import Bools, Floats, Ints32
from epiarbor.runtime.parallel import map_in_order
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.naming import state_kinds
from epiarbor.timing.replicates import cell_type_columns

_HISTOGRAM_BINS = 60
# From the earliest state of a kind to its latest. White stands for no data.
_SHADES = {
    "Early": ((165, 0, 38), (215, 48, 39), (244, 109, 67), (250, 160, 75)),
    "Dyn": ((118, 42, 131), (222, 119, 174), (166, 219, 130), (27, 120, 55)),
    "Mid": ((240, 210, 80), (150, 140, 70)),
    "Late": ((150, 200, 215), (105, 170, 210), (69, 117, 180), (49, 54, 149)),
}


def state_colours(model: StateModel) -> list[str]:
    """Reds for Early, purples and greens for Dyn, yellows for Mid, and blues for Late."""
    kinds, colours = np.array(state_kinds(model.state_names)), np.zeros((model.n_states, 3))
    for kind, shades in _SHADES.items():
        count = int((kinds == kind).sum())
        places = (
            np.linspace(0, 1, count) if count > 1 else np.full(count, 0.5 if kind != "Dyn" else 0)
        )
        anchors = np.linspace(0, 1, len(shades))
        colours[kinds == kind] = np.transpose(
            [np.interp(places, anchors, it) for it in zip(*shades, strict=True)]
        )
    return ["#" + bytes(colour).hex() for colour in colours.round().astype(np.uint8)]


def merged_runs(rows: pl.DataFrame, label: str) -> pl.DataFrame:
    """`chrom`, `start`, `end` and the label, with neighbours that touch and share it as one."""
    opens = (pl.col("chrom", label) != pl.col("chrom", label).shift()).fill_null(True)
    opens = pl.any_horizontal(opens, pl.col("start") != pl.col("end").shift())
    closes = opens.shift(-1, fill_value=True)
    return rows.select(
        pl.col("chrom").filter(opens).cast(pl.String),
        pl.col("start").filter(opens),
        pl.col("end").filter(closes),
        pl.col(label).filter(opens),
    )


def state_runs(tracks: Tracks, path: Ints32, model: StateModel) -> pl.DataFrame:
    """`chrom`, `start`, `end`, `state` and `state_name` of each run of one state."""
    runs = merged_runs(tracks.bins.with_columns(state=pl.Series(path, dtype=pl.Int64)), "state")
    return runs.with_columns(state_name=pl.Series(model.state_names).gather(runs["state"] - 1))


def bridged_runs(tracks: Tracks, path: Ints32) -> pl.DataFrame:
    """The runs, with each gap inside a chain shared out between the bins on its two sides."""
    starts, ends = (tracks.bins[column].to_numpy().copy() for column in ("start", "end"))
    inner = np.setdiff1d(np.arange(1, len(path)), tracks.chains[:, 0], assume_unique=True)
    starts[inner] = ends[inner - 1] = (ends[inner - 1] + starts[inner]) // 2
    return merged_runs(tracks.bins.with_columns(start=starts, end=ends, state=path), "state")


def mean_run_lengths(tracks: Tracks, path: Ints32, n_states: int) -> Floats:
    """The bases of each state for each time that it ends, among the bins not followed by a gap.

    What lies in a gap is unknown, so a gap neither ends a run nor lengthens it.
    """
    steps = np.diff(tracks.positions)
    is_last = np.r_[np.diff(tracks.bins["chrom"].to_physical().to_numpy()) != 0, True]
    spacing = steps.min(initial=np.iinfo(np.int64).max)
    is_seen = is_last | np.r_[steps == spacing, False]
    is_end = is_last | np.r_[path[1:] != path[:-1], False]
    bases = np.where(is_last, (tracks.bins["end"] - tracks.bins["start"]).to_numpy(), spacing)
    seen_bases = np.bincount(path[is_seen] - 1, bases[is_seen], n_states)
    ends = np.bincount(path[is_seen & is_end] - 1, minlength=n_states)
    return np.asarray(seen_bases / np.maximum(ends, 1))


def _numbered(model: StateModel) -> pl.DataFrame:
    return pl.DataFrame({"state": np.arange(model.n_states) + 1, "state_name": model.state_names})


def state_table(
    model: StateModel, tracks: Tracks, path: Ints32, runs: pl.DataFrame
) -> pl.DataFrame:
    """Each state's mean, its spread across tracks, and how much of the genome it takes."""
    rows, lengths = runs["state"].to_numpy() - 1, (runs["end"] - runs["start"]).to_numpy()
    counts = np.bincount(rows, minlength=model.n_states)
    coverage = np.bincount(rows, lengths, model.n_states).astype(np.int64)
    means = model.means[:, model.columns_of(tracks.names)]
    return _numbered(model).with_columns(
        mean=model.means.mean(axis=1),
        spread=model.means.std(axis=1, ddof=min(1, len(model.tracks) - 1)),
        early_track_fraction=(model.means > model.thresholds[0]).mean(axis=1),
        late_track_fraction=(model.means < model.thresholds[1]).mean(axis=1),
        coverage_bp=coverage,
        coverage_fraction=coverage / coverage.sum(),
        runs=counts,
        mean_run_bp=mean_run_lengths(tracks, path, model.n_states),
        colour=pl.Series(state_colours(model)),
        cell_type_range=np.ptp(cell_type_means(means, cell_type_columns(tracks)), axis=1),
    )


def state_means(model: StateModel) -> pl.DataFrame:
    """The mean and standard deviation of each state in each track."""
    samples = pl.DataFrame({"sample": model.tracks})
    cells = _numbered(model).join(samples, how="cross", maintain_order="left_right")
    return cells.with_columns(mean=model.means.ravel(), sd=np.sqrt(model.variances).ravel())


def transition_table(model: StateModel) -> pl.DataFrame:
    """The probability of going from a row's state to a column's, from one bin to the next."""
    columns = dict(zip(model.state_names, model.transitions.T.copy(), strict=True))
    return _numbered(model).with_columns(**columns)


def chromosome_states(runs: pl.DataFrame) -> pl.DataFrame:
    """The bases and the share of each chromosome in each state that it has."""
    bases = (pl.col("end") - pl.col("start")).sum().alias("coverage_bp")
    table = runs.with_columns(order=pl.col("chrom").rle_id())
    table = table.group_by("order", "chrom", "state", "state_name").agg(bases)
    share = pl.col("coverage_bp") / pl.col("coverage_bp").sum().over("order")
    return table.sort("order", "state").with_columns(fraction=share).drop("order")


def state_averages(path: Ints32, values: Floats | Bools, n_states: int) -> pl.Series:
    """The mean of the bins' values in each state, or null if it has no bin."""
    counts = np.bincount(path - 1, minlength=n_states)
    sums = np.bincount(path - 1, values, n_states)
    return pl.Series(sums / np.where(counts > 0, counts, np.nan), nan_to_null=True)


def track_tables(tracks: Tracks, model: StateModel) -> dict[str, pl.DataFrame]:
    """Each track's early and late shares, and its histogram."""
    early, late = model.thresholds[:, model.columns_for(tracks)]
    low, high = np.nanquantile(sampled(tracks.values, 5_000), [0.001, 0.999])
    edges = np.linspace(low, max(high, low + 1e-6 * (1 + abs(low))), _HISTOGRAM_BINS + 1)

    def measured(index: int) -> tuple[dict[str, float | None], Floats]:
        ordered = np.sort(tracks.values[:, index])
        present = ordered[: np.searchsorted(ordered, np.inf)]
        count = max(len(present), 1)
        row = {
            "bins": len(present),
            "missing_fraction": 1 - len(present) / len(ordered),
            "median": float(np.median(present)) if len(present) else None,
            "early_fraction": float((present > early[index]).sum() / count),
            "late_fraction": float((present < late[index]).sum() / count),
        }
        return row, np.diff(np.searchsorted(present, edges)) / count / np.diff(edges)

    found = map_in_order(measured, range(len(tracks.names)), "Describing the tracks")
    rows, densities = zip(*found, strict=True)
    histograms = {
        "sample": pl.Series(tracks.names).gather(np.repeat(range(len(rows)), _HISTOGRAM_BINS)),
        "value": np.tile((edges[1:] + edges[:-1]) / 2, len(rows)),
        "density": np.concatenate(densities),
    }
    shares = tracks.samples.select("sample", "cell_type", "group").hstack(pl.DataFrame(list(rows)))
    if tracks.quality is not None and not tracks.merged_from:
        shares = shares.join(tracks.quality, "sample", "left", maintain_order="left")
    return {"tracks": shares, "distributions": pl.DataFrame(histograms)}


def twidth_table(twidth: Tracks) -> pl.DataFrame:
    """The quartiles of each sample's Twidth over the bins."""
    lower, median, upper = np.nanquantile(twidth.values, [0.25, 0.5, 0.75], axis=0)
    samples = twidth.samples.select("sample", "cell_type", "group")
    return samples.with_columns(median=median, lower_quartile=lower, upper_quartile=upper)


def dynamic_groups(tracks: Tracks, model: StateModel) -> pl.DataFrame:
    """For each Dyn state, how much earlier each group of samples is than all the others."""
    means = model.timing if model.timing_unit == 1 else model.means
    means, least = means[:, model.columns_of(tracks.names)], EARLY * model.timing_unit
    groups = tracks.samples["group"].fill_null(tracks.samples["cell_type"]).to_numpy()
    dynamic = [row for row, name in enumerate(model.state_names) if name.startswith("Dyn")]
    rows = []
    for row in dynamic if len(set(groups)) > 1 else ():
        for group in sorted(set(groups)):
            own, others = means[row, groups == group], means[row, groups != group]
            lead = float(own.mean() - others.mean())
            timing = "earlier" if lead > least else "later" if lead < -least else "alike"
            is_apart = bool(own.min() > others.max() or own.max() < others.min())
            state = (row + 1, model.state_names[row])
            rows.append(
                (*state, group, len(own), own.mean(), others.mean(), lead, timing, is_apart)
            )
    schema = {
        "state": pl.Int64,
        "state_name": pl.String,
        "group": pl.String,
        "tracks": pl.Int64,
        "group_mean": pl.Float64,
        "others_mean": pl.Float64,
        "difference": pl.Float64,
        "timing": pl.String,
        "no_overlap": pl.Boolean,
    }
    return pl.DataFrame(rows, schema, orient="row")
