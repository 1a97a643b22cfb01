"""All that `epiarbor states` and `epiarbor decode` do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from epiarbor.commands.kinds import File
from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.track_reading import prepared_tracks, read_given
from epiarbor.commands.states.options import DecodeOptions, StatesOptions
from epiarbor.commands.states.result import StatesResult, read_model
from epiarbor.commands.states.summary import describe, settle_extras
from epiarbor.data.tracks import Tracks
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import PathLike
from epiarbor.report.folders import new_summary
from epiarbor.report.migration import opened
from epiarbor.runtime.errors import InputError
from epiarbor.timing.bin_selection import Excluded, read_excluded
from epiarbor.timing.cells import Cells, without_single_cells
from epiarbor.timing.hmm.choice import REPRODUCES, chosen_count, compare_counts, fit_counts
from epiarbor.timing.hmm.fit import check_size
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.reproducibility import fitted_apart
from epiarbor.timing.preparation import prepare_tracks
from epiarbor.timing.smoothing import smoothed
from epiarbor.timing.states.directions import refuse_reversed


@analysis(StatesOptions)
def infer_states(options: StatesOptions) -> StatesResult:
    """Reads, checks and normalises tracks, fits timing states, and describes them.

    A state is a pattern of timing across cell types, in a Gaussian hidden Markov model (Poulet et
    al. 2018). Given several numbers of states, it fits each and describes the one that reproduces.

    Returns:
        The model, each bin's state and confidence, and the tables and summary that `write` saves.

    Raises:
        InputError: A track cannot be read or fails a check, or the tracks are too few or too short
            for the model.

    Examples:
        >>> result = ea.infer_states("data/formats/signal/six_lines_chr21_22_with_NA.csv", 2)
        >>> result.runs.columns
        ['chrom', 'start', 'end', 'state', 'state_name']
        >>> result.model.state_names
        ('Early1', 'Late1')
    """
    asked = options.settings()
    excluded = None if options.exclude is None else read_excluded(options.exclude)
    cells: Cells = "pooled" if options.merge_replicates else "refused"
    tracks = replicates = prepared_tracks(options.tracks, options, cells=cells, excluded=excluded)
    if options.merge_replicates and not tracks.are_pools:
        tracks = tracks.merged()
    check_size(tracks, asked[-1].n_states)
    extras = settle_extras(replicates, options, options.genome, excluded)

    models = [model.named(tracks, replicates) for model in fit_counts(tracks, asked)]
    recorded = options.recorded() | {"bin_size": tracks.bin_size}
    recorded["states"] = [model.n_states for model in models]
    del recorded["n_states"]
    summary = new_summary("states", recorded, options.seed)
    if len(models) == 1:
        agreement = fitted_apart(replicates, asked[0].quick(patience=0))
        return describe(summary, models[0], tracks, replicates, extras, agreement)
    evidence = compare_counts(tracks, replicates, models, asked[0])
    chosen = chosen_count(evidence["state_counts"])
    agreement = evidence["state_counts"]["replicate_agreement"][chosen]
    result = describe(summary, models[chosen], tracks, replicates, extras, agreement)
    return _with_evidence(result, models, evidence)


def _with_evidence(
    result: StatesResult, models: list[StateModel], evidence: Mapping[str, pl.DataFrame]
) -> StatesResult:
    counts, chosen = evidence["state_counts"], result.model.n_states
    reproducibility = counts.filter(states=chosen)["reproducibility"].item()
    listed = ", ".join(str(model.n_states) for model in models)
    if reproducibility >= REPRODUCES:
        verdict = f"{chosen} is the most that the data bear and that reproduce"
    else:
        verdict = f"none reproduces well, and {chosen} does best"
    note = (
        f"Of {listed} states, {verdict} (adjusted Rand index {reproducibility:.2f}). That model is "
        "described here, and all are in models/."
    )
    summary = result.summary | {
        "notes": [*result.summary["notes"], note],
        "state_counts": counts.to_dicts(),
    }
    by_count = {model.n_states: model for model in models}
    return replace(result, summary=summary, tables={**result.tables, **evidence}, models=by_count)


@analysis(DecodeOptions)
def decode_states(options: DecodeOptions) -> StatesResult:
    """Applies a model, with its normalisation, to new data of some or all of its tracks.

    A result or its folder also supplies `genome`, `exclude`, `chromosomes`, `missing` and `smooth`.

    Returns:
        The same model, each bin's state and confidence, and the tables and summary that `write`
        saves.

    Raises:
        InputError: The model or a track cannot be read, the model does not know a track, or a track
            fails a check or runs against the model.

    Examples:
        >>> table = "data/formats/signal/six_lines_chr21_22_with_NA.csv"
        >>> fitted = ea.infer_states(table, 2)
        >>> ea.decode_states(fitted, table, drop="T2Prep").summary["tracks"]
        5
    """
    fit = _fitted(options.fitted)
    model, earlier = fit.model, fit.options
    genome = options.genome or earlier.get("genome")
    chromosomes = options.chromosomes or earlier.get("chromosomes", "autosomes")
    excluded = fit.excluded if options.exclude is None else read_excluded(options.exclude)
    smooth = options.smooth or earlier.get("smooth")
    missing = options.missing
    if missing is None and not isinstance(options.tracks, Tracks):
        missing = earlier.get("missing")
    is_normalized = model.normalization is not None
    if options.flip and not is_normalized:
        raise InputError("--flip is a part of normalisation, and the model was fitted without.")

    tracks = read_given(options.tracks, model.bin_size, options, missing, is_normalized)
    if is_normalized and earlier.get("merge_replicates") and not model.replicates:
        tracks = without_single_cells(tracks, options.keep, "pooled")
    tracks = _with_cell_types(tracks, model)
    if fit.bins is not None:
        refuse_reversed(model, fit.bins, tracks, options.flip, options.keep)
    tracks = prepare_tracks(
        tracks,
        chromosomes=chromosomes,
        genome=genome,
        exclude=excluded,
        normalization=model.normalization or False,
        flip=options.flip,
        keep=options.keep,
    )
    replicates = tracks = smoothed(tracks, smooth)
    extras = settle_extras(tracks, options, genome, excluded)
    if model.replicates and not tracks.merged_from:
        tracks = tracks.merged(model.replicates)
    recorded = options.recorded() | {
        "model": File().recorded(options.fitted),
        "bin_size": tracks.bin_size,
        "genome": genome,
        "exclude": excluded and excluded.name,
        "chromosomes": chromosomes,
        "missing": missing,
        "smooth": smooth,
        "normalize": "quantile" if is_normalized else "none",
    }
    summary = new_summary("decode", recorded, 0)
    return describe(summary, model, tracks, replicates, extras)


def _with_cell_types(tracks: Tracks, model: StateModel) -> Tracks:
    """Refuses a track that the model lacks, and labels the others as they were in the fit."""
    model.columns_for(tracks)
    known = model.cell_types or model.replicates
    if tracks.merged_from or not known:
        return tracks
    cell_types = pl.col("sample").replace(dict(known))
    return replace(tracks, samples=tracks.samples.with_columns(cell_type=cell_types))


@dataclass(frozen=True)
class _Fit:
    """A model, and what is known of its fit."""

    model: StateModel
    bins: pl.DataFrame | None
    """`chrom`, `start` and `state` of all or some bins."""
    options: Mapping[str, Any] = field(default_factory=dict)
    excluded: Excluded | None = None


def _fitted(given: StatesResult | StateModel | PathLike) -> _Fit:
    if isinstance(given, StateModel):
        return _Fit(given, given.landmarks)
    if isinstance(given, StatesResult):
        model, summary, tables = given.model, given.summary, given.tables
        bins = given.tracks.bins.with_columns(state=given.states)
    elif not is_path(given):
        raise InputError("expected a states result, its folder, a model or a model's JSON file.")
    elif Path(given).is_file():
        return _fitted(read_model(Path(given)))
    else:
        with opened(given, "states", "decode") as folder:
            model = read_model(folder.path / "model.json")
            summary, tables = folder.summary, folder.tables
            bins = folder.parquet("bins.parquet", ["chrom", "start", "state"])
    options, regions = summary["options"], tables.get("excluded")
    excluded = None if regions is None else Excluded(regions, options["exclude"])
    return _Fit(model, bins, options, excluded)
