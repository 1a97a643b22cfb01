"""Whether a replicate that was left out of a real tree is placed at its own cell type."""

import polars as pl

import epiarbor as ea
from harness import DATA

LINEAGES = DATA / "lineages"
FIRST_AND_LAST = pl.col("cell_type").is_first_distinct(), pl.col("cell_type").is_last_distinct()


def studies():
    yield (
        "ENCODE cell lines, peaks",
        ea.read_peaks(DATA / "peaks/encode_h3k4me3_replicates/samples.tsv"),
    )
    yield "Erythroid stages, summits", ea.read_peaks(LINEAGES / "erythroid_summits/samples.tsv")
    for title, name in (("Brain, counts", "brain"), ("Immune atlas, calls", "immune_atlas")):
        folder = LINEAGES / name
        yield title, ea.read_counts(next(folder.glob("*.tsv.gz")), groups=folder / "groups.tsv")


def placed(study, is_known):
    """The tree has one library of each cell type, and all others are placed on it."""
    samples = study.samples.select("sample", "cell_type")
    tree = ea.infer_tree(study.select(samples.filter(is_known)["sample"].to_list()), bootstrap=0)
    new = study.select(samples.filter(~is_known)["sample"].to_list())
    return ea.place(tree, new).placements.join(samples, "sample")


if __name__ == "__main__":
    print("| Study | Placed | On its own branch | Nearest to its own type | Resembles nothing |")
    print("|---|--:|--:|--:|--:|")
    for title, study in studies():
        table = pl.concat(placed(study, is_known) for is_known in FIRST_AND_LAST)
        on_branch = (table["branch"] == table["cell_type"]).sum()
        nearest = (table["nearest_cell_type"] == table["cell_type"]).sum()
        strangers = table["resembles_nothing"].sum()
        print(f"| {title} | {table.height} | {on_branch} | {nearest} | {strangers} |", flush=True)
