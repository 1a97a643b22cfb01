"""A presence matrix in the formats of other phylogenetics programs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

# MrBayes takes names of 99 letters, and words of 99,990.
_NEXUS_LETTERS = 99
_NEXUS_LINE = 10_000


def single_words(names: Sequence[str], forbidden: str, longest: int | None = None) -> list[str]:
    """Distinct names for a format without quoting: forbidden characters become underscores.

    Under a limit of length, names that are then alike, in any case, end in their row's number.
    """
    words = [re.sub(forbidden, "_", name)[:longest] for name in names]
    if longest is None:
        return _lengthened(names, words)
    counts = Counter(word.lower() for word in words)
    taken = set(counts)
    for place, word in enumerate(words):
        if counts[word.lower()] > 1:
            ends = (f"_{number}" for number in count(place + 1, len(names)))
            numbered = (word[: longest - len(end)] + end for end in ends)
            words[place] = next(each for each in numbered if each.lower() not in taken)
            taken.add(words[place].lower())
    return words


def _lengthened(names: Sequence[str], words: list[str]) -> list[str]:
    """The words, with underscores after each that has become like another."""
    taken = {name for name, word in zip(names, words, strict=True) if name == word}
    for place, name in enumerate(names):
        if words[place] != name:
            while words[place] in taken:
                words[place] += "_"
            taken.add(words[place])
    return words


def fasta(names: Sequence[str], rows: Iterable[str], columns: int) -> Iterator[str]:
    records = zip(single_words(names, r"\s"), rows, strict=True)
    return (f">{name}\n{row}\n" for name, row in records)


def nexus(names: Sequence[str], rows: Iterable[str], columns: int) -> Iterator[str]:
    # MrBayes knows no quotes, and NEXUS would take a name of digits for a taxon's number.
    words = single_words(names, r"[^A-Za-z0-9_.]|^(?=[\d.]+$)", _NEXUS_LETTERS)
    yield f"#NEXUS\nbegin data;\ndimensions ntax={len(names)} nchar={columns};\n"
    yield 'format datatype=standard symbols="01";\nmatrix\n'
    for word, row in zip(words, rows, strict=True):
        lines = (row[start : start + _NEXUS_LINE] for start in range(0, columns, _NEXUS_LINE))
        yield f"{word} " + "\n".join(lines) + "\n"
    yield ";\nend;\n"


def tnt(names: Sequence[str], rows: Iterable[str], columns: int) -> Iterator[str]:
    # TNT would take a name that starts with a digit for a taxon's number.
    records = zip(single_words(names, r"[^A-Za-z0-9_]|^(?=\d)"), rows, strict=True)
    yield f"xread\n{columns} {len(names)}\n"
    yield from (f"{name} {row}\n" for name, row in records)
    yield ";\nproc/;\n"


WRITERS = {"fasta": fasta, "nexus": nexus, "tnt": tnt}
