"""Hamming distances against NumKong."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numkong
import numpy as np

import epiarbor as ea
from epiarbor import _core
from epiarbor.data.matrix import empty_bits
from epiarbor.io.sheets import sample_table
from harness import Row, best_time, print_table

SHAPES = [(72, 1_000_000), (72, 15_000_000), (1000, 1_000_000), (5000, 200_000)]
# Of the regions of Roadmap H3K4me3, this share is in one library only.
SINGLETONS = 0.62


def simulated_matrix(libraries, regions, singletons):
    rng = np.random.default_rng(0)
    bits = empty_bits(libraries, regions)
    is_single = rng.random(regions) < singletons
    shared = np.packbits(~is_single, bitorder="little")
    cells = bits.view(np.uint8)
    for row in cells:
        row[: len(shared)] = rng.integers(0, 256, len(shared), np.uint8) & shared
    single = np.flatnonzero(is_single)
    owners = rng.integers(0, libraries, len(single))
    np.bitwise_or.at(cells, (owners, single // 8), (1 << single % 8).astype(np.uint8))
    return ea.PeakMatrix(sample_table(range(libraries)), bits, regions)


def numkong_time(matrix):
    """NumKong's best over several block sizes, on all cores. Cutting the blocks is not timed."""
    cells, threads = matrix.bits.view(np.uint8), _core.thread_count()

    def summed(blocks):
        total = np.asarray(numkong.hammings_symmetric(blocks[0], dtype="uint1"))
        for block in blocks[1:]:
            total += np.asarray(numkong.hammings_symmetric(block, dtype="uint1"))
        return total

    results = []
    with ThreadPoolExecutor(threads) as pool:
        for block_bytes in (4096, 16384, 65536):
            count = threads * max(1, round(cells.shape[1] / block_bytes / threads))
            blocks = [np.ascontiguousarray(part) for part in np.array_split(cells, count, axis=1)]
            shares = [blocks[thread::threads] for thread in range(threads)]
            results.append(best_time(lambda shares=shares: sum(pool.map(summed, shares))))
    return min(results, key=lambda result: result[0])


def compare(libraries, regions, singletons, kind):
    matrix = simulated_matrix(libraries, regions, singletons)
    ours, distances = best_time(lambda: ea.distances(matrix), 5)
    peer, expected = numkong_time(matrix)
    assert np.array_equal(np.triu(expected, 1), np.triu(distances.values, 1))
    rate = libraries * (libraries - 1) / 2 * regions / ours / 1e9
    work = f"Hamming, {libraries:,} x {regions:,}, {kind}"
    return Row(work, ours, "NumKong", peer, 2, f"{rate:,.0f} G bit pairs/s")


@contextmanager
def limited_to_avx2():
    """Runs both sides as a CPU without AVX-512 would."""
    wider = [
        name
        for name, on in numkong.get_capabilities().items()
        if on and name not in ("serial", "haswell", "alder")
    ]
    _core.set_cpu_level("avx2")
    for name in wider:
        numkong.disable_capability(name)
    yield
    for name in wider:
        numkong.enable_capability(name)
    _core.set_cpu_level("avx512")


def rows():
    for singletons, kind in ((SINGLETONS, "62% singletons"), (0, "no singletons")):
        yield from (compare(*shape, singletons, kind) for shape in SHAPES)
    if _core.cpu_levels()[0] == "avx512":
        with limited_to_avx2():
            yield from (compare(*shape, 0, "no singletons, both on AVX2") for shape in SHAPES)


if __name__ == "__main__":
    print_table(rows())
