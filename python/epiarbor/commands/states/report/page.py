"""The report of `states` and `decode`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from epiarbor.commands.shared.twidth_panel import twidth_panels
from epiarbor.commands.states.report import genome_figures as genome
from epiarbor.commands.states.report import model_figures as figures
from epiarbor.commands.states.report import track_figures
from epiarbor.data.normalization import EARLY
from epiarbor.io.folder import Summary
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.profiles import MOST_CHROMOSOMES
from epiarbor.report.figures.trees import rectangular_tree
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel, diagnostics
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.naming import state_kinds

Tables = Mapping[str, pl.DataFrame]


def states_page(
    summary: Summary,
    tables: Tables,
    tree: Tree,
    unit: str,
    model: StateModel,
    colours: dict[int, list[str]],
) -> Page:
    """`colours` has those of each model's states, where several were compared."""
    panels = [
        *_state_panels(summary, tables, unit, EARLY * model.timing_unit),
        *_genome_panels(tables, unit),
        *_domain_panels(tables, summary["gene_density_from"]),
        *_track_panels(summary, tables, tree, unit),
        *diagnostics([*_trust_panels(summary, tables), *_choice_panels(tables, colours)]),
    ]
    facts, methods = _facts(summary), paragraph("states/report/methods.jinja", summary)
    return Page("Replication-timing states", facts, summary["notes"], panels, methods)


def _facts(summary: Summary) -> dict[str, str]:
    """Of the shares, those that were measured."""
    kinds = Counter(state_kinds([state["name"] for state in summary["states"]]))
    covered = sum(state["coverage_bp"] for state in summary["states"])
    counts = [f"{kinds[kind]} {kind}" for kind in ("Early", "Dyn", "Mid", "Late") if kinds[kind]]
    found = {
        "States": ", ".join(counts),
        "Tracks": f"{summary['tracks']:,}",
        "Bins": f"{summary['bins']:,} of {summary['options']['bin_size'] / 1e3:,g} kb",
        "Covered": f"{covered / 1e6:,.1f} Mb",
        "Missing values": f"{summary['missing_fraction']:.1%}",
        "Log-likelihood": f"{summary['log_likelihood']:,.0f}",
    }
    shares = {
        "Mean confidence": summary["mean_confidence"],
        "Bins that their state describes": summary["described_fraction"],
        "Mean timing explained": summary["explained"]["mean"],
        "Differences between cell types explained": summary["explained"]["differences"],
    }
    return found | {label: f"{share:.0%}" for label, share in shares.items() if share is not None}


def _agreement_rows(summary: Summary) -> list[tuple[str, str, float]]:
    """What was compared, by which measure, and its value."""
    replicates, fit = summary["replicate_agreement"] or {}, summary["fit"] or {}
    index, one_model = "adjusted Rand index", "Replicates, decoded apart with this model"
    rows = [
        (one_model, "share of bins in the same kind of state", replicates.get("same_kind")),
        (one_model, "share of bins in the same state", replicates.get("same_state")),
        (one_model, index, replicates.get("decoded_apart")),
        ("Replicates, each with a model of its own", index, replicates.get("fitted_apart")),
        ("This fit, and the least alike of the nearly best", index, fit.get("near_best_agreement")),
    ]
    return [(what, measure, value) for what, measure, value in rows if value is not None]


def _naming(summary: Summary, unit: str) -> str:
    if not summary["noise"]:
        return (
            "This model has the names of version 0.1: the first states are Early, the last Late, "
            "and all between Dyn, whether or not cell types differ in them."
        )
    source = "replicates" if summary["noise"]["from_replicates"] else "short-range variation"
    return (
        f"A state is Dyn if its cell types differ by more than {summary['least_difference']:.2f} "
        f"in {unit}, the limit of noise as estimated from {source}, and are not all clearly early "
        "or all clearly late. The others are Early, Mid or Late by their mean."
    )


def _state_panels(
    summary: Summary, tables: Tables, unit: str, least_lead: float
) -> Iterator[Panel]:
    states, groups = tables["states"], tables["dynamic_groups"]
    # Tracks that were not normalised are compared on the scale of their thresholds.
    lead_unit = "SD" if unit == "value" else unit
    yield Panel(
        "state_means",
        "States by track",
        "The mean of each state in each track, clustered both ways by average linkage.",
        partial(figures.state_means, tables["state_means"], unit),
    )
    yield Panel(
        "states",
        "Coverage and run length",
        f"States run from early to late. {_naming(summary, lead_unit)} The spread is the "
        "standard deviation of a state's mean across tracks.",
        partial(figures.coverage, states, unit),
        states.drop(
            "colour",
            "coverage_bp",
            "runs",
            "early_track_fraction",
            "late_track_fraction",
            strict=False,
        ),
    )
    if groups.height:
        named = {
            timing: pl.col("group").filter(pl.col("timing") == timing).str.join(", ")
            for timing in ("earlier", "later")
        }
        yield Panel(
            "dynamic_groups",
            "Who replicates a Dyn state earlier",
            f"Each group's mean less that of all other tracks, in {lead_unit}. The table names the "
            f"groups that differ by more than {least_lead:.2g}.",
            partial(figures.dynamic_groups, groups, least_lead),
            groups.group_by("state_name", maintain_order=True).agg(**named),
        )
    yield Panel(
        "transitions",
        "Transitions",
        "From the state of a row, the probability of each state in the next bin.",
        partial(figures.transitions, tables["transitions"]),
    )


