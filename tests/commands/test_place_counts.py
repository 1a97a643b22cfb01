import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from count_cases import NAMES, small_counts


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
