"""Forms regions from peaks, by overlap or in windows, and fills their presence matrix."""

import numpy as np

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix, empty_bits
from epiarbor.data.peaks import Peaks
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Words
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

MAX_WINDOWS = 100_000_000


@limits_threads
def overlap_matrix(peaks: Peaks, threads: int | None = None) -> PeakMatrix:
    """The matrix whose regions are the connected components of all libraries' peaks.

    This is the paper's overlap representation. Peaks that only touch stay separate.

    Args:
        peaks: The libraries, from `read_peaks`.
        threads: The most threads to use; all by default.

    Returns:
        Libraries by regions, ranked if every library has strengths.

    Raises:
        InputError: The matrix would take more than 64 GiB.

    Example:
        >>> peaks = ea.read_peaks(
        ...     {
        ...         "a": pl.DataFrame({"chrom": "chr1", "start": [0, 500], "end": [100, 600]}),
        ...         "b": pl.DataFrame({"chrom": "chr1", "start": [50], "end": [250]}),
        ...     }
        ... )
        >>> ea.overlap_matrix(peaks).to_polars().rows()
        [('chr1', 0, 250, True, True), ('chr1', 500, 600, True, False)]
    """
    progress.step("Forming regions")
    spans = _merged(peaks, 1)
    return matrix_on(peaks, peaks.chromosomes, spans)


@limits_threads
def window_matrix(peaks: Peaks, size: int = 200, threads: int | None = None) -> PeakMatrix:
    """The matrix of the windows of `size` bases that any library's peaks overlap.

    Args:
        peaks: The libraries, from `read_peaks`.
        size: The bases of a window. Windows start at the multiples of this.
        threads: The most threads to use; all by default.

    Returns:
        Libraries by windows, ranked if every library has strengths.

    Raises:
        InputError: The size is not positive, or gives more than 100 million windows.

    Example:
        >>> peaks = ea.read_peaks(
        ...     {
        ...         "a": pl.DataFrame({"chrom": "chr1", "start": [0, 500], "end": [100, 600]}),
        ...         "b": pl.DataFrame({"chrom": "chr1", "start": [50], "end": [250]}),
        ...     }
        ... )
        >>> ea.window_matrix(peaks, 200).to_numpy().astype(int).tolist()
        [[1, 0, 1], [1, 1, 0]]
    """
    check_window(size)
    progress.step("Forming windows")
    merged = _merged(peaks, size)
    windows = int((merged[:, 1] - merged[:, 0]).sum()) // size
    if windows > MAX_WINDOWS:
        gibibytes = windows * (16 + len(peaks.libraries) / 8) / 2**30
        raise InputError(
            f"--window {size} gives {windows:,} windows ({gibibytes:.0f} GiB), past the limit of "
            f"{MAX_WINDOWS:,}. Use a larger window, such as 200."
        )
    spans = _core.intervals.tile(merged, size).reshape(-1, 2)
    return matrix_on(peaks, peaks.chromosomes, spans)


def check_window(size: int) -> None:
    if not isinstance(size, int | np.integer) or not 1 <= size < 1 << 32:
        raise InputError(f"--window must be a whole number of bases from 1 to 2^32, not {size}.")


def matrix_on(peaks: Peaks, chromosomes: tuple[str, ...], spans: Words) -> PeakMatrix:
    """The presence of peaks in given regions, such as those of another matrix."""
    bits = empty_bits(len(peaks.libraries), len(spans))
    _core.intervals.fill_presence(peaks.packed(chromosomes), spans, bits)
    has_ranks = all(library.can_rank for library in peaks.libraries)
    return PeakMatrix(
        peaks.samples, bits, len(spans), chromosomes, spans, peaks if has_ranks else None
    )


def _merged(peaks: Peaks, window: int) -> Words:
    if not isinstance(peaks, Peaks):
        raise InputError(f"expected Peaks, not {type(peaks).__name__}. Read them with read_peaks.")
    return _core.intervals.merge(peaks.packed(), window).reshape(-1, 2)
