"""Reads motifs in the formats of JASPAR, MEME and HOMER.

Biopython's MEME reader drops the factors' names, and its JASPAR reader a motif that is cut short.
"""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError

MAX_MOTIFS = 20_000
MAX_WIDTH = 64
_BASES = "ACGT"
_ROUNDING = 0.05
_is_number = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?").fullmatch


@dataclass(frozen=True, eq=False)
class Motif:
    """The bases that a factor binds."""

    identifier: str
    factor: str
    frequencies: Floats
    """A row for each position, with the shares of A, C, G and T."""

    @property
    def name(self) -> str:
        """The factor, and the identifier if that is another."""
        return self.factor if self.factor == self.identifier else f"{self.factor} {self.identifier}"


@dataclass
class _Record:
    """A motif as it stands in its file."""

    line: int
    heading: str
    rows: list[list[float]] = field(default_factory=list)
    bases: str = ""
    """The base that each row is marked with, in JASPAR's format."""
    width: int | None = None
    """The number of positions that MEME announces."""


def read_motifs(path: PathLike) -> list[Motif]:
    """Reads a file of motifs, and tells its format from its values. A repeat counts once."""
    text = read_text(path)
    lines = [(line, content.strip().strip('",')) for line, content in text.lines().rows()]
    is_meme = any(content.upper().startswith("MOTIF") for _, content in lines)
    is_meme = is_meme and not any(content.startswith(">") for _, content in lines)
    records = _meme_records(text, lines) if is_meme else _fasta_like_records(text, lines)
    if not records:
        raise InputError(f"{text.name}: holds no motif. Give a JASPAR, MEME or HOMER file.")
    if len(records) > MAX_MOTIFS:
        raise InputError(f"{text.name}: has more than {MAX_MOTIFS:,} motifs, the limit.")
    layout = "MEME" if is_meme else _layout(records)
    motifs: dict[str, Motif] = {}
    for record in records:
        motif = Motif(*_names(record), _frequencies(text, record, layout))
        known = motifs.setdefault(motif.name, motif)
        if not np.array_equal(known.frequencies, motif.frequencies):
            other = replace(motif, identifier=f"{motif.identifier} (line {record.line})")
            motifs[other.name] = other
    ledger.read_as(text.name, f"{layout} motifs", len(records))
    if len(motifs) < len(records):
        ledger.kept(text.name, "without repeats", len(motifs))
    return list(motifs.values())


def _numbers(content: str) -> list[float] | None:
    words = re.findall(r"[^\s,;\[\]|]+", content)
    return [float(word) for word in words] if all(map(_is_number, words)) else None


def _meme_records(text: Text, lines: list[tuple[int, str]]) -> list[_Record]:
    records: list[_Record] = []
    in_matrix = False
    for line, content in lines:
        if in_matrix and (numbers := _numbers(content)):
            records[-1].rows.append(numbers)
            continue
        in_matrix = bool(records) and content.lower().startswith("letter-probability matrix")
        if in_matrix and (width := re.search(r"\bw\s*=\s*(\d+)", content)):
            records[-1].width = int(width[1])
        elif heading := re.match(r"(?i:MOTIF)\s+(\S.*?)(\s+width\s*=.*)?$", content):
            # The program's full output has sections titled "Motif NAME ...".
            if content.startswith("MOTIF") or not records or records[-1].rows:
                records.append(_Record(line, heading[1]))
        elif re.match(r"(?i)ALPHABET\s*=(?!\s*ACG[TU]\s*$)", content):
            raise text.error(line, "the alphabet is not ACGT. Give motifs of DNA.")
    return [it for it in records if it.rows or not it.heading.endswith("regular expression")]


def _fasta_like_records(text: Text, lines: list[tuple[int, str]]) -> list[_Record]:
    records: list[_Record] = []
    for line, content in lines:
        if content.startswith(">"):
            records.append(_Record(line, content[1:].strip()))
        elif records:
            base = re.match(r"(?i)([ACGT])\b:?", content)
            numbers = _numbers(content[base.end() :] if base else content)
            if not numbers:
                raise text.error(line, f"expected a row of numbers, but found {content[:60]!r}.")
            records[-1].rows.append(numbers)
            records[-1].bases += base[1].upper() if base else ""
    return records


def _layout(records: list[_Record]) -> str:
    """HOMER's layout has a row a position, and JASPAR's a row a base.

    Four rows of four may be either, so the file's other motifs decide. If it has none, the
    positions are the lines whose totals are the more even.
    """
    if any(it.bases or any(len(row) != 4 for row in it.rows[:-1] or it.rows) for it in records):
        return "JASPAR"
    if any(len(record.rows) != 4 or len(record.rows[-1]) != 4 for record in records):
        return "HOMER"
    squares = np.array([record.rows for record in records])
    of_rows, of_columns = (np.ptp(squares.sum(axis), axis=1).sum() for axis in (2, 1))
    are_shares = np.abs(squares.sum(axis=2) - 1).max() < _ROUNDING
    return "HOMER" if are_shares or of_rows < of_columns else "JASPAR"


def _names(record: _Record) -> tuple[str, str]:
    """The identifier and the factor."""
    words = record.heading.split() or [f"line {record.line}"]
    fields = record.heading.split("\t")
    fields = fields if len(fields) > 2 else words
    if len(fields) > 2 and _is_number(fields[2]):
        # HOMER has a consensus, then a name such as Gata1(Zf)/K562-GATA1-ChIP-Seq/Homer.
        found, is_de_novo, guess = fields[1].partition(",BestGuess:")
        if is_de_novo:
            return found, guess.partition("/")[0]
        factor, _, origin = fields[1].partition("/")
        return origin.removesuffix("/Homer") or factor, factor
    # Some of JASPAR's MEME files repeat the identifier, as in MA0035.4.GATA1.
    return words[0], words[min(1, len(words) - 1)].removeprefix(f"{words[0]}.")


def _frequencies(text: Text, record: _Record, layout: str) -> Floats:
    def fault(cause: str) -> InputError:
        return text.error(record.line, f"the motif {record.heading[:40]!r} {cause}")

    lengths = {len(row) for row in record.rows}
    if len(lengths) != 1 or record.width not in (None, len(record.rows)):
        raise fault("lacks some of its numbers. Was the file cut short?")
    values = np.array(record.rows)
    if layout == "JASPAR":
        bases = record.bases or _BASES
        if len(values) != 4 or sorted(bases) != list(_BASES):
            raise fault("needs one row for each of A, C, G and T.")
        values = values[[bases.index(base) for base in _BASES]].T
    elif lengths != {4}:
        raise fault("needs one column for each of A, C, G and T.")
    if len(values) > MAX_WIDTH:
        raise fault(f"has {len(values)} positions, past the limit of {MAX_WIDTH}.")
    totals = values.sum(axis=1, keepdims=True)
    if (values < 0).any() or not (totals > 0).all() or not np.isfinite(totals).all():
        raise fault("has a position without counts or frequencies. Log-odds cannot be used.")
    frequencies: Floats = values / totals
    return frequencies
