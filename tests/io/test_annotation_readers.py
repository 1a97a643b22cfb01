"""Regions, expression tables, sets to score and sequence; and every reader under damage."""

import os
import random

import pytest

import epiarbor as ea
from annotation_cases import GTF, OBO, TWO_STATES, frame, gaf, saved, tabbed
from epiarbor.io.genes.expression import read_expression
from epiarbor.io.regions.members import read_members


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["10_Txn", "2_Weak"] * 30, ["2_Weak", "10_Txn"]),
        (["A1", "B2", "C"], ["A1", "B2", "C"]),
        (["1", "2", "3"] * 2, ["1", "2", "3"]),
        (["peak_1", "peak_2", "peak_3"], []),
        ([f"x{number}" for number in range(50)], []),
        (["0", "1000"] * 30, []),
        (["."] * 30, []),
    ],
)
def test_only_categories_become_labels(names, labels):
    rows = [("1", place, place + 1, name) for place, name in enumerate(names)]
    regions = ea.read_regions(frame(*rows))
    assert regions.labels == labels
    assert not labels or regions.table["label"].to_list() == names


@pytest.mark.parametrize(
    ("header", "rest"),
    [
        ("", "255,255,0"),
        ("chr1|x1|x2|chr2|y1|y2|color\n", "255,255,0"),
        ("#chr1|x1|x2|chr2|y1|y2|name|score\n# juicer_tools version 2.13.06\n", ".|."),
    ],
)
def test_a_domain_counts_once_and_a_loop_has_two_ends(tmp_path, header, rest):
    pairs = ("1|10|90|1|10|90", "2|20|40|2|70|80", "2|20|40|X|5|9")
    path = saved(tmp_path, "d.txt", tabbed(header + "".join(f"{it}|{rest}\n" for it in pairs)))
    expected = [("1", 10, 90), ("2", 20, 40), ("2", 70, 80), ("X", 5, 9)]
    assert ea.read_regions(path).table.rows() == expected
    assert read_members(path, ["chr1"]).rows.rows() == expected


@pytest.mark.parametrize(
    "content",
    [
        "gene_id\t001\tNA\nA\t1.5\t2\t\nB\t0\tNA\t\n",
        "001\tNA\tgene_id\n1.5\t2\tA\n0\tNA\tB\n",
        '"","001","NA"\n"A",1.5,2\n"B",0,NA\n',
        "Gene expression in two samples\n\nlocus;001 ;NA\nA;1,5;2\nB;0;\n".replace(
            "locus", "symbol"
        ),
        "#1.2\n2\t2\nName\tDescription\t001\tNA\nA\ta\t1.5\t2\nB\tb\t0\tNA\n",
        "#1.2\t\t\n2\t2\t\nNAME\tDescription\t001\tNA\nA\tna\t1.5\t2\nB\tna\t0\tNA\n",
        "#1.3\n2\t2\t1\t1\nid\trank\t001\tNA\nage\tna\t40\t61\nA\t7\t1.5\t2\nB\t8\t0\tNA\n",
        'Title\n"#1.3"\n"2","2","1","1"\n,,\nid,rank,001,NA\nage,na,4,6\nA,7,1.5,2\nB,8,0,NA\n',
        "Geneid\tChr\tStart\tLength\t001\tNA\nA\t1\t5\t9\t1.5\t2\nB\t1\t7\t9\t0\tNA\nB\t1\t7\t9\t0\tNA\n",
    ],
)
def test_expression_tables_as_programs_write_them(tmp_path, content):
    expression = read_expression(saved(tmp_path, "e.txt", content))
    assert expression.identifiers.to_list() == ["A", "B"]
    assert expression.values.to_dict(as_series=False) == {"001": [1.5, 0], "NA": [2, None]}


def test_a_gct_file_keeps_its_line_numbers_and_must_be_whole(tmp_path):
    content = tabbed("#1.3\n2|1|0|1\nid|s\nsex|f\nA|1\nB|-1")
    with pytest.raises(ea.InputError, match=r"line 6: .*logarithms"):
        read_expression(saved(tmp_path, "e.gct", content))
    with pytest.raises(ea.InputError, match="line 2: announces 2 genes, but the file has 1"):
        read_expression(saved(tmp_path, "e.gct", content.removesuffix("B\t-1\n")))


