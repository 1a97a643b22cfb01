"""A column's name or place only suggests a reading, and repeated keys are never averaged away."""

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from annotation_cases import saved, tabbed
from epiarbor.enrichment.matching import match_genes
from epiarbor.io.genes.expression import read_expression
from epiarbor.io.regions.members import read_members
from epiarbor.io.signal.missing import likely_codes
from epiarbor.runtime import ledger

BINS = 30
WIDE = pl.DataFrame({"chrom": "chr1", "start": np.arange(BINS) * 1000}).with_columns(
    end=pl.col("start") + 1000,
    **{name: np.random.default_rng(n).normal(size=BINS).round(3) for n, name in enumerate("abcd")},
)
PLACE = ["chrom", "start", "end"]
LONG = WIDE.unpivot(index=PLACE, variable_name="cell", value_name="RT")


@pytest.fixture
def cases(data, monkeypatch):
    return lambda name: monkeypatch.chdir(data.parent / "cases" / name)


def tracks_of(tmp_path, table, header=True, **options):
    table.write_csv(tmp_path / "t.tsv", separator="\t", include_header=header)
    return ea.read_tracks(tmp_path / "t.tsv", 1000, **options)


def numbered(column, **numbers):
    return pl.col(column).replace_strict(numbers)


@pytest.mark.parametrize(
    ("table", "names"),
    [
        (LONG, "a b c d"),
        (LONG.sort("start", "cell").select("cell", *PLACE, "RT").with_row_index(""), "a b c d"),
        (LONG.with_columns(numbered("cell", a=0, b=3, c=6, d=12)), "0 3 6 12"),
        (LONG.with_columns(numbered("cell", a=0.5, b=1.5, c=2.5, d=3.5)), "0.5 1.5 2.5 3.5"),
        (LONG.with_columns(depth=numbered("cell", a=7, b=8, c=9, d=5), lab=pl.lit("x")), "a b c d"),
        (
            LONG.with_columns(
                cell=numbered("cell", a="x", b="x", c="y", d="y"),
                replicate=numbered("cell", a=1, b=2, c=1, d=2),
            ),
            "x_1 x_2 y_1 y_2",
        ),
    ],
)
def test_a_long_table_gives_the_tracks_of_the_wide_one(tmp_path, table, names):
    for tracks in (tracks_of(tmp_path, table), ea.read_tracks(table, 1000)):
        assert tracks.names == tuple(names.split())
        np.testing.assert_array_equal(tracks.values, WIDE.drop(PLACE).to_numpy())


def test_a_long_table_has_its_column_of_values_chosen(tmp_path):
    tracks = tracks_of(tmp_path, LONG.with_columns(sd=pl.col("RT").abs()), columns=["RT"])
    assert tracks.names == ("a_RT", "b_RT", "c_RT", "d_RT")


def test_a_long_table_needs_no_header_and_no_common_bins(tmp_path):
    shift = numbered("cell", a=0, b=100, c=200, d=300)
    shifted = LONG.with_columns(pl.col("start", "end") + shift).select(*PLACE, "RT", "cell")
    tracks = tracks_of(tmp_path, shifted, header=False)
    assert tracks.names == tuple("abcd")
    np.testing.assert_array_equal(tracks.values[:BINS, 0], WIDE["a"])


@pytest.mark.parametrize("shift", [0, 100])
def test_tracks_joined_end_to_end_are_refused(tmp_path, shift):
    joined = LONG.with_columns(
        pl.col("start", "end") + shift * numbered("cell", a=0, b=1, c=2, d=3)
    )
    with pytest.raises(ea.InputError, match="several tracks"):
        tracks_of(tmp_path, joined.drop("cell"), header=False)


def test_sliding_windows_with_a_label_are_one_track(tmp_path):
    label = pl.when(pl.col("a") > 0).then(pl.lit("early")).otherwise(pl.lit("late"))
    windows = WIDE.select("chrom", "start", pl.col("end") + 9000, "a", label=label)
    assert len(tracks_of(tmp_path, windows).names) == 1


@pytest.mark.parametrize("name", ["Mid", "Length", "ID", "bin", "Strand", "mappability", "Index"])
def test_a_track_may_have_any_name(tmp_path, name):
    assert tracks_of(tmp_path, WIDE.rename({"b": name})).names == ("a", name, "c", "d")


