"""Runs every benchmark of speed and memory, or those named, and prints one table."""

import sys
from importlib import import_module

from harness import print_table

TOPICS = (
    "studies",
    "changes",
    "reading",
    "pair_counts",
    "joining",
    "counts",
    "bootstrap",
    "searches",
    "likelihood",
    "states",
    "switches",
    "annotation",
    "motifs",
    "motif_activity",
    "commands",
    "previous",
    "calls",
    "growth",
    "scale",
    "states_scale",
)

if __name__ == "__main__":
    print_table(row for topic in sys.argv[1:] or TOPICS for row in import_module(topic).rows())
