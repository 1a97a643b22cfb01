"""Whether inputs are on one genome, going by their chromosomes' names and lengths."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from epiarbor.genome.accessions import assembly_of
from epiarbor.genome.assemblies import GENOMES, Genome
from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.overlaps import as_enum
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

# An interval may hang over its chromosome's end, as the last bin of a track does.
_OVERHANG_BP = 1_000_000
_NEAR_END = 0.98
_PLAINLY_LONGER = 1.05
_TELLING_CHROMOSOMES = 3
# With this many rows on a chromosome, the last lies near its end.
DENSE_ROWS = 200
_LENGTHS = {
    name: {chromosome_key(chrom): length for chrom, length in genome.lengths.items()}
    for name, genome in GENOMES.items()
}


@dataclass(frozen=True)
class Extent:
    """How far an input reaches on each of its chromosomes."""

    file: str
    """The input's name in messages."""
    ends: Mapping[str, int]
    resolution: int = 0
    """By how much an end may lie past its chromosome's: the width of a track's bins."""
    is_dense: bool = True
    """Whether it has rows enough to come near the ends of its chromosomes."""
    sample: str | None = None
    """The name by which `--drop` leaves it out, if it does."""
    is_exact: bool = False
    """Whether the ends are the chromosomes' lengths, as in a genome's sequence."""

    @classmethod
    def of(cls, intervals: pl.DataFrame, name: str, bin_size: int = 0) -> Extent:
        """The extent of a frame of `chrom`, `start` and `end`."""
        chrom = as_enum(intervals["chrom"])
        # Rows of one chromosome mostly stand together, and such stretches reduce ten times as fast.
        codes = chrom.to_physical().to_numpy()
        firsts = np.flatnonzero(np.r_[len(codes) > 0, codes[1:] != codes[:-1]])
        starts = np.maximum.reduceat(intervals["start"].cast(pl.Int64).to_numpy(), firsts)
        ends = np.maximum.reduceat(intervals["end"].cast(pl.Int64).to_numpy(), firsts)
        least = np.maximum(starts, ends - max(bin_size, _OVERHANG_BP))
        stretches = pl.DataFrame({"chrom": chrom.gather(firsts), "least": least})
        reach = dict(sorted(stretches.group_by("chrom").max().rows()))
        return cls(name, reach, is_dense=bin_size > 0 or len(codes) >= DENSE_ROWS * len(reach))

    @cached_property
    def reach(self) -> dict[str, int]:
        """The length that each chromosome has at least, by its `chromosome_key`."""
        reach: dict[str, int] = {}
        for name, end in self.ends.items():
            key = chromosome_key(name)
            reach[key] = max(end - self.resolution, reach.get(key, 0))
        return reach

    @cached_property
    def stated(self) -> frozenset[str]:
        """The built-in assemblies whose accessions, or exact lengths, its chromosomes have."""
        named = frozenset(filter(None, map(assembly_of, self.ends)))
        if named or not self.is_exact:
            return named
        return frozenset(name for name in GENOMES if self.reach.items() & _LENGTHS[name].items())

    @cached_property
    def assemblies(self) -> frozenset[str]:
        """The built-in assemblies that it plainly is on."""
        return self.stated or frozenset(filter(self._fills, GENOMES))

    def overrun(self, genome: Genome) -> str | None:
        """In words, what shows that it is not on an assembly, if anything does."""
        if self.stated and genome.name not in self.stated:
            proof = "accessions" if any(map(assembly_of, self.ends)) else "lengths"
            return f"its chromosomes have the {proof} of {min(self.stated)}"
        past = self._past_the_ends(genome.name)
        if not past:
            return None
        names = [name for name in self.ends if chromosome_key(name) == past[0]]
        name = max(names, key=self.ends.__getitem__)
        length = genome.length_of(name)
        return f"{name} reaches {self.ends[name]:,}, but ends at {length:,} in {genome.name}"

    def cannot_be_on(self, assembly: str) -> bool:
        """One stray row is no proof, unless the whole input fits another assembly closely."""
        if self.stated:
            return assembly not in self.stated
        return len(self._past_the_ends(assembly)) > (0 if self.assemblies else 1)

    def _past_the_ends(self, assembly: str) -> list[str]:
        return [key for key, end in _LENGTHS[assembly].items() if self.reach.get(key, 0) > end]

    def _fills(self, assembly: str) -> bool:
        """Whether the chromosomes fit the assembly, and most of them come close to its ends."""
        if self._past_the_ends(assembly):
            return False
        near = [
            self.reach[key] + max(self.resolution, _OVERHANG_BP) > _NEAR_END * length
            for key, length in _LENGTHS[assembly].items()
            if key in self.reach
        ]
        return sum(near) >= max(_TELLING_CHROMOSOMES, len(near) / 2)


