"""Gives every result the account of its inputs: in its summary, as a table, and on its page."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

import polars as pl

from epiarbor.report.result import Result
from epiarbor.runtime import ledger

P = ParamSpec("P")
R = TypeVar("R", bound=Result)

_SCHEMA = pl.Schema(
    {
        "input": pl.String(),
        "format": pl.String(),
        "ranked_by": pl.String(),
        "step": pl.String(),
        "rows": pl.Int64(),
    }
)


def accounted(analysis: Callable[P, R]) -> Callable[P, R]:
    """Makes an analysis add `tables["inputs"]`, and list each file that it opened."""

    @wraps(analysis)
    def run(*arguments: P.args, **options: P.kwargs) -> R:
        with ledger.recording() as entries:
            result = analysis(*arguments, **options)
        listed = result.summary["inputs"]
        names = {source["name"] for source in listed}
        files = {(each.input, each.xxh128) for each in entries if isinstance(each, ledger.Opened)}
        for name, checksum in sorted(files):
            if name not in names:
                listed.append({"name": name, "xxh128": checksum})
        object.__setattr__(result, "tables", {**result.tables, "inputs": inputs_table(entries)})
        return result

    return run


def inputs_table(entries: Iterable[ledger.Entry]) -> pl.DataFrame:
    """A row for each input and step. Inputs are in name order, because threads read in any."""
    readings: dict[str, ledger.Read] = {}
    steps: dict[str, dict[str, int | None]] = {}
    for entry in entries:
        rows_after = steps.setdefault(entry.input, {"read": None})
        if isinstance(entry, ledger.Read):
            readings[entry.input] = entry
            rows_after["read"] = entry.rows
        elif isinstance(entry, ledger.Kept):
            rows_after[entry.step] = entry.rows
    rows = []
    for name in sorted(steps):
        reading = readings.get(name)
        how = (reading.format, reading.ranked_by) if reading else (None, None)
        rows += [(name, *how, step, count) for step, count in steps[name].items()]
    before = pl.col("rows").shift().over("input")
    # A step that counts other things, such as bins after reads, may have more rows.
    before = pl.when(before >= pl.col("rows"), before > 0).then(before)
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.with_columns(left_out=before - pl.col("rows"), share=pl.col("rows") / before)
