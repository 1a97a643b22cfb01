"""Each text format, plain and gzipped, against the quickest polars and NumPy script that we found.

The files are simulated. Each contender runs in a process of its own, and is timed by the clock
without its imports. The scripts check nothing, and the one for peaks reads no strengths.

Peaks are also read by polars-bio, pyranges1 and bedtools. pyranges1 needs Python 3.12. Under an
older one, PYRANGES_PYTHON may name a Python that has it, with polars and pyarrow.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from harness import Row, print_table, run_process

LIBRARIES, PEAKS = 72, 150_000
TRACKS, BIN = 40, 5_000
REGIONS, SAMPLES = 500_000, 200
CELLS, GROUPS, ENTRIES, FRAGMENTS = 10_000, 20, 20_000_000, 10_000_000
CHROMOSOMES, CHROMOSOME_LENGTH = 20, 150_000_000
HALVES = 2  # epiarbor also parts each group of cells in two, which serve as replicates.
HAS_PYRANGES = sys.version_info >= (3, 12) or "PYRANGES_PYTHON" in os.environ
COLUMNS = {"chrom": pl.String, "start": pl.Int64, "end": pl.Int64}
COLUMNS |= {f"other{place}": pl.String for place in range(7)}
HEADLESS = {"separator": "\t", "has_header": False, "quote_char": None}
SCRIPT = "polars and NumPy script"


def windows(count, width):
    """So many regions, evenly spaced."""
    chromosome, place = np.divmod(np.arange(count), count // CHROMOSOMES)
    start = place * (CHROMOSOME_LENGTH * CHROMOSOMES // count)
    chrom = "chr" + pl.Series(chromosome + 1).cast(pl.String)
    return pl.DataFrame({"chrom": chrom, "start": start, "end": start + width})


def write_peaks(rng):
    from simulated import SimulatedPeaks

    SimulatedPeaks(LIBRARIES, PEAKS).write(Path())
    return sorted(Path().glob("*.narrowPeak"))


def write_tracks(rng):
    bins = windows(CHROMOSOMES * CHROMOSOME_LENGTH // BIN, BIN)

    def waves():
        return np.convolve(rng.normal(0, 0.2, bins.height), np.hanning(200), "same")

    shared, paths = waves(), [Path(f"track{number}.bedGraph") for number in range(TRACKS)]
    for path in paths:
        values = shared + 0.4 * waves() + rng.normal(0, 0.2, bins.height)
        bins.with_columns(value=values.round(6)).write_csv(
            path, separator="\t", include_header=False
        )
    return paths


def write_counts(rng):
    rates = rng.lognormal(2.5, 1.2, REGIONS)
    counts = {
        f"sample{number}": rng.poisson(rates * rng.gamma(5, 0.2, REGIONS)).astype(np.int32)
        for number in range(SAMPLES)
    }
    windows(REGIONS, 500).with_columns(**counts).write_csv("counts.tsv", separator="\t")
    return [Path("counts.tsv")]


def write_cells(rng):
    """Writes the cells' types and 200,000 peaks, and returns the barcodes."""
    letters = rng.choice(list("ACGT"), (CELLS, 16))
    barcodes = pl.Series("barcode", ["".join(row) + "-1" for row in letters])
    types = [f"type{cell % GROUPS}" for cell in range(CELLS)]
    pl.DataFrame({"barcode": barcodes, "type": types}).write_csv("cells.tsv", separator="\t")
    barcodes.to_frame().write_csv("barcodes.tsv", include_header=False)
    windows(200_000, 500).write_csv("peaks.bed", separator="\t", include_header=False)
    return barcodes


