"""Finding JASPAR's vertebrate motifs in 5 Mb of chromosome 20, beside lightmotif, on one thread.

The sequence comes with Debian's `vt-examples`, and the motifs with `pyjaspar`.
"""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.enrichment.motifs.scanning import scan_regions, site_costs
from epiarbor.io.motifs import read_motifs
from epiarbor.runtime.threads import limits_threads
from harness import Row, best_time, print_table
from motifs_peer import with_lightmotif

CHROMOSOME_20 = Path("/usr/share/doc/vt/examples/ref/20.fa.gz")
CHROMOSOME_X = Path("/usr/share/doc/smalt/test/data/hs37chrXtrunc.fa.gz")
FIRST, BASES, WIDTH = 1_000_000, 5_000_000, 500


def jaspar_file(folder):
    from pyjaspar import jaspardb

    motifs = jaspardb(release="JASPAR2026").fetch_motifs(collection="CORE", tax_group="vertebrates")
    path = folder / "jaspar.txt"
    path.write_text("".join(motif.format("jaspar") for motif in motifs))
    return path


@limits_threads
def with_epiarbor(regions, fasta, motifs, threads):
    return scan_regions(regions, fasta, motifs)


def rows():
    lines = gzip.decompress(CHROMOSOME_20.read_bytes()).decode().split()
    bases = "".join(lines[1:])[FIRST : FIRST + BASES].upper()
    starts = np.arange(0, BASES, WIDTH)
    regions = pl.DataFrame({"chrom": "20", "start": starts, "end": starts + WIDTH})
    with tempfile.TemporaryDirectory() as scratch:
        motifs = read_motifs(jaspar_file(Path(scratch)))
        fasta = Path(scratch) / "piece.fa"
        fasta.write_text(f">20\n{bases}\n")
        ours, scan = best_time(lambda: with_epiarbor(regions, fasta, motifs, threads=1))
    sequences = [bases[start : start + WIDTH] for start in starts]
    costs = [site_costs(motif.frequencies) for motif in motifs]
    peer, theirs = best_time(lambda: with_lightmotif(sequences, costs), 2)
    found = np.unpackbits(scan.found, axis=1, count=len(motifs), bitorder="little")
    note = f"{(found != theirs).sum():,} of {found.sum():,} matches differ"
    yield Row(f"{len(motifs):,} motifs in 5 Mb, one thread", ours, "lightmotif", peer, 2, note)


if __name__ == "__main__":
    print_table(rows())
