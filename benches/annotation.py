"""Overlaps, shifts and GO enrichment beside bedtools, polars-bio and goatools.

Usage: python benches/annotation.py [STATES_BED]. Without a BED, states are fitted first.
"""

import contextlib
import gzip
import io
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl

import epiarbor as ea
from harness import DATA, Row, best_time, print_table, run_process

HG19, GO = DATA / "annotation_hg19", DATA / "go"
CHROMHMM = HG19 / "wgEncodeBroadHmmGm12878HMM.bed.gz"
GENES = HG19 / "gencode.v19.genes.rebuilt.gtf.gz"
REGIONS = {
    "chromhmm": CHROMHMM,
    "subcompartments": HG19 / "GSE63525_GM12878_subcompartments.bed.gz",
    "domains": HG19 / "GSE63525_GM12878_Arrowhead_domainlist.txt.gz",
    "lads": HG19 / "laminB1lads.hg19.bed.gz",
    "cpg": HG19 / "CpGIsland.hg19.bed.gz",
}
COLUMNS = ["chrom", "start", "end", "name"]
TIMED_SHIFTS, NUMPY_SHIFTS = 3, 50
# polars-bio's time varies twofold from call to call, so a few calls would understate it.
REPEATS = 40


def fitted_states(folder):
    """Fifteen states of the six real profiles, as a BED."""
    sheet = DATA / "timing" / "human_50kb_hg19" / "samples.tsv"
    command = ["states", sheet, "-o", folder / "states", "--genome", "hg19", "--no-report", "-q"]
    subprocess.run([sys.executable, "-m", "epiarbor", *command], check=True)
    return folder / "states" / "states.bed"


def unpacked(path, folder):
    plain = folder / path.stem
    plain.write_bytes(gzip.decompress(path.read_bytes()))
    return plain


def read_bed(path):
    return pl.read_csv(
        path,
        separator="\t",
        has_header=False,
        comment_prefix="track",
        columns=range(4),
        new_columns=COLUMNS,
    )


def bases(table):
    rows = table.filter(pl.col("overlap_bp") > 0).select("label", "state_name", "overlap_bp")
    return {(label, str(state)): count for label, state, count in rows.rows()}


def sums(script):
    lines = subprocess.check_output(script, shell=True, text=True).splitlines()
    return {(label, state): int(n) for label, state, n in (line.split("\t") for line in lines)}


def with_bedtools(regions, states):
    """Sorted input takes bedtools' fast sweep, and awk groups without sorting again."""
    group = '{n[$4 FS $8] += $9} END {for (k in n) printf "%s\\t%.0f\\n", k, n[k]}'
    script = f"bedtools intersect -sorted -wo -a {regions} -b {states} | awk -F'\\t' '{group}'"
    return sums(script)


def with_groupby(regions, states):
    script = (
        f"bedtools intersect -wo -a {regions} -b {states} | LC_ALL=C sort -k4,4 -k8,8"
        " | bedtools groupby -g 4,8 -c 9 -o sum -prec 12"
    )
    return sums(script)


def with_polars_bio(regions, states):
    os.environ["TQDM_DISABLE"] = "1"
    import polars_bio as pb

    pb.set_option("datafusion.execution.target_partitions", str(pl.thread_pool_size()))
    for frame in (regions, states):
        frame.config_meta.set(coordinate_system_zero_based=True)
    shared = pl.min_horizontal("end_1", "end_2") - pl.max_horizontal("start_1", "start_2")
    pairs = pb.overlap(regions, states).group_by(label="name_1", state_name="name_2")
    return bases(pairs.agg(overlap_bp=shared.cast(pl.Int64).sum()).collect())


