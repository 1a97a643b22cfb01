"""What `--root NAME` means on a tree."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.data.samples import samples_named
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Root:
    """The cell type from which all others descend, or the group that left them first."""

    name: str
    members: pl.DataFrame
    """Its rows of the sample table."""

    @classmethod
    def named(cls, name: str, samples: pl.DataFrame) -> "Root":
        """A sample stands for its cell type."""
        types = samples.filter(pl.col("sample").is_in(samples_named(samples, name, "--root")))
        members = samples.filter(pl.col("cell_type").is_in(types["cell_type"].implode()))
        if members.height == samples.height:
            raise InputError(f"--root: {name!r} holds every sample. Name a part of them.")
        return cls(name, members)

    @property
    def cell_type(self) -> str | None:
        """The root's cell type, unless it is a group of several."""
        types = self.members["cell_type"]
        return str(types[0]) if types.n_unique() == 1 else None

    @property
    def label(self) -> str:
        """The root's cell type, or else its group."""
        return self.cell_type or self.name

    def outgroup(self, tree: Tree, column: str) -> tuple[list[str], str | None]:
        """The side of a branch that matches the root best, and a note unless it does exactly.

        `column` says whether the leaves are each a `sample` or a `cell_type`.
        """
        wanted = set(self.members[column])
        tallies = np.zeros((len(tree.parents), 2), int)
        tallies[: len(tree.names)] = [[name in wanted, name not in wanted] for name in tree.names]
        for node, parent in enumerate(tree.parents[:-1]):
            tallies[parent] += tallies[node]
        hits, strays = np.vstack([tallies[:-1], tallies[-1] - tallies[:-1]]).T
        is_above, node = divmod(int(np.lexsort((strays, strays - hits))[0]), tree.root)
        below = {tree.names[leaf] for leaf in tree.leaves_under(node)}
        side = sorted(set(tree.names) - below if is_above else below)
        note = (
            f"No branch parts {self.name} from all else, so the tree is rooted on the branch "
            f"that comes closest, the one to {', '.join(side)}."
        )
        return side, None if set(side) == wanted else note
