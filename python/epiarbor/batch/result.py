"""The outcome of a batch: one table, one page and one summary across its runs."""

import io
import json
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from epiarbor.batch.jobs import Job, Outcome
from epiarbor.batch.plans import Plan
from epiarbor.batch.records import replace_file
from epiarbor.io.folder import SUMMARY, Folder, Summary, read_summary
from epiarbor.io.tables.tsv import write_tsv
from epiarbor.report.folders import new_summary
from epiarbor.report.multiqc import headline
from epiarbor.report.result import load
from epiarbor.runtime.errors import InputError

TABLE, INDEX = "runs.tsv", "index.html"
FILES = (TABLE, INDEX, SUMMARY)
STATUSES = ("done", "skipped", "failed", "blocked")


@dataclass(frozen=True)
class Ended:
    """A job, and which of the `STATUSES` it came to."""

    job: Job
    status: str
    outcome: Outcome

    @property
    def has_result(self) -> bool:
        return self.outcome.error is None


@dataclass(frozen=True, eq=False, repr=False)
class BatchResult:
    """What `run_batch` returns, and `load` for a batch's folder.

    `batch["name"]` loads the result of a run, and raises `InputError` if the run failed.

    Attributes:
        folder: The batch's folder, which holds a folder for each run.
        summary: What `summary.json` holds.

    Example:
        >>> _ = open("a.nwk", "w").write("((a,b),(c,d),e);")
        >>> run = {"name": "same", "command": "compare", "inputs": ["a.nwk", "a.nwk"]}
        >>> ea.run_batch([run], "compared", report=False)["same"].summary["robinson_foulds"]
        0
    """

    folder: Path
    summary: Summary

    def __repr__(self) -> str:
        return f"BatchResult({self.tally})"

    def __getitem__(self, name: str) -> Any:
        run = {run["name"]: run for run in self.summary["runs"]}[name]
        if run["error"] is not None:
            raise InputError(f"the run {name!r} has no result: {run['error']}")
        return load(self.folder / Path(name).name)

    @classmethod
    def _read(cls, folder: Folder) -> Self:
        result = cls(folder.path, folder.summary)
        if result.runs.height != sum(folder.summary[status] for status in STATUSES):
            raise ValueError("its runs do not add up")
        return result

    @property
    def runs(self) -> pl.DataFrame:
        """A row a run: its `status`, its headline figures, and its `error` if it failed."""
        rows = self.summary["runs"]
        last = {"notes": pl.Int64, "error": pl.String, "command_line": pl.String}
        table = pl.DataFrame(rows, infer_schema_length=None)
        table = table.with_columns(pl.col(name).cast(dtype) for name, dtype in last.items())
        return table.select(pl.exclude(*last), *last).cast({"seconds": pl.Float64})

    @property
    def failed(self) -> list[str]:
        """The runs without a result."""
        return [run["name"] for run in self.summary["runs"] if run["error"] is not None]

    @property
    def tally(self) -> str:
        """How many runs came to each status, in words."""
        counts = {status: self.summary[status] for status in STATUSES}
        return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)


def write_batch(plan: Plan, ended: Sequence[Ended], folder: Path, report: bool) -> BatchResult:
    """Writes the batch's own files. The summary comes last, and marks the batch as finished."""
    # A failed run's folder may hold an earlier result, which must not pass for this one's.
    summaries = {it.job.name: read_summary(folder / it.job.name) for it in ended if it.has_result}
    counts = Counter(it.status for it in ended)
    summary = new_summary("batch", {}, 0) | {
        "inputs": plan.inputs,
        **{status: counts[status] for status in STATUSES},
        "runs": [_row(it, summaries.get(it.job.name)) for it in ended],
        "files": dict.fromkeys([TABLE, INDEX] if report else [TABLE]),
    }
    del summary["seed"]
    result = BatchResult(folder, summary)
    table = io.BytesIO()
    write_tsv(result.runs, table)
    replace_file(folder / TABLE, table.getvalue())
    if report:
        from epiarbor.batch.page import batch_page

        replace_file(folder / INDEX, batch_page(result.runs, summaries, TABLE).encode())
    replace_file(folder / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
    return result


def _row(ended: Ended, summary: Summary | None) -> dict[str, Any]:
    job, outcome = ended.job, ended.outcome
    return {
        "name": job.name,
        "command": job.command,
        "status": ended.status,
        "seconds": outcome.seconds and round(outcome.seconds, 2),
        **(headline(summary) if summary else {}),
        "notes": len(summary.get("notes", ())) if summary else None,
        "error": outcome.error,
        "command_line": shlex.join(["epiarbor", job.command, *job.arguments]),
    }
