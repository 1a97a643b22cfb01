"""Runs the jobs of a plan in the order that they need, skipping those that are up to date."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import filelock

from epiarbor.batch.jobs import Job, Outcome, run_here, run_on
from epiarbor.batch.plans import Plan
from epiarbor.batch.records import RECORDS, Records
from epiarbor.batch.result import FILES, BatchResult, Ended, write_batch
from epiarbor.io.folder import SUMMARY
from epiarbor.report.swapping import SCRATCH
from epiarbor.runtime import parallel, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import thread_count

# Each run needs its own memory, so more at once must be asked for.
_MOST_AT_ONCE = 4


def run_jobs(
    plan: Plan,
    jobs: Sequence[Job],
    output: Path,
    *,
    client: parallel.Client | str | None,
    at_once: int | None,
    overwrite: bool,
    report: bool,
    announce: Callable[[Ended], None],
) -> BatchResult:
    """Runs the jobs into `output`, an absolute path, and tells `announce` as each one ends."""
    waves = in_waves(plan, jobs)
    at_once = at_once or min(thread_count(), _MOST_AT_ONCE)
    records = Records(plan.folder, output)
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
            run_here(due, plan.folder, output, at_once)
            if client is None
            else run_on(client, due, plan.folder, output)
        )
        with closing(outcomes):
            for job, outcome in outcomes:
                if outcome.error is None:
                    records.keep(job)
                yield Ended(job, "done" if outcome.error is None else "failed", outcome)

    with parallel.on_cluster(client) as connected, _claimed(output):
        everything = (each for wave in waves for each in run_wave(wave, connected))
        for each in progress.track(everything, "Running the plan", len(jobs)):
            ended[each.job.name] = each
            announce(each)
        return write_batch(plan, [ended[job.name] for job in jobs], output, report)


def in_waves(plan: Plan, jobs: Sequence[Job]) -> list[list[Job]]:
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


def check_folder(output: Path) -> None:
    """Refuses a folder that is neither new, empty nor that of an earlier batch."""
    is_free = not os.path.exists(output) or (output.is_dir() and not any(output.iterdir()))
    if not is_free and not (output / RECORDS).is_dir():
        raise InputError(f"{output}: exists and is not an epiarbor batch. Choose another folder.")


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
