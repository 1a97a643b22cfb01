"""Zeros that say "not counted": lost chromosomes, and regions that one run did not have."""

import numpy as np

from epiarbor.runtime.arrays import Bools, Floats32, Ints

_EXPECTED_REGIONS = 100
"""A run of zeros is no chance if the library should have had reads in this many of its regions."""
_LEAST_BASES = 5_000_000
_SEEDS, _LEAST_SHARE, _TIMES_COMMONER = 8, 0.02, 10
_SHARED_BY_CHANCE = 0.05


def empty_stretches(amounts: Floats32, codes: Ints, starts: Ints) -> dict[int, Bools]:
    """By library, the whole chromosomes and long stretches in which it alone has no reads."""
    seen_by = sum(row > 0 for row in amounts) / len(amounts)
    expected = np.r_[0, np.cumsum(seen_by)]
    breaks = np.flatnonzero(np.r_[True, np.diff(codes) != 0, True])
    is_break = np.zeros(len(codes) + 1, bool)
    is_break[breaks] = True
    found: dict[int, Bools] = {}
    for library, row in enumerate(amounts):
        is_zero = row == 0
        if not _has_long_run(is_zero):
            continue
        bounds = np.flatnonzero(is_break | np.r_[True, is_zero[1:] != is_zero[:-1], True])
        first, stop = (each[is_zero[bounds[:-1]]] for each in (bounds[:-1], bounds[1:]))
        rate = min((row > 0).sum() / max(expected[-1], 1), 1)
        is_long = starts[stop - 1] - starts[first] >= _LEAST_BASES
        is_lost = (is_long | is_break[first] & is_break[stop]) & (
            rate * (expected[stop] - expected[first]) >= _EXPECTED_REGIONS
        )
        for low, high in zip(first[is_lost], stop[is_lost], strict=True):
            found.setdefault(library, np.zeros(len(row), bool))[low:high] = True
    return found


def _has_long_run(is_zero: Bools) -> bool:
    """A quick test: a run of enough regions covers one whole piece of half its length."""
    size = _EXPECTED_REGIONS // 2
    return bool(is_zero[: len(is_zero) // size * size].reshape(-1, size).all(axis=1).any())


def separate_runs(amounts: Floats32) -> Bools | None:
    """Some libraries that have reads in next to none of the others' regions, if there are such."""
    seen = (amounts > 0).astype(np.float32)
    counts = seen.sum(axis=1)
    by_chance = np.outer(counts, counts) / seen.shape[1]
    # Libraries with few regions prove nothing, and must not bridge two runs either.
    is_telling = counts * counts.max() / seen.shape[1] >= _EXPECTED_REGIONS
    is_linked = (seen @ seen.T > _SHARED_BY_CHANCE * by_chance) & is_telling
    run = is_linked[counts.argmax()]
    while (wider := is_linked[run].any(axis=0)).sum() > run.sum():
        run = wider
    return run if (is_telling & ~run).sum() > 1 else None


def uncounted_sets(reads: Floats32, types: Ints) -> list[Bools]:
    """Sets of libraries that lack many regions together, where counting would leave a few reads.

    A closed region has background, so sums of one and two reads are about as common as none. A run
    that was counted in its own peaks and filled up with zeros has a gap there.
    """
    is_zero = np.nan_to_num(reads, nan=1) == 0
    zeros = is_zero.mean(axis=1)
    centred = is_zero - zeros[:, None].astype(np.float32)
    spreads = np.linalg.norm(centred, axis=1) + 1e-9
    sets: list[Bools] = []
    is_open = (zeros >= _LEAST_SHARE) & (zeros < 1)
    for _ in range(_SEEDS):
        if not is_open.any():
            break
        seed = int(np.where(is_open, zeros, np.inf).argmin())
        order = np.argsort(-(centred @ centred[seed]) / spreads, kind="stable")
        order = order[is_open[order]]
        sums, best = np.zeros(reads.shape[1], np.float32), (0, 0)
        for size, row in enumerate(order[: len(reads) - 1], 1):
            sums += np.nan_to_num(reads[row], nan=np.inf)
            if _has_gap(sums) and len(set(types[order[:size]])) > 1:
                best = max(best, (size * int((sums == 0).sum()), size))
        members = np.isin(np.arange(len(reads)), order[: best[1]])
        # Where each library has such zeros of its own, they stand for "no peak".
        if members.any() and not _has_gap(reads[seed, reads[members].any(axis=0)]):
            sets.append(members)
            is_open &= ~members
        is_open &= types != types[seed]
    return sets


def _has_gap(sums: Floats32) -> bool:
    none, few, more = (
        np.count_nonzero(each)
        for each in (sums == 0, (sums > 0) & (sums <= 2), (sums > 2) & (sums <= 4))
    )
    is_common = none >= max(_LEAST_SHARE * len(sums), _EXPECTED_REGIONS)
    return bool(is_common and none > _TIMES_COMMONER * few and few <= more)
