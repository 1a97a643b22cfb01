"""The options and the surroundings that all commands share.

Command modules import analyses only when they run, so that `--help` answers at once and polars
sees the thread count.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
from click import Option

from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import thread_count, thread_limit

PATH = click.Path(path_type=Path, readable=False)
"""Paths are checked by those who open them, whose messages say more."""

NO_REPORT = Option(["--no-report"], is_flag=True, help="Skip the figures and report.html.")
OVERWRITE = Option(["--overwrite"], is_flag=True, help="Replace an earlier result in DIR.")
QUIET = Option(["--quiet", "-q"], is_flag=True, help="Print nothing but errors.")
JSON = Option(["--json"], is_flag=True, help="Print summary.json, for scripts.")
SCHEDULER = Option(
    ["--scheduler"], metavar="ADDRESS", help="Use a Dask cluster, as in tcp://HOST:8786."
)


def output_option(help: str = "The result folder.", **settings: Any) -> Option:
    """`-o DIR`."""
    return Option(["--output", "-o"], type=PATH, metavar="DIR", help=help, **settings)


def seed_option(help: str) -> Option:
    """`--seed N`, for a command that is no analysis."""
    return Option(["--seed"], type=int, default=0, show_default=True, metavar="N", help=help)


def threads_option(help: str) -> Option:
    """`--threads N`, for a command that is no analysis."""
    return Option(["--threads"], type=int, metavar="N", help=help)


class Command(click.Command):
    """A command whose help describes its inputs as well as its options."""

    def __init__(self, name: str, inputs: Mapping[str, str], **settings: Any) -> None:
        super().__init__(name, **settings)
        self._inputs = inputs

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Arguments"):
            formatter.write_dl(list(self._inputs.items()))
        super().format_options(ctx, formatter)


@contextmanager
def running(
    output: Path | None, overwrite: bool, threads: int | None, quiet: bool
) -> Iterator[None]:
    """Sets the thread count, checks the output folder, and shows progress on a terminal."""
    is_watched = not quiet and sys.stderr.isatty()
    with thread_limit(threads):
        # polars and BLAS fix their thread counts when they are imported. An analysis uses one
        # thread of BLAS, so the others need not even start.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if threads is not None:
            os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(thread_count())
        from epiarbor.report.folders import check_target

        if output is not None:
            check_target(output, overwrite)
        with _progress_bar() if is_watched else nullcontext():
            yield
    if is_watched and output is not None:
        report = output / "report.html"
        print(f"Wrote {output}." + (f" Open {report}." if report.exists() else ""), file=sys.stderr)


@contextmanager
def _progress_bar() -> Iterator[None]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:

        def show(title: str, done: int, total: int | None) -> None:
            if [task.description for task in bar.tasks] != [title]:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(title, total=total)
            bar.update(bar.task_ids[0], completed=done)

        with progress.listening(show):
            yield


def print_summary(folder: Path) -> None:
    """Prints a folder's `summary.json`, as UTF-8 whatever the terminal's encoding."""
    from epiarbor.io.folder import SUMMARY

    sys.stdout.buffer.write((folder / SUMMARY).read_bytes())


def failure(error: InputError | OSError | MemoryError) -> tuple[int, str]:
    """The exit status and the message: 2 for bad input, and 1 for a failure of the machine."""
    status = 2 if isinstance(error, InputError) else 1
    return status, str(error) or "out of memory."
