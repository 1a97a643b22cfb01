"""From peak files to a tree with supports and a figure, as whole processes on real data."""

import sys
import tempfile
from pathlib import Path

from skbio import TreeNode

import epiarbor as ea
from harness import DATA, Row, duration, print_table, run_process

SHEET = DATA / "peaks" / "roadmap" / "samples.H3K4me3.tsv"
PEER = Path(__file__).with_name("tree_peer.py")
PAPERS_METHOD = ["--method", "nj", "--depth", "raw", "--chromosomes", "all"]


def assert_same_tree(ours, theirs):
    expected = TreeNode.read(str(theirs / "tree.nwk"), convert_underscores=False)
    found = ea.load(ours).tree
    everyone = frozenset(found.names)
    sides = {everyone - side if min(everyone) in side else side for side in expected.subsets()}
    assert sides == found.splits()


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch)
        command = [sys.executable, "-m", "epiarbor", "tree", SHEET, "-o", ours, "--overwrite", "-q"]
        for ending, our_options, their_options, extras in (
            (" and a figure", [], [], "tests each split, and draws a whole report"),
            ("", ["--no-report"], ["--no-figure"], "tests each split, and stores the matrix"),
        ):
            script = [sys.executable, PEER, SHEET, theirs, *their_options]
            peer, peer_memory, _ = run_process(script, 3)
            default, _, _ = run_process([*command, *our_options], 2)
            seconds, memory, _ = run_process([*command, *our_options, *PAPERS_METHOD], 3)
            assert_same_tree(ours, theirs)
            note = (
                f"the same tree; {memory:,.0f} MB against {peer_memory:,.0f}; ours also {extras}; "
                f"the default method takes {duration(default)}"
            )
            work = f"23 Roadmap peak files to the paper's tree, with supports{ending}"
            yield Row(work, seconds, "polars, NumPy, scikit-bio and matplotlib", peer, 10, note)


if __name__ == "__main__":
    print_table(rows())
