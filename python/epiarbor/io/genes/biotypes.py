"""Sorts the biotypes of GENCODE, Ensembl and RefSeq, old and new, into the paper's four classes."""

import re

GENE_CLASSES = ("protein_coding", "ncRNA", "lncRNA", "pseudogene", "other")

# The first that matches the whole biotype, in any case, is taken.
_PATTERNS = {
    "pseudogene": r".*pseudo.*",
    "protein_coding": r"protein[_ -]coding(_gene)?|mrna",
    "lncRNA": (
        r"(macro_|bidirectional_promoter_)?li?nc_?rna(_gene)?|antisense(_rna)?|non_coding"
        r"|sense_(intronic|overlapping)|processed_transcript|3prime_overlapping_ncrna"
        r"|retained_intron|ncrna_host|ambiguous_orf"
    ),
    "ncRNA": r".*rna(_gene)?|ribozyme",
}


def gene_class(biotype: str | None) -> str:
    """One of `GENE_CLASSES`. Immunoglobulin and T-cell receptor segments and TEC are `other`."""
    fitting = (name for name, it in _PATTERNS.items() if re.fullmatch(it, biotype or "", re.I))
    return next(fitting, "other")