def write_market(rng):
    write_cells(rng)
    steps = rng.integers(1, 101, (CELLS, ENTRIES // CELLS))
    entries = {
        "peak": (steps.cumsum(axis=1) * 200_000 // steps.sum(axis=1, keepdims=True)).ravel(),
        "cell": np.repeat(np.arange(CELLS) + 1, ENTRIES // CELLS),
        "reads": rng.geometric(0.5, ENTRIES),
    }
    with open("matrix.mtx", "wb") as file:
        file.write(b"%%MatrixMarket matrix coordinate integer general\n")
        file.write(f"200000 {CELLS} {ENTRIES}\n".encode())
        file.flush()
        pl.DataFrame(entries).write_csv(file, separator=" ", include_header=False)
    return [Path("matrix.mtx")]


def write_fragments(rng, fragments=FRAGMENTS):
    """Sorted by position, with half of the fragments at peaks."""
    barcodes, half = write_cells(rng), fragments // CHROMOSOMES // 2
    with open("fragments.tsv", "wb") as file:
        for chromosome in range(1, CHROMOSOMES + 1):
            near = rng.integers(0, 10_000, half) * 15_000 + rng.integers(0, 500, half)
            start = np.sort(np.concatenate([near, rng.integers(0, CHROMOSOME_LENGTH, half)]))
            columns = {
                "chrom": f"chr{chromosome}",
                "start": start,
                "end": start + rng.integers(40, 400, len(start)),
                "barcode": barcodes.gather(rng.integers(0, CELLS, len(start))),
                "reads": rng.integers(1, 5, len(start)),
            }
            pl.DataFrame(columns).write_csv(file, separator="\t", include_header=False)
    return [Path("fragments.tsv")]


def our_peaks():
    from epiarbor import overlap_matrix, read_peaks

    def run(paths):
        matrix = overlap_matrix(read_peaks(paths))
        return matrix.n_regions, matrix.counts.sum()

    return run


def our_tracks():
    from epiarbor import read_tracks

    return lambda paths: size_and_sum(read_tracks(paths, BIN).values)


def our_counts(copies=1, **options):
    from epiarbor import read_counts

    return lambda paths: size_and_sum(read_counts(paths[0], **options).to_numpy(), copies)


def our_market():
    return our_counts(HALVES, cells="cells.tsv", group_by="type")


def our_fragments():
    return our_counts(HALVES, cells="cells.tsv", group_by="type", regions="peaks.bed")


def size_and_sum(values, copies=1):
    """The answer that contenders must agree on. It is worked out after the clock has stopped."""
    yield values.size // copies
    yield values.sum(dtype=float)


def coordinates(paths, chrom=pl.String):
    schema = COLUMNS | {"chrom": chrom}
    scans = [
        pl.scan_csv(path, schema=schema, **HEADLESS).select(
            "chrom", "start", "end", library=pl.lit(library, pl.UInt16)
        )
        for library, path in enumerate(paths)
    ]
    return pl.concat(pl.collect_all(scans))


def with_polars_bio():
    import polars_bio

    polars_bio.set_option("datafusion.bio.coordinate_system_zero_based", True)
    polars_bio.set_option("datafusion.execution.target_partitions", str(pl.thread_pool_size()))

    def run(paths):
        peaks = coordinates(paths)
        peaks.config_meta.set(coordinate_system_zero_based=True)
        clusters = polars_bio.cluster(peaks, output_type="polars.DataFrame")
        region = clusters["cluster"].to_numpy()
        matrix = np.zeros((len(paths), region.max() + 1), bool)
        matrix[clusters["library"].to_numpy(), region] = True
        return matrix.shape[1], np.count_nonzero(matrix)

    return run


def with_pyranges():
    import pyranges1

    def run(paths):
        # polars reads the files several times as fast as pyranges1's own reader.
        peaks = coordinates(paths, pl.Categorical).cast({"start": pl.Int32, "end": pl.Int32})
        peaks = peaks.rename({"chrom": "Chromosome", "start": "Start", "end": "End"})
        clusters = pyranges1.PyRanges(peaks.to_pandas()).cluster_overlaps(use_strand=False)
        region = clusters["Cluster"].to_numpy()
        region = region - region.min()
        matrix = np.zeros((len(paths), region.max() + 1), bool)
        matrix[clusters["library"].to_numpy(), region] = True
        return np.count_nonzero(matrix.any(axis=0)), np.count_nonzero(matrix)

    return run


def script_peaks():
    def run(paths):
        peaks = coordinates(paths, pl.Categorical)
        offsets = peaks["chrom"].to_physical().to_numpy().astype(np.int64) << 32
        starts, ends = offsets + peaks["start"].to_numpy(), offsets + peaks["end"].to_numpy()
        # NumPy sorts plain integers far faster than it finds their order.
        tagged = np.sort(starts << 16 | peaks["library"].to_numpy())
        is_first = np.concatenate([[True], tagged[1:] >> 16 >= np.sort(ends)[:-1]])
        region = np.cumsum(is_first) - 1
        matrix = np.zeros((len(paths), region[-1] + 1), bool)
        matrix[tagged & 0xFFFF, region] = True
        return matrix.shape[1], np.count_nonzero(matrix)

    return run


def script_tracks():
    schema = {"chrom": pl.Categorical, "start": pl.Int32, "end": pl.Int32, "value": pl.Float64}
    per_chromosome = CHROMOSOME_LENGTH // BIN

    def run(paths):
        # Each row lies in one bin, so the script reads no ends and weighs nothing.
        place = pl.col("chrom").to_physical() * per_chromosome + pl.col("start") // BIN
        scans = [pl.scan_csv(path, schema=schema, **HEADLESS) for path in paths]
        values = np.full((len(paths), CHROMOSOMES * per_chromosome), np.nan)
        tracks = pl.collect_all([scan.select(place, "value") for scan in scans])
        for row, track in zip(values, tracks, strict=True):
            row[track["chrom"].to_numpy()] = track["value"].to_numpy()
        return size_and_sum(values)

    return run


def script_counts():
    schema = {"chrom": pl.Categorical, "start": pl.Int64, "end": pl.Int64}
    schema |= {f"sample{number}": pl.Int32 for number in range(SAMPLES)}

    def run(paths):
        table = pl.read_csv(paths[0], separator="\t", schema=schema, quote_char=None)
        return size_and_sum(table[:, 3:].to_numpy())

    return run


def groups_of_cells():
    cells = pl.read_csv("cells.tsv", separator="\t")
    return cells["barcode"], np.unique(cells["type"].to_numpy(), return_inverse=True)[1]


def script_market():
    schema = dict.fromkeys(["peak", "cell", "reads"], pl.Int32)

    def run(paths):
        _, group_of = groups_of_cells()
        peaks = pl.read_csv("peaks.bed", **HEADLESS).height
        options = HEADLESS | {"separator": " ", "skip_lines": 2}
        peak, cell, reads = map(pl.Series.to_numpy, pl.read_csv(paths[0], schema=schema, **options))
        places = (group_of * peaks - 1).astype(np.int32)[cell - 1] + peak
        return size_and_sum(np.bincount(places, reads, GROUPS * peaks))

    return run


def script_fragments():
    def run(paths):
        barcodes, group_of = groups_of_cells()
        peaks = pl.read_csv("peaks.bed", **HEADLESS)
        chromosomes = pl.Enum(peaks[:, 0].unique(maintain_order=True))
        offsets = peaks[:, 0].cast(chromosomes).to_physical().to_numpy().astype(np.int64) << 32
        starts, ends = offsets + peaks[:, 1].to_numpy(), offsets + peaks[:, 2].to_numpy()
        rows = pl.read_csv(paths[0], columns=[0, 1, 2, 3], **HEADLESS)
        offsets = rows[:, 0].cast(chromosomes).to_physical().to_numpy().astype(np.int64) << 32
        groups = group_of[rows[:, 3].cast(pl.Enum(barcodes)).to_physical().to_numpy()]
        counts = np.zeros(GROUPS * len(starts), np.int64)
        for bases in (offsets + rows[:, 1].to_numpy(), offsets + rows[:, 2].to_numpy() - 1):
            peak = np.searchsorted(starts, bases, "right") - 1
            inside = (peak >= 0) & (bases < ends[peak])
            counts += np.bincount(
                groups[inside] * len(starts) + peak[inside], minlength=len(counts)
            )
        return size_and_sum(counts)

    return run


def with_bedtools():
    pipeline = r"""
        library=0
        for file; do
            library=$((library + 1))
            gzip -cdf "$file" | cut -f1-3 | sed "s/$/\t$library/"
        done | LC_ALL=C sort -S 2G -k1,1 -k2,2n | bedtools merge -d -1 -c 4 -o distinct | cut -f4
    """

    def run(paths):
        members = subprocess.check_output(["bash", "-c", pipeline, "bash", *paths])
        return members.count(b"\n"), members.count(b"\n") + members.count(b",")

    return run


# The work, what writes its files, what packs them, our way, and each peer with its target.
FORMATS = {
    "peaks": (
        f"{LIBRARIES} x {PEAKS:,} peaks to the matrix",
        write_peaks,
        "gzip",
        our_peaks,
        {
            SCRIPT: (script_peaks, 2),
            "polars-bio": (with_polars_bio, 3),
            "pyranges1": (with_pyranges, 3),
            "sort and bedtools merge": (with_bedtools, 10),
        },
    ),
    "bedgraph": (
        f"{TRACKS} bedGraph files to bins of 5 kb",
        write_tracks,
        "gzip",
        our_tracks,
        {SCRIPT: (script_tracks, 2)},
    ),
    "counts": (
        f"a table of {REGIONS:,} by {SAMPLES} counts",
        write_counts,
        "gzip",
        our_counts,
        {SCRIPT: (script_counts, 2)},
    ),
    "market": (
        f"Matrix Market, {ENTRIES:,} entries to {GROUPS} groups",
        write_market,
        "gzip",
        our_market,
        {SCRIPT: (script_market, 2)},
    ),
    "fragments": (
        f"{FRAGMENTS:,} fragments to {GROUPS} groups by 200,000 peaks",
        write_fragments,
        "bgzip",
        our_fragments,
        {SCRIPT: (script_fragments, 2)},
    ),
}


def contend(contender, paths):
    run = globals()[contender]()
    began = time.perf_counter()
    answer = run(paths)
    print(time.perf_counter() - began, *answer)


def measure(contender, paths):
    """The shortest time, the peak memory and the answer."""
    python = os.environ.get("PYRANGES_PYTHON") if contender is with_pyranges else None
    command = [python or sys.executable, __file__, contender.__name__, *paths]
    runs = [run_process(command) for _ in range(1 if contender is with_bedtools else 3)]
    seconds, *answer = min(tuple(map(float, output.split()[-3:])) for _, _, output in runs)
    return seconds, runs[0][1], answer


def compared(work, paths, contender, peers):
    ours, memory, answer = measure(contender, paths)
    for name, (peer, target) in peers.items():
        if peer is with_pyranges and not HAS_PYRANGES:
            print("skipped pyranges1, which needs Python 3.12", file=sys.stderr)
            continue
        seconds, peer_memory, expected = measure(peer, paths)
        assert all(map(math.isclose, answer, expected)), (name, answer, expected)
        yield Row(work, ours, name, seconds, target, f"{memory:,.0f} MB against {peer_memory:,.0f}")


def rows(formats=FORMATS):
    for work, write, packer, contender, peers in map(FORMATS.get, formats):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            plain = write(np.random.default_rng(0))
            yield from compared(f"{work}, plain", plain, contender, peers)
            for path in plain:
                subprocess.run([packer, path], check=True)
            packed = [f"{path}.gz" for path in plain]
            yield from compared(f"{work}, {packer}ped", packed, contender, peers)


if __name__ == "__main__" and set(sys.argv[1:]) <= set(FORMATS):
    print_table(rows(sys.argv[1:] or FORMATS))
elif __name__ == "__main__":
    contend(sys.argv[1], sys.argv[2:])
