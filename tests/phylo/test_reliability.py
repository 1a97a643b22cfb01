import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.phylo.splits.batches import batch_columns
from epiarbor.phylo.splits.noise import noise_margins
from epiarbor.phylo.splits.reliability import SplitTests, branch_table
from epiarbor.phylo.support import Replicates
from simulated import noisy_copies
from tree_cases import newick


def by_side(tree, by_mask):
    return {"".join(tree.names_in(mask)): value for mask, value in by_mask.items()}


def test_the_table_names_each_test_that_a_split_failed():
    tree = newick("((a,b)100,((c,d)94,(e,f)100)100,((g,h)100,(i,j)100)100);")
    mask = {"".join(tree.names_in(each)): each for each in tree.split_masks().values()}
    tested = SplitTests(
        is_tested=True,
        depth_shares={mask["ef"]: 0.7, mask["gh"]: 0.75},
        noise_margins=dict.fromkeys(mask.values(), 0.1) | {mask["gh"]: 0.01},
        rival_supports={mask["gh"]: 95, mask["ij"]: 94},
        within_library=frozenset([mask["ghij"]]),
    )
    table = branch_table(tree, tested).filter(pl.col("size") > 1)
    assert {side: rest for side, *rest in table.select("samples", "reliable", "failed").rows()} == {
        "a, b": [True, None],
        "c, d": [False, "resampling"],
        "e, f": [False, "depth"],
        "g, h": [False, "noise, rival"],
        "i, j": [True, None],
        "c, d, e, f": [True, None],
        "g, h, i, j": [None, None],
    }
    assert branch_table(tree, SplitTests())["reliable"].is_null().all()


def test_distances_that_are_roots_of_summed_variances_have_no_margin():
    tree = newick("((a,b),c,(d,(e,f)));")
    variances = np.array([0.1, 0.1, 0.2, 0.5, 0.9, 1.0])
    values = np.sqrt(variances + variances[:, None]) * (1 - np.eye(6))
    assert set(noise_margins(ea.Distances(tree.names, values), {}, tree).values()) == {0}


def test_the_margin_of_a_quartet_is_that_of_its_squared_paths():
    tree = newick("((a:1,b:1):1,c:1,d:2);")
    across, within = 3**2 + 4**2, 2**2 + 3**2
    margins = noise_margins(ea.Distances(tree.names, tree.path_lengths()), {}, tree)
    assert by_side(tree, margins) == {"cd": round((across - within) / (across + within), 3)}


@pytest.fixture(scope="module")
def library(data):
    path = data / "peaks" / "roadmap" / "H3K4me3" / "E067-H3K4me3.narrowPeak.gz"
    table = pl.read_csv(path, separator="\t", has_header=False)
    return table.select(chrom=pl.nth(0), start=pl.nth(1), end=pl.nth(2), pvalue=pl.nth(7))


@pytest.mark.parametrize("method", ["gains", "nj"])
def test_the_noisy_copies_of_a_real_library_form_a_clade_that_is_not_reliable(library, method):
    copies = noisy_copies(library, [0.3] * 4 + [0.5] * 4, [0.5] * 8)
    table = ea.infer_tree(copies, method=method, bootstrap=100).tables["tree"]
    clade = table.row(by_predicate=pl.col("samples") == "copy5, copy6, copy7, copy8", named=True)
    assert clade["support"] >= 95
    assert "noise" in clade["failed"]
    assert not table["reliable"].any()


@pytest.mark.parametrize("columns", [[], ["pvalue"]])
def test_copies_that_differ_in_noise_and_depth_have_no_reliable_split(library, columns):
    copies = noisy_copies(library, np.linspace(0.1, 1, 8), np.linspace(0.8, 0.15, 8))
    copies = {name: peaks.drop(columns) for name, peaks in copies.items()}
    table = ea.infer_tree(copies, bootstrap=100).tables["tree"]
    assert table["support"].max() >= 95
    assert not table["reliable"].any()


def test_a_batch_is_flagged_where_it_parts_the_tree_or_draws_a_tissue_away():
    tree = newick("((a,b),(c,d),((e,f),(g,h)));")
    samples = pl.DataFrame(
        {
            "sample": [*"abcdefgh"],
            "cell_type": [*"abcdefgh"],
            "group": ["brain", "brain", "muscle", "gut", "heart", "heart", "muscle", "lung"],
            "lab": [*"11112222"],
            "donor": [*"xyxyxyxy"],
            "barcode": [*"stuvwxyz"],
        }
    )
    assert by_side(tree, batch_columns(tree, samples)) == {"efgh": "lab", "cd": "lab", "gh": "lab"}


def test_a_column_that_only_describes_the_cell_types_is_no_batch():
    tree = newick("((a,b),(c,d),((e,f),(g,h)));")
    tissue, state = np.repeat(["liver", "lung"], 4), np.tile(["young", "young", "old", "old"], 2)
    types = [f"{one}_{other}" for one, other in zip(tissue, state, strict=True)]
    columns = {"cell_type": types, "tissue": tissue, "control": [*"11223344"], "lab": [*"xxxxyyyy"]}
    samples = pl.DataFrame({"sample": [*"abcdefgh"], "group": None} | columns)
    assert set(batch_columns(tree, samples).values()) == {"lab"}


def test_a_known_split_is_supported_wherever_the_other_leaves_go():
    trees = ["((a,b),x,(c,d));", "((a,(b,x)),c,d);", "((a,x),b,(c,d));", "((a,c),x,(b,d));"]
    replicates = Replicates.from_trees([newick(text) for text in trees])
    assert replicates.supports_of([["a", "b"]], [*"abcd"]) == [75]
