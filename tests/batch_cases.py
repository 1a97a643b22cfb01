"""What the tests of batches and clusters share."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from epiarbor.io.tables.tsv import write_tsv
from epiarbor.simulate.tracks import simulate_tracks
from simulated import SimulatedPeaks

COMMAND = [sys.executable, "-m", "epiarbor"]


def epiarbor(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def write_study(folder):
    """Simulated inputs: `peaks/samples.tsv` and `timing.tsv`."""
    SimulatedPeaks(8, 2000).write(folder / "peaks")
    write_tsv(simulate_tracks(1500, 4, 4).tracks.to_polars(), folder / "timing.tsv")
    return folder


def tree_run(name, **options):
    return {"name": name, "command": "tree", "inputs": ["peaks/samples.tsv"]} | options


def write_plan(path, runs):
    lines = [
        line
        for run in runs
        for line in ("[[run]]", *(f"{key} = {json.dumps(value)}" for key, value in run.items()))
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


@contextmanager
def started(command, **options):
    """A process that does not outlive the block."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster:
    """A real scheduler and worker processes, on loopback. Left alone, they stop by themselves."""

    _LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")

    def __init__(self, folder, stack):
        self._folder, self._stack, self._file = folder, stack, folder / "scheduler.json"
        self._workers = []
        self._start("scheduler", "--port=0", "--idle-timeout=120s")
        wait_until(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        self.address = json.loads(self._file.read_text())["address"]

    @property
    def pids(self):
        """Those of the workers that are alive."""
        return {worker.pid for worker in self._workers if worker.poll() is None}

    def fill_up(self, workers):
        options = "--nthreads=1", "--no-nanny", "--death-timeout=60", "--lifetime=600s"
        while len(self.pids) < workers:
            self._workers.append(self._start("worker", *options))

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, f"--scheduler-file={self._file}"]
        # Workers have a folder of their own, so that a relative path would fail them.
        process = started(
            [*command, *self._LOOPBACK, *options],
            cwd=self._folder,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._folder)},
            stderr=subprocess.DEVNULL,
        )
        return self._stack.enter_context(process)


@contextmanager
def cluster_in(folder):
    with ExitStack() as stack:
        yield Cluster(folder, stack)