def test_columns_that_repeat_the_place_are_no_tracks_under_any_name(tmp_path):
    table = WIDE.with_columns(middle=pl.col("start") + 500, bases=1000, Mid=pl.col("start") + 500)
    table = table.select(pl.int_range(BINS).mul(3).alias("V1"), pl.all())
    assert tracks_of(tmp_path, table).names == tuple("abcd")


@pytest.mark.parametrize("mark", [" ", "\N{NO-BREAK SPACE}", ","])
def test_marks_between_thousands_make_no_probes(tmp_path, mark):
    rows = WIDE["start", "end", "a"].rows()
    text = "".join(f"chr1\t{start:_}\t{end:_}\t{value}\n" for start, end, value in rows)
    tracks = ea.read_tracks(saved(tmp_path, "t.bedGraph", text.replace("_", mark)), 1000)
    np.testing.assert_array_equal(tracks.values.ravel(), WIDE["a"])


@pytest.mark.parametrize("code", [-999, -9999, 999, -99.99, -999.25, -100, -3.4e38, -32768])
def test_a_code_for_missing_data_is_no_timing(tmp_path, code):
    coded = WIDE.with_columns(WIDE["a"].clone().scatter([3, 9], code))
    tracks = tracks_of(tmp_path, coded)
    assert np.flatnonzero(np.isnan(tracks.values).any(axis=1)).tolist() == [3, 9]
    assert "--missing nan" in tracks.notes[0]


def test_measurements_are_not_taken_for_codes(tmp_path):
    random = np.random.default_rng(0)
    for values in (
        random.normal(size=999).clip(-2, 2),
        np.append(random.poisson(20, 999), 999),
        random.integers(-1, 2, 999),
        (random.normal(size=999) * 40).round().clip(-99, 99),
    ):
        assert likely_codes(pl.Series(values, dtype=pl.Float64)) == ()
    coded = WIDE.with_columns(WIDE["a"].clone().scatter(3, -999))
    assert tracks_of(tmp_path, coded, missing=float("nan")).values.min() == -999


@pytest.mark.parametrize(
    "content",
    [
        "gene|tissue|TPM\nA|x|6\nA|y|1\nB|x|2\nB|y|0",
        "sample|gene_id|value\nx|A|6\nx|B|2\ny|A|1\ny|B|0",
        "|tissue|donor|symbol|TPM\n1|x|d1|A|6\n2|x|d1|B|2\n3|y|d2|A|1\n4|y|d2|B|0",
        "transcript_id|gene_id|x|y\nt1|A|3|1\nt2|A|3|0\nt3|B|2|0",
        "gene|tx|cell|TPM\nA|t1|x|3\nA|t2|x|3\nB|t3|x|2\nA|t1|y|1\nA|t2|y|0\nB|t3|y|0",
        "|feature|x|y\n1|A|6|1\n2|B|2|0",
        "id|x|y|gene\n1|6|1|A\n2|2|0|B",
    ],
)
def test_expression_in_any_shape(tmp_path, content):
    expression = read_expression(saved(tmp_path, "e.tsv", content.replace("|", "\t")))
    assert expression.identifiers.to_list() == ["A", "B"]
    assert expression.values.to_dict(as_series=False) == {"x": [6, 2], "y": [1, 0]}


def test_expression_accounts_for_the_columns_that_are_no_samples(tmp_path):
    content = tabbed("gene|a|t|Length\nA|100.5|0.5|900\nB|5|NA|1200\nC|999|1|700\nD|15|1.5|80")
    with ledger.recording() as entries:
        expression = read_expression(saved(tmp_path, "e.tsv", content))
    assert expression.values.columns == ["a", "t"]
    assert entries[1].format.endswith("no samples: Length")


def test_genes_repeated_without_a_key_are_refused(tmp_path):
    with pytest.raises(ea.InputError, match="names each row's sample or transcript"):
        read_expression(saved(tmp_path, "e.tsv", tabbed("gene|TPM\nA|6\nA|1\nB|2\nB|0")))


