import pytest

import epiarbor as ea
from annotation_cases import GTF, saved, tabbed
from epiarbor.io.genes.biotypes import gene_class

COLUMNS = ("chrom", "start", "end", "tss", "gene_name", "gene_class")
A_AND_B = [
    ("chr1", 100, 200, 100, "A", "protein_coding"),
    ("chr1", 900, 1100, 1099, "B", "protein_coding"),
]
FORMS = {
    "gencode.gtf": GTF,
    "ensembl.gff3": tabbed("""
        ##gff-version 3
        chr1|e|chromosome|1|5000|.|.|.|ID=chromosome:1
        ###
        chr1|e|gene|101|200|.|+|.|ID=gene:G1;Name=A;biotype=protein_coding;description=a [b%3Bc]
        chr1|e|mRNA|101|200|.|+|.|ID=transcript:T1;Parent=gene:G1
        ###
        chr1|e|gene|901|1100|.|-|.|ID=gene:G2;Name=B;biotype=protein_coding
        ##FASTA
        >chr1
        ACGT
    """),
    "grch37.gff3": tabbed("""
        chr1|e|processed_transcript|101|200|.|+|.|ID=gene:G1;Name=A;biotype=protein_coding
        chr1|e|processed_pseudogene|105|200|.|+|.|ID=transcript:T1;Parent=gene:G1;Name=A-001
        chr1|e|gene|901|1100|.|-|.|ID=G2;Parent=operon1;Name=B;biotype=protein_coding
    """),
    "untyped.gff3": tabbed("""
        chr1|m|gene|101|200|.|+|.|ID=G1;Name=A
        chr1|m|mRNA|101|200|.|+|.|ID=T1;Parent=G1
        chr1|m|CDS|101|200|.|+|0|Parent=T1,T1-Protein
        chr1|m|gene|901|1100|.|-|.|ID=G2;Name=B
        chr1|m|CDS|901|1100|.|-|0|Parent=G2
    """),
    "ucsc.gtf": tabbed("""
        chr1|u|exon|101|120|0.0|+|.|gene_id "A"; transcript_id "T1";
        chr1|u|CDS|171|180|0.0|+|0|gene_id "A"; transcript_id "T1";
        chr1|u|exon|150|200|0.0|+|.|gene_id "A"; transcript_id "T2";
        chr1|u|CDS|901|1100|0.0|-|0|gene_id "B"; transcript_id "T3";
    """),
    "transcripts.bed": tabbed("""
        chr1|900|1100|B|0|-|950|1000|0|1|200,|0,
        chr1|100|180|A|0|+|180|180|0|1|80,|0,
        chr1|150|200|A|0|+|160|190|0|1|50,|0,
    """),
    "table.csv": """symbol,chrom,start,end,strand,biotype
        A,chr1,100,200,1,protein_coding
        B,chr1,900,1100,-1,protein_coding
    """,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_genes(tmp_path, name):
    genes = ea.read_genes(saved(tmp_path, name, FORMS[name]))
    assert genes.table.select(COLUMNS).rows()[:2] == A_AND_B


def test_a_semicolon_in_a_name_is_kept(tmp_path):
    for attributes in ('gene_id "G"; note ""; gene_name "PIP1;3";', "ID=G;Name=PIP1%3B3"):
        path = saved(tmp_path, "g.gff", f"1\te\tgene\t1\t9\t.\t+\t.\t{attributes}\n")
        assert ea.read_genes(path).table["gene_id", "gene_name"].rows() == [("G", "PIP1;3")]


def test_distant_copies_stay_apart_but_a_pseudoautosomal_gene_counts_once(tmp_path):
    content = "1|0|9|Y_RNA\n1|900|909|Y_RNA\nX|5|9|ENSG01.1\nY|1|5|ENSG01.1_PAR_Y\nY|7|9|SRY"
    genes = ea.read_genes(saved(tmp_path, "g.bed", tabbed(content))).table
    assert genes["gene_id"].to_list() == ["Y_RNA", "Y_RNA", "ENSG01.1", "SRY"]


def test_errors_name_the_line_although_exons_are_skipped(tmp_path):
    with pytest.raises(ea.InputError, match="line 5: end"):
        ea.read_genes(saved(tmp_path, "g.gtf", GTF.replace("1600", "16")))
    with pytest.raises(ea.InputError, match=r"line 6: .*cut short"):
        ea.read_genes(saved(tmp_path, "g.gtf", GTF[:-5]))


@pytest.mark.parametrize(
    ("expected", "biotypes"),
    [
        ("protein_coding", "protein_coding"),
        ("lncRNA", "lncRNA lincRNA antisense antisense_RNA 3prime_overlapping_ncrna macro_lncRNA"),
        ("ncRNA", "miRNA snoRNA Mt_tRNA misc_RNA vault_RNA ribozyme"),
        ("pseudogene", "pseudogene rRNA_pseudogene IG_V_pseudogene unitary_pseudogene"),
        ("other", "IG_V_gene TEC artifact"),
    ],
)
def test_biotypes_old_and_new(expected, biotypes):
    assert {gene_class(biotype) for biotype in biotypes.split()} == {expected}


def test_gencode_19_has_its_published_counts(data):
    genes = ea.read_genes(data / "annotation_hg19" / "gencode.v19.genes.rebuilt.gtf.gz").table
    assert genes.height == 57_783 - 47
    assert dict(genes["gene_class"].value_counts().rows())["ncRNA"] == pytest.approx(8989, abs=10)


def test_exons_from_two_sources_make_one_transcript(tmp_path):
    row = 'chr1\t{}\texon\t{}\t{}\t.\t+\t.\tgene_id "A"; transcript_id "t";\n'
    (tmp_path / "x.gtf").write_text(
        row.format("ensembl", 100, 200) + row.format("havana", 500, 900)
    )
    assert ea.read_genes(tmp_path / "x.gtf").table.select("start", "end").rows() == [(99, 900)]
