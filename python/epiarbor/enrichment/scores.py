"""The RT score of a set of genes, SNPs or regions: the mean state of its members."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.data.segmentation import Segmentation
from epiarbor.enrichment.checks import check_same_genome
from epiarbor.enrichment.estimates import differences, mean_states, rotated_scores
from epiarbor.enrichment.genes import Assign, assigned, gene_values
from epiarbor.enrichment.matching import match_genes
from epiarbor.enrichment.nulls import TWO_SIDED, q_values, shift_test
from epiarbor.enrichment.regions import middles
from epiarbor.genome.overlaps import on_axis
from epiarbor.io.genes.files import Genes
from epiarbor.io.regions.members import Members
from epiarbor.runtime.errors import InputError

LOCUS_BP = 250_000
"""A trait's SNPs within one such window count once in its test, as they tag one signal."""
AGAINST_BACKGROUND = "t-test against the background"
_COMMON_CLASS = 0.1
NO_GENE, NO_LOCUS, NO_STATE = "matches no gene", "is not a locus", "has no state"


@dataclass(frozen=True, eq=False)
class Placed:
    """A set's members that have a state."""

    rows: pl.DataFrame
    """`trait`, `place` on the axis, mean state `value`, and `gene` or the coordinates."""
    all_genes: pl.DataFrame | None
    """For a set of genes, every gene that has a state, with its `gene_class`."""
    has_traits: bool
    listed: int
    found: int
    """How many of the genes were matched, or how many of the regions have a state."""
    left_out: pl.DataFrame
    """The `name` of each listed member that is not scored, and the `reason`."""


def placed(
    segmentation: Segmentation, members: Members, name: str, genes: Genes | None, assign: Assign
) -> Placed:
    """Finds each member's state. A set without traits is its own trait, called `name`."""
    has_traits = "trait" in members.rows
    rows = members.rows if has_traits else members.rows.with_columns(trait=pl.lit(name))
    if "identifier" not in rows:
        return _placed_regions(segmentation, rows, members)
    if genes is None:
        raise InputError(
            f"{members.name}: has no chromosomes and positions, so it is read as genes. "
            "Give their annotation with --genes."
        )
    match = match_genes(genes, rows["identifier"], members.name)
    universe = gene_values(segmentation, genes, assigned(segmentation, genes, assign))
    universe = universe.with_columns(genes.table["gene_class"].gather(universe["gene"]))
    found = rows.join(match.pairs, "identifier").select("trait", "gene").unique()
    found = found.join(universe, "gene").sort("trait", "gene")
    if found.is_empty():
        raise InputError(f"{members.name}: none of its genes has a state in {segmentation.name}.")
    names = rows.select("identifier").unique()
    stated = match.pairs.join(universe, "gene", "semi")
    left_out = _left_out(
        {
            NO_GENE: names.join(match.pairs, "identifier", "anti"),
            NO_STATE: names.join(match.pairs, "identifier", "semi").join(
                stated, "identifier", "anti"
            ),
        }
    )
    return Placed(found, universe, has_traits, match.listed, match.matched, left_out)


