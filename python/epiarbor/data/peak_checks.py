"""Holds libraries against each other: their assembly, their ranks, and what they cover."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from epiarbor.genome.chromosomes import Places, chromosome_key
from epiarbor.genome.fit import DENSE_ROWS, Extent, check_one_genome, drop_hint
from epiarbor.io.peaks.files import POSITION_BITS, POSITION_MASK, SUMMIT_WIDTH, Library
from epiarbor.runtime.arrays import Bools, Floats, Ints, Words
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_PROBES, _FEWEST_PEAKS, _REFERENCES = 250, 100, 8
# Near enough to stay in the same kind of chromatin, and far enough to leave a peak.
_SHIFTS = np.linspace(50_000, 150_000, _PROBES).astype(np.uint64)
# Agreement alone can tell only for marks that all cell types largely share, such as H3K4me3 or
# open chromatin. A poor H3K27me3 library agrees with the rest no better than a stray one does.
_CLEAR_AGREEMENT = 0.5
_NEXT_TO_NONE = 0.08
_PLAINLY_BACKWARDS = 0.2

# A chromosome without peaks, or its end, was not covered if it holds this share of all peaks and
# the library should have had this many there. Ends need more, as broad marks come in clumps.
_SHARE_OF_CHROMOSOME, _SHARE_OF_END, _EXPECTED_PEAKS = 0.002, 0.01, 20
# Small scaffolds count together. Chance leaves one with 3 expected peaks empty once in twenty.
_EXPECTED_ON_SCAFFOLD, _SHARE_OF_SCAFFOLDS = 3, 0.15
_IN_ONE_SEX = ("y", "w")
_POOLED_PEAKS = 200_000

# Against the 90th percentile. The broadest domains of H3K27me3 are half as long as this.
_TIMES_LONGER_THAN_USUAL = 500


def check_libraries(names: Sequence[str], libraries: Sequence[Library]) -> None:
    """Refuses libraries whose chromosomes show that they are on several genomes."""
    rows = sorted(range(len(names)), key=names.__getitem__)
    check_one_genome([extent_of(libraries[row], names[row]) for row in rows])


def extent_of(library: Library, sample: str) -> Extent:
    """How far a library's peaks start on each chromosome."""
    counts = library.chromosome_counts()
    lasts = library.packed[np.cumsum(counts) - 1, 0] & POSITION_MASK
    rows = zip(library.chromosomes, lasts.tolist(), counts.tolist(), strict=True)
    ends = {name: last for name, last, count in rows if count}
    is_dense = len(library) >= DENSE_ROWS * len(ends)
    return Extent(library.describe(sample), ends, is_dense=is_dense, sample=sample)


def check_agreement(
    names: Sequence[str], libraries: Sequence[Library], chromosomes: Sequence[str]
) -> None:
    """Refuses libraries whose strong peaks miss those of the rest, while the rest agree."""
    from_name = sorted(range(len(names)), key=names.__getitem__)
    rows = [row for row in from_name if len(libraries[row]) >= _FEWEST_PEAKS]
    if len(rows) < 3:
        return
    references = _references(len(rows))
    agreement = _agreement([libraries[row] for row in rows], Places(chromosomes), references)
    is_main = _largest_group(agreement > _NEXT_TO_NONE, references)
    within = agreement[is_main][:, is_main[references]]
    if is_main.all() or is_main.sum() < 2 or np.nanmedian(within) <= _CLEAR_AGREEMENT:
        return
    strays = [rows[place] for place in np.flatnonzero(~is_main)]
    samples = [names[row] for row in strays]
    also = f" The same goes for {listed(samples[1:])}." if len(strays) > 1 else ""
    raise InputError(
        f"{libraries[strays[0]].describe(samples[0])} seems to be on another assembly: its strong "
        f"peaks meet those of {is_main.sum()} other libraries no more than by chance, while these "
        f"agree.{also} Lift it over{drop_hint(samples)}"
    )


def _references(libraries: int) -> Ints:
    """The few libraries that all are held against."""
    return np.linspace(0, libraries - 1, min(libraries, _REFERENCES)).astype(int)