def _trust_panels(summary: Summary, tables: Tables) -> Iterator[Panel]:
    if rows := _agreement_rows(summary):
        yield Panel(
            "agreement",
            "How well the states reproduce",
            "Timing is a continuum, so the borders between neighbouring states are partly "
            "arbitrary. A bin's confidence is the chance that replicates give it the same state; "
            "its posterior is far higher, because it takes the model for the truth.",
            table=pl.DataFrame(rows, ["compared", "measure", "value"], orient="row"),
        )
    if "differences" not in tables:
        return
    yield Panel(
        "differences",
        "What the states leave out",
        "The share of the variance of each difference between cell types that the states explain. "
        "A rare pattern gets no state of its own, so a bin is marked as not described if a cell "
        f"type lies more than {summary['described_limit']:.2f} from its mean in the state; "
        "tables/undescribed.tsv lists those regions. `epiarbor switches` tests for differences.",
        table=tables["differences"].sort("explained", nulls_last=True, maintain_order=True),
    )


def _choice_panels(tables: Tables, colours: dict[int, list[str]]) -> Iterator[Panel]:
    if "state_counts" not in tables:
        return
    yield Panel(
        "state_counts",
        "How many states",
        "Each model was fitted again to five resamples of the chromosomes. The held-out likelihood "
        "is that of the chromosomes that a resample left out, and stability is its agreement with "
        "the fit to all. Bars are standard deviations. Replicates were fitted apart.",
        partial(figures.state_counts, tables["state_counts"]),
        tables["state_counts"],
    )
    yield Panel(
        "state_mapping",
        "From one model to the next",
        "A line's width is the share of bins that two states have in common.",
        partial(figures.state_mapping, tables["state_mapping"], colours),
    )


def _genome_panels(tables: Tables, unit: str) -> Iterator[Panel]:
    states, shares = tables["states"], tables["chromosome_states"]
    is_cut = shares["chrom"].n_unique() > MOST_CHROMOSOMES
    cut = f" The {MOST_CHROMOSOMES} largest are drawn." if is_cut else ""
    classed = tables["domain_means"].drop_nulls("chromosome_class")
    classes = dict(classed["chrom", "chromosome_class"].rows())
    yield Panel(
        "runs",
        "Karyogram",
        "The states along each chromosome. White has no data or was left out." + cut,
        partial(genome.karyogram, tables["runs"], shares, states, classes),
    )
    yield Panel(
        "chromosome_states",
        "States by chromosome",
        "The share of each chromosome in each state." + cut,
        partial(genome.chromosome_shares, shares, states, classes),
    )
    some = " (an even sample of them)" if tables["tracks"].height > track_figures.MOST_LINES else ""
    for name, rows in tables.items():
        if name.startswith("region"):
            yield Panel(
                name,
                f"{rows['chrom'][0]}:{rows['start'][0] + 1:,}-{rows['end'][-1]:,}",
                f"The profiles as a heat map and as lines{some}, above their states. Grey has no "
                "data. --region chooses other regions.",
                partial(track_figures.region_view, rows, tables["tracks"], states, unit),
            )
    if tables["periods"].height:
        yield Panel(
            "periods",
            "The early-late wave",
            "The period that carries most of the variation in timing. It repeats regularly only "
            "where the autocorrelation one period on exceeds three standard errors; elsewhere it "
            "is a typical scale, not a rhythm.",
            partial(genome.periods, tables["periods"]),
            tables["periods"],
        )


def _domain_panels(tables: Tables, origin: str | None) -> Iterator[Panel]:
    classes = (
        f"Gene-dense and gene-poor are {origin}."
        if origin
        else "To compare gene-dense with gene-poor chromosomes, give --genes, or --gene-dense and "
        "--gene-poor."
    )
    joined = (
        "the two earliest states, and Late domains the two latest"
        if tables["states"].height >= 4
        else "the bins of the earliest state, and Late domains those of the latest"
    )
    yield Panel(
        "domain_means",
        "Early and Late domains",
        f"Early domains join {joined}. Spacing is the gap to the next of the same kind. A point is "
        f"a chromosome, a bar the median. {classes}",
        partial(genome.domain_means, tables["domain_means"]),
        tables["domain_means"],
    )
    if "domain_tests" in tables:
        yield Panel(
            "domain_tests",
            "Gene-dense against gene-poor",
            "Two-sided Mann-Whitney U tests, not corrected for multiple testing. p_value compares "
            "the chromosomes' means; p_value_by_domain takes every domain as independent.",
            table=tables["domain_tests"].drop("test"),
        )


def _track_panels(summary: Summary, tables: Tables, tree: Tree, unit: str) -> Iterator[Panel]:
    tracks, distance = tables["tracks"], summary["distance_unit"]
    alike = " Quantile normalisation makes these alike." if summary["normalized"] else ""
    yield from twidth_panels(tables)
    yield Panel(
        "distributions",
        "The tracks",
        f"Each track's values as the model saw them, and its early and late shares.{alike} The "
        "spread is as given, and relative_spread holds a cell type's against the others' on its "
        "scale.",
        partial(track_figures.distributions, tables["distributions"], tracks, unit),
        tracks,
    )
    if "replicates" in tables:
        caption = "Each track before its cell type's replicates were averaged."
        yield Panel("replicates", "The replicates", caption, table=tables["replicates"])
    if tracks.height >= 3:
        yield Panel(
            "track_distances",
            "Tree of the tracks",
            "Neighbour joining, unrooted. `epiarbor tree` takes this folder, and tests the splits.",
            partial(rectangular_tree, tree, dict(tracks["sample", "group"].rows()), unit=distance),
        )
