import pytest

import epiarbor as ea
from annotation_cases import OBO, gaf, saved, tabbed
from epiarbor.io.genes.ontology import read_ontology


def pairs(sets):
    terms = sets.terms["term"].gather(sets.annotations["term_row"])
    return sorted(zip(terms, sets.annotations["identifier"], strict=True))


@pytest.fixture
def obo(tmp_path):
    return saved(tmp_path, "go.obo", OBO)


def test_an_ontology_keeps_is_a_and_part_of_alone(obo):
    ontology = read_ontology(obo)
    assert ontology.parents.rows() == [("GO:2", "GO:1"), ("GO:3", "GO:2")]
    assert ontology.terms["name"].to_list() == ["root", "child: with a colon", "part", "regulator"]


def test_escapes_in_a_name_are_undone(tmp_path):
    path = saved(tmp_path, "go.obo", OBO.replace("name: root", r"name: a\Wb \! \{c\} \\n"))
    assert read_ontology(path).terms["name"][0] == r"a b ! {c} \n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OBO.replace("id: GO:3\n", ""), "line 15: the term has no id"),
        (OBO.replace("name: part", "id: GO:9"), "line 17: the term has a second id"),
        (OBO.replace("name: part", "na"), "line 17: expected `tag: value`"),
        (OBO.replace("is_a: GO:1", "is_a: GO:7"), "line 13: the parent GO:7 is not in the file"),
        ("a\tb\n", "not an OBO"),
    ],
)
def test_a_broken_ontology_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(ea.InputError, match=message):
        read_ontology(saved(tmp_path, "go.obo", content))


def test_gaf_drops_not_rows_and_resolves_other_ids(tmp_path, obo):
    first = gaf(
        ("UniProtKB", "P1", "A", "enables", "GO:20"),
        ("UniProtKB", "P1", "A", "NOT|enables", "GO:3"),
    )
    second = gaf(
        ("RGD", "7", "B", "", "GO:5"),
        ("NCBIGene", "8", "C", "", "GO:1"),
        ("X", "9", "D", "", "GO:6"),
    )
    for content in (first + second, (first + second).replace("\t\t\n", "\r\n")):
        sets = ea.read_gene_sets(saved(tmp_path, "a.gaf", content), obo)
        assert pairs(sets) == [("GO:1", "8"), ("GO:2", "P1"), ("GO:4", "RGD:7")]
        assert sets.unknown_terms == 1


def test_a_cut_gaf_and_one_without_its_ontology_are_refused(tmp_path, obo):
    content = gaf(("U", "P1", "A", "", "GO:1"), ("U", "P2", "B", "", "GO:2"))
    with pytest.raises(ea.InputError, match="--ontology"):
        ea.read_gene_sets(saved(tmp_path, "a.gaf", content))
    with pytest.raises(ea.InputError, match="line 4"):
        ea.read_gene_sets(saved(tmp_path, "a.gaf", content[:-45]), obo)


def test_gene2go_drops_not_rows(tmp_path, obo):
    content = """
        #tax_id|GeneID|GO_ID|Evidence|Qualifier|GO_term|PubMed|Category
        9606|1|GO:3|IDA|involved_in|part|-|Process
        9606|2|GO:3|IDA|NOT involved_in|part|-|Process
    """
    assert pairs(ea.read_gene_sets(saved(tmp_path, "gene2go", tabbed(content)), obo)) == [
        ("GO:3", "1")
    ]


@pytest.mark.parametrize(
    "content",
    [
        "S1\tna\tA\tB\nS 2\tabout it\tNA\n",
        "\ufeffMy sets\r\nS1\thttp://x\tB,1.0\tA,1.0\t\t\r\n\r\nS 2\tabout it\tNA\t\t\t\r\n",
        'S1,,A,B\n"S 2","about it",NA,\nS1,,B,A\n',
    ],
)
def test_gmt_as_people_save_it(tmp_path, content):
    sets = ea.read_gene_sets(saved(tmp_path, "s.gmt", content))
    assert pairs(sets) == [("S 2", "NA"), ("S1", "A"), ("S1", "B")]
    assert sets.terms["name"].to_list() == ["about it", "S1"]


def test_two_sets_of_one_name_are_refused(tmp_path):
    with pytest.raises(ea.InputError, match="line 2: the set 'S'"):
        ea.read_gene_sets(saved(tmp_path, "s.gmt", "S\tna\tA\nS\tna\tB\n"))


def test_original_go_files_load(data):
    ontology = data / "go" / "go.rebuilt.obo.gz"
    assert read_ontology(ontology).terms.height == 43_558
    for name, rows in (("goa_human_head.gaf", 10), ("uniprot_human_excerpt.gaf", 231)):
        assert ea.read_gene_sets(data / "go" / name, ontology).annotations.height == rows
