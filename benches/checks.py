"""How often the checks find a flaw that is put into real data, and how often they cry wolf."""

from collections import Counter
from dataclasses import replace

import numpy as np

import epiarbor as ea
from epiarbor.data.checks.stage import check_study
from epiarbor.data.covariates import covariates
from epiarbor.data.matrix_values import Values
from harness import DATA

LINEAGES = DATA / "lineages"
STUDIES = (
    "brain",
    "stimulated_t_cells",
    "time_course_duplicates",
    "erythroid_counts",
    "mouse_blood",
)
# Not the seeds with which the checks were designed.
SEEDS = range(1000, 1010)


def none(reads, types, regions, rng):
    """One library keeps a twentieth of its reads, with noise: poor, but no flaw."""
    row = rng.integers(len(reads))
    reads[row] = rng.poisson(reads[row] / 20 * rng.lognormal(0, 0.3, reads.shape[1]))
    return []


def no_signal(reads, types, regions, rng):
    row, widths = rng.integers(len(reads)), (regions["end"] - regions["start"]).to_numpy()
    background = reads[row].mean() * widths / widths.mean()
    reads[row] = rng.poisson(background * rng.lognormal(0, 0.2, len(widths)))
    return [row]


def swapped(reads, types, regions, rng):
    one = rng.integers(len(reads))
    other = rng.choice(np.flatnonzero(types != types[one]))
    reads[[one, other]] = reads[[other, one]]
    return [one, other]


def same_library(reads, types, regions, rng):
    one, other = np.flatnonzero(types == rng.choice(types))[:2]
    reads[other] = rng.binomial(reads[one], 0.5)
    reads[one] -= reads[other]
    return [one, other]


def on_a_chromosome(regions, rng):
    return (regions["chrom"] == regions["chrom"][int(rng.integers(regions.height))]).to_numpy()


def missing(reads, types, regions, rng):
    row = rng.integers(len(reads))
    reads[row, on_a_chromosome(regions, rng)] = 0
    return [row]


def copy_number(reads, types, regions, rng):
    """A trisomy of one cell type."""
    rows = np.flatnonzero(types == rng.choice(types))
    reads[rows] = rng.binomial(reads[rows], (2 + on_a_chromosome(regions, rng)) / 3)
    return rows


def outcomes(matrix, flaw):
    """In how many trials the flawed libraries were all named, and in how many any other was."""
    tally, types = Counter(), matrix.samples["cell_type"].to_numpy()
    for seed in SEEDS:
        reads = matrix.values.array.astype(np.int64)
        rows = flaw(reads, types, matrix.regions, np.random.default_rng(seed))
        flawed = replace(matrix, values=Values(reads.astype(np.float32), "counts"))
        table = check_study(flawed, covariates=covariates(matrix.samples)).table
        named = set(table.select("sample", "finding").rows())
        wanted = {(matrix.names[row], flaw.__name__.replace("_", " ")) for row in rows}
        tally.update(found=wanted <= named, others=bool(named - wanted))
    return f"{tally['found'] if flaw is not none else '-'} / {tally['others']}"


if __name__ == "__main__":
    flaws = (none, no_signal, swapped, same_library, missing, copy_number)
    print("| Data |", *(f"{flaw.__name__.replace('_', ' ')} |" for flaw in flaws))
    print("|---|" + "--:|" * len(flaws))
    for name in STUDIES:
        folder = LINEAGES / name
        counts = ea.read_counts(folder / "counts.tsv.gz", groups=next(folder.glob("groups*"), None))
        matrix = ea.infer_tree(counts, bootstrap=0).matrix
        has_replicates = matrix.samples["cell_type"].is_duplicated().all()
        cells = (
            outcomes(matrix, flaw) if has_replicates or flaw not in flaws[2:4] else ""
            for flaw in flaws
        )
        print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)
