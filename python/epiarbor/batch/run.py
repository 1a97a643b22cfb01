"""Runs the jobs of a plan in the order that they need, skipping those that are up to date."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import filelock

from epiarbor.batch.checking import make_jobs
from epiarbor.batch.jobs import Job, Outcome, run_here, run_on
from epiarbor.batch.plans import Plan, PlanLike, read_plan
from epiarbor.batch.records import RECORDS, Records
from epiarbor.batch.result import FILES, BatchResult, Ended, write_batch
from epiarbor.io.folder import SUMMARY
from epiarbor.io.tables.text import PathLike
from epiarbor.report.swapping import SCRATCH
from epiarbor.runtime import parallel, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads, thread_count

# Each run needs its own memory, so more at once must be asked for.
_MOST_AT_ONCE = 4


@limits_threads
def run_batch(
    plan: PlanLike,
    output: PathLike,
    client: parallel.Client | str | None = None,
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
    checked, waves, folder = check_batch(plan, output, seed, report)
    at_once = jobs or min(thread_count(), _MOST_AT_ONCE)
    records = Records(checked.folder, folder)
    ended: dict[str, Ended] = {}

    def run_wave(wave: list[Job], client: parallel.Client) -> Iterator[Ended]:
        due = []
        for job in wave:
            lacking = sorted(name for name in job.after if not ended[name].has_result)
            if lacking:
                yield Ended(job, "blocked", Outcome(f"it needs the result of {lacking[0]!r}."))
            elif not overwrite and records.is_current(job):
                yield Ended(job, "skipped", Outcome(None))
            else:
                due.append(job)
        if not due:
            return
        outcomes = (
            run_here(due, checked.folder, folder, at_once)
            if client is None
            else run_on(client, due, checked.folder, folder)
        )
        with closing(outcomes):
            for job, outcome in outcomes:
                if outcome.error is None:
                    records.keep(job)
                yield Ended(job, "done" if outcome.error is None else "failed", outcome)

    with parallel.on_cluster(client) as connected, _claimed(folder):
        everything = (each for wave in waves for each in run_wave(wave, connected))
        for each in progress.track(everything, "Running the plan", len(checked.runs)):
            ended[each.job.name] = each
            if announce is not None:
                announce(each)
        return write_batch(checked, [ended[run.name] for run in checked.runs], folder, report)


def check_batch(
    given: PlanLike, output: PathLike, seed: int, report: bool
) -> tuple[Plan, list[list[Job]], Path]:
    """The plan, its jobs in waves and the batch's folder, if nothing speaks against them."""
    plan = read_plan(given)
    folder = Path(os.path.realpath(output))
    is_free = not os.path.exists(folder) or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not (folder / RECORDS).is_dir():
        raise InputError(f"{folder}: exists and is not an epiarbor batch. Choose another folder.")
    jobs = make_jobs(plan, folder, {"seed": seed, "no-report": not report})
    return plan, _in_waves(plan, jobs), folder


def _in_waves(plan: Plan, jobs: Sequence[Job]) -> list[list[Job]]:
    """Groups of jobs that need only the results of earlier groups."""
    runs = {run.name: run for run in plan.runs}
    for name in runs:
        if name.lower() in FILES:
            raise runs[name].error("name", f"the batch writes its own {name}. Rename the run.")
    order = TopologicalSorter({job.name: job.after for job in jobs})
    try:
        order.prepare()
    except CycleError as cycle:
        names = cycle.args[1]
        cause = f"runs need each other's results: {' > '.join(names)}."
        raise runs[names[0]].error("inputs", cause) from None
    places = {job.name: place for place, job in enumerate(jobs)}
    waves = []
    while ready := order.get_ready():
        waves.append([jobs[place] for place in sorted(places[name] for name in ready)])
        order.done(*ready)
    return waves


@contextmanager
def _claimed(output: Path) -> Iterator[None]:
    """Keeps other batches out of the folder, which looks unfinished until this one ends."""
    try:
        (output / RECORDS).mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise InputError(f"{output}: cannot be created ({cause.strerror}).") from None
    try:
        lock = filelock.FileLock(output / RECORDS / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{output}: another batch is writing here. Wait for it to end.") from None
    with lock:
        for name in sorted(FILES, key=lambda name: name != SUMMARY):
            (output / name).unlink(missing_ok=True)
        yield
        # What killed runs left.
        for draft in output.glob(f"{SCRATCH}*"):
            shutil.rmtree(draft, ignore_errors=True)