def test_a_sample_may_be_named_like_a_description(tmp_path):
    content = tabbed("gene|X|Start|Length|width\nA|1.5|2.5|0.5|900\nB|3.5|0.1|7.25|1200")
    assert read_expression(saved(tmp_path, "e.tsv", content)).values.width == 3


@pytest.mark.parametrize(
    "content",
    [
        '"x"\n"1" "A"\n"2" "B"\n',
        '"","x"\n"17","A"\n"5","B"\n',
        ",0\n0,A\n1,B\n",
        "1\tA\n2\tB\n",
        "rank\thit\n1\tA\n2\tB\n",
        "id,hit\n1,A\n2,B\n",
        '"x"\n"A"\n"B"\n',
        ",p,fold,share,cluster,Gene\nA,0.1,2,0.5,1,A\nA1,0.1,2,0.5,2,A\nB,0.1,2,0.5,2,B\n",
    ],
)
def test_row_numbers_and_row_names_are_no_genes(tmp_path, content):
    members = read_members(saved(tmp_path, "l.txt", content), ["1", "2"])
    assert members.rows["identifier"].to_list() == ["A", "B"]


@pytest.mark.parametrize(
    "content", ["1\n2\n", '"","x"\n"1",1\n"2",2\n', "entrez\twt\tko\n1\t5\t9\n2\t5\t9\n"]
)
def test_small_entrez_ids_stay(tmp_path, content):
    members = read_members(saved(tmp_path, "l.txt", content), ["1", "2"])
    assert members.rows["identifier"].to_list() == ["1", "2"]


@pytest.mark.parametrize("locus", ["chr1-11-20", "chr1_11_20", "1:11..20", "chr1:11:20"])
def test_loci_in_any_spelling(locus):
    assert read_members([locus], ["chr1"]).rows["start", "end"].rows() == [(10, 20)]
    assert "identifier" in read_members(["KRTAP10-1", "NKX2-1"], ["chr1"]).rows


@pytest.mark.parametrize(
    "content",
    [
        "chr1|100|200|A|+\nchr1|900|1100|B|-",
        "chr1|100|200|+|A\nchr1|900|1100|-|B",
        "chr1|100|200|.|0|+|A\nchr1|900|1100|.|0|-|B",
        "chr1|100|200|ENSG01|A|1\nchr1|900|1100|ENSG02|B|-1",
        "7|1|101|200|+|A\n9|1|901|1100|-|B",
        "chrom|start|end|dir|what\nchr1|100|200|plus|A\nchr1|900|1100|minus|B",
        "A|NM_1|chr1|+|100|150|110|140\nA|NM_2|chr1|+|120|200|130|190\nB|NM_3|chr1|-|900|1100|900|950",
        "GeneID|Chr|Start|End|Strand\nA|1|101|120|+\nA|1|181|200|+\nB|1|901|1100|-",
        "Gene name|Gene end (bp)|Gene start (bp)|Chromosome/scaffold name|Strand\n"
        "A|200|101|1|1\nB|1100|901|1|-1",
        "1|x|mRNA|101|200|.|+|.|ID=A\n1|x|CDS|101|200|.|+|0|Parent=A\n1|x|mRNA|901|1100|.|-|.|ID=B",
    ],
)
def test_genes_in_any_layout(tmp_path, content):
    genes = ea.read_genes(saved(tmp_path, "g.txt", tabbed(content)))
    assert genes.table["gene_name", "tss"].rows() == [("A", 100), ("B", 1099)]


