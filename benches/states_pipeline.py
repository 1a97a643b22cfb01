"""From six real profiles to states, with default options, against a script of existing tools."""

import sys
import tempfile
from pathlib import Path

from harness import DATA, Row, print_table, run_process

SHEET = DATA / "timing/human_50kb_hg19/samples.tsv"
PEER = Path(__file__).with_name("states_peer.py")


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        ours = [sys.executable, "-m", "epiarbor", "states", SHEET, "--quiet", "--overwrite"]
        ours += ["-o", Path(scratch) / "ours"]
        theirs = [sys.executable, PEER, SHEET, Path(scratch) / "theirs"]
        for work, our_options, their_options, note in (
            ("Six profiles to states and figures", [], ["--figures"], "11 figures against 2"),
            ("Six profiles to states", ["--no-report"], [], "ours with its checks and tables"),
        ):
            seconds, _, _ = run_process([*ours, *our_options], repeats=2)
            peer, _, steps = run_process([*theirs, *their_options])
            note += f"; the peer took {steps.strip()} steps from one start, to a looser tolerance"
            yield Row(work, seconds, "polars, NumPy, hmmlearn", peer, 10, note)


if __name__ == "__main__":
    print_table(rows())
