"""What the checks of a study found: as verdicts with the samples, as a table and in sentences."""

from collections.abc import Collection, Iterable, Mapping

import polars as pl

from epiarbor.data.samples import rows_of
from epiarbor.data.verdicts import RESEMBLES, SAME_LIBRARY
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

SCHEMA = pl.Schema(dict.fromkeys(("sample", "finding", "detail"), pl.String))
_KEPT = "; kept as asked"


def acted_on(table: pl.DataFrame) -> list[str]:
    """The kinds of finding in a table of `Findings` that `--keep` did not override."""
    return sorted(set(table.filter(~pl.col("detail").str.ends_with(_KEPT))["finding"]))


class Findings:
    """Collects the verdicts on one study. Samples in `keep` are named, but taken as they are."""

    def __init__(self, samples: pl.DataFrame, keep: Collection[str] = ()) -> None:
        try:
            rows_of(samples["sample"].to_list(), keep)
        except InputError as error:
            raise InputError(f"--keep: {error}") from None
        self.samples = samples.drop(RESEMBLES, SAME_LIBRARY, strict=False)
        """The samples that are not left out, with their verdicts."""
        self.notes: list[str] = []
        self._keep = frozenset(keep)
        self._rows: list[tuple[str, str, str]] = []

    @property
    def table(self) -> pl.DataFrame:
        """A row a sample and finding."""
        return pl.DataFrame(self._rows, SCHEMA, orient="row")

    def record(self, finding: str, details: Mapping[str, str]) -> dict[str, str]:
        """Lists a finding with its detail for each sample, and returns those to act on."""
        acted = {name: detail for name, detail in details.items() if name not in self._keep}
        self._rows += [
            (name, finding, detail if name in acted else detail + _KEPT)
            for name, detail in details.items()
        ]
        if kept := details.keys() - acted.keys():
            self.notes.append(f"Kept as asked, despite the finding '{finding}': {listed(kept)}.")
        return acted

    def without_signal(self, details: Mapping[str, str]) -> None:
        """Leaves these samples out."""
        if names := self.record("no signal", details):
            self.samples = self.samples.filter(~pl.col("sample").is_in(list(names)))
            self.notes.append(
                f"Left out for having no signal, as a control or a failed library has none: "
                f"{listed(names)}. To use one anyway, name it with --keep."
            )

    def swapped(self, resembles: Mapping[str, str]) -> None:
        """Marks samples that belong with another cell type."""
        names = self.record("swapped", {name: f"like {to}" for name, to in resembles.items()})
        if names:
            self._mark(RESEMBLES, {name: resembles[name] for name in names})
            each = (f"{name} ({detail})" for name, detail in names.items())
            self.notes.append(
                f"Closer to another cell type than to their replicates, as if labels were swapped: "
                f"{listed(each)}. They do not count for their label's cell type. Correct the "
                "labels, name any batches in a column batch, or name the samples with --keep."
            )

    def lanes(self, first_of: Mapping[str, str]) -> None:
        """Marks samples that are one library, each with the name of that library's first."""
        names = self.record("same library", {name: f"with {to}" for name, to in first_of.items()})
        if len(names) > 1:
            self._mark(SAME_LIBRARY, {name: first_of[name] for name in names})
            self.notes.append(
                f"Some replicates differ by counting noise at most, as lanes of one library do: "
                f"{listed(names)}. They are technical replicates and count as one library, so "
                "they say nothing of how another sample would differ."
            )

    def copy_number(self, stretches: pl.DataFrame) -> pl.DataFrame | None:
        """Lists the stretches of `long_offsets`, and returns those to take out, if any."""
        where = pl.format("{}:{}-{} ({})", "chrom", "start", "end", pl.col("offset").round(2))
        details = stretches.group_by("sample", maintain_order=True).agg(where.str.join(", "))
        names = self.record("copy number", dict(details.rows()))
        if not names:
            return None
        stretches = stretches.filter(pl.col("sample").is_in(list(names)))
        self.notes.append(
            f"Long stretches of {listed(set(stretches['chrom']))} are shifted one way in "
            f"{listed(names)}, as by copy number. These offsets were taken out; "
            "tables/copy_number.tsv lists them."
        )
        return stretches

    def missing(self, details: Mapping[str, str], note: str) -> Iterable[str]:
        """Lists samples with regions that were not counted. `note` has a place for their names."""
        if names := self.record("missing", details):
            self.notes.append(note.replace("{}", listed(names), 1))
        return names

    def _mark(self, column: str, values: Mapping[str, str]) -> None:
        marks = pl.col("sample").replace_strict(values, default=None, return_dtype=pl.String)
        self.samples = self.samples.with_columns(marks.alias(column))