def _placed_regions(segmentation: Segmentation, rows: pl.DataFrame, members: Members) -> Placed:
    check_same_genome(segmentation, rows, members.name)
    starts, ends = on_axis(rows, segmentation.chromosomes)
    rows = rows.with_columns(place=starts + (ends - starts) // 2, length=ends - starts)
    weighted = (pl.col("state") * pl.col("bases")).sum() / pl.col("bases").sum()
    values = segmentation.overlaps(rows).group_by("row").agg(value=weighted)
    found = rows[values["row"]].with_columns(values["value"]).unique(["trait", "place", "length"])
    outside = rows.with_row_index("row").filter(~pl.col("row").is_in(values["row"].implode()))
    last = pl.when(pl.col("length") > 1).then(pl.format("-{}", "end")).otherwise(pl.lit(""))
    loci = outside.select(pl.format("{}:{}{}", "chrom", pl.col("start") + 1, last)).unique()
    unread = pl.Series(members.unread, dtype=pl.String).to_frame()
    kept = found.n_unique(["place", "length"])
    return Placed(
        found.sort("trait", "place", "length"),
        all_genes=None,
        has_traits="trait" in members.rows,
        listed=kept + loci.height + unread.height,
        found=kept,
        left_out=_left_out({NO_LOCUS: unread, NO_STATE: loci}),
    )


def _left_out(names: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """One table from the names, in a single column, that were left out for each reason."""
    return pl.concat(
        each.select(name=pl.first().sort()).with_columns(reason=pl.lit(reason))
        for reason, each in names.items()
    )


def scored(
    segmentation: Segmentation, members: Placed, background: Placed | None, shifts: int, seed: int
) -> pl.DataFrame:
    """A row for the set or for each of its traits, best first."""
    rows = members.rows.with_columns(set=pl.col("trait").rle_id())
    names = rows["trait"].unique(maintain_order=True)
    if background is not None and (background.all_genes is None) != (members.all_genes is None):
        raise InputError("--background must be of the set's kind: both genes, or both positions.")
    table = mean_states(rows, segmentation).with_columns(set=names)
    if background is not None:
        # Rotating along a background would spread out a set that is more clustered than it.
        null, others = AGAINST_BACKGROUND, distinct(background)
        test = differences(rows, others, segmentation).select(
            tested_score=table["score"], expected=others["value"].mean(), p_value="p_value"
        )
    elif members.all_genes is not None:
        null = "rotation among genes"
        test = _among(rows, _like(members.all_genes, rows), ["gene"], len(names))
    elif members.has_traits:
        null = "rotation among the table's loci"
        loci = _loci(rows)
        test = _among(loci, loci, ["place", "set"], len(names))
    else:
        null = "circular shift"
        test = _shifted(segmentation, rows, shifts, seed)
    table = table.hstack(test).with_columns(q_value=q_values(), null=pl.lit(null))
    return table.sort("p_value", "set")


def _two_sided(test: pl.DataFrame) -> pl.DataFrame:
    return test.select(tested_score="observed", expected="expected", p_value=TWO_SIDED)


def _like(all_genes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The genes of the classes that are common in the set. Classes differ in their timing."""
    common = rows.filter(pl.len().over("gene_class") >= _COMMON_CLASS * pl.len())
    return all_genes.join(common, "gene_class", "semi")


def _loci(rows: pl.DataFrame) -> pl.DataFrame:
    """The middle member of each trait in each window."""
    window = ("set", pl.col("place") // LOCUS_BP)
    return rows.filter(pl.int_range(pl.len()).over(window) == pl.len().over(window) // 2)


def _among(
    rows: pl.DataFrame, others: pl.DataFrame, key: list[str], set_count: int
) -> pl.DataFrame:
    columns = list(dict.fromkeys(["place", *key, "value"]))
    universe = pl.concat([rows.select(columns), others.select(columns)]).unique(key).sort(columns)
    members = rows.join(universe.with_row_index("item"), key)
    return _two_sided(rotated_scores(universe, members, set_count))


def _shifted(
    segmentation: Segmentation, rows: pl.DataFrame, shifts: int, seed: int
) -> pl.DataFrame:
    middle = (pl.col("start") + pl.col("end")) // 2
    points = rows.unique("place").select("chrom", start=middle, end=middle + 1, code=0)
    test = shift_test(segmentation, points, 1, shifts, seed, by_state_number=True)
    count = middles(segmentation, points).height
    return _two_sided(test.with_columns((pl.col("observed", "expected") / count).fill_nan(None)))


def compared(segmentation: Segmentation, sets: dict[str, Placed]) -> pl.DataFrame:
    """The first set's score less the second's. A table of traits counts each member once."""
    first_name, second_name = sets
    first, second = (distinct(members) for members in sets.values())
    row = {
        "first": first_name,
        "second": second_name,
        "first_score": first["value"].mean(),
        "second_score": second["value"].mean(),
    }
    return pl.DataFrame([row]).hstack(differences(first.with_columns(set=0), second, segmentation))


def spread(
    segmentation: Segmentation, members: Placed, genes: Genes | None, assign: Assign
) -> pl.DataFrame:
    """The `members` in each state. One that lies in several is shared out among them."""
    rows = distinct(members)
    if genes is None or members.all_genes is None:
        parts = segmentation.overlaps(rows)
    else:
        pairs = assigned(segmentation, genes, assign).join(
            rows, "gene", "semi", maintain_order="left"
        )
        parts = pairs.select("state", row="gene", bases=1)
    shares = parts.select(pl.col("bases") / pl.col("bases").sum().over("row")).to_series()
    states = segmentation.states
    counts = np.bincount(np.searchsorted(states["state"], parts["state"]), shares, states.height)
    return states.with_columns(members=counts).select(
        *("state", "state_name", "members"),
        fraction=pl.col("members") / rows.height,
        fraction_of_genome=pl.col("state_bp") / pl.col("state_bp").sum(),
    )


def distinct(members: Placed) -> pl.DataFrame:
    """Each member once, whatever its traits."""
    key = ["place", "length"] if members.all_genes is None else ["gene"]
    return members.rows.unique(key).sort(key)
