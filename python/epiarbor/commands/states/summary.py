"""From a model and its tracks to a whole result. `states` and `decode` both end here."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import polars as pl

from epiarbor.commands.states.options import GeneOptions
from epiarbor.commands.states.result import StatesResult
from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.io.genes.files import read_genes
from epiarbor.phylo.inputs.timing import UNIT
from epiarbor.phylo.methods.joining import neighbor_joining
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.naming import listed
from epiarbor.timing.as_counts import profile_distances
from epiarbor.timing.bin_selection import Excluded, species_of, twidth_on_bins
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.reproducibility import confidence, decoded_apart
from epiarbor.timing.regions import region_name
from epiarbor.timing.replicates import replicate_halves
from epiarbor.timing.states import domains, tables
from epiarbor.timing.states.misfit import measure_misfit
from epiarbor.timing.states.waves import wave_periods

_NOTED_GAPS = 0.1
_FILE_COLUMNS = ("path", "column", "early", "late")


@dataclass(frozen=True)
class Extras:
    """What to report on besides the states. It is settled first, so that it fails early."""

    classes: domains.Classes
    classes_from: str | None
    regions: Sequence[str | None]
    excluded: Excluded | None


def settle_extras(
    tracks: Tracks, options: GeneOptions, genome: str | None, excluded: Excluded | None
) -> Extras:
    """The user's lists of chromosomes come first, then a gene file, then the paper's for human."""
    classes: domains.Classes = {}
    origin = None
    if options.gene_dense or options.gene_poor:
        classes = domains.stated_classes(tracks.chromosomes, options.gene_dense, options.gene_poor)
        origin = "the given lists"
    elif options.genes is not None:
        classes = domains.classes_by_genes(tracks, read_genes(options.genes))
        origin = "the top and bottom thirds by coding genes per base"
    elif species_of(tracks, genome) == "human":
        classes = domains.human_classes(tracks.chromosomes)
        origin = "Poulet and others' lists for human"
    return Extras(classes, origin, options.regions or [None], excluded)


def describe(
    summary: Summary,
    model: StateModel,
    tracks: Tracks,
    replicates: Tracks,
    extras: Extras,
    fitted_apart: float | None = None,
) -> StatesResult:
    """Decodes the tracks, and works out every table. `replicates` are they before any merging."""
    progress.step("Decoding")
    path, posterior, score = model.segment(tracks)
    repeats = decoded_apart(model, replicates, path)
    misfit = measure_misfit(model, tracks, path)
    sure = confidence(path, posterior, repeats)
    runs = tables.state_runs(tracks, path, model)
    states = tables.state_table(model, tracks, path, runs).with_columns(
        confidence=tables.state_averages(path, sure, model.n_states),
        described_fraction=tables.state_averages(path, misfit.described, model.n_states),
    )
    distances = profile_distances(tracks)
    found = {
        "states": states,
        "runs": runs,
        "state_means": tables.state_means(model),
        "transitions": tables.transition_table(model),
        "chromosome_states": tables.chromosome_states(runs),
        "dynamic_groups": tables.dynamic_groups(tracks, model),
        "undescribed": misfit.regions,
        "differences": misfit.differences,
        "periods": wave_periods(tracks, states["mean"].to_numpy()[path - 1]),
        "track_distances": _pairs(tracks.names, distances),
        "samples": replicates.samples.drop(*_FILE_COLUMNS, strict=False),
        **tracks.findings,
        **tables.track_tables(tracks, model),
        **domains.domain_tables(tables.bridged_runs(tracks, path), model.n_states, extras.classes),
    }
    if replicates is not tracks:
        found["replicates"] = tables.track_tables(replicates, model)["tracks"]
    if tracks.twidth is not None:
        tracks = replace(tracks, twidth=twidth_on_bins(replicates))
    if tracks.twidth is not None:
        found["twidth"] = tables.twidth_table(tracks.twidth)
    if extras.excluded is not None:
        found["excluded"] = extras.excluded.regions
    headline = states.rename({"state": "number", "state_name": "name"}).select(
        "number", "name", "mean", "spread", "coverage_bp", "mean_run_bp", "colour"
    )
    agreement, noise = None, model.noise
    if replicate_halves(replicates)[0]:
        agreement = {"fitted_apart": fitted_apart, **repeats.agreement(model)}
    summary = summary | {
        "bins": len(path),
        "tracks": len(tracks.names),
        "cell_types": len(set(tracks.cell_types)),
        "chains": len(tracks.chains),
        "preparation": list(tracks.methods),
        "chromosomes_left_out": list(tracks.left_out),
        "chromosome_lengths": dict(tracks.chromosome_lengths),
        "normalized": model.normalization is not None and not model.normalization.is_s_phase,
        "distance_unit": UNIT,
        "missing_fraction": found["tracks"]["missing_fraction"].mean(),
        "log_likelihood": score,
        "mean_posterior": float(posterior.mean()),
        "mean_confidence": float(sure.mean()),
        "replicate_agreement": agreement,
        "noise": noise and asdict(noise) | {"sd": noise.sd * model.timing_unit},
        "least_difference": misfit.least_difference,
        "described_limit": misfit.limit,
        "described_fraction": float(misfit.described.mean()),
        "explained": misfit.explained,
        "covariance": model.covariance,
        "relative": model.relative,
        "fit": model.fit and asdict(model.fit),
        "gene_density_from": extras.classes_from,
        "notes": [*tracks.notes, *_notes(model, tracks, states)],
        "states": headline.to_dicts(),
    }
    result = StatesResult(
        summary,
        found,
        model,
        tracks,
        path,
        posterior,
        _tree(tracks.names, distances),
        confidence=sure,
        described=misfit.described,
        unmerged=None if replicates is tracks else replicates,
    )
    for number, region in enumerate(extras.regions, 1):
        result.tables[region_name(number)] = result.region(region)
    return result


def _pairs(names: Sequence[str], distances: Floats) -> pl.DataFrame:
    first, second = np.triu_indices(len(names), 1)
    samples, values = pl.Series(names), distances[first, second]
    return pl.DataFrame({"sample": samples[first], "other": samples[second], "distance": values})


def _tree(names: Sequence[str], distances: Floats) -> Tree:
    if len(names) >= 3:
        return neighbor_joining(distances, names)
    parents = np.array([len(names)] * len(names) + [-1], np.int32)
    return Tree.from_arrays(names, parents, np.r_[[distances.max() / 2] * len(names), 0.0])


def _notes(model: StateModel, tracks: Tracks, states: pl.DataFrame) -> Iterator[str]:
    if model.relative and model.normalization is None:
        yield (
            "Not every track looks like a log2 ratio. For those that do not, early and late are "
            "relative: 0.3 standard deviations above and below the track's mean."
        )
    steps = np.diff(tracks.positions)
    if len(steps) and (gapped := (steps > tracks.bin_size).mean()) > _NOTED_GAPS:
        yield (
            f"{gapped:.0%} of the bins are followed by a gap, so the transitions are those from "
            "one bin with data to the next. A larger --bin would leave fewer gaps."
        )
    if absent := sorted(set(model.tracks) - set(tracks.names)):
        yield f"Decoded without these tracks of the model: {listed(absent)}."
    if model.fit and model.covariance != "diag":
        yield (
            f"The {model.covariance} covariance was fitted on the {model.fit.bins:,} bins that "
            "have every track. All bins are decoded."
        )
    if model.fit and model.fit.stopped != "converged":
        yield f"The fit was stopped after {model.fit.iterations} steps. Raise --max-iter."
    if unused := states.filter(coverage_bp=0)["state_name"].to_list():
        yield f"No bin is in {listed(unused)}; the data may bear fewer states."
