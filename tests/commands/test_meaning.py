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
    options["genes"] = data / "annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
    options["gene_sets"] = {"mine": ["RUNX1", "ERG", "ETS2", "CEBPB", "HCK", "BPI", "ITGB2"]}
    return ea.infer_ancestors(tree, "HSC", series=True, sequence=chromosome_20, **options)


def test_erythroid_gains_hold_gata_and_losses_pu1(result):
    motifs = result.tables["change_motifs"].sort("p_value")
    gained, lost = (motifs.filter(direction=it) for it in ("gained", "lost"))
    assert gained.filter(pl.col("factor").str.starts_with("GATA"))["q_value"].min() < 0.01
    assert lost.filter(pl.col("factor") == "Spi1")["q_value"].min() < 0.01
    assert any("left out of the tests for motifs" in note for note in result.summary["notes"])


def test_gata_becomes_active_and_pu1_inactive_along_the_series(result):
    activity = result.tables["motif_activity"]
    assert activity.columns[:3] == ["node", "motif", "activity"]
    first, last = (activity.filter(node=node).sort("activity") for node in ("HSC", "P4"))
    assert "GATA" in last["factor"][-1].upper()
    assert "Spi1" in first["group_label"][-1]


def test_genes_are_those_of_the_changes_and_sets_name_them(result):
    changes, genes = result.tables["changes"], result.tables["change_genes"]
    key = ["node", "direction", "gene_name"]
    assert genes.columns[:3] == key
    assert (
        genes.select(*key, "regions").sort(key).rows()
        == changes.group_by(key).len().sort(key).rows()
    )
    sets = result.tables["change_gene_sets"].filter(pl.col("genes") > 0)
    assert sets.height
    for node, direction, count, names in sets["node", "direction", "genes", "gene_names"].rows():
        own = genes.filter(node=node, direction=direction)["gene_name"]
        assert names.split(", ") == [name for name in own if name in names.split(", ")]
        assert len(names.split(", ")) == count


def test_a_genes_figure_has_its_regions_levels_and_changes(result):
    axes = result.plot_gene("runx1").axes[1]
    is_own = (result.tables["strata"]["gene_name"] == "RUNX1").fill_null(False).to_numpy()
    assert sorted(axes.images[0].get_array().ravel()) == sorted(
        result.history.levels[:, is_own].ravel()
    )
    changes = result.tables["changes"].filter(gene_name="RUNX1")
    assert sum(len(line.get_xdata()) for line in axes.lines) == changes.height > 0
    with pytest.raises(ea.InputError, match="Did you mean RUNX1"):
        result.plot_gene("RUNX11")


def test_expression_decides_which_factor_leads_its_group(data, tree, chromosome_20, jaspar):
    genes = data / "annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
    names = ["GATA1", "GATA2", "GATA3", "GATA4", "GATA5", "GATA6", "TRPS1", "TAL1"]
    levels = [50.0 * (name == "GATA2") for name in names]
    expression = pl.DataFrame({"gene": names, "P4_rep1": levels})
    options = {"sequence": chromosome_20, "motifs": jaspar, "genes": genes}
    found = ea.infer_ancestors(tree, "HSC", series=True, expression=expression, **options)
    gata = (
        found.tables["change_motifs"].filter(direction="gained", factor="GATA6").drop_nulls("group")
    )
    assert gata.height
    assert not gata["factor_present"].any()
    assert gata["group_label"].str.starts_with("GATA2").all()


def test_one_chromosome_of_another_assembly_is_refused(data, chromosome_20, jaspar):
    counts = pl.read_csv(data / "lineages/brain/counts.tsv.gz", separator="\t").gather_every(10)
    with pytest.raises(ea.InputError, match=r"another assembly.*the lengths of hg19"):
        ea.infer_ancestors(
            ea.infer_tree(counts, bootstrap=0),
            counts.columns[-1],
            sequence=chromosome_20,
            motifs=jaspar,
        )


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
