"""The options of `epiarbor annotate`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from epiarbor.commands.kinds import File, Integer, Kind, NamedFiles
from epiarbor.commands.options import option
from epiarbor.commands.shared.annotation_options import AnnotationOptions, SegmentationOptions
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.io.tables.reader import TableLike
    from epiarbor.io.tables.text import PathLike

_EVERY_SIGNAL = ""


class _MissingCodes(Kind):
    """`VALUE` for every signal, or `NAME=VALUE` for one. In Python, a number or a dictionary."""

    metavar = "[NAME=]VALUE"
    repeats = True
    has_names = True

    def parse(self, flag: str, words: Sequence[str]) -> dict[str, float]:
        codes = {}
        for word in words:
            name, _, code = word.rpartition("=")
            try:
                codes[name] = math.nan if code.lower() in ("none", "na") else float(code)
            except ValueError:
                raise InputError(f"{flag} {word}: give a number or none, as in gc=-1.") from None
        return codes


class AnnotateOptions(AnnotationOptions, SegmentationOptions):
    """Describe states by their regions, genes, expression, sequence and gene sets."""

    command = "annotate"

    _: KW_ONLY
    expression: TableLike | None = option(
        File("TABLE"), "RPKM or TPM, genes by samples.", default=None
    )
    sequence: PathLike | None = option(
        File("FASTA|2BIT"), "The genome, for base composition.", default=None
    )
    signals: Mapping[str, TableLike] | None = option(
        NamedFiles(), "A track to average by state.", default=None, flag="--signal"
    )
    missing: float | Mapping[str, float] | None = option(
        _MissingCodes(),
        "A signal's code for no data, or none.",
        default=None,
        python="NaN stands for none.",
    )
    bin_size: int | None = option(
        Integer("BP", least=1), "Bin size.", default=None, flag="--bin", shown="the states' own"
    )

    def check(self) -> None:
        super().check()
        self.needs("genes", "expression", "gene_sets")
        self.needs("signals", "missing")
        if not self.regions and not self.signals and self.genes is None and self.sequence is None:
            raise InputError(
                "nothing to annotate with. Give --regions, --genes, --sequence or --signal."
            )
        if isinstance(self.missing, Mapping) and _EVERY_SIGNAL in self.missing:
            codes = dict(self.missing)
            self.missing = dict.fromkeys(self.signals or (), codes.pop(_EVERY_SIGNAL)) | codes
