"""The one rule for which columns of a table are data, where the user has not named them.

Samples resemble each other: they stand side by side, hold the same sort of numbers, and are
correlated. A column that differs in two of these ways is no sample, and neither is one that numbers
or places the rows. A heading such as `score` counts as one difference, and never decides alone.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.io.tables.cells import TRUTHS, are_missing
from epiarbor.io.tables.layout import Fields, plain_name
from epiarbor.io.tables.reader import Table
from epiarbor.runtime.arrays import Bools, Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

MAX_SAMPLES = 20_000
_ID_HEADINGS = {
    *("", "id", "geneid", "peak", "peakid", "peaks", "name", "region", "regionid", "interval"),
    *("intervalid", "feature", "featureid", "locus", "index", "rownames", "unnamed0", "gene"),
    *("indexlevel0", "probeid", "bin", "binid", "transcriptid"),
}
# What featureCounts, DiffBind, DESeq2, edgeR, HOMER, ChIPseeker, cooltools and the peak callers put
# beside the samples.
_is_annotation = re.compile(
    r"chr(om|omosome)?|start|end|strand|width|size|binsize|(gene|eff|effective)?length"
    r"|mid(point)?|pos(ition)?|cent(er|re)|(abs)?summit|.*score|pileup|signal(value)?|strength"
    r"|(10)?(log10)?.*[pq]val(ue)?|padj|fdr|.*fold(change|enrichment)|log2?fc|lfcse|logcpm|aveexpr"
    r"|basemean|called[12]|num(peaks|samples)?|gc(content|bias|percent)|mappability|focusratio.*"
    r"|dist(ance|to).*|entrez(id)?|nearest.*|gene(chr|start|end|strand|count|coverage)"
).fullmatch
# In other spellings, these are the names of cell types and factors.
_is_spelled_as_annotation = re.compile(r"gc|GC%|CpG%|stat|list|Fold|Conc(_.+)?").fullmatch
_MOST_ROWS, _MOST_CELLS = 1000, 60_000
# Fewer rows than this may fit a pattern by chance.
_ENOUGH_ROWS = 20
_REFERENCES = 16


@dataclass(frozen=True)
class Columns:
    """The numeric columns of a table, by their places."""

    headings: Sequence[str]
    numeric: list[int]
    data: list[int]
    named: list[int]
    """Those of the data that are headed like annotations, and stand before or after the others."""
    unlike: list[int]
    """Those of the data that hold another sort of numbers than most."""
    unexplained: list[str]
    """The headings of the others that a user might take for samples."""

    @property
    def left_out(self) -> list[str]:
        data = set(self.data)
        return [self.headings[at] for at in self.numeric if at not in data and self.headings[at]]

    def refuse_doubts(
        self, table: str, names: Sequence[str], drop: Collection[str], on_one_scale: bool
    ) -> None:
        """Refuses the `data`, by these names, that the values cannot confirm, unless dropped."""
        kept = {at: name for at, name in zip(self.data, names, strict=True) if name not in drop}
        doubts = {"may be a sample or an annotation, such as a score": self.named}
        if on_one_scale:
            doubts["holds another sort of numbers than most columns"] = self.unlike
        for cause, places in doubts.items():
            if doubted := [kept[at] for at in places if at in kept]:
                raise InputError(
                    f"{table}: the column {listed(doubted)} {cause}. If it is no sample, use "
                    f"--drop {doubted[0]}. Else name the samples with --groups."
                )


def is_id_heading(heading: str) -> bool:
    return plain_name(heading) in _ID_HEADINGS


def data_columns(
    table: Table,
    taken: Collection[int | None],
    span: tuple[int, int] | None = None,
    headings: Sequence[str] | None = None,
) -> Columns:
    """Judges all columns but the `taken` ones, on rows from all over the table.

    `span` are the columns of start and end. `headings` stand in for a header that is not there.
    """
    is_headed = headings is None
    headings = headings or table.header or [f"column {at + 1}" for at in range(table.width)]
    rows = table.spread(min(_MOST_ROWS, max(_MOST_CELLS // max(table.width, 1), _ENOUGH_ROWS)))
    numbers, is_text = _numbers(rows, table.width)
    is_numeric = ~is_text & ~np.isin(np.arange(table.width), [at for at in taken if at is not None])
    numeric = np.flatnonzero(is_numeric).tolist()
    is_named = np.array([_names_annotation(heading) for heading in headings])
    is_numeric &= ~_keeps_books(table, numbers, span, headings, is_named)
    is_empty = np.isnan(numbers).all(axis=1)
    is_in_block = _in_blocks(is_named & is_numeric) & is_headed & (len(rows) >= _ENOUGH_ROWS)
    is_named |= is_in_block
    pool = np.flatnonzero(is_numeric & ~is_named & ~is_empty)
    if not len(pool):
        return Columns(headings, numeric, [], [], [], [])

    runs = np.cumsum(is_text | is_in_block | np.isin(np.arange(table.width), span or ()))
    # Of runs with as many columns, the last: programs append the samples.
    sizes = np.bincount(runs[pool])
    is_apart = is_in_block | (runs != np.flatnonzero(sizes == sizes.max())[-1])
    pool = pool[~is_apart[pool]]
    is_inside = (np.arange(table.width) > pool[0]) & (np.arange(table.width) < pool[-1])

    distinct = (np.diff(np.sort(numbers, axis=1), axis=1) > 0).sum(axis=1) + 1
    is_constant = distinct == 1
    is_unlike = _of_another_sort(numbers, distinct, pool, is_named)
    alike = pool[~is_unlike[pool] & ~is_constant[pool]]
    likeness, weakest = _likeness(numbers, alike)
    is_unrelated = (likeness < 0.5) & ~is_constant
    is_serial = _are_whole(numbers) & (distinct >= 0.9 * max(len(rows), _ENOUGH_ROWS))
    is_serial &= is_apart | is_unrelated
    differences = np.sum([is_unlike, is_unrelated, is_apart, is_serial, is_named], axis=0)
    differences += is_constant & (is_named | is_apart)
    is_resized = _of_another_size(numbers, pool)
    differences += is_named & is_resized & is_headed
    differences += 2 * _is_total(numbers, pool)
    is_data = is_numeric & (differences < 2) & (is_inside | ~is_empty)
    # What a column would be called in a BED file raises a doubt only if its values do too.
    is_doubted = is_named & ~is_inside & (is_headed | is_resized | (likeness < 0.75 * weakest))
    data, named, unlike = (
        np.flatnonzero(is_data & also).tolist() for also in (True, is_doubted, is_unlike)
    )
    is_notable = is_numeric & ~is_data & ~is_empty & ~is_in_block & (~is_named | (differences == 2))
    # Text among the samples may be numbers with units.
    is_notable[1:-1] |= is_text[1:-1] & is_data[:-2] & is_data[2:]
    notable = [headings[at] for at in np.flatnonzero(is_notable).tolist()]
    return Columns(headings, numeric, data, named, unlike, notable)


def _names_annotation(heading: str) -> bool:
    return bool(_is_annotation(plain_name(heading)) or _is_spelled_as_annotation(heading))


def _in_blocks(is_named: Bools) -> Bools:
    """The annotations that stand beside another, and any one column between two, such as `F`."""
    padded = np.pad(is_named, 1)
    padded[1:-1] |= padded[:-2] & padded[2:]
    return np.asarray(padded[1:-1] & (padded[:-2] | padded[2:]))


def _numbers(rows: Sequence[Fields], width: int) -> tuple[Floats, Bools]:
    """Columns by rows, with NaN for what is no number; and which columns are mostly text."""
    padded = [cell for row in rows for cell in (*row[:width], *[""] * (width - len(row)))]
    cells = pl.Series(padded, dtype=pl.String)
    values = cells.cast(pl.Float64, strict=False)
    is_word = values.is_null()
    words = cells.filter(is_word).str.to_lowercase().replace(TRUTHS)
    words = words.str.replace_all(r"\s", "").str.replace("\N{MINUS SIGN}", "-")
    has_decimal_commas = words.str.contains(r"^-?\d+,(\d\d?|\d{4,})$|^-?0,\d+$").any()
    spelled = words.str.replace_all(",", "." if has_decimal_commas else "")
    numbers, text = values.to_numpy(writable=True), np.zeros(len(cells), bool)
    respelled = spelled.cast(pl.Float64, strict=False)
    numbers[is_word.to_numpy()] = respelled.to_numpy()
    # A strand of "." is text, though a number of "." is missing.
    text[is_word.to_numpy()] = (respelled.is_null() & ~are_missing(words)).to_numpy()
    is_dots = (cells == ".").to_numpy().reshape(-1, width).all(axis=0)
    numbers = np.where(np.isfinite(numbers), numbers, np.nan).reshape(-1, width).T
    # Most cells, not all: a broken one is reported, and does not hide its sample.
    is_text = text.reshape(-1, width).sum(axis=0) > np.isfinite(numbers).sum(axis=1)
    return numbers, is_text | is_dots


def _are_whole(numbers: Floats) -> Bools:
    return np.asarray(~(numbers > np.floor(numbers)).any(axis=1))


def _keeps_books(
    table: Table,
    numbers: Floats,
    span: tuple[int, int] | None,
    headings: Sequence[str],
    is_named: Bools,
) -> Bools:
    """The columns that number the rows, or repeat their width or a place in them."""
    firsts = _numbers(table.sample[: max(_MOST_CELLS // table.width, 12)], table.width)[0]
    steps = np.diff(firsts, axis=1)
    is_telling = firsts.shape[1] >= _ENOUGH_ROWS // 2
    # Numbers may start again on each chromosome.
    found: Bools = is_telling & ((steps == 1).sum(axis=1) >= 0.8 * steps.shape[1])
    rises = np.diff(numbers, axis=1)
    is_rising = (rises != 0).all(axis=1) & ((rises > 0).sum(axis=1) >= 0.9 * rises.shape[1])
    found |= is_rising & _are_whole(numbers) & (numbers.shape[1] >= _ENOUGH_ROWS)
    is_id = np.array(list(map(is_id_heading, headings))) & _are_whole(firsts)
    found |= is_id & (steps >= 0).all(axis=1) & ((steps > 0).any(axis=1) | (not is_telling))
    found[0] |= is_id[0] and (not headings[0] or len(set(firsts[0])) == len(firsts[0]))
    if span is not None:
        start, end = numbers[list(span)]
        is_width = ~(np.abs(end - start - numbers) > 1).any(axis=1)
        is_place = ~((numbers < start) | (numbers > end + 1)).any(axis=1)
        is_large = np.fmin.reduce(numbers, axis=1, initial=np.inf) > 10
        is_finite = np.isfinite(numbers + start + end).any(axis=1)
        found |= is_finite & is_width & (is_named | (is_telling & is_large))
        found |= is_finite & is_place & (is_named | is_telling)
    return found


def _of_another_sort(numbers: Floats, distinct: Ints, pool: Ints, is_named: Bools) -> Bools:
    """The columns that differ from most in being whole, signed, shares, or a few labels."""
    filled = np.maximum(np.isfinite(numbers).sum(axis=1), 1)
    highest = np.fmax.reduce(numbers, axis=1)
    negative = (numbers < 0).sum(axis=1) / filled
    is_whole = _are_whole(numbers)
    ones = (numbers == 1).sum(axis=1)
    # Among counts, so many ones would come with some twos.
    is_share = (negative == 0) & (highest <= 1) & (~is_whole | (ones**2 > 20 * filled))
    is_share_alone = is_share & (is_named | (np.median(highest[pool]) > 3)) & ~is_share[pool].all()
    # Counts thin out towards their highest value, and labels such as clusters do not.
    is_label = is_whole & ((numbers == highest[:, None]).sum(axis=1) > np.maximum(2, filled / 100))
    is_label &= 2 * (numbers == 0).sum(axis=1) < filled
    is_label &= distinct < np.minimum(filled / 4, np.median(distinct[pool]) / 3)
    usual = np.median(negative[pool])
    is_signed_alone = (np.minimum(negative, usual) < 0.01) & (np.maximum(negative, usual) > 0.2)
    wholes = is_whole[pool].mean()
    differs = is_named if wholes == 0.5 else is_whole != (wholes > 0.5)
    is_telling = is_named | (numbers.shape[1] >= _ENOUGH_ROWS)
    differs = differs | (is_telling & (is_share_alone | is_signed_alone | is_label))
    # A library without reads is of any sort.
    return np.asarray(differs & np.nan_to_num(numbers).any(axis=1))


def _likeness(numbers: Floats, alike: Ints) -> tuple[Floats, float]:
    """Each column's best rank correlation with a sample, where 1 is usual; and the samples' least.

    All are 1 if the samples themselves are hardly correlated.
    """
    unknown = np.ones(len(numbers)), 1.0
    if len(alike) < 2 or numbers.shape[1] < _ENOUGH_ROWS:
        return unknown
    cells = pl.DataFrame({"value": numbers.ravel()}, nan_to_null=True)
    column = pl.int_range(pl.len()) // numbers.shape[1]
    rank = pl.col("value").rank()
    centred = cells.select((rank - rank.mean()).over(column).fill_null(0))
    ranks = centred.to_numpy().reshape(numbers.shape)
    ranks = ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    references = alike[:: -(-len(alike) // _REFERENCES)]
    correlations = np.abs(ranks @ ranks[references].T)
    correlations[references, np.arange(len(references))] = np.nan
    best = np.nanmax(correlations, axis=1)
    usual = np.median(best[alike])
    if usual < max(0.3, 4 / np.sqrt(numbers.shape[1])):
        return unknown
    return best / usual, float(best[alike].min() / usual)


def _of_another_size(numbers: Floats, pool: Ints) -> Bools:
    """The columns that vary under a quarter as much as any sample, or over four times as much."""
    filled = np.ma.masked_invalid(numbers)
    sizes = np.ma.filled(filled.std(axis=1), 0)
    return np.asarray((sizes < sizes[pool].min() / 4) | (sizes > 4 * sizes[pool].max()))


def _is_total(numbers: Floats, pool: Ints) -> Bools:
    """The columns that are the mean or the sum of the samples, but for rounding."""
    centred = np.nan_to_num(numbers)
    centred -= centred.mean(axis=1, keepdims=True)
    others = np.tile(centred[pool].sum(axis=0), (len(numbers), 1))
    others[pool] -= centred[pool]
    sizes = np.linalg.norm(centred, axis=1) * np.linalg.norm(others, axis=1)
    found = (centred * others).sum(axis=1) > 0.9999 * sizes
    # Copies of one sample are each in proportion to the sum of the others.
    is_telling = numbers.shape[1] >= _ENOUGH_ROWS and len(pool) > 2 and found[pool].sum() <= 1
    return np.asarray(found & is_telling)
