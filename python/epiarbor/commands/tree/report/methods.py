"""Says in words what a tree analysis did."""

from epiarbor.io.folder import Summary
from epiarbor.phylo.methods.inference import method_named
from epiarbor.phylo.methods.protocol import Search
from epiarbor.phylo.splits.reliability import (
    NOISE_MARGIN_WITHOUT_STRENGTHS,
    RELIABLE_DEPTH_SHARE,
    RELIABLE_HALVES_CORRELATION,
)
from epiarbor.phylo.support import RELIABLE_SUPPORT


def distance_unit(summary: Summary) -> str:
    """What the distances measure."""
    return str(summary["compared"]["unit"])


def length_unit(summary: Summary) -> str:
    """What the branch lengths measure."""
    return str(summary["length_unit"])


def reliable_means(summary: Summary) -> str:
    """What a split had to do to be called reliable, as a clause that starts with `it`."""
    conditions = {
        "resampling": f"it had a support of at least {RELIABLE_SUPPORT}%",
        "depth": (
            "it was also in the tree of a distance that is nearly free of depth"
            if summary["least_noise_margin"] == NOISE_MARGIN_WITHOUT_STRENGTHS
            else f"it held at {RELIABLE_DEPTH_SHARE:.0%} or more of the thresholds on strength"
        ),
        "noise": (
            "it remained in the squared distances, where unequal noise makes no split (margin "
            f"at least {summary['least_noise_margin']})"
        ),
        "halves": (
            "the differences across it were correlated between two random halves of the cells "
            f"(r of at least {RELIABLE_HALVES_CORRELATION:g})"
        ),
        "rival": (
            f"no split that contradicted it passed the tests in a tree by {rival_title(summary)}"
        ),
    }
    *others, last = (conditions[test] for test in tests_of(summary))
    return f"{', '.join(others)}, and {last}"


def rival_title(summary: Summary) -> str:
    """The method that the splits were tested against, as in "a tree by ..."."""
    name = summary["rival"]
    return method_named(name).title if name else "another method"


def tests_of(summary: Summary) -> list[str]:
    """The tests that the splits were put to."""
    return list(summary["tests"])


def methods_paragraph(summary: Summary) -> str:
    """A paragraph for a paper's methods."""
    options = summary["options"]
    method = method_named(options["method"])
    search = Search(ratchet=options["ratchet"])
    sentences = [
        f"A tree of {summary['libraries']:,} libraries was inferred with "
        f"epiarbor {summary['version']}.",
        *_data_sentences(summary),
        *_check_sentences(summary),
        method.words(summary["compared"]["words"], summary["depth"].get("common_depth"), search),
    ]
    if summary["bootstrap"]:
        sentences.append(
            method.supports.format(replicates=summary["bootstrap"], seed=summary["seed"])
        )
    if tests_of(summary):
        sentences.append(f"A split was called reliable if {reliable_means(summary)}.")
    if options.get("lineage"):
        sentences.append(
            "A split of the given lineage was called supported if it was a reliable split of the "
            "tree, and rejected if a reliable split contradicted it."
        )
    if options["collapse"] or options["collapse_group"]:
        clades = (["replicates"] if options["collapse"] else []) + options["collapse_group"]
        sentences.append(f"Clades of {', '.join(clades)} were replaced by their common ancestor.")
    if options["root"]:
        sentences.append(f"The tree was rooted on the branch to {options['root']}.")
    return " ".join(sentence.strip() for sentence in sentences)


def _data_sentences(summary: Summary) -> list[str]:
    prepared: list[str] = summary["prepared"]
    if summary["regions"] is None:
        return prepared
    options = summary["options"]
    chosen = options["chromosomes"]
    if not isinstance(chosen, str):
        chosen = ", ".join(chosen)
    if kind := summary.get("values"):
        return [*prepared, _values_sentence(kind, summary["regions"], "by" in summary["depth"])]
    kept = "Peaks on " + {"all": "all chromosomes"}.get(chosen, chosen)
    if options["min_pvalue"] is not None:
        kept += f" with -log10 p above {options['min_pvalue']:g}"
    if options["exclude"] is not None:
        kept += " that overlapped no excluded region"
    if options["one_replicate"]:
        kept += ", from one replicate of each cell type,"
    unit = "regions of overlapping peaks"
    if options["representation"] == "window":
        unit = f"windows of {options['window']:,} bp"
    if options["mask"]:
        unit += ", after masking those in which at most one library differed"
    return [*prepared, f"{kept} were coded as present or absent in {summary['regions']:,} {unit}."]


def _check_sentences(summary: Summary) -> list[str]:
    actions = {
        "no signal": "Libraries without enrichment in the others' strong regions were left out.",
        "missing": "Regions that some libraries were missing were not compared.",
        "copy number": "Long-range offsets, as of copy number, were subtracted.",
    }
    return [sentence for finding, sentence in actions.items() if finding in summary["findings"]]


def _values_sentence(kind: str, regions: int, are_levels: bool) -> str:
    if kind == "binary":
        return f"Each library was given as present or absent in {regions:,} regions."
    if kind == "timing":
        return (
            f"Each library was a normalised replication-timing profile in {regions:,} bins. In "
            "lists of regions, a profile has the earlier half of its bins."
        )
    what = {"counts": "read counts", "signal": "mean signal"}.get(kind, f"{kind} values")
    if are_levels:
        return f"Each library was given as {what} in {regions:,} regions."
    if kind in ("counts", "normalised"):
        what += " (per base, where the regions had coordinates)"
    return (
        f"In each library, {regions:,} regions were ranked by their {what}, with ties broken at "
        "random, and the stronger half were taken as present unless they were empty."
    )
