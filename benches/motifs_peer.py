"""The motifs of edgeR's changes, by lightmotif and a hypergeometric test, on so many processes.

MOODS was slower. The files are those that `studies.py` leaves in its folder.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import lightmotif
import numpy as np
import polars as pl
from scipy import stats

from epiarbor.enrichment.motifs.scanning import site_costs
from epiarbor.io.motifs import read_motifs

REGIONS_AT_ONCE = 2000


def with_lightmotif(sequences, motifs):
    """Sequences by motifs, with our scores and thresholds, on both strands by its 8-bit scanner."""
    striped, ends = lightmotif.stripe("".join(sequences)), np.cumsum([*map(len, sequences)])
    found = np.zeros((len(sequences), len(motifs)), bool)
    for column, (costs, budget) in enumerate(motifs):
        scores = dict(zip("ACGT", (-np.array(costs, float)).T.tolist(), strict=True))
        forward = lightmotif.ScoringMatrix(scores | {"N": [-np.inf] * len(costs)})
        for strand in (forward, forward.reverse_complement()):
            hits = lightmotif.scan(strand, striped, threshold=-budget - 0.5)
            starts = np.array([hit.position for hit in hits], int)
            rows = np.searchsorted(ends, starts, "right")
            found[rows[starts + len(costs) <= ends[rows]], column] = True
    return found


def sequences_of(regions):
    index = pl.read_csv("genome.fa.fai", separator="\t", has_header=False).rows()
    layout = {name: numbers for name, _, *numbers in index}
    with open("genome.fa", "rb") as fasta:
        for chrom, start, end in regions.iter_rows():
            offset, bases, size = layout[chrom]
            first, last = (offset + at // bases * size + at % bases for at in (start, end))
            fasta.seek(first)
            yield fasta.read(last - first).replace(b"\n", b"").decode()


def scanned(motifs, regions):
    return with_lightmotif(list(sequences_of(regions)), motifs)


def main(processes):
    motifs = [site_costs(motif.frequencies) for motif in read_motifs("jaspar.txt")]
    regions = pl.read_csv("peaks.bed", separator="\t", has_header=False)
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        parts = pool.map(partial(scanned, motifs), regions.iter_slices(REGIONS_AT_ONCE))
        found = np.concatenate(list(parts))
    branches = pl.read_csv("changed.csv").to_numpy().T
    lists = [signs == sign for signs in branches for sign in (1, -1)]
    having = found.sum(axis=0)
    p_values = [
        stats.hypergeom.sf(found[rows].sum(axis=0) - 1, len(found), having, rows.sum())
        for rows in lists
    ]
    np.savetxt("peer_motifs.tsv", p_values)


if __name__ == "__main__":
    main(int(sys.argv[1]))
