"""Gives every result the account of its inputs: in its summary, as a table, and on its page."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

import polars as pl

from epiarbor.report.result import Result
from epiarbor.runtime import ledger

P = ParamSpec("P")
R = TypeVar("R", bound=Result)

_SCHEMA = {
    "input": pl.String(),
    "format": pl.String(),
    "ranked_by": pl.String(),
    "step": pl.String(),
    "rows": pl.Int64(),
}


def accounted(analysis: Callable[P, R]) -> Callable[P, R]:
    """Makes an analysis add `tables["inputs"]`, and list each file that it opened."""

    @wraps(analysis)
    def run(*arguments: P.args, **options: P.kwargs) -> R:
        with ledger.recording() as entries:
            result = analysis(*arguments, **options)
        files = {(each.input, each.xxh128) for each in entries if isinstance(each, ledger.Opened)}
        result.summary["inputs"] = [{"name": name, "xxh128": xxh} for name, xxh in sorted(files)]
        object.__setattr__(result, "tables", {**result.tables, "inputs": inputs_table(entries)})
        return result

    return run


def inputs_table(entries: Iterable[ledger.Entry]) -> pl.DataFrame:
    """A row for each input and step. Inputs are in name order, because threads read in any."""
    readings: dict[str, ledger.Read] = {}
    steps: dict[str, dict[str, tuple[int | None, int | None]]] = {}
    for entry in entries:
        rows_after = steps.setdefault(entry.input, {"read": (None, None)})
        if isinstance(entry, ledger.Read):
            readings[entry.input] = entry
            rows_after["read"] = entry.rows, None
        elif isinstance(entry, ledger.Kept):
            rows_after[entry.step] = entry.rows, entry.of
    rows = []
    for name in sorted(steps):
        reading = readings.get(name)
        how = (reading.format, reading.ranked_by) if reading else (None, None)
        rows += [(name, *how, step, *counts) for step, counts in steps[name].items()]
    return pl.DataFrame(rows, _SCHEMA | {"of": pl.Int64()}, orient="row").select(
        *_SCHEMA,
        left_out=pl.col("of") - pl.col("rows"),
        share=(pl.col("rows") / pl.col("of")).fill_nan(None),
    )
