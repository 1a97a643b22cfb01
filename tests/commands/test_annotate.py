from pathlib import Path

import pytest
from scipy.stats import spearmanr

import epiarbor as ea
from annotation_cases import TWO_STATES

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_papers_trends_appear_on_real_data(data):
    sheet, folder = data / "timing" / "human_50kb_hg19" / "samples.tsv", data / "annotation_hg19"
    tables = ea.annotate(
        ea.infer_states(sheet, genome="hg19", restarts=1),
        regions={
            "lads": folder / "laminB1lads.hg19.bed.gz",
            "subcompartments": folder / "GSE63525_GM12878_subcompartments.bed.gz",
            "domains": folder / "GSE63525_GM12878_Arrowhead_domainlist.txt.gz",
        },
        genes=folder / "gencode.v10.genes.gtf.gz",
        expression=folder / "57epigenomes.RPKM.pc.gz",
        signals={"gc": folder / "gc_hg19_50kb.wig.gz"},
        shifts=100,
    ).tables
    for label, ends in (("lads", (0.02, 0.62)), ("A1", (0.68, 0.0)), ("B3", (0.01, 0.54))):
        shares = tables["overlaps"].filter(label=label)["fraction_of_state"]
        assert (shares[0], shares[-1]) == pytest.approx(ends, abs=0.08)
    for falling in (
        tables["gene_density"]["fraction_of_bins"],
        tables["gene_types"].filter(gene_class="protein_coding")["fraction_of_genes"],
        tables["expression"].filter(sample="E003")["log10_mean"],
        tables["signals"]["mean"],
    ):
        assert spearmanr(range(15), falling).statistic < -0.85
    assert tables["signals"]["mean"].is_between(0.35, 0.5).all()


@pytest.mark.parametrize("option", ["regions", "signals"])
def test_inputs_without_names_are_explained(option):
    with pytest.raises(ea.InputError, match="dictionary"):
        ea.annotate(TWO_STATES, **{option: TWO_STATES})


def test_folders_of_the_first_format_still_open():
    assert ea.load(FIXTURES / "annotate").tables["overlaps"]["overlap_bp"].to_list() == [100, 500]
    assert ea.load(FIXTURES / "score").comparison["difference"].to_list() == [-0.75]