def check_one_genome(extents: Sequence[Extent]) -> None:
    """Refuses inputs that cannot all be on one genome.

    They are refused if they fall into groups that share no chromosome, if one runs past the ends
    of the assembly that others plainly are on, or if two differ both ways in their chromosomes'
    lengths. The error blames the minority, and of two inputs the second.
    """
    if len(extents) > 1:
        _check_names(extents)
        _check_assemblies(extents)
        _check_lengths(extents)


def evident_assembly(extents: Sequence[Extent]) -> Genome | None:
    """The one built-in assembly that the inputs plainly are on, if there is one."""
    names = {name for extent in extents for name in extent.assemblies}
    fitting = [GENOMES[name] for name in names]
    fitting = [genome for genome in fitting if not any(it.overrun(genome) for it in extents)]
    return fitting[0] if len(fitting) == 1 else None


def drop_hint(samples: Sequence[str | None]) -> str:
    """The end of a sentence that offers to leave some samples out."""
    options = " ".join(f"--drop {name}" for name in samples[:10] if name is not None)
    return f", or use {options}." if options else "."


def _check_names(extents: Sequence[Extent]) -> None:
    groups: list[tuple[set[str], list[int]]] = []
    for place, extent in enumerate(extents):
        met = [group for group in groups if not group[0].isdisjoint(extent.reach)]
        if not met:
            met = [(set(), [])]
            groups += met
        keys, members = met[0]
        keys.update(extent.reach)
        members.append(place)
        for other in met[1:]:
            keys.update(other[0])
            members.extend(other[1])
            groups.remove(other)
    if len(groups) == 1:
        return
    most = max((members for _, members in groups), key=len)
    rest = [extents[place] for _, members in groups if members is not most for place in members]
    usual, odd = extents[most[0]], rest[0]
    others = usual.file + (f" and {len(most) - 1} more" if len(most) > 1 else "")
    also = f" Nor has {listed(each.file for each in rest[1:])}." if len(rest) > 1 else ""
    raise InputError(
        f"{odd.file}: has no chromosome in common with {others}.{also} It has "
        f"{', '.join(list(odd.ends)[:3]) or 'none'}, against {', '.join(list(usual.ends)[:3])}. "
        f"Give them the same names{drop_hint([each.sample for each in rest])}"
    )


def _check_assemblies(extents: Sequence[Extent]) -> None:
    votes = Counter(extent.assemblies for extent in extents if extent.assemblies)
    for assemblies, _ in votes.most_common():
        strays = [each for each in extents if all(map(each.cannot_be_on, assemblies))]
        if not strays:
            continue
        genome, stray = GENOMES[min(assemblies)], strays[0]
        witness = next(each for each in extents if each.assemblies == assemblies)
        blamed, other = (
            (witness, stray) if len(extents) == 2 and stray is extents[0] else (stray, witness)
        )
        instead = f", and fits {min(stray.assemblies)}" if stray.assemblies - stray.stated else ""
        raise InputError(
            f"{blamed.file}: is on another assembly than {other.file}. {genome.name} fits "
            f"{witness.file}, but not {stray.file}: {stray.overrun(genome)}{instead}. "
            f"Lift one over{drop_hint([each.sample for each in strays])}"
        )


def _check_lengths(extents: Sequence[Extent]) -> None:
    """For assemblies that are not built in. An input may cover only part of a genome, so
    longer chromosomes alone prove nothing."""
    if any(not any(each.overrun(genome) for each in extents) for genome in GENOMES.values()):
        return
    first = extents[0]
    for extent in extents[1:]:
        if not (first.is_dense or extent.is_dense):
            continue
        pairs = [
            (far, extent.reach[key]) for key, far in first.reach.items() if key in extent.reach
        ]
        longer = sum(theirs > _PLAINLY_LONGER * ours + _OVERHANG_BP for ours, theirs in pairs)
        shorter = sum(ours > _PLAINLY_LONGER * theirs + _OVERHANG_BP for ours, theirs in pairs)
        if min(longer, shorter) >= max(_TELLING_CHROMOSOMES, len(pairs) / 4):
            raise InputError(
                f"{extent.file}: is on another assembly than {first.file}: {longer} of its "
                f"chromosomes are much longer, and {shorter} much shorter. "
                f"Lift one over{drop_hint([extent.sample])}"
            )
