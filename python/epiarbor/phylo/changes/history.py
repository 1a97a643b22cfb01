"""The levels of a tree's nodes, and the effects of its branches."""

from dataclasses import dataclass

from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError

MAX_CELLS = 1_000_000_000


@dataclass(frozen=True, eq=False)
class History:
    """Arrays by node and region. The root has no branch: its effects are 0, its errors NaN."""

    levels: Floats32
    """Posterior means, on the scale of `data.levels`."""
    effects: Floats32
    """A node's level less its parent's, as a log2 fold change for amounts. NaN is missing."""
    standard_errors: Floats32
    """The effects' posterior standard deviations, but never less than a direct measurement's."""
    probabilities: Floats32 | None = None
    """How sure each change is: 0 for a sign that is a toss-up, and 1 for one that must hold."""


def check_size(nodes: int, regions: int) -> None:
    """Refuses a history that would not fit in memory."""
    if nodes * regions > MAX_CELLS:
        raise InputError(
            f"{nodes:,} nodes by {regions:,} regions are past the limit of {MAX_CELLS:,} cells. "
            "Build the tree with fewer libraries, larger windows or --min-pvalue."
        )
