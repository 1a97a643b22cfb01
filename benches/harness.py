"""Timing, peak memory and the table that every benchmark prints."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

DATA = Path(os.environ.get("EPIARBOR_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Row:
    """One piece of work, timed for epiarbor and, in the same run, for any peer."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None
    note: str = ""


def best_time(call, repeats=3):
    """The shortest of several runs in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


@cache
def _compile_epiarbor():
    """pip compiles what it installs, peers included, but not a checkout."""
    compileall.compile_dir(Path(find_spec("epiarbor").origin).parent, quiet=1)


def run_process(command, repeats=1):
    """The shortest time in seconds, the peak memory in MB and the output of a command."""
    _compile_epiarbor()
    # GNU time, because a child forked from this process would start with our peak memory.
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["time", "--format=%M", f"--output={usage.name}", *map(str, command)]
        seconds, output = best_time(lambda: subprocess.check_output(timed, text=True), repeats)
        return seconds, int(usage.read()) * 1024 / 1e6, output


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def print_table(rows):
    """Prints rows as Markdown, each as soon as it is measured. Misses go to standard error."""
    print("| Work | epiarbor | Peer | Peer's time | Ratio | Note |")
    print("|---|--:|---|--:|--:|---|")
    for row in rows:
        against = ("", "")
        if row.peer is not None:
            ratio = row.peer / row.ours
            against = (duration(row.peer), f"{ratio:.1f}x")
            if row.target is not None and ratio < row.target:
                print(f"missed {row.target:g}x: {row.work}, {row.peer_name}", file=sys.stderr)
        cells = (row.work, duration(row.ours), row.peer_name, *against, row.note)
        print(f"| {' | '.join(cells)} |", flush=True)
