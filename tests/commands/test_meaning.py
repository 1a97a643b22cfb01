import polars as pl
import pytest

import epiarbor as ea
from annotation_cases import saved


@pytest.fixture(scope="module")
def tree(data):
    """Erythroid stages on two chromosomes, of which one has a sequence."""
    counts = pl.read_csv(data / "lineages/erythroid_counts/counts.tsv.gz", separator="\t")
    stages = ("HSC", "MPP", "CMP", "MEP", "P3", "P4")
    chosen = counts.filter(pl.col("chrom").is_in(["chr20", "chr21"]))
    return ea.infer_tree(chosen.select("chrom", "start", "end", *stages))


@pytest.fixture(scope="module")
def result(data, chromosome_20, tree, jaspar):
    chromatin = data / "annotation_hg19/CpGIsland.hg19.bed.gz"
    options = {"regions": {"CpG": chromatin}, "unlabelled": ["CpG"], "motifs": jaspar}
    return ea.infer_ancestors(tree, "HSC", sequence=chromosome_20, **options)


def test_erythroid_gains_hold_gata_and_losses_pu1(result):
    motifs = result.tables["change_motifs"].sort("p_value")
    gained, lost = (motifs.filter(direction=it) for it in ("gained", "lost"))
    assert gained.filter(pl.col("factor").str.starts_with("GATA"))["q_value"].min() < 0.01
    assert lost.filter(pl.col("factor") == "Spi1")["q_value"].min() < 0.01
    assert any("left out of the tests for motifs" in note for note in result.summary["notes"])


def test_a_stored_result_redraws_and_writes_the_same_backgrounds(result, tmp_path):
    first = result.write(tmp_path / "first", report=False)
    loaded = ea.load(first)
    second = loaded.write(tmp_path / "second", report=False)
    backgrounds = sorted((first / "backgrounds").iterdir())
    assert backgrounds
    for path in backgrounds:
        assert path.read_bytes() == (second / "backgrounds" / path.name).read_bytes()
        own, matched = (
            {tuple(line.split("\t")[:3]) for line in it.read_text().splitlines()}
            for it in (first / "branches" / path.name, path)
        )
        assert own < matched
    for width in (89, 183):
        figure = loaded.plot("change_motifs", width_mm=width)
        assert any("-fold" in text.get_text() for text in figure.axes[-1].texts)
    assert loaded.plot("change_regions").axes


def test_inputs_that_do_not_fit_are_refused(tree, jaspar, tmp_path):
    for options, message in (
        ({"motifs": jaspar}, "--motifs needs --sequence"),
        ({"sequence": saved(tmp_path, "a.fa", ">7\nACGT\n")}, "no chromosome in common"),
        ({"sequence": saved(tmp_path, "b.fa", ">20\nACGT\n")}, "has the bases of no region"),
    ):
        with pytest.raises(ea.InputError, match=message):
            ea.infer_ancestors(tree, "HSC", **({"motifs": jaspar} | options))
