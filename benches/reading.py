"""Peak files to the overlap matrix, against polars-bio, pyranges1, bedtools and a tuned script.

Each contender runs in a process of its own, and is timed without its imports.
pyranges1 needs Python 3.12. Under an older one, PYRANGES_PYTHON may name a Python that has it,
with polars and pyarrow.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from harness import Row, print_table, run_process

LIBRARIES, PEAKS = 72, 150_000
HAS_PYRANGES = sys.version_info >= (3, 12) or "PYRANGES_PYTHON" in os.environ
COLUMNS = {"chrom": pl.String, "start": pl.Int64, "end": pl.Int64}
COLUMNS |= {f"other{place}": pl.String for place in range(7)}


def with_epiarbor():
    from epiarbor import overlap_matrix, read_peaks

    def run(paths):
        matrix = overlap_matrix(read_peaks(paths))
        return matrix.n_regions, matrix.counts.sum()

    return run


def coordinates(paths, chrom=pl.String):
    schema = COLUMNS | {"chrom": chrom}
    scans = [
        pl.scan_csv(path, separator="\t", has_header=False, schema=schema, quote_char=None).select(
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


def with_script():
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


def with_bare_parse():
    """No contender: what polars needs for the columns that we read, with nothing done to them."""
    options = {"separator": "\t", "has_header": False, "quote_char": None, "raise_if_empty": False}
    schema = COLUMNS | {"other4": pl.Float64}

    def rows_in(path):
        stored = Path(path).read_bytes()
        return pl.read_csv(stored, schema=schema, columns=[0, 1, 2, 7], **options).height

    def run(paths):
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return 0, sum(pool.map(rows_in, paths))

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


CONTENDERS = {
    "epiarbor": with_epiarbor,
    "polars-bio": with_polars_bio,
    "pyranges1": with_pyranges,
    "polars and NumPy script": with_script,
    "sort and bedtools merge": with_bedtools,
    "bare parse": with_bare_parse,
}
TARGETS = {
    "polars-bio": 3,
    "pyranges1": 3,
    "polars and NumPy script": 1,
    "sort and bedtools merge": 10,
}


def measure(name, paths, repeats):
    python = os.environ.get("PYRANGES_PYTHON") if name == "pyranges1" else None
    runs = [run_process([python or sys.executable, __file__, name, *paths]) for _ in range(repeats)]
    seconds, *answer = min(tuple(map(float, output.split()[-3:])) for _, _, output in runs)
    return seconds, runs[0][1], answer


def rows():
    from epiarbor.simulate.peaks import SimulatedPeaks

    with tempfile.TemporaryDirectory() as folder:
        SimulatedPeaks(LIBRARIES, PEAKS).write(Path(folder))
        plain = sorted(Path(folder).glob("*.narrowPeak"))
        for path in plain:
            with path.open("rb") as source, gzip.open(f"{path}.gz", "wb", 4) as target:
                shutil.copyfileobj(source, target)
        for kind, paths in (("plain", plain), ("gzipped", [f"{path}.gz" for path in plain])):
            ours, memory, answer = measure("epiarbor", paths, 3)
            for name, target in TARGETS.items():
                if name == "pyranges1" and not HAS_PYRANGES:
                    print("skipped pyranges1, which needs Python 3.12", file=sys.stderr)
                    continue
                peer, peer_memory, expected = measure(name, paths, 1 if "bedtools" in name else 2)
                assert answer == expected, name
                work = f"{LIBRARIES} x {PEAKS:,} peaks to the matrix, {kind}"
                yield Row(
                    work, ours, name, peer, target, f"{memory:,.0f} MB against {peer_memory:,.0f}"
                )
        yield Row("polars' bare parse of the plain files", measure("bare parse", plain, 3)[0])


if __name__ == "__main__" and len(sys.argv) > 1:
    contender = CONTENDERS[sys.argv[1]]()
    began = time.perf_counter()
    regions, ones = contender(sys.argv[2:])
    print(time.perf_counter() - began, regions, ones)
elif __name__ == "__main__":
    print_table(rows())