def _largest_group(agrees: Bools, references: Ints) -> Bools:
    """The most libraries that agree with each other, directly or through others."""
    linked = agrees.copy()
    linked[references, np.arange(len(references))] = True
    for _ in references:
        linked = linked @ (linked.T @ linked)
    group: Bools = linked[:, linked.sum(axis=0).argmax()]
    return group


def _on_shared_codes(starts: Words, library: Library, places: Places) -> Words:
    """Packed starts on the chromosome codes that all libraries share."""
    codes = np.array(places.of(library.chromosomes), np.int64)
    origins = (codes << POSITION_BITS).astype(np.uint64)
    shared: Words = origins[starts >> POSITION_BITS] | starts & np.uint64(POSITION_MASK)
    return shared


def _probes(library: Library, places: Places) -> Words:
    """The centres of some strong peaks from all over the genome."""
    rows = np.linspace(0, len(library) - 1, min(len(library), 5 * _PROBES)).astype(int)
    if library.can_rank:
        rows = rows[np.argsort(-library.strengths[rows], kind="stable")[:_PROBES]]
    return _centres(library, rows[np.linspace(0, len(rows) - 1, _PROBES).astype(int)], places)


def _centres(library: Library, rows: Ints, places: Places) -> Words:
    centres = library.packed[rows, 0] + library.lengths[rows] // 2
    return _on_shared_codes(centres, library, places)


def _agreement(libraries: list[Library], places: Places, references: Ints) -> Floats:
    """How much more often each library's strong peaks hit each reference's than when shifted."""
    centres = np.array([_probes(library, places) for library in libraries])
    probes = np.array([centres, centres + _SHIFTS])
    agreement = np.empty((len(libraries), len(references)))
    for column, is_hit in enumerate(_hits(probes, [libraries[row] for row in references], places)):
        hits, by_chance = is_hit.mean(axis=2)
        agreement[:, column] = hits - by_chance
        agreement[references[column], column] = np.nan
    return agreement


def _hits(probes: Words, references: Sequence[Library], places: Places) -> Iterator[Bools]:
    """For each reference, which of the probes lie in one of its peaks."""
    # Sorted probes make the searches several times as quick.
    order = np.argsort(probes, axis=None)
    ordered = probes.ravel()[order]
    for library in references:
        reference = library.widened(SUMMIT_WIDTH)
        starts = _on_shared_codes(reference.packed[:, 0], reference, places)
        before = np.searchsorted(starts, ordered, "right") - 1
        is_hit = np.empty(probes.size, bool)
        is_hit[order] = (before >= 0) & (ordered < starts[before] + reference.lengths[before])
        yield is_hit.reshape(probes.shape)


def check_ranks(
    names: Sequence[str], libraries: Sequence[Library], chromosomes: Sequence[str]
) -> None:
    """Refuses a score that ranks peaks backwards, as a rank or a false discovery rate would.

    Other libraries confirm a library's strong peaks more often than its weak ones.
    """
    by_name = sorted(range(len(names)), key=names.__getitem__)
    rows = [row for row in by_name if len(libraries[row]) >= _FEWEST_PEAKS]
    doubted = [row for row in rows if libraries[row].assumed_strength]
    if len(rows) < 3 or not doubted:
        return
    places = Places(chromosomes)
    probes = np.array([_weakest_to_strongest(libraries[row], places) for row in doubted])
    references = [libraries[rows[place]] for place in _references(len(rows))]
    confirmations = np.sum(list(_hits(probes, references, places)), axis=0)
    for row, counts in zip(doubted, confirmations, strict=True):
        library = libraries[row]
        if not counts.std():
            continue
        correlation = np.corrcoef(counts, np.arange(len(counts)))[0, 1]
        by_chance = 4 / np.sqrt(min(len(library), len(counts)))
        if correlation < -max(_PLAINLY_BACKWARDS, by_chance):
            raise InputError(
                f"{library.describe(names[row])}: the {library.assumed_strength} seems to rank "
                "the peaks backwards, since other libraries confirm those with low values more "
                "often. Say which way it runs in a sheet, with a column lower_is_better of TRUE "
                "or FALSE, or name another column in score_column."
            )


