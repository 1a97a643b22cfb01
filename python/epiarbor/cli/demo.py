"""`epiarbor demo`."""

from pathlib import Path

import click

from epiarbor.cli import common
from epiarbor.commands.options import Options


@click.command(
    params=[
        common.output_option(default="demo", show_default=True),
        common.seed_option("Seeds all random choices."),
        common.threads_option("Threads to use; by default, all permitted cores."),
        common.NO_REPORT,
        common.OVERWRITE,
        common.QUIET,
        common.JSON,
    ]
)
def demo(
    *,
    output: Path,
    seed: int,
    threads: int | None,
    no_report: bool,
    overwrite: bool,
    quiet: bool,
    json: bool,
) -> None:
    """Run each analysis on simulated data with a known truth."""
    Options(seed=seed, threads=threads)  # Refuses a bad value.
    with common.running(output, overwrite, threads, quiet):
        from epiarbor.simulate.demo import run_demo

        findings = run_demo(output, seed, overwrite, report=not no_report)
    if json:
        common.print_summary(output)
    elif not quiet:
        for finding in findings:
            print(finding)
        print(f"The input files in {output / 'inputs'} can serve as templates.")
        if not no_report:
            print(f"Open {output / 'tree' / 'report.html'}.")
            print("The folders ancestors, states and annotate beside it have a report too.")
