"""42 simulated tracks at 1 kb: the command's peak memory, and the time of a step against its bins.

It writes about 3 GB of temporary files.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

from epiarbor import _core
from epiarbor.simulate.tracks import simulate_tracks
from harness import Row, best_time, print_table, run_process

BINS, SMALLER = 2_880_000, 288_000


def step_time(simulated):
    data = simulated.tracks.values, simulated.tracks.chains
    model = simulated.start, simulated.transitions, simulated.means, simulated.variances
    return best_time(lambda: _core.hmm.em_step(*data, model), 10)[0]


def command_time(simulated, wide):
    """Seconds and peak GiB of the default command, and the share of bins in their true state."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, table = Path(scratch), simulated.tracks.to_polars()
        options = {"separator": "\t", "float_precision": 3}
        files = [folder / f"{name}.bedGraph" for name in simulated.tracks.names]
        if wide:
            files = [folder / "wide.tsv"]
            table.write_csv(files[0], **options)
        else:
            for file in files:
                rows = table["chrom", "start", "end", file.stem].drop_nulls()
                rows.write_csv(file, include_header=False, **options)
        del table
        command = [sys.executable, "-m", "epiarbor", "states", *files, "--bin", 1000]
        seconds, megabytes, _ = run_process([*command, "-o", folder / "out"])
        found = pl.read_parquet(folder / "out" / "bins.parquet", columns=["state"])["state"]
    return seconds, megabytes * 1e6 / 2**30, (found.to_numpy() == simulated.states).mean()


def rows():
    large, small = (simulate_tracks(bins, missing=0.02, bin_size=1000) for bins in (BINS, SMALLER))
    seconds = step_time(large)
    note = f"{seconds / step_time(small):.1f} times the time of a tenth of the bins"
    yield Row("EM step, 2.88M x 42", seconds, note=note)
    for name, wide in (("42 bedGraph files", False), ("one table", True)):
        seconds, peak, right = command_time(large, wide)
        note = f"{peak:.2f} GiB; {right:.1%} of bins in their true state"
        yield Row(f"`epiarbor states`, 2.88M bins, {name}", seconds, note=note)


if __name__ == "__main__":
    print_table(rows())
