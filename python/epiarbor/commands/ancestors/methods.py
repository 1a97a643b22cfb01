"""The sentences of the Methods paragraph that describe the model of changes."""

from epiarbor.io.folder import Summary
from epiarbor.runtime.naming import listed

_SHARED = "Cell type means were shrunk along their principal components. "
_READINGS = {
    "amounts": "Counts or signal were scaled, and taken as log2 levels with a pseudocount. ",
    "signed": "The tracks' values were taken as levels. ",
    "ranks": "Peak ranks were taken as levels, censored below each library's weakest peak. ",
    "calls": "A peak was taken as a hidden level above the library's fitted threshold. ",
}


def model_methods(summary: Summary) -> str:
    scale, covariates = summary["scale"], summary["covariates"]
    return (
        _READINGS[scale]
        + (f"The design allowed for {listed(covariates)}. " if covariates else "")
        + "Noise was estimated from biological replicates, or else from the nearest library. "
        + (_SHARED if scale in ("amounts", "signed") else "")
        + f"The levels of {summary['regions']:,} regions were reconstructed along the tree by "
        "expectation propagation, with a mixture of normals fitted as the prior of each branch's "
        "effects. Gains and losses were listed by the probability that their direction holds, down "
        f"to an estimated false-discovery rate of {summary['options']['fdr']:g}."
    )
