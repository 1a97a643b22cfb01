"""The peaks of all libraries, and the filters that come before regions are formed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data import peak_checks
from epiarbor.data.samples import first_replicates, rows_of
from epiarbor.genome import chromosomes as chromosome_names
from epiarbor.genome.fit import DENSE_ROWS, Extent, drop_hint
from epiarbor.genome.overlaps import covered_bases
from epiarbor.io.peaks.files import MAX_PEAK_LENGTH, POSITION_MASK, SUMMIT_WIDTH, Library
from epiarbor.io.peaks.strengths import KIND_COLUMN
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Ints, Ints32, Words
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.runtime.threads import limits_threads

SMALLEST_SHARE_OF_MEDIAN = 0.05
# The shares of a library that may go so that the libraries can be compared.
_MOST_UNCOVERED, _MOST_TOO_LONG = 0.5, 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Peaks:
    """Libraries of peaks on one genome, as `read_peaks` returns them.

    Each filter returns new `Peaks`. `infer_tree` applies `on_chromosomes` and `comparable` itself.

    Example:
        >>> peaks = ea.read_peaks("data/lineages/t_cells/samples.tsv")
        >>> peaks.select(["ThyDP"]).on_chromosomes("autosomes").to_polars().columns[:4]
        ['sample', 'chrom', 'start', 'end']
    """

    samples: pl.DataFrame
    """A row a library: `sample`, `cell_type`, `group` and the sheet's other columns."""
    libraries: tuple[Library, ...]
    chromosomes: tuple[str, ...]
    """All libraries' chromosomes, in order and in their commonest spelling."""
    sheet: str | None = None
    summit_width: int = SUMMIT_WIDTH
    """The width of the peak that each summit stands for, in a library of summits."""
    dropped_chromosomes: tuple[str, ...] = ()
    """What `on_chromosomes` left out."""
    entries: tuple[ledger.Entry, ...] = ()
    """How the libraries were read, and what each filter kept of them."""
    notes: tuple[str, ...] = ()
    """What `comparable` changed, in words."""

    def __repr__(self) -> str:
        return f"Peaks({len(self.libraries)} libraries, {sum(self.counts):,} peaks)"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.samples["sample"])

    @property
    def counts(self) -> list[int]:
        """The number of peaks of each library."""
        return [len(library) for library in self.libraries]

    def to_polars(self) -> pl.DataFrame:
        """A row a peak, which `read_peaks` takes back.

        The columns are `sample`, `chrom`, `start`, `end`, `strength` and `strength_kind` (pvalue
        or qvalue, both as -log10, signal or score), and `cell_type` and `group` if they were given.
        """
        given = {
            "cell_type": (self.samples["cell_type"] != self.samples["sample"]).any(),
            "group": self.samples["group"].count() > 0,
        }
        described = [name for name, is_given in given.items() if is_given]
        frames = []
        for row, library in zip(self.samples.iter_rows(named=True), self.libraries, strict=True):
            cells = {KIND_COLUMN: library.strength_kind} | {name: row[name] for name in described}
            constants = [pl.lit(cell, pl.String).alias(name) for name, cell in cells.items()]
            sample = pl.lit(row["sample"]).alias("sample")
            frames.append(library.to_polars().select(sample, pl.all(), *constants))
        return pl.concat(frames)

    def select(self, names: Iterable[str]) -> Peaks:
        """The named libraries, in that order."""
        rows = rows_of(self.names, names)
        libraries = tuple(self.libraries[row] for row in rows)
        return replace(self, samples=self.samples[rows], libraries=libraries)

    def one_replicate(self) -> Peaks:
        """One library of each cell type: the lowest replicate, or else the first by name."""
        return self.select(first_replicates(self.samples))

    def extent(self, name: str = "the peaks") -> Extent:
        """How far the libraries together reach, to hold another input against."""
        ends: dict[str, int] = {}
        for sample, library in zip(self.names, self.libraries, strict=True):
            for chrom, end in peak_checks.extent_of(library, sample).ends.items():
                ends[chrom] = max(end, ends.get(chrom, 0))
        return Extent(name, ends, is_dense=max(self.counts) >= DENSE_ROWS * len(ends))

    def on_chromosomes(self, choice: str | Iterable[str]) -> Peaks:
        """The peaks on `autosomes`, on `all` chromosomes, or on those listed."""
        amounts = np.zeros(len(self.chromosomes))
        for library, codes in zip(self.libraries, self._codes(self.chromosomes), strict=True):
            is_listed = codes >= 0
            amounts[codes[is_listed]] += library.chromosome_counts()[is_listed] / len(library)
        kept = chromosome_names.select(self.chromosomes, choice, amounts)
        libraries = [
            library.where(np.repeat(codes >= 0, library.chromosome_counts()))
            if (codes < 0).any()
            else library
            for library, codes in zip(self.libraries, self._codes(kept), strict=True)
        ]
        is_default = isinstance(choice, str) and choice.lower() == "autosomes"
        step = "on the autosomes" if is_default else "on the chosen chromosomes"
        peaks = self._filtered(libraries, "--chromosomes", step)
        dropped = tuple(sorted(set(self.chromosomes) - set(kept), key=chromosome_names.sort_key))
        return replace(peaks, chromosomes=kept, dropped_chromosomes=dropped)

    def comparable(self, summit_width: int | None = None) -> Peaks:
        """The peaks on which the libraries can be compared.

        Intervals that are hundreds of times as long as the libraries' usual peaks are left out,
        because they would fuse everyone's regions. So are chromosomes that some library lacks, and
        what lies past the point where a file was cut short. `notes` says what was done.

        Args:
            summit_width: The width of the peak around each summit, if not the present one.

        Raises:
            InputError: If that would take much of the data.
        """
        peaks = self if summit_width is None else replace(self, summit_width=summit_width)
        if not 1 <= peaks.summit_width <= MAX_PEAK_LENGTH:
            raise InputError(f"--summit-width must be from 1 to {MAX_PEAK_LENGTH:,}.")
        summits = sum(library.holds_summits for library in peaks.libraries)
        if summits and peaks.summit_width > 1:
            peaks = peaks._noted(
                f"{summits} of the libraries hold summits, each of which was taken as a peak of "
                f"{peaks.summit_width:,} bp. --summit-width sets another width."
            )
        return peaks._without_overlong()._where_all_cover()

    def _without_overlong(self) -> Peaks:
        wide = (library.widened(self.summit_width) for library in self.libraries)
        longest = peak_checks.longest_credible_peak(wide)
        libraries = [library.where(library.lengths <= longest) for library in self.libraries]
        lost = {}
        for name, before, after in zip(self.names, self.libraries, libraries, strict=True):
            if len(after) < (1 - _MOST_TOO_LONG) * len(before):
                raise InputError(
                    f"{before.describe(name)} has {len(before) - len(after):,} intervals of over "
                    f"{longest:,} bp, which would fuse the other libraries' peaks. Call its peaks "
                    f"as theirs were called{drop_hint([name])}"
                )
            if len(after) < len(before):
                lost[name] = len(before) - len(after)
        if not lost:
            return self
        return self._accounted(libraries, "of a credible length")._noted(
            f"Intervals of over {longest:,} bp would fuse other libraries' peaks, and were left "
            f"out: {sum(lost.values()):,}, of {listed(lost)}."
        )

    def _where_all_cover(self) -> Peaks:
        coverage = peak_checks.shared_coverage(self.libraries, self.chromosomes)
        if not coverage.lacking:
            return self
        libraries = [
            _before(library, coverage.limits[codes])
            for library, codes in zip(self.libraries, self._codes(self.chromosomes), strict=True)
        ]
        names = np.array(self.chromosomes)
        lacking = sorted(coverage.lacking, key=lambda row: -coverage.lacking[row].sum())
        samples = [self.names[row] for row in lacking]
        lost_shares = 1 - np.array(list(map(len, libraries))) / self.counts
        if lost_shares.max() > _MOST_UNCOVERED:
            worst = lacking[0]
            raise InputError(
                f"{self.libraries[worst].describe(samples[0])} lacks all or the end of "
                f"{listed(names[coverage.lacking[worst]])}, where other libraries have many peaks. "
                "Was the file cut short? Choose what all libraries cover with --chromosomes"
                f"{drop_hint(samples)}"
            )
        peaks = self._accounted(libraries, "where all libraries have data")._noted(
            f"All or the end of {listed(names[coverage.limits < POSITION_MASK])} was left out of "
            f"every library (up to {lost_shares.max():.0%} of its peaks), because there is "
            f"nothing there in {listed(samples)}. Was a file cut short?"
        )
        return replace(peaks, chromosomes=tuple(names[coverage.limits > 0].tolist()))

    def _noted(self, note: str) -> Peaks:
        return replace(self, notes=(*self.notes, note))

    def strongest(self, min_pvalue: float) -> Peaks:
        """The peaks whose -log10 p is greater than `min_pvalue`."""
        check_min_pvalue(min_pvalue)
        for name, library in zip(self.names, self.libraries, strict=True):
            if library.strength_kind != "pvalue":
                raise InputError(
                    f"--min-pvalue cannot apply to {library.describe(name)}: its p-values are "
                    f"absent, -1 or 0. Leave the option out, or the library with --drop {name}."
                )
        threshold = np.float32(min_pvalue)
        libraries = [library.where(library.strengths > threshold) for library in self.libraries]
        return self._filtered(
            libraries, f"--min-pvalue {min_pvalue:g}", f"with -log10 p above {min_pvalue:g}"
        )

    @limits_threads
    def outside(self, regions: pl.DataFrame, threads: int | None = None) -> Peaks:
        """The peaks that share no base with `regions`, a frame of `chrom`, `start` and `end`."""
        libraries = [
            library.where(
                covered_bases(library.widened(self.summit_width).to_polars(), regions) == 0
            )
            for library in self.libraries
        ]
        return self._filtered(libraries, "--exclude", "outside the excluded regions")

    def packed(self, chromosomes: Sequence[str] | None = None) -> list[tuple[Words, Ints32]]:
        """The libraries as the kernels take them, with codes that index `chromosomes`."""
        codes = self._codes(self.chromosomes if chromosomes is None else chromosomes)
        words = [library.widened(self.summit_width).packed for library in self.libraries]
        return list(zip(words, codes, strict=True))

    def _codes(self, chromosomes: Sequence[str]) -> list[Ints32]:
        """Where each library's chromosomes stand among these, or -1."""
        places = chromosome_names.Places(chromosomes)
        return [np.array(places.of(library.chromosomes), np.int32) for library in self.libraries]

    def _accounted(self, libraries: list[Library], step: str) -> Peaks:
        with ledger.recording() as entries:
            for name, library in zip(self.names, libraries, strict=True):
                ledger.kept(library.source or name, step, len(library))
        return replace(self, libraries=tuple(libraries), entries=(*self.entries, *entries))

    def _filtered(self, libraries: list[Library], option: str, step: str) -> Peaks:
        """Refuses a filter that leaves next to nothing of a library."""
        median = float(np.median([len(library) for library in libraries]))
        was_small = SMALLEST_SHARE_OF_MEDIAN * float(np.median(self.counts))
        if not median:
            raise InputError(f"{option} leaves most libraries without a peak. Relax the option.")
        spoiled = sorted(
            (len(after), name, before)
            for name, before, after in zip(self.names, self.libraries, libraries, strict=True)
            if len(after) < max(1, SMALLEST_SHARE_OF_MEDIAN * median)
            # A library that was as small before is not the filter's doing.
            and (len(before) >= was_small or 2 * len(after) < len(before))
        )
        if spoiled:
            count, name, before = spoiled[0]
            more = f", and {len(spoiled) - 1} more with under 5% of that" if spoiled[1:] else ""
            raise InputError(
                f"{option} leaves {before.describe(name)} with {count:,} of its {len(before):,} "
                f"peaks, where the median library keeps {median:,.0f}{more}. Relax the option"
                f"{drop_hint([name for _, name, _ in spoiled])}"
            )
        return self._accounted(libraries, step)


def _before(library: Library, limits: Ints) -> Library:
    """The peaks that start before their chromosome's limit."""
    starts = (library.packed[:, 0] & POSITION_MASK).view(np.int64)
    return library.where(starts < np.repeat(limits, library.chromosome_counts()))


def check_min_pvalue(value: float) -> None:
    """Refuses a raw p-value, which as a threshold on -log10 p would keep every peak."""
    if not (value == 0 or value >= 1):
        raise InputError(f"--min-pvalue takes -log10 p, not {value:g}. For p < 1e-5, give 5.")
