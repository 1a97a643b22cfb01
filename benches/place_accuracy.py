"""Where libraries that were left out of real trees are placed, and how long a large tree takes.

Usage: place_accuracy.py [replicates|ancestors|new|large].
"""

import sys
import time

import polars as pl

import epiarbor as ea
from epiarbor.simulate.differentiation import simulate_differentiation
from harness import DATA

LINEAGES = DATA / "lineages"
FIRST_AND_LAST = pl.col("cell_type").is_first_distinct(), pl.col("cell_type").is_last_distinct()
ENCODE = DATA / "peaks/encode_h3k4me3_replicates/samples.tsv"


def counts_of(name):
    folder = LINEAGES / name
    return ea.read_counts(next(folder.glob("*.tsv.gz")), groups=next(folder.glob("groups*"), None))


def studies():
    yield "Five ENCODE cell lines, peaks", ea.read_peaks(ENCODE)
    yield "Four brain cell types, counts", counts_of("brain")
    yield "Six times of one course, counts", counts_of("time_course_duplicates")
    summits = ea.read_peaks(LINEAGES / "erythroid_summits/samples.tsv")
    yield "Seven erythroid stages, summits", summits
    yield "31 immune cell types, calls", counts_of("immune_atlas")
    yield "Eight T-cell states of four donors, counts", counts_of("stimulated_t_cells")


def placed(study, is_known, on_ancestors):
    samples = study.samples.select("sample", "cell_type")
    known, new = samples.filter(is_known), samples.filter(~is_known)
    result = ea.infer_tree(study.select(known["sample"].to_list()), bootstrap=0)
    if on_ancestors:
        result = ea.infer_ancestors(result, known["cell_type"][0])
    return ea.place(result, study.select(new["sample"].to_list())).placements.join(new, "sample")


def print_replicates(on_ancestors=False):
    """The tree has one library of each cell type, or all but one. The others are placed."""
    has_twin = pl.col("cell_type").is_duplicated()
    designs = {"one": FIRST_AND_LAST, "the others": [~(each & has_twin) for each in FIRST_AND_LAST]}
    print("| Study | On the tree | On its own branch | Of those, at 95 | Wrong at 95 | At 100 |")
    print("|---|---|--:|--:|--:|--:|")
    for title, study in studies():
        for design, choices in designs.items():
            table = pl.concat(placed(study, is_known, on_ancestors) for is_known in choices)
            wrong = table.filter(pl.col("branch") != pl.col("cell_type"))["support"]
            right = f"{table.height - len(wrong)} of {table.height}"
            sure, certain = (wrong >= 95).sum(), (wrong >= 99.5).sum()
            sure_right = (table["support"] >= 95).sum() - sure
            print(f"| {title} | {design} | {right} | {sure_right} | {sure} | {certain} |")


def print_new():
    """Each cell type is left out, and should go back to its branch in the whole tree."""
    print("| Study | On its branch | Next to it | Elsewhere | Not on it, at 100 |")
    print("|---|--:|--:|--:|--:|")
    simulated = simulate_differentiation(12, sampled_ancestors=0, replicates=1, seed=1000).peaks
    roadmap = ea.read_peaks(DATA / "peaks/roadmap/samples.H3K4me3.tsv").on_chromosomes("1,2,3")
    for title, study in (
        ("Roadmap tissues", roadmap),
        ("Mouse blood", counts_of("mouse_blood")),
        ("Simulated", simulated),
    ):
        whole, steps, sure = ea.infer_tree(study, bootstrap=0).tree, [], 0
        for name in study.names:
            others = ea.infer_tree(study.select([n for n in study.names if n != name]), bootstrap=0)
            result = ea.place(others, study.select([name]))
            # Splits that the tree without it already lacks are not the placement's fault.
            lost = len(whole.pruned(others.tree.names).splits() - others.tree.splits())
            steps.append(max(len(whole.splits() - result.tree.splits()) - lost, 0))
            sure += steps[-1] > 0 and result.placements["support"][0] >= 99.5
        far = sum(step > 1 for step in steps)
        print(f"| {title} | {steps.count(0)} | {steps.count(1)} | {far} | {sure} |")


def print_large():
    peaks = simulate_differentiation(300, 100_000, sampled_ancestors=0, seed=1000).peaks
    tree = ea.infer_tree(peaks.select(peaks.names[::2]), bootstrap=0)
    for count in (1, 100):
        began = time.process_time()
        table = ea.place(tree, peaks.select(peaks.names[1::2][:count])).placements
        right = (table["sample"].str.head(-2) == table["branch"]).sum()
        print(
            f"{count} on 301 cell types: {time.process_time() - began:.1f} s of CPU, {right} right"
        )


if __name__ == "__main__":
    parts = {
        "replicates": print_replicates,
        "ancestors": lambda: print_replicates(on_ancestors=True),
        "new": print_new,
        "large": print_large,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