def overlap_rows(states_bed, folder):
    regions, states = folder / "regions.bed", folder / "states.bed"
    frames = [read_bed(path).sort("chrom", "start") for path in (CHROMHMM, states_bed)]
    for frame, path in zip(frames, (regions, states), strict=True):
        frame.write_csv(path, separator="\t", include_header=False)
    ours, table = best_time(lambda: ea.region_overlaps(states, {"x": regions}, shifts=0), REPEATS)
    for name, script in (("groupby", with_groupby), ("-sorted, awk", with_bedtools)):
        peer, answer = best_time(partial(script, regions, states))
        assert answer == bases(table)
        yield Row("ChromHMM by state, from files", ours, f"bedtools intersect, {name}", peer, 5)
    peer, answer = best_time(lambda: with_polars_bio(read_bed(regions), read_bed(states)), REPEATS)
    assert answer == bases(table)
    yield Row("ChromHMM by state, from files", ours, "polars-bio", peer, 2)
    ours, _ = best_time(lambda: ea.region_overlaps(frames[1], {"x": frames[0]}, shifts=0), REPEATS)
    peer, _ = best_time(lambda: with_polars_bio(*frames), REPEATS)
    yield Row("ChromHMM by state, from frames", ours, "polars-bio", peer, 2)
    ours, _ = best_time(lambda: ea.region_overlaps(states, {"x": regions}, shifts=1000))
    peer, answer = numpy_shifts(*frames)
    assert answer == bases(table)
    note = f"the peer's time is scaled up from {NUMPY_SHIFTS} shifts, without reading"
    yield Row("1,000 shifts of ChromHMM", ours, "a NumPy script", peer, 2, note)
    # Only bedtools is timed: the peer is handed each shifted file for nothing.
    peer = 0
    for seed in range(TIMED_SHIFTS):
        moved = shifted(frames[1], np.random.default_rng(seed)).sort("chrom", "start")
        moved.write_csv(states, separator="\t", include_header=False)
        peer += best_time(lambda: with_bedtools(regions, states), 1)[0] * 1000 / TIMED_SHIFTS
    note = f"the peer's time is scaled up from {TIMED_SHIFTS} shifts"
    yield Row("1,000 shifts of ChromHMM", ours, "bedtools loop", peer, 50, note)


def numpy_shifts(regions, states):
    """The seconds of 1,000 shifts by cumulative coverage, and the overlaps without a shift."""
    sizes = chromosome_sizes()
    origins = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    origin = pl.col("chrom").replace_strict(origins)
    coverage = {}
    for (label,), rows in regions.group_by("name"):
        spans = rows.select(pl.col("start", "end") + origin).sort("start").to_numpy()
        before = np.cumsum(np.r_[0, spans[:, 1] - spans[:, 0]])
        coverage[label] = spans.ravel().astype(float), np.repeat(before, 2)[1:-1].astype(float)
    names, codes = np.unique(states["name"].cast(pl.String).to_numpy(), return_inverse=True)
    _, chromosomes = np.unique(states["chrom"].to_numpy(), return_inverse=True)
    size = states["chrom"].replace_strict(sizes).to_numpy()
    first = states.select(origin).to_series().to_numpy()
    edges = states["start", "end"].to_numpy().T

    def overlaps(fractions):
        turns, places = np.divmod(edges + (fractions[chromosomes] * size).astype(int), size)
        found = {}
        for label, curve in coverage.items():
            starts, ends = np.interp(first + places, *curve)
            wraps = np.flatnonzero(turns[1] > turns[0])
            ends[wraps] += np.interp(first[wraps] + size[wraps], *curve)
            ends[wraps] -= np.interp(first[wraps], *curve)
            found[label] = np.bincount(codes, ends - starts)
        return found

    draws = np.random.default_rng(0).random((NUMPY_SHIFTS, len(sizes)))
    seconds, _ = best_time(lambda: list(map(overlaps, draws)))
    unshifted = {
        (label, state): round(count)
        for label, counts in overlaps(np.zeros(len(sizes))).items()
        for state, count in zip(names, counts, strict=True)
        if round(count)
    }
    return seconds * 1000 / NUMPY_SHIFTS, unshifted


def chromosome_sizes():
    lines = (HG19 / "hg19.chrom.sizes").read_text().splitlines()
    return {name: int(size) for name, size in map(str.split, lines)}


