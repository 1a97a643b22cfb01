import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from count_cases import NAMES, small_counts
from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.phylo.placement import Reference
from epiarbor.phylo.rooting import cell_type_tree


@pytest.fixture(scope="module")
def brain(data):
    """A sixth of the regions, and the tree of two libraries of each cell type."""
    folder = data / "lineages" / "brain"
    counts = ea.read_counts(folder / "counts.tsv.gz", groups=folder / "groups.tsv")
    counts = counts.where(np.arange(counts.shape[1]) % 6 == 0)
    held_out = [name for name in counts.names if name.endswith("_3")]
    return counts.select(held_out), ea.infer_tree(counts, drop=held_out, bootstrap=0)


def test_held_out_counts_are_placed_with_their_cell_type_even_in_shifted_regions(brain):
    held_out, tree = brain
    table = held_out.to_polars()
    for given in (held_out, table.with_columns(pl.col("start", "end") + 60)):
        placed = ea.place(tree, given).placements
        assert placed["nearest"].str.head(-2).to_list() == placed["sample"].str.head(-2).to_list()


def test_fragments_are_counted_in_the_regions_of_the_tree(brain, tmp_path):
    held_out, tree = brain
    reads = held_out.select(["microglia_3"]).to_numpy()[0].astype(float)
    rows = np.random.default_rng(0).choice(len(reads), 60_000, p=reads / reads.sum())
    barcodes = pl.format("cell{}", pl.int_range(pl.len()) % 20)
    fragments = held_out.regions[rows].with_columns(barcode=barcodes)
    fragments.write_csv(tmp_path / "f.tsv", separator="\t", include_header=False)
    cells = fragments[:20].select("barcode", cluster=pl.lit("unknown"))
    placed = ea.place(tree, tmp_path / "f.tsv", cells=cells, group_by="cluster").placements
    assert placed["sample"].to_list() == ["unknown"]
    assert placed["nearest"][0].startswith("microglia")


def test_peaks_are_placed_on_counts_whose_regions_overlap():
    table = small_counts(regions=400).with_columns(pl.col("end") + 600)
    peaks = table.filter(pl.col("T_2") > 70).select("chrom", "start", end=pl.col("start") + 50)
    placed = ea.place(ea.infer_tree(table, bootstrap=0), {"new": peaks}).placements
    assert placed["nearest"].to_list() == [NAMES[3]]


def test_regions_in_which_nobody_counted_are_not_taken_for_closed(brain):
    held_out, tree = brain
    # A peak set from neurons lacks what is peculiar to the other cell types.
    neurons = held_out.select(name for name in held_out.names if name.startswith("neuron"))
    reads = neurons.to_numpy()[0]
    result = ea.place(tree, held_out.where(reads > np.quantile(reads, 0.7)))
    placed = result.placements
    assert placed["nearest"].str.head(-2).to_list() == placed["sample"].str.head(-2).to_list()
    assert not placed["resembles_nothing"].any()
    assert "only those were compared" in result.summary["notes"][0]


@pytest.mark.parametrize("regions", [2, 30])
def test_counts_in_a_few_regions_resemble_nothing(brain, regions):
    held_out, tree = brain
    few = held_out.where(np.arange(held_out.shape[1]) < regions)
    assert ea.place(tree, few).placements["resembles_nothing"].all()


def study_with_donors():
    """Simulated counts of four close cell types. Each has two of three donors, who differ more."""
    random = np.random.default_rng(0)
    types, donors = random.normal(0, 0.25, (4, 3000)), random.normal(0, 0.8, (3, 3000))
    shared, pairs = random.normal(6, 1.5, 3000), [(t, d) for t in range(4) for d in range(3)]
    table = {f"t{t}d{d}": random.poisson(np.exp2(shared + types[t] + donors[d])) for t, d in pairs}
    sheet = [{"sample": f"t{t}d{d}", "cell_type": f"t{t}", "person": f"d{d}"} for t, d in pairs]
    table = pl.DataFrame(table).with_columns(id=pl.format("r{}", pl.int_range(3000)))
    return ea.read_counts(table.select("id", pl.exclude("id")), groups=pl.DataFrame(sheet))


def test_the_trees_covariates_are_taken_out_of_old_and_new_libraries():
    counts, new = study_with_donors(), ["t0d0", "t1d1", "t2d2", "t3d0"]
    saved = open_tree(ea.infer_tree(counts, drop=new, bootstrap=0))
    tree, queries = cell_type_tree(saved.tree, saved.matrix), counts.select(new).on(saved.matrix)
    plain, adjusted = (
        Reference(tree, saved.matrix, columns).place(queries, 0) for columns in ([], ["person"])
    )
    assert adjusted["branch"].to_list() == ["t0", "t1", "t2", "t3"] != plain["branch"].to_list()
    assert adjusted["support"].min() > 95