def _weakest_to_strongest(library: Library, places: Places) -> Words:
    """The centres of some peaks from all over the genome."""
    rows = np.linspace(0, len(library) - 1, 4 * _PROBES).astype(int)
    # In random order, or tied peaks would rank by their place.
    rows = np.random.default_rng(0).permutation(rows)
    return _centres(library, rows[np.argsort(library.strengths[rows], kind="stable")], places)


def longest_credible_peak(libraries: Iterable[Library]) -> int:
    """The length past which an interval is no peak of this data set, but would fuse many."""
    usual = []
    for library in libraries:
        lengths = np.sort(library.lengths[:: len(library) // 1000 + 1])
        usual.append(int(lengths[len(lengths) * 9 // 10]))
    return _TIMES_LONGER_THAN_USUAL * sorted(usual)[(len(usual) - 1) // 2]


@dataclass(frozen=True)
class Coverage:
    """The part of the genome that every library covers."""

    limits: Ints
    """For each chromosome, the position from which some library has nothing."""
    lacking: dict[int, Bools]
    """By library, the chromosomes that it lacks wholly or from some point on."""


def shared_coverage(libraries: Sequence[Library], chromosomes: Sequence[str]) -> Coverage:
    """Finds the chromosomes that a library lacks, and those in which it was cut short."""
    places = Places(chromosomes)
    taken = max(100, _POOLED_PEAKS // len(libraries))
    pooled = np.sort(np.concatenate([_some_starts(each, taken, places) for each in libraries]))
    origins = np.arange(len(chromosomes) + 1, dtype=np.uint64) << np.uint64(POSITION_BITS)
    shares = np.diff(np.searchsorted(pooled, origins)) / len(pooled)
    shares[[chromosome_key(name) in _IN_ONE_SEX for name in chromosomes]] = 0

    large = np.flatnonzero(shares >= _SHARE_OF_END)
    lasts = np.array(
        [_last_starts(library, places, len(chromosomes))[large] for library in libraries]
    )
    reached_by_half = np.sort(lasts, axis=0)[len(libraries) // 2]
    before_usual_end = np.searchsorted(
        pooled, origins[large] + reached_by_half.clip(0).astype(np.uint64)
    )

    limits = np.full(len(chromosomes), POSITION_MASK)
    lacking = {}
    for row, library in enumerate(libraries):
        ends = np.full(len(chromosomes), POSITION_MASK)
        before_own_end = np.searchsorted(
            pooled, origins[large] + lasts[row].clip(0).astype(np.uint64)
        )
        missed = (before_usual_end - before_own_end) / len(pooled)
        is_cut = missed >= max(_SHARE_OF_END, _EXPECTED_PEAKS / len(library))
        ends[large[is_cut]] = lasts[row][is_cut] + 1
        is_absent = _last_starts(library, places, len(chromosomes)) < 0
        ends[_not_covered(shares * is_absent, len(library))] = 0
        if (ends < POSITION_MASK).any():
            lacking[row] = ends < POSITION_MASK
            np.minimum(limits, ends, out=limits)
    return Coverage(limits, lacking)


def _some_starts(library: Library, count: int, places: Places) -> Words:
    rows = np.linspace(0, len(library) - 1, count).astype(int)
    return _on_shared_codes(library.packed[rows, 0], library, places)


def _last_starts(library: Library, places: Places, chromosomes: int) -> Ints:
    """Where the last peak starts on each of the shared chromosomes, or -1."""
    counts = library.chromosome_counts()
    own = library.packed[np.cumsum(counts) - 1, 0] & POSITION_MASK
    lasts = np.full(chromosomes, -1)
    lasts[np.array(places.of(library.chromosomes))[counts > 0]] = own[counts > 0]
    return lasts


def _not_covered(absent_shares: Floats, peaks: int) -> Bools:
    """Which of the chromosomes without a peak cannot be so by chance."""
    is_unlikely = absent_shares * peaks >= _EXPECTED_ON_SCAFFOLD
    together = absent_shares[is_unlikely].sum()
    if together >= _SHARE_OF_SCAFFOLDS and together * peaks >= _EXPECTED_PEAKS:
        return is_unlikely
    return absent_shares >= max(_SHARE_OF_CHROMOSOME, _EXPECTED_PEAKS / peaks)
