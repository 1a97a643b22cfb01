"""The figures of docs/timing-methods.md: switches, placements and smoothing of real data."""

import sys
from dataclasses import replace
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.timing.smoothing import smoothed
from harness import DATA

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from switch_cases import false_share_and_power, planted
from zone_cases import overlapping_share, read_known

HUMAN = DATA / "timing/human_50kb_hg19"
MOUSE = DATA / "timing/mouse_differentiation_mm9"
YEAST = DATA / "timing/yeast_knockouts"
LINES = [("A549", "A549encode"), ("H1650", "H1650rep"), ("T2P", "T2Prep")]
DESIGNS = {
    "no switches": {"share": 0},
    "2 against 2": {},
    "uncorrelated noise": {"rho": 0.0, "noise": 0.8},
    "3 against 4, longer correlation": {"cell_types": "AAABBBB", "rho": 0.95},
    "1 against 1, borrowing": {"cell_types": "ABCC", "size": 2.5},
    "a fifth of the genome": {"noise": 0.15, "share": 0.2, "size": 2},
}


def reported(tracks, between, **options):
    """The share of the bins in switches, and that of the bins which differ by more than 2."""
    bins = ea.find_switches(tracks, between, **options).bins
    large = bins.filter(pl.col("difference").abs() > 2)
    return f"{(bins['state'] != 2).mean():.1%} ({(large['state'] != 2).mean() or 0:.0%})"


def switches(lung):
    print("replicates:", [reported(lung, pair) for pair in LINES])
    one_lender = [reported(lung, a, columns=a + b) for a, b in permutations(LINES, 2)]
    print("replicates, one lender:", one_lender)
    pairs = list(combinations(LINES, 2))
    print("lines:", [reported(lung, (a[0], b[0])) for a, b in pairs])
    print("one track each:", [reported(lung, (a[0], b[0]), drop=(a[1], b[1])) for a, b in pairs])
    mouse = ea.read_tracks(MOUSE / "pseudobulk.tsv.gz", 80_000, groups=MOUSE / "groups.tsv")
    days = dict.fromkeys(mouse.cell_types)
    print("halves:", [reported(mouse, (f"{day}_1", f"{day}_2")) for day in days])
    print("d0 against d7:", reported(mouse, ("d0", "d7")))


def one_against_one(lung):
    def regions(*files):
        names = [file.name.split(".")[0] for file in files]
        return ea.find_switches(files, names).switches

    wild, mutants = (sorted(YEAST.glob(f"{name}_rep*")) for name in ("WT", "CTF19"))
    centromeres = read_known(YEAST / "centromeres.bed", "\t", 5000)
    found = [regions(*pair) for pair in product(wild, mutants)]
    shares = [overlapping_share(centromeres, each.filter(direction="later")) for each in found]
    print("ctf19, centromeres:", [round(share * centromeres.height) for share in shares])
    print("ctf19, regions:", [each.height for each in found])
    print("two wild types:", [regions(*pair).height for pair in combinations(wild, 2)])
    alone = [ea.find_switches(lung, pair, columns=pair).switches for pair in LINES]
    print("two human replicates:", [each.height for each in alone])


def simulated():
    for name, design in DESIGNS.items():
        outcomes = []
        for seed in range(100, 140):
            tracks, truth = planted(seed, **design)
            found = ea.find_switches(tracks, ("A", "B")).switches
            outcomes.append(false_share_and_power(tracks, truth, found))
        print("{}: {:.1%} false, {:.0%} found".format(name, *np.mean(outcomes, axis=0)))


def placements(lung):
    for held_out in [*([name] for name in lung.names), *LINES]:
        states = ea.infer_states(lung, 3, restarts=1, max_iter=5, drop=held_out)
        placed = ea.place(states, lung, columns=held_out).placements
        print(placed["sample", "nearest", "support", "outside_share"].rows())


def smoothing(lung):
    theirs, raw = lung.normalized(), ea.read_tracks(HUMAN / "raw/samples.tsv")
    raw = raw.where(np.isin(raw.positions, theirs.positions))
    raw = replace(raw, values=theirs.normalization.apply(raw.names, raw.values)[0])
    for span in (None, 300_000):
        print(span, np.nanstd(smoothed(raw, span).values - theirs.values, axis=0).round(3))


if __name__ == "__main__":
    profiles = ea.read_tracks(HUMAN / "samples.tsv")
    switches(profiles)
    one_against_one(profiles)
    simulated()
    placements(profiles)
    smoothing(profiles)
