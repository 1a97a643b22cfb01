"""What the bases of each state are like: their share of A and T, and the mean of any signal."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.segmentation import Segmentation, SegmentationLike, read_segmentation
from epiarbor.enrichment.checks import check_same_genome
from epiarbor.enrichment.nulls import ratio
from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.io.sequence import ReadSpans, read_sequence
from epiarbor.io.signal.files import SignalFile
from epiarbor.io.signal.missing import likely_codes, without_codes
from epiarbor.io.tables.reader import TableLike
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_BASES_AT_ONCE = 1 << 24


def base_composition(states: SegmentationLike, sequence: PathLike) -> pl.DataFrame:
    """Each state's percentage of A and T. N does not count.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        sequence: The genome, as FASTA or 2bit.

    Returns:
        A row for each `state`: `state_name`, `at_percent`, the `bases` that were counted, and
        their `fraction_of_state`.

    Raises:
        InputError: The file is damaged, is of another genome, or has only N in the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> table = ea.base_composition(states, "data/annotation_hg19/GRCh37_chr17_1Mb.2bit")
        >>> round(table["at_percent"][0])
        49
    """
    segmentation = read_segmentation(states)
    counts = np.zeros((segmentation.states.height, 2), np.uint64)
    runs = segmentation.runs.with_columns(state_row=segmentation.state_rows)
    parts = runs.partition_by("chrom", as_dict=True, include_key=False)
    of_chromosome = {chromosome_key(name): part.to_numpy().T for (name,), part in parts.items()}

    def count(chromosome: str, read: ReadSpans) -> None:
        if (part := of_chromosome.get(chromosome_key(chromosome))) is None:
            return
        starts, ends, _, rows = part
        for first in range(0, ends[-1], _BASES_AT_ONCE):
            pieces = np.clip([starts, ends], first, first + _BASES_AT_ONCE)
            bases = read(*pieces)
            bounds = (
                np.r_[0, np.cumsum(pieces[1] - pieces[0])].clip(max=len(bases)).astype(np.uint64)
            )
            found = _core.motifs.count_bases(bases, bounds[:-1], bounds[1:])
            np.add.at(counts, rows, found.reshape(-1, 2))

    extent = read_sequence(sequence, count)
    of_states = Extent.of(segmentation.runs, segmentation.name, segmentation.bin_size)
    check_one_genome([of_states, extent])
    if not counts.any():
        raise InputError(f"{extent.file}: has no bases but N where the states are.")
    weak, strong = counts.astype(np.int64).T
    return segmentation.states.with_columns(weak=weak, bases=weak + strong).select(
        *("state", "state_name"),
        at_percent=100 * ratio(pl.col("weak"), pl.col("bases")),
        bases="bases",
        fraction_of_state=pl.col("bases") / pl.col("state_bp"),
    )


def signal_means(
    states: SegmentationLike,
    signals: Mapping[str, TableLike],
    missing: float | Mapping[str, float] | None = None,
) -> pl.DataFrame:
    """Each signal's mean in each state, weighted by bases.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        signals: Each signal by its name: a bedGraph, wig or bigWig file, or a frame.
        missing: The code for no data, for all signals or by name. NaN says that there is none.
            By default a value such as -999, or a lone -1 among fractions, is taken for one.

    Returns:
        A row for each `signal` and `state`: `state_name`, `mean`, the `bases` that have a value,
        and the `missing_code`.

    Raises:
        InputError: An input cannot be read, or is on another genome than the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> signal = pl.DataFrame(rows).with_columns(value=pl.Series([2.5, 0.5]))
        >>> ea.signal_means(states, {"x": signal})["mean"].to_list()
        [2.5, 0.5]
    """
    segmentation = read_segmentation(states)
    if not isinstance(signals, Mapping) or not signals:
        raise InputError("give the signals as a dictionary of names and files or frames.")
    codes = missing if isinstance(missing, Mapping) else dict.fromkeys(signals, missing)
    if unknown := codes.keys() - signals.keys():
        raise InputError(f"--missing: there is no signal named {min(unknown)!r}.")
    tables = []
    for name, source in signals.items():
        signal = SignalFile(source, f"the signal {name}")
        file, intervals = signal.name, signal.track()
        code = codes.get(name)
        values = intervals["value"]
        own_codes = _assumed_codes(values) if code is None else (code,)
        code = own_codes[0] if own_codes else math.nan
        rows = intervals.with_columns(without_codes(values, own_codes)).drop_nulls("value")
        if rows.is_empty():
            raise InputError(f"{file}: holds no value but {code}, its code for missing.")
        if not math.isnan(code):
            ledger.kept(file, "without the code for missing", rows.height)
        check_same_genome(segmentation, rows, file)
        stated = pl.lit(None if math.isnan(code) else code, pl.Float64)
        means = _means(segmentation, rows).with_columns(missing_code=stated)
        tables.append(means.select(pl.lit(str(name)).alias("signal"), pl.all()))
    return pl.concat(tables)


def _assumed_codes(values: pl.Series) -> tuple[float, ...]:
    """Those of any track, or else a -1 among fractions, however few."""
    if codes := likely_codes(values):
        return codes
    others = values.filter(values != -1)
    are_fractions = others.is_between(0, 1).all() and (others % 1 != 0).any()
    return (-1.0,) if are_fractions and len(others) < len(values) else ()


def _means(segmentation: Segmentation, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.sort("chrom", maintain_order=True)
    found = segmentation.overlaps(rows)
    states = segmentation.states
    places, bases = (
        states["state"].search_sorted(found["state"]).to_numpy(),
        found["bases"].to_numpy(),
    )
    values = rows["value"].gather(found["row"]).to_numpy()
    sums, weights = (np.bincount(places, each, states.height) for each in (values * bases, bases))
    return states.with_columns(total=sums, bases=weights.astype(np.int64)).select(
        "state", "state_name", mean=ratio(pl.col("total"), pl.col("bases")), bases="bases"
    )
