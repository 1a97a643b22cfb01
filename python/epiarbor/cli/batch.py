"""`epiarbor batch`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click import Option

from epiarbor.cli import common
from epiarbor.commands.options import Options

if TYPE_CHECKING:
    from epiarbor.batch.result import Ended


@click.command(
    cls=common.Command,
    inputs={"PLAN.toml": "The runs, each under [[run]]."},
    params=[
        click.Argument(["plan"], type=common.PATH, metavar="PLAN.toml"),
        common.output_option("Each run's result goes to DIR/NAME.", required=True),
        common.SCHEDULER,
        Option(
            ["--jobs"],
            type=int,
            metavar="N",
            help="Runs at once here; by default, one a thread, up to 4.",
        ),
        Option(["--check"], is_flag=True, help="Check the plan, and run nothing."),
        common.seed_option("For the runs that set none."),
        common.threads_option("Threads in all; on a cluster, for each run (default 1)."),
        common.NO_REPORT,
        Option(["--overwrite"], is_flag=True, help="Skip no run."),
        common.QUIET,
        common.JSON,
    ],
)
def batch(
    *,
    plan: Path,
    output: Path,
    scheduler: str | None,
    jobs: int | None,
    check: bool,
    seed: int,
    threads: int | None,
    no_report: bool,
    overwrite: bool,
    quiet: bool,
    json: bool,
) -> None:
    """Run the analyses of a plan, here or on a cluster.

    Runs that are up to date are skipped, so a killed batch resumes. If any run fails, the others
    go on and the exit status is 1.
    """

    def say(text: str) -> None:
        if not quiet:
            print(text, file=sys.stderr)

    def announce(ended: Ended) -> None:
        name, outcome = ended.job.name, ended.outcome
        if outcome.error is not None:
            print(f"error: run {name!r}: {outcome.error}", file=sys.stderr)
        elif ended.status == "skipped":
            say(f"{name}: skipped")
        else:
            say(f"{name}: done in {outcome.seconds:.1f} s")
            for note in read_summary(output / name).get("notes", ()):
                say(f"note: run {name!r}: {note}")

    Options(seed=seed, threads=threads)  # Refuses a bad value.
    with common.running(None, overwrite, threads, quiet):
        from epiarbor.batch.run import check_batch, run_batch
        from epiarbor.io.folder import read_summary

        if check:
            checked, _, _ = check_batch(plan, output, seed, report=not no_report)
            say(f"The plan is valid. Runs: {len(checked.runs):,}.")
            return
        result = run_batch(
            plan,
            output,
            scheduler,
            jobs=jobs,
            seed=seed,
            overwrite=overwrite,
            report=not no_report,
            announce=announce,
        )
    overview = list(result.summary["files"])[-1]
    say(f"{result.tally}. See {output / overview}.")
    if json:
        common.print_summary(output)
    if result.failed:
        sys.exit(1)