def test_salmon_gives_its_tpm_and_logarithms_are_refused(tmp_path):
    salmon = tabbed("Name|Length|EffectiveLength|TPM|NumReads\nA|9|8|1.5|70")
    assert read_expression(saved(tmp_path, "quant.sf", salmon)).values.rows() == [(1.5,)]
    with pytest.raises(ea.InputError, match=r"line 3: .*logarithms"):
        read_expression(saved(tmp_path, "e.tsv", "gene\ts\nA\t1\nB\t-0.5\n"))


@pytest.mark.parametrize(
    "content",
    [
        "A\nB\nNA\n",
        "\ufeffgene\r\nA\r\n\r\nB \r\nNA\r\nA\r\n",
        "A, B,\nNA\n",
        "A B NA",
        "A\t10\t20\nB\t1\t2\nNA\t3\t4\n",
        'Top hits\n"","symbol","logFC"\n"1","A",2.1\n"2","B",-1\n"3","NA",3\n',
    ],
)
def test_gene_lists_as_people_write_them(tmp_path, content):
    members = read_members(saved(tmp_path, "l.txt", content), ["chr1"])
    assert members.rows.rows() == [("A",), ("B",), ("NA",)]


@pytest.mark.parametrize(
    "content",
    [
        "chr1\t9\t10\nchr2\t19\t19\n",
        "chr1:10\nchr2:20-20\n",
        "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\nchr1\t10\trs1\nchr2\t20\trs2\n",
        "CHR_ID\tCHR_POS\tSNPS\nchr1;chr2\t10;20\trs1; rs2\n\t\trs3\n",
    ],
)
def test_positions_count_from_one_except_in_bed(tmp_path, content):
    members = read_members(saved(tmp_path, "l.txt", content), ["chr1"])
    assert members.rows.rows() == [("chr1", 9, 10), ("chr2", 19, 20)]


@pytest.mark.parametrize("rest", ["chr1:10-90|10|40", "chr1_10|10|40", "chr1.0|500|3.25"])
def test_a_name_after_the_chromosome_and_two_numbers_are_no_second_end(tmp_path, rest):
    path = saved(tmp_path, "x.bed", tabbed(f"chr1|10|90|{rest}\n"))
    assert read_members(path, ["chr1"]).rows.rows() == [("chr1", 10, 90)]


def test_a_position_with_two_commas_is_no_row_of_three_fields(tmp_path):
    path = saved(tmp_path, "l.txt", "chr1:1,000,000\nchr2:5-9\n")
    assert read_members(path, ["chr1"]).rows.rows() == [("chr1", 999_999, 10**6), ("chr2", 4, 9)]


@pytest.mark.parametrize("form", ["{}\n{}\n", "{},{}\n", 'name\n"{}"\n"{}"\n'])
def test_loci_may_have_a_browsers_commas(tmp_path, form):
    path = saved(tmp_path, "l.txt", form.format("chr1:1,001-1,200,000", "2:300"))
    assert read_members(path, ["chr1"]).rows.rows() == [("chr1", 1000, 1_200_000), ("2", 299, 300)]


PIECES = [*"\t\n ,;:!#\"'=>-.09é\\[]{}", "[Term]", "NA", "1e99", "9" * 30, "\n\n", "inf", "GO:1"]


def damaged(content, chance):
    """The content after a few cuts, insertions, and repeated or swapped lines."""
    for _ in range(chance.randint(1, 3)):
        place, lines = chance.randrange(len(content) + 1), content.splitlines(True) or [""]
        content = chance.choice(
            [
                content[:place],
                content[:place] + content[place + chance.randint(1, 12) :],
                content[:place] + chance.choice(PIECES) + content[place:],
                content[:place] + chance.choice(PIECES) + content[place + 1 :],
                "".join(chance.choices(lines, k=len(lines))),
            ]
        )
    return content


