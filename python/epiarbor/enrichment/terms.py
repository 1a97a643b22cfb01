"""Gene sets over a universe of genes: which are tested, and which of them say the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor import _core
from epiarbor.enrichment.folding import leaders
from epiarbor.enrichment.matching import Match, match_genes
from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.io.genes.files import Genes
from epiarbor.io.genes.gene_sets import GeneSets
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

DEFAULT_MAX_SIZE = 500
FEW_SETS = 100
"""So few sets were chosen by hand, and by default none of them is too large."""
_FEWEST_FOLDED, _MOST_FOLDED = 200, 5000
_SHORT_NAMESPACES = {
    "bp": "biological_process",
    "mf": "molecular_function",
    "cc": "cellular_component",
}


@dataclass(frozen=True)
class TermChoice:
    """Which sets to test."""

    min_size: int = 1
    max_size: int | None = None
    namespace: str | Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Terms:
    """The chosen sets, after propagation."""

    universe: pl.Series
    """The annotated protein-coding genes among the candidates, as sorted rows of their table."""
    table: pl.DataFrame
    """`term`, `name`, `namespace` and `term_genes`."""
    members: pl.DataFrame
    """`set`, a row of `table`, and `item`, a place in `universe`. They are sorted."""
    max_size: int | None
    too_large: int
    """How many sets were skipped for having over `max_size` genes."""

    @cached_property
    def _items(self) -> list[Ints]:
        ends = self.table["term_genes"].cum_sum().to_numpy()
        return np.split(self.members["item"].cast(pl.Int64).to_numpy(), ends[:-1])

    def sums(self, values: NDArray[np.number | np.bool_]) -> Floats:
        """Each set's sum of a value that every gene of the universe has."""
        sets, items = (self.members[name].to_numpy() for name in ("set", "item"))
        return np.bincount(sets, values[items], self.table.height).astype(np.float64)

    def folded(self, ranked: pl.DataFrame, found: NDArray[np.bool_]) -> pl.DataFrame:
        """Adds `folded_into` to tests that are sorted best first, with their `set` and `q_value`.

        It names a better term that holds over half of the term's `found` genes. Only the
        significant terms, and the best few hundred, are looked at.
        """
        significant = int((ranked["q_value"] < SIGNIFICANT).sum())
        best = ranked.head(min(max(significant, _FEWEST_FOLDED), _MOST_FOLDED))
        own = [items[found[items]] for items in (self._items[row] for row in best["set"])]
        sizes = np.array([len(items) for items in own], np.int64)
        items = np.concatenate([np.zeros(0, np.int64), *own])
        owners = np.repeat(np.arange(len(own)), sizes)

        def covered_by(row: int) -> NDArray[np.bool_]:
            is_shared = np.zeros(len(found), bool)
            is_shared[own[row]] = True
            return 2 * np.bincount(owners[is_shared[items]], minlength=len(own)) > sizes

        into = best["term"].gather(leaders(best.height, covered_by))
        into = into.extend_constant(None, ranked.height - best.height)
        return ranked.with_columns(folded_into=pl.when(into != pl.col("term")).then(into))

    def notes(self, name: str) -> list[str]:
        """What the reader must know about the sets of the file `name`."""
        if not self.too_large:
            return []
        return [
            f"{name}: {self.too_large:,} sets of over {self.max_size:,} genes were skipped. "
            "To test them, raise --max-set-size."
        ]


def match_gene_sets(genes: Genes, sets: GeneSets) -> Match:
    return match_genes(genes, sets.annotations["identifier"], sets.name, sets.annotations["symbol"])


def terms_among(genes: Genes, sets: GeneSets, candidates: pl.Series, choice: TermChoice) -> Terms:
    """The sets over some rows of the genes' table. Skipping a set leaves the universe as it is."""
    coding = genes.table.with_row_index("gene").filter(genes.is_coding)["gene"]
    usable = pl.col("gene").is_in(coding.implode()) & pl.col("gene").is_in(candidates.implode())
    direct = sets.annotations.join(match_gene_sets(genes, sets).pairs.filter(usable), "identifier")
    universe = direct["gene"].unique().sort()
    if universe.is_empty():
        raise InputError(f"{sets.name}: none of its protein-coding genes is among those tested.")
    items = pl.Series(np.searchsorted(universe, direct["gene"])).cast(pl.UInt32)
    children, parents = (sets.parents[name].to_numpy() for name in ("term_row", "parent_row"))
    term_rows, items_of_terms = _core.overlaps.propagate(
        (items.to_numpy(), direct["term_row"].to_numpy(), len(universe)),
        (children, parents, sets.terms.height),
    )
    sizes = np.bincount(term_rows, minlength=sets.terms.height)
    max_size = choice.max_size
    if max_size is None and np.count_nonzero(sizes) > FEW_SETS:
        max_size = max(DEFAULT_MAX_SIZE, choice.min_size)
    wanted = (sizes >= max(choice.min_size, 1)) & _in_namespace(sets, choice.namespace)
    if not wanted.any():
        raise InputError(f"{sets.name}: no set has {choice.min_size} genes. Lower --min-set-size.")
    kept = wanted if max_size is None else wanted & (sizes <= max_size)
    if not kept.any():
        raise InputError(f"{sets.name}: every set has over {max_size} genes. Raise --max-set-size.")
    ledger.kept(sets.name, "sets that were tested", kept.sum())
    numbers = (np.cumsum(kept) - 1).astype(np.uint32)
    members = pl.DataFrame({"set": numbers[term_rows], "item": items_of_terms})
    return Terms(
        universe,
        sets.terms.with_columns(term_genes=sizes).filter(kept),
        members.filter(kept[term_rows]),
        max_size,
        too_large=int(wanted.sum() - kept.sum()),
    )


def _in_namespace(sets: GeneSets, choice: str | Sequence[str] | None) -> NDArray[np.bool_]:
    if not choice:
        return np.ones(sets.terms.height, bool)
    own = sets.terms["namespace"].str.to_lowercase()
    known = own.drop_nulls().unique().sort().to_list()
    if not known:
        raise InputError(f"--namespace: {sets.name} has no namespaces. They come from --ontology.")
    chosen = []
    for name in choice.split(",") if isinstance(choice, str) else choice:
        key = "_".join(name.lower().replace("-", " ").split())
        chosen.append(_SHORT_NAMESPACES.get(key, key))
        if chosen[-1] not in known:
            raise InputError(f"--namespace: there is no {name!r}. Choose from {listed(known)}.")
    return own.is_in(chosen).fill_null(False).to_numpy()
