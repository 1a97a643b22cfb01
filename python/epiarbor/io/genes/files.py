"""Reads genes from GTF, GFF3, BED or a table."""

from dataclasses import dataclass, replace

import polars as pl

from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.overlaps import chromosome_names, with_one_spelling
from epiarbor.io.genes.biotypes import GENE_CLASSES, gene_class
from epiarbor.io.genes.gene_ids import gene_key, read_gene_ids
from epiarbor.io.genes.gene_tables import open_genes, table_genes
from epiarbor.io.genes.gff import NAMING, gff_genes, read_gene_text
from epiarbor.io.tables.reader import TableLike, is_path
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_LONGEST_INTRON = 1_500_000


@dataclass(frozen=True, repr=False, eq=False)
class Genes:
    """A gene annotation.

    Example:
        >>> rows = {"chrom": "1", "start": [10], "end": [50], "name": "A", "strand": "+"}
        >>> ea.read_genes(pl.DataFrame(rows)).table["tss"].to_list()
        [10]
    """

    table: pl.DataFrame
    """A row for each gene, in genome order: `chrom`, `start`, `end`, `strand`, `tss` (0-based),
    `gene_id`, `gene_name`, `entrez_id`, `biotype` and `gene_class`."""
    name: str
    ids: pl.DataFrame | None = None
    """A table that maps `entrez`, `symbol` and `ensembl` ids to each other."""
    aliases: pl.Series | None = None
    """For each row, the gene's other names and ids, parted by commas."""
    entries: tuple[ledger.Entry, ...] = ()
    """How the files were read, for the account of an analysis that is given these genes."""

    def __repr__(self) -> str:
        return f"Genes({self.table.height:,} from {self.name})"

    @property
    def is_coding(self) -> pl.Expr:
        """Selects the protein-coding genes, or all genes if the file does not say which are."""
        untyped = self.table["biotype"].null_count() == self.table.height
        return (pl.col("gene_class") == "protein_coding") | untyped


GenesLike = Genes | TableLike


def read_genes(source: GenesLike, ids: TableLike | None = None) -> Genes:
    """Reads a gene annotation. Transcripts and exons are joined into genes.

    Args:
        source: A GTF, a GFF3, a BED with names, a table from UCSC or BioMart, a SAF, or a frame.
        ids: A table of Entrez ids, symbols and Ensembl ids, through which other files match.

    Returns:
        The genes. Their `table` has `chrom`, `start`, `end`, `strand`, `tss` (all counted from 0),
        `gene_id`, `gene_name`, `entrez_id`, `biotype` and `gene_class`.

    Raises:
        InputError: If a row is broken, or the file holds no genes.

    Example:
        >>> rows = {"chrom": ["1"], "start": [10], "end": [50], "name": ["A"], "strand": ["-"]}
        >>> ea.read_genes(pl.DataFrame(rows)).table["gene_name", "tss"].rows()
        [('A', 49)]
    """
    with ledger.recording() as entries:
        if isinstance(source, Genes):
            ledger.add(source.entries)
        genes = source if isinstance(source, Genes) else _read(source)
        if ids is not None:
            genes = replace(genes, ids=read_gene_ids(ids))
    return genes if genes is source else replace(genes, entries=tuple(entries))


def _read(source: TableLike) -> Genes:
    opened = open_genes(read_gene_text(source) if is_path(source) else source)
    table = opened.table
    if opened.format.name == "gff":
        rows, has_parts = gff_genes(opened), False
    else:
        rows, has_parts = table_genes(opened)
    if rows.is_empty():
        raise InputError(f"{table.name}: holds no genes. Give a GTF, a GFF3 or a BED with names.")
    strand = pl.when(pl.col("strand").is_in(["+", "-"])).then("strand").otherwise(pl.lit("."))
    genes = _joined(_without_y_copies(with_one_spelling(rows).with_columns(strand)), has_parts)
    ledger.kept(table.name, "as genes", genes.height)
    classes = {name: gene_class(name) for name in genes["biotype"].drop_nulls().unique()}
    last = pl.max_horizontal("start", pl.col("end") - 1)
    genes = genes.select(
        *("chrom", "start", "end", "strand"),
        pl.when(pl.col("strand") == "-").then(last).otherwise("start").alias("tss"),
        "gene_id",
        pl.col("gene_name").fill_null(pl.col("gene_id")),
        *("entrez_id", "biotype"),
        gene_class=pl.col("biotype")
        .replace_strict(classes, default="other", return_dtype=pl.String)
        .cast(pl.Enum(GENE_CLASSES)),
        aliases="aliases",
    )
    genes = genes.sort("chrom", "tss", "gene_id", "start", "strand")
    return Genes(genes.drop("aliases"), table.name, aliases=genes["aliases"])


def _without_y_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """A pseudoautosomal gene is listed on X and on Y, but is one gene."""
    chromosomes = chromosome_names(rows)
    x, y = (
        pl.col("chrom").is_in([name for name in chromosomes if chromosome_key(name) == key])
        for key in "xy"
    )
    on_x, on_y = rows.filter(x), rows.filter(y)
    # From release 44 GENCODE gives the copy an id of its own, but the same name and length.
    named = pl.concat_str("gene_name", pl.col("end") - pl.col("start"), separator=" ")
    # A name that a chromosome has for several genes, such as Y_RNA, tells nothing.
    named = pl.when(pl.col("gene_id").n_unique().over("gene_name") == 1).then(named)
    for key in (gene_key(pl.col("gene_id")), named):
        on_y = on_y.filter(~key.is_in(on_x.select(key).to_series().implode()).fill_null(False))
    return pl.concat([rows.filter(~y), on_y])


def _joined(rows: pl.DataFrame, has_parts: bool) -> pl.DataFrame:
    """Joins rows of one name that overlap. Copies elsewhere, as of `Y_RNA`, stay apart.

    Rows with the id of one gene are its parts, so an intron may lie between them.
    """
    gene = ("gene_id", "chrom", "strand")
    rows = rows.select("chrom", "start", "end", "strand", *NAMING, "aliases")
    if rows["gene_id"].is_unique().all():
        return rows
    rows = rows.sort(*gene, "start", "end", *NAMING[1:])
    is_part = pl.col("gene_id").str.contains(r"^ENS[A-Z]*G\d") | has_parts
    gap = pl.when(is_part).then(_LONGEST_INTRON).otherwise(0)
    reach = pl.col("end").cum_max().shift().over(gene) + gap
    rows = rows.with_columns(locus=(pl.col("start") > reach).fill_null(True).cum_sum())
    coding_first = pl.col("biotype").sort_by(
        pl.col("biotype") != "protein_coding", nulls_last=True, maintain_order=True
    )
    return rows.group_by("locus", *gene).agg(
        pl.col("start").min(),
        pl.col("end").max(),
        pl.col("gene_name", "entrez_id").drop_nulls().first(),
        coding_first.first(),
        pl.col("aliases").str.join(","),
    )
