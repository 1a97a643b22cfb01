"""How much uneven depth changes a tree, and how often well-supported splits are right."""

import numpy as np

import epiarbor as ea
from harness import DATA
from simulated import made_shallow, random_tree, simulated_matrix

# Not the seeds with which the method's constants were chosen.
SEEDS = range(1000, 1020)
VARIANTS = {"the paper's": {"depth": "raw"}, "nj": {"method": "nj"}, "gains": {}}


def depth_experiment():
    print(
        "| Mark | Method | Splits changed | Changed splits | at 95 or more | drawn as reliable "
        "| Largest pure subtrees |"
    )
    print("|---|---|--:|--:|--:|--:|---|")
    for mark in ("H3K4me3", "H3K27me3"):
        peaks = ea.read_peaks(DATA / "peaks" / "roadmap" / "samples.tsv", mark)
        for name, options in VARIANTS.items():
            whole = ea.infer_tree(peaks, **options)
            kept, changed = set(whole.tree.split_masks().values()), []
            for seed in SEEDS:
                cut = ea.infer_tree(made_shallow(peaks, seed), **options)
                nodes = [node for node, mask in cut.tree.split_masks().items() if mask not in kept]
                changed += cut.tables["tree"][nodes].select("support", "reliable").rows()
            groups = whole.tables["groups"].filter(whole.tables["groups"]["libraries"] > 1)
            cells = (
                f"{len(changed) / len(kept) / len(SEEDS):.0%}",
                len(changed),
                sum(support >= 95 for support, _ in changed),
                sum(bool(reliable) for _, reliable in changed),
                ", ".join(f"{group} {largest}" for group, _, largest, _ in groups.rows()),
            )
            print("|", " | ".join(map(str, (mark, name, *cells))), "|", flush=True)


def support_experiment():
    print("| Correlated regions in a run | Resampled | Splits at 95 or more | Right |")
    print("|--:|---|--:|--:|")
    for run in (1, 25, 100):
        right = {"blocks": [], "scattered regions": []}
        for seed, inner_scale in enumerate(np.geomspace(0.02, 0.5, 200)):
            truth = random_tree(20, seed, inner_scale)
            matrix = simulated_matrix(truth, 50_000, 0.1, seed, run)
            order = np.random.default_rng(seed).permutation(matrix.n_regions)
            scattered = ea.PeakMatrix.from_numpy(matrix.to_numpy()[:, order], matrix.names)
            true_splits = set(truth.split_masks().values())
            for found, each in zip(right.values(), (matrix, scattered), strict=True):
                tree = ea.bootstrap(each, seed=seed)
                found += [
                    mask in true_splits
                    for node, mask in tree.split_masks().items()
                    if tree.supports[node] >= 95
                ]
        for name, found in right.items():
            print(f"| {run} | {name} | {len(found):,} | {np.mean(found):.1%} |", flush=True)


if __name__ == "__main__":
    depth_experiment()
    print()
    support_experiment()