@pytest.mark.parametrize(
    "pattern", ["{id}.3|{name}", "{id}_{name}", "{name}_{id}", "{name} ({n})", "T{n}|{id}|{name}|9"]
)
def test_joined_identifiers_match(pattern):
    rows = [("1", n, n + 1, f"ENSG0{n}", name, str(n)) for n, name in ((7, "A_B"), (9, "C"))]
    columns = [*PLACE, "gene_id", "gene_name", "entrez_id"]
    genes = ea.read_genes(pl.DataFrame(rows, columns, orient="row"))
    names = [pattern.format(id=row[3], name=row[4], n=row[5]) for row in rows]
    pairs = match_genes(genes, pl.Series(names), "x").pairs
    assert dict(pairs.rows()) == dict(zip(names, (0, 1), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "c|from|to|c'|from'|to'|p\nchr1|10|20|chr1|50|60|0.1",
        "chrA|startA|endA|chrB|startB|endB\nchr1|10|20|chr1|50|60",
        "chrom1|start1|end1|strand1|chrom2|start2|end2\nchr1|10|20|+|chr1|50|60",
        "chr|start1|end1|start2|end2\nchr1|10|20|50|60",
        "chr1|s1|e1|chr2|s2|e2|cc\nchr1|10|20|chr1|50|60|3",
        ".|-1|-1|chr1|10|20\nchr1|50|60|.|-1|-1\nchr1|10|20|chr1|50|60",
    ],
)
def test_a_loop_has_two_ends_under_any_header(tmp_path, content):
    regions = ea.read_regions(saved(tmp_path, "loops.txt", tabbed(content)))
    assert sorted(regions.table.rows()) == [("chr1", 10, 20), ("chr1", 50, 60)]


def test_states_bed_is_numbered_by_its_scores(tmp_path):
    names = ["Early1", "Mid1", "Dyn1", "Early2"]
    rows = (f"1|{n}0|{n + 1}0|{name}|{n}|.|{n}0|{n + 1}0|0,0,0" for n, name in enumerate(names, 1))
    states = ea.read_segmentation(saved(tmp_path, "states.bed", tabbed("\n".join(rows)))).states
    assert states["state_name"].to_list() == names


@pytest.mark.parametrize(
    ("case", "members", "genes", "expected"),
    [
        ("gaf-synonyms", "symbols.txt", "sgd.gff3", (2, 1.0)),
        ("gaf-synonyms", "loci.txt", "refseq.gff3", (2, 1.0)),
        ("loci-not-recognised", "ssf.tsv", None, (3, 1.0)),
        ("loci-not-recognised", "regenie.txt", None, (3, 1.0)),
        ("marker-table-gene-column", "markers.csv", "genes.gff3", (3, 1.0)),
        ("row-numbers-as-entrez", "list.tsv", "genes.gff3", (3, 1.0)),
        ("row-numbers-as-entrez", "entrez_counts.tsv", "genes.gff3", (4, 1.5)),
        ("strand-not-in-column-6", "set.txt", "id_first.loc", (1, 2.0)),
    ],
)
def test_sets_of_other_programs(cases, case, members, genes, expected):
    cases(case)
    scores = ea.score("states.bed", members, genes=genes, shifts=19).tables["scores"]
    assert scores["members", "score"].row(0) == expected


def test_annotations_of_other_programs(cases):
    cases("gaf-synonyms")
    sets = ea.read_gene_sets("tair.gaf", "go.obo").annotations
    assert (
        match_genes(ea.read_genes("genes.gff3"), sets["identifier"], "", sets["symbol"]).matched
        == 8
    )
    cases("gene-files-refused")
    files = ("refGene_head.txt", "braker.gtf", "mrna_only.gff3", "biomart.txt", "saf.txt")
    assert [ea.read_genes(file).table.height for file in files] == [4, 3, 3, 4, 2]
    cases("format-specs")
    assert ea.read_genes("gencode44_par.gtf").table.height == 1
    assert ea.read_genes("implied_fasta.gff3").table.height == 1
    assert ea.read_genes("biomaRt.tsv").table["start"].to_list() == [6534511, 7661778]
    genes = ea.read_genes("blcap.gtf", "blcap_ids.tsv")
    assert match_genes(genes, read_expression("encode_rsem.tsv").identifiers, "").matched == 1
    assert (
        ea.expression_by_state("states.bed", "genes.bed", "rsem.isoforms.results")["mean"][0] == 100
    )
    cases("chromhmm-regions")
    assert ea.read_regions("dense_gap.bed").labels == ["1", "2", "4"]
    assert ea.read_regions("expanded.bed").table["end"].to_list() == [1000, 2000, 1, 2000]
    assert ea.read_segmentation("expanded.bed").runs["end"].to_list() == [1000, 2000]
    cases("repliscan-gff")
    assert ea.read_regions("segmentation.gff3").labels == ["ES", "LS", "MS"]
    assert ea.read_segmentation("segmentation.gff3").states.height == 3
