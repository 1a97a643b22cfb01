"""The headline figures and the Methods paragraph of the report."""

from collections import Counter

from epiarbor.io.folder import Summary
from epiarbor.runtime.naming import listed
from epiarbor.timing.hmm.naming import state_kinds

_EMISSIONS = {
    "diag": "independent Gaussian tracks",
    "full": "a Gaussian with a full covariance for each state",
    "tied": "Gaussians that share one full covariance",
}


def facts(summary: Summary) -> dict[str, str]:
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


def agreement_rows(summary: Summary) -> list[tuple[str, str, float]]:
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


def methods(summary: Summary) -> str:
    """A paragraph that is ready for a paper."""
    options = summary["options"]
    steps = [f"averaged in bins of {options['bin_size']:,} bp"]
    if summary["normalized"]:
        steps.append("quantile-normalised")
    if options.get("smooth"):
        steps.append(f"smoothed by loess with a span of {options['smooth']:,} bp")
    if options.get("merge_replicates"):
        steps.append("averaged over replicates")
    sentences = [f"Replication timing of {summary['tracks']} tracks was {_joined(steps)}."]
    sentences += summary["preparation"]
    if dropped := _dropped(summary):
        sentences.append(f"We left out {_joined(dropped)}.")
    verb = "were fitted by" if summary["kind"] == "states" else "were decoded with"
    sentences.append(
        f"The {summary['bins']:,} bins {verb} a hidden Markov model with {len(summary['states'])} "
        f"states and {_EMISSIONS[summary['covariance']]}, after Poulet et al., in epiarbor "
        f"{summary['version']}. Each chromosome, and each stretch between large gaps, was a chain "
        "of its own, and missing values were marginalised. Bins were assigned by the Viterbi "
        "algorithm, and states ordered by their mean timing."
    )
    if noise := summary["noise"]:
        source = "replicates" if noise["from_replicates"] else "short-range variation"
        sentences.append(
            "A state was called dynamic if its cell types differed by more than "
            f"{summary['least_difference']:.2f}, a limit of noise estimated from {source}, and "
            "were not all early or all late."
        )
    return " ".join(sentences)


def _dropped(summary: Summary) -> list[str]:
    options, dropped = summary["options"], []
    if chromosomes := summary["chromosomes_left_out"]:
        are_many = len(chromosomes) > 5 and options["chromosomes"] == "autosomes"
        dropped.append("all chromosomes but the autosomes" if are_many else listed(chromosomes))
    if options["genome"]:
        dropped.append(f"the centromeres and telomeres of {options['genome']}")
    if options["exclude"]:
        dropped.append(f"the regions of {options['exclude']}")
    if options["drop"]:
        noun = "track" if len(options["drop"]) == 1 else "tracks"
        dropped.append(f"the {noun} {listed(options['drop'])}")
    if options.get("missing") is not None:
        dropped.append(f"values of {options['missing']}")
    return dropped


def _joined(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
