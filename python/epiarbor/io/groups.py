"""`--groups`: a table of samples whose data are the columns of another table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from epiarbor.io.layouts import CHROM_NAMES, END_NAMES, START_NAMES
from epiarbor.io.sheets import GROUPS, chosen_rows, read_samples, relabelled, without_own_cell_types
from epiarbor.io.tables.layout import plain_name
from epiarbor.io.tables.reader import TableLike, open_table
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

GroupsLike = TableLike | Mapping[str, str]
"""A table of samples, or `{sample: group}`."""

_FILE_SUFFIX = re.compile(
    r"(?i)(\.m[LR]b\.clN|[._](sorted|sort|dedup|rmdup|nodup|markdup|filtered))*"
    r"\.(bam|cram|sam|bw|bigwig|bed|(narrow|broad)peak)(\.gz)?$"
    r"|/? (Tag Count in .*|FPKM)$"  # HOMER's annotatePeaks
)
_COORDINATES = {*CHROM_NAMES, *START_NAMES, *END_NAMES}


@dataclass(frozen=True)
class Groups:
    """The samples that the user names. Nothing else is a sample."""

    samples: pl.DataFrame
    name: str
    entries: tuple[ledger.Entry, ...]
    left_out: tuple[str, ...] = ()
    """The samples that it lists too, but that are dropped or of another mark."""

    @property
    def names(self) -> list[str]:
        return self.samples["sample"].to_list()

    def find(self, headings: Sequence[str]) -> list[int | None]:
        """Each sample's place among the headings: by its `column`, its name, or else its file."""
        keys = [name for name in ("column", "sample") if name in self.samples]
        keys += [name for name in self.samples.columns if plain_name(name) in ("bamreads", "path")]
        return places_of([self.samples[key].to_list() for key in keys], headings)

    def among(
        self, headings: Sequence[str], names: Sequence[str], data: str
    ) -> tuple[pl.DataFrame, list[int]]:
        """The samples in the order of the headings, and their places. `data` must have them all.

        Where a sample only spells its heading differently, it takes that heading's name in `names`.
        """
        places = self.find(headings)
        absent = [name for name, place in zip(self.names, places, strict=True) if place is None]
        if absent:
            free = [name for at, name in enumerate(names) if at not in places]
            free = [name for name in free if name and plain_name(name) not in _COORDINATES]
            close = get_close_matches(absent[0], free, cutoff=0.3) or (free or names)[-3:]
            raise InputError(
                f"{self.name}: lists {listed(absent)}, which {data} lacks. It has "
                f"{', '.join(close)}. Make the names agree, or use --drop {absent[0]}."
            )
        rows = {place: row for row, place in enumerate(places) if place is not None}
        chosen = sorted(rows)
        samples = self.samples[[rows[place] for place in chosen]]
        spelled = [
            names[place] if _as_in_r(name) == _as_in_r(headings[place]) else name
            for place, name in zip(chosen, samples["sample"], strict=True)
        ]
        return relabelled(samples, spelled), chosen

    def label(self, samples: pl.DataFrame, data: str) -> tuple[pl.DataFrame, list[int]]:
        """As `among`, for samples that have labels already. Those that are stated here win."""
        names = samples["sample"].to_list()
        stated, rows = self.among(names, names, data)
        stated, older = (without_own_cell_types(each) for each in (stated, samples[rows]))
        merged = older.with_columns(
            column.fill_null(older[column.name]) if column.name in older else column
            for column in stated
        )
        return relabelled(merged, merged["sample"]), rows

    def only(self, chosen: Sequence[str]) -> "Groups":
        """The rows of the samples that another option chose, which must all be listed."""
        places = self.find(chosen)
        if absent := [name for at, name in enumerate(chosen) if at not in places]:
            raise InputError(f"{self.name}: does not list {listed(absent)}. Make the names agree.")
        return replace(self, samples=self.samples.filter([place is not None for place in places]))

    def unlisted(self, headings: Sequence[str]) -> list[str]:
        """The note on those of the headings that are no samples, if there are any."""
        known = {*self.find(headings), *places_of([self.left_out], headings)}
        others = [name for at, name in enumerate(sample_names(headings)) if at not in known]
        return [f"Not listed in {self.name}, and so left out: {listed(others)}."] if others else []


def read_groups(groups: GroupsLike, mark: str | None = None, drop: Iterable[str] = ()) -> Groups:
    """The samples of one mark, without those to drop."""
    if isinstance(groups, Mapping):
        groups = pl.DataFrame({"sample": list(groups), "group": list(groups.values())})
    with ledger.recording() as entries:
        table = open_table(groups, GROUPS, "the frame of groups")
    samples = read_samples(table)
    labels = ("celltype", "tissue", "condition", "group", "fraction", "path", "column")
    if table.width > 1 and table.find(*labels) is None and "path" not in samples:
        raise InputError(
            f"{table.name}: needs the columns sample, and cell_type or group, but has "
            f"{', '.join(table.header or ())}."
        )
    ledger.read_as(table.name, "table of samples", samples.height)
    chosen = samples[chosen_rows(samples, mark, drop, table.name)]
    left_out = set(samples["sample"]).difference(chosen["sample"])
    return Groups(chosen, table.name, tuple(entries), tuple(sorted(left_out)))


def sample_names(headings: Sequence[str]) -> list[str]:
    """Headings without the folders and suffixes of file names, where they stay distinct."""
    for shorten in (_bare, lambda heading: _FILE_SUFFIX.sub("", heading)):
        names = [shorten(heading) or heading for heading in headings]
        if len(set(names)) == len(set(headings)):
            return names
    return list(headings)


def places_of(keys: Sequence[Sequence[str | None]], headings: Sequence[str]) -> list[int | None]:
    """The heading that each sample stands for, given several lists of the samples' names.

    A looser spelling is tried only on what is still unmatched, and only where it fits just one.
    """
    places: list[int | None] = [None] * len(keys[0])
    spellings: tuple[Callable[[str], str], ...] = (
        str,
        lambda name: _FILE_SUFFIX.sub("", name),
        _bare,
        _as_in_r,
    )
    for names in keys:
        for spell in spellings:
            if None not in places:
                return places
            taken = set(places)
            free = _unique({at: spell(it) for at, it in enumerate(headings) if at not in taken})
            wanted = {row: spell(it) for row, it in enumerate(names) if it and places[row] is None}
            for name, row in _unique(wanted).items():
                places[row] = free.get(name)
    return places


def _unique(names: dict[int, str]) -> dict[str, int]:
    """The place of each name that only one place has."""
    first = {name: place for place, name in reversed(names.items())}
    last = {name: place for place, name in names.items()}
    return {name: place for name, place in first.items() if last[name] == place}


def _bare(heading: str) -> str:
    stem = _FILE_SUFFIX.sub("", heading)
    return stem if stem == heading else re.split(r"[/\\]", stem)[-1]


def _as_in_r(heading: str) -> str:
    """R changes punctuation, and puts an X before a name that starts with a digit."""
    return re.sub(r"^x(?=\d)", "", plain_name(unicodedata.normalize("NFC", _bare(heading))))
