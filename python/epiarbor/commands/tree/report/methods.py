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
from epiarbor.report.page import paragraph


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
    *others, last = (conditions[test] for test in summary["tests"])
    return f"{', '.join(others)}, and {last}"


def rival_title(summary: Summary) -> str:
    """The method that the splits were tested against, as in "a tree by ..."."""
    name = summary["rival"]
    return method_named(name).title if name else "another method"


def methods_paragraph(summary: Summary) -> str:
    """A paragraph for a paper's methods."""
    method = method_named(summary["options"]["method"])
    search, depth = Search(ratchet=summary["options"]["ratchet"]), summary["depth"]
    return paragraph(
        "tree/report/methods.jinja",
        summary,
        method_words=method.words(summary["compared"]["words"], depth.get("common_depth"), search),
        supports=method.supports,
        reliable_means=summary["tests"] and reliable_means(summary),
    )