GAF = gaf(
    ("U", "P1", "A", "", "GO:3"), ("NCBIGene", "2", "B", "NOT", "GO:2"), ("U", "P", "B", "", "GO:4")
)
# What to damage, and the call that takes it as far as a result.
TARGETS = {
    "obo": (
        OBO,
        lambda path, ok: ea.gene_set_scores(
            TWO_STATES, ok["genes"], ea.read_gene_sets(ok["gaf"], path)
        ),
    ),
    "gaf": (
        GAF,
        lambda path, ok: ea.gene_set_enrichment(
            TWO_STATES, ok["genes"], ea.read_gene_sets(path, ok["obo"])
        ),
    ),
    "gene2go": (
        "9606\t1\tGO:3\tIDA\t-\tpart\t-\tProcess\n" * 2,
        lambda path, ok: ea.read_gene_sets(path, ok["obo"]),
    ),
    "gmt": (
        "S\tna\tA\tB\nT\tx\tB\tC1orf2\n",
        lambda path, ok: ea.gene_set_scores(TWO_STATES, ok["genes"], path),
    ),
    "gtf": (GTF, lambda path, ok: ea.gene_types(TWO_STATES, path)),
    "gff3": (
        tabbed("1|e|gene|1|9|.|+|.|ID=g%3B\n1|e|mRNA|1|9|.|+|.|ID=t;Parent=g%3B\n" * 2)
        + tabbed("1|e|CDS|1|9|.|+|0|Parent=t"),
        lambda path, ok: ea.gene_states(TWO_STATES, path),
    ),
    "ids": (
        "entrez,symbol,ensembl\n1,A,ENSG01\n2,B,\n",
        lambda path, ok: ea.score(TWO_STATES, ["1"], genes=ok["genes"], gene_ids=path),
    ),
    "regions": (
        "1\t5\t90\tA\n2\t5\t9\tB\n1\t0\t1500\tA\n",
        lambda path, ok: ea.region_overlaps(TWO_STATES, {"x": path}, 9),
    ),
    "states": (
        "1\t0\t50\tE1\n1\t50\t90\tE2\n2\t0\t9\tE1\n",
        lambda path, ok: ea.score(path, frame(("1", 0, 60)), shifts=9),
    ),
    "expression": (
        "gene\ts\tt\nA\t1\t2.5\nB\t0\tNA\n",
        lambda path, ok: ea.expression_by_state(TWO_STATES, ok["genes"], path),
    ),
    "gct": (
        "#1.3\n2\t1\t1\t1\nid\tx\ts\nsex\tna\tf\nA\t1\t2.5\nB\t0\t1\n",
        lambda path, ok: ea.expression_by_state(TWO_STATES, ok["genes"], path),
    ),
    "bedpe": (
        "1\t5\t90\t1\t500\t1500\tA\n2\t5\t9\t2\t5\t9\tB\n",
        lambda path, ok: ea.region_overlaps(TWO_STATES, {"x": path}, 9),
    ),
    "loci": ("1:5-1,500\n2:7\n1:9\n", lambda path, ok: ea.score(TWO_STATES, path, shifts=9)),
    "list": (
        "gene,trait\nA,x\nB,y\nC,y\n",
        lambda path, ok: ea.score(TWO_STATES, path, ["A"], genes=ok["genes"]),
    ),
    "snps": (
        "chr\tpos\ttrait\n1\t5\tx\n1;2\t1500;7\ty\n",
        lambda path, ok: ea.score(TWO_STATES, path, shifts=9),
    ),
    "fasta": (
        ">1 x\nACGTNNacgt\nAAT\n>2\nGG\n",
        lambda path, ok: ea.base_composition(TWO_STATES, path),
    ),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_damaged_file_gives_a_result_or_an_input_error(tmp_path, kind):
    content, call = TARGETS[kind]
    intact = {
        "genes": ea.read_genes(saved(tmp_path, "g.gtf", GTF)),
        "obo": saved(tmp_path, "go.obo", OBO),
        "gaf": saved(tmp_path, "a.gaf", GAF),
    }
    call(saved(tmp_path, "input", content), intact)
    refused = 0
    for seed in range(int(os.environ.get("EPIARBOR_FUZZ_CASES", 40))):
        case = damaged(content, random.Random(seed))
        try:
            call(saved(tmp_path, "input", case), intact)
        except ea.InputError:
            refused += 1
        except BaseException as error:
            error.add_note(f"seed {seed}: {case!r}")
            raise
    assert refused
