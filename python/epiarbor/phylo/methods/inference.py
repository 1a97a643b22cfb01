"""From an input to a tree with supports, by any method."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import get_args

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import TreeInput
from epiarbor.phylo.methods import Depth, Distance, MethodName
from epiarbor.phylo.methods.gains import has_splits
from epiarbor.phylo.methods.joining import check_enough
from epiarbor.phylo.methods.protocol import Method, Search, TreeFit
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

# A method's file has its name, but for these two.
_FILES = {"nj": "joining", "bme": "minimum_evolution"}


def method_named(name: str) -> Method:
    """The method of `--method`. Its file is loaded only now."""
    method: Method = import_module(f"{__package__}.{_FILES.get(name, name)}").METHOD
    return method


def default_method(data: TreeInput) -> Method:
    """Shared gains where the input can give them, refined where depth cannot be matched."""
    if "gains" not in data.measures:
        return method_named("nj")
    if isinstance(data, Presence) and data.whole.ranked_by is None and has_splits(data):
        return method_named("refined")
    return method_named("gains")


def default_replicates(method: Method, data: TreeInput) -> int:
    """How many bootstrap replicates are run unless a number is given."""
    return 1000 if data.samples.height <= method.quick_up_to else 100


def fit_tree(data: TreeInput, method: Method, search: Search) -> TreeFit:
    """The tree of an input that has enough samples for one."""
    check_enough(tuple(data.samples["sample"]))
    return method.fit(data, search)


@limits_threads
def bootstrap(
    matrix: PeakMatrix,
    replicates: int = 1000,
    seed: int = 0,
    *,
    depth: Depth = "match",
    distance: Distance = "hamming",
    method: MethodName = "nj",
    threads: int | None = None,
) -> Tree:
    """A matrix's tree, with supports from resampled blocks of the genome.

    A support is the percentage of the resampled trees that have the split. `infer_tree` also
    tests each split across depths, against noise and against another method.

    Args:
        matrix: The libraries and their regions.
        replicates: The number of resampled trees; 0 for no supports.
        seed: Seeds the resampling.
        depth: `match` compares libraries at equal depth, if they have strengths; `raw` as they are.
        distance: The distance between libraries, for `nj` and `bme`.
        method: How each tree is built. `gains` is the default of `infer_tree`.
        threads: The most threads to use; all by default.

    Returns:
        An unrooted tree with a leaf for each library.

    Raises:
        InputError: If there are under three libraries, or a choice is unknown.

    Example:
        >>> rows = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 1]]
        >>> matrix = ea.PeakMatrix.from_numpy(np.tile(rows, 50), ["a", "b", "c", "d"])
        >>> float(np.nanmax(ea.bootstrap(matrix, 100).supports))
        100.0
    """
    data = Presence(
        matrix,
        _choice("depth", depth, get_args(Depth)),
        _choice("distance", distance, get_args(Distance)),
    )
    for option, value in (("bootstrap", replicates), ("seed", seed)):
        if value < 0 or value != int(value):
            raise InputError(f"--{option} must be a whole number, 0 or more, not {value}.")
    chosen = method_named(_choice("method", method, get_args(MethodName)))
    return fit_tree(data, chosen, Search(replicates=int(replicates), seed=int(seed))).tree


def _choice(option: str, value: str, choices: Sequence[str]) -> str:
    if str(value).lower() not in choices:
        raise InputError(f"--{option} must be one of {', '.join(choices)}, not {value!r}.")
    return value.lower()
