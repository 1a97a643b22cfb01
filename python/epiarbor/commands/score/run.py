"""Everything that `epiarbor score` does."""

import os
import re
from pathlib import Path

import polars as pl

from epiarbor.commands.registry import analysis
from epiarbor.commands.score.options import ScoreOptions
from epiarbor.data.segmentation import read_segmentation
from epiarbor.enrichment.scores import NO_STATE, Placed, compared, distinct, placed, scored, spread
from epiarbor.io.genes.files import read_genes
from epiarbor.io.regions.members import MembersLike, read_members
from epiarbor.io.tables.reader import is_path
from epiarbor.report.folders import new_summary
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.naming import listed


class ScoreResult(TabularResult):
    """The RT scores of one or two sets, or of the traits in them.

    Example:
        >>> bins = pl.DataFrame({"chrom": "1", "start": [0, 50], "end": [50, 90], "state": [1, 2]})
        >>> ea.score(bins, ["1:10", "1:20"], ["1:60", "1:70"]).comparison["difference"][0]
        -1.0
    """

    @property
    def scores(self) -> pl.DataFrame:
        """A row for each set or trait, with its interval and test."""
        return self.tables["scores"]

    @property
    def comparison(self) -> pl.DataFrame | None:
        """The difference between two sets."""
        return self.tables.get("comparison")

    def _page(self) -> Page:
        from epiarbor.commands.score.page import score_page

        return score_page(self.summary, self.tables)


@analysis(ScoreOptions)
def score(options: ScoreOptions) -> ScoreResult:
    """Scores a set of genes, SNPs or regions, or each trait of a table, and compares two sets.

    Returns:
        `scores`, with a row for each set or trait, and for two sets their `comparison`. The
        columns of `scores` are `set`, `members`, `score`, `ci_low`, `ci_high`, `tested_score`,
        `expected`, `p_value`, `q_value`, `null` and `file`.

    Raises:
        InputError: The states have no order, or a set cannot be read or placed on them.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> ea.score(states, ["chr17:7,577,120", "chr17:41,245,466"]).scores["score"][0]
        1.5
    """
    progress.step("Reading")
    by = None if options.by is None else str(options.by)
    segmentation = read_segmentation(options.states, order=options.order)
    segmentation.check_ordered()
    known = None if options.genes is None else read_genes(options.genes, options.gene_ids)

    def place(source: MembersLike, name: str, by: str | None) -> Placed:
        members = read_members(source, segmentation.chromosomes, by, name)
        found = placed(segmentation, members, name, known, options.assign)
        ledger.kept(members.name, "distinct members with a state", distinct(found).height)
        return found

    given = [options.first] if options.second is None else [options.first, options.second]
    sets = {name: place(it, name, by) for name, it in zip(_names(given), given, strict=True)}
    others = (
        None if options.background is None else place(options.background, "the background", None)
    )
    progress.step("Scoring")
    scores = [
        scored(segmentation, members, others, options.shifts, options.seed).with_columns(
            file=pl.lit(name)
        )
        for name, members in sets.items()
    ]
    spreads = [
        spread(segmentation, members, known, options.assign).select(
            pl.lit(name).alias("set"), pl.all()
        )
        for name, members in sets.items()
    ]
    tables = {"scores": pl.concat(scores), "set_states": pl.concat(spreads)}
    if options.second is not None:
        tables["comparison"] = compared(segmentation, sets)
    given_sets = sets if others is None else sets | {"the background": others}
    left_out = pl.concat(
        it.left_out.select(pl.lit(name).alias("set"), pl.all()) for name, it in given_sets.items()
    )
    if left_out.height:
        tables["left_out"] = left_out
    summary = new_summary("score", options.recorded(), options.seed)
    summary["sets"] = [
        {"name": name, "listed": it.listed, "found": it.found, "scored": distinct(it).height}
        for name, it in sets.items()
    ]
    summary["notes"] = [
        note for name, it in given_sets.items() for note in _notes(name, it, others)
    ]
    return ScoreResult(summary, tables)


def _names(sets: list[MembersLike]) -> list[str]:
    """Files go by their names without suffixes, unless two would then be alike."""
    paths = [os.fspath(it) if is_path(it) else f"set {n}" for n, it in enumerate(sets, 1)]
    short = [re.sub(r"(?<=.)\.\w{1,10}(\.gz)?$", "", Path(path).name) for path in paths]
    return next(it for it in (short, paths, ["set 1", "set 2"]) if len(set(it)) == len(sets))


def _notes(name: str, members: Placed, background: Placed | None) -> list[str]:
    kept, notes = distinct(members).height, []
    if members.all_genes is not None and members.left_out.height:
        share = f"{members.found:,} of {members.listed:,} ({members.found / members.listed:.1%})"
        notes.append(f"{name}: {share} names match a gene, and {kept:,} genes have a state.")
    elif kept < members.listed:
        notes.append(f"{name}: {kept:,} of {members.listed:,} members have a state.")
    if unknown := members.left_out.filter(pl.col("reason") != NO_STATE)["name"].to_list():
        notes[-1] += f" Not recognised: {listed(it[:40] for it in unknown)}."
    if members.all_genes is None and background is None and not members.has_traits:
        notes.append(
            f"{name} is tested against the whole genome. Most SNP and peak sets are early because "
            "they lie near genes; give what the set was chosen from with --background."
        )
    return notes
