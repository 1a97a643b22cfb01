"""All that `epiarbor batch` does."""

import os
from collections.abc import Callable
from pathlib import Path

from epiarbor.batch.checking import make_jobs
from epiarbor.batch.jobs import Job
from epiarbor.batch.plans import Plan, PlanLike, read_plan
from epiarbor.batch.result import BatchResult, Ended
from epiarbor.batch.schedule import check_folder, in_waves, run_jobs
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import Client
from epiarbor.runtime.threads import limits_threads


@limits_threads
def run_batch(
    plan: PlanLike,
    output: PathLike,
    client: Client | str | None = None,
    *,
    jobs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
    report: bool = True,
    announce: Callable[[Ended], None] | None = None,
) -> BatchResult:
    """Runs the analyses of a plan, each in a process of its own, and skips those up to date.

    Args:
        plan: A TOML file, or its runs as dictionaries. A run has a `name`, a `command`, its
            `inputs`, and the command's options under the names of their flags.
        output: The batch's folder. Each run's result goes to `output/NAME`.
        client: A Dask `Client` or a scheduler's address. By default, the runs stay here.
        jobs: Runs at once on this machine. By default, one a thread, up to 4.
        seed: The seed of the runs that set none.
        threads: Threads in all; on a cluster, for each run.
        overwrite: Skip no run.
        report: Write each run's figures and report, and the batch's `index.html`.
        announce: Called as each run ends.

    Returns:
        The batch. Its `runs` has a row a run: `name`, `command`, `status`, `seconds`, the
        headline figures, `notes`, `error` and `command_line`. `batch["name"]` loads a result.

    Raises:
        InputError: The plan is wrong, or the folder holds something else. A run that fails
            raises nothing, and is listed in the batch's `failed`.

    Example:
        >>> _ = open("a.nwk", "w").write("((a,b),(c,d),e);")
        >>> run = {"name": "same", "command": "compare", "inputs": ["a.nwk", "a.nwk"]}
        >>> ea.run_batch([run], "results", report=False)
        BatchResult(1 done)
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    return run_jobs(
        *check_batch(plan, output, seed, report),
        client=client,
        at_once=jobs,
        overwrite=overwrite,
        report=report,
        announce=announce or (lambda ended: None),
    )


def check_batch(
    given: PlanLike, output: PathLike, seed: int, report: bool
) -> tuple[Plan, list[Job], Path]:
    """The plan, its jobs and the batch's folder, if nothing speaks against running them."""
    plan = read_plan(given)
    folder = Path(os.path.realpath(output))
    check_folder(folder)
    jobs = make_jobs(plan, folder, {"seed": seed, "no-report": not report})
    in_waves(plan, jobs)
    return plan, jobs, folder