def shifted(frame, random):
    """Each chromosome's rows, moved around the whole chromosome by a random amount."""
    sizes = chromosome_sizes()
    offsets = {name: int(random.integers(size)) for name, size in sizes.items()}
    size, offset = (pl.col("chrom").replace_strict(it) for it in (sizes, offsets))
    start = (pl.col("start") + offset) % size
    moved = frame.with_columns(start=start, end=start + pl.col("end") - pl.col("start"))
    wrapped = moved.filter(pl.col("end") > size).with_columns(
        start=pl.lit(0, pl.Int64), end=pl.col("end") - size
    )
    return pl.concat([moved.with_columns(end=pl.min_horizontal("end", size)), wrapped])


def with_goatools(obo, gene2go, state_of):
    from goatools.anno.genetogo_reader import Gene2GoReader
    from goatools.go_enrichment import GOEnrichmentStudy
    from goatools.obo_parser import GODag

    with contextlib.redirect_stdout(io.StringIO()):
        dag = GODag(str(obo), optional_attrs={"relationship"}, prt=None)
        terms = {}
        for namespace in (
            Gene2GoReader(str(gene2go), taxids=[9606]).get_ns2assc(keep_ND=True).values()
        ):
            for gene, own in namespace.items():
                terms.setdefault(gene, set()).update(own)
        universe = state_of.keys() & terms.keys()
        study = GOEnrichmentStudy(
            universe, terms, dag, relationships={"part_of"}, methods=["fdr_bh"], log=None
        )
        return {
            (state, record.GO): (record.study_count, record.pop_count)
            for state in set(state_of.values())
            for record in study.run_study([g for g in universe if state_of[g] == state], prt=None)
        }


def go_rows(states, folder):
    obo, gene2go = (
        unpacked(GO / f"{it}.rebuilt.{end}", folder)
        for it, end in (("go", "obo.gz"), ("gene2go.human", "gz"))
    )
    # Genes named by Entrez id, so that both programs test the very same ones.
    ids = pl.read_csv(GO / "gene_ids.tsv.gz", separator="\t", infer_schema=False)
    coding = ea.read_genes(GENES).table.filter(pl.col("gene_class") == "protein_coding")
    named = coding.join(ids, left_on="gene_name", right_on="symbol").sort(
        "gene_id", "entrez_id_right"
    )
    genes = folder / "genes.bed"
    named = named.unique("entrez_id_right", keep="first")
    named.select("chrom", "start", "end", "entrez_id_right", pl.lit(0), "strand").write_csv(
        genes, separator="\t", include_header=False
    )
    ours, table = best_time(
        lambda: ea.gene_set_enrichment(
            states, genes, ea.read_gene_sets(gene2go, obo), max_size=10**6
        )
    )
    placed = ea.gene_states(states, genes).drop_nulls("state")
    state_of = dict(placed.select(pl.col("gene_id").cast(pl.Int64), "state").rows())
    peer, answer = best_time(lambda: with_goatools(obo, gene2go, state_of), 1)
    rows = table.select("state", "term", "genes", "term_genes").rows()
    assert answer == {(state, term): (hits, size) for state, term, hits, size in rows}
    note = f"{table.height:,} tests; ours has the rotation test too"
    yield Row("GO, files to table", ours, "goatools", peer, 10, note)


def everything(states, folder):
    """The seconds and peak MB of every analysis at once, with the report."""
    options = {
        "genes": GENES,
        "gene-ids": GO / "gene_ids.tsv.gz",
        "expression": HG19 / "57epigenomes.RPKM.pc.gz",
        "gene-sets": GO / "human.rebuilt.gaf.gz",
        "ontology": GO / "go.rebuilt.obo.gz",
        "sequence": HG19 / "GRCh37_chr17_1Mb.2bit",
        "signal": f"gc={HG19 / 'gc_hg19_50kb.wig.gz'}",
    }
    command = [sys.executable, "-m", "epiarbor", "annotate", states, "-o", folder / "all", "-q"]
    command += [f"--regions={name}={path}" for name, path in REGIONS.items()]
    return run_process(command + [f"--{name}={value}" for name, value in options.items()])[:2]


def rows(states=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        states = states or fitted_states(folder)
        yield from overlap_rows(states, folder)
        seconds, megabytes = everything(states, folder)
        for row in go_rows(states, folder):
            whole = f"; every analysis with the report: {seconds:.1f} s, {megabytes:.0f} MB"
            yield replace(row, note=row.note + whole)


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:]))
