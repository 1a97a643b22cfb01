"""The options of `epiarbor tree`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Literal

from epiarbor.commands.kinds import (
    Choice,
    Commas,
    File,
    Files,
    Integer,
    Names,
    Number,
    Repeated,
    Switch,
    Text,
)
from epiarbor.commands.options import argument, option
from epiarbor.commands.shared.count_options import CountOptions
from epiarbor.phylo.methods import Depth, Distance, MethodName
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.data.counting.reading import CountsLike
    from epiarbor.data.counts import Counts
    from epiarbor.data.matrix import PeakMatrix
    from epiarbor.data.peaks import Peaks
    from epiarbor.io.tables.reader import TableLike
    from epiarbor.phylo.distances.plain import Distances
    from epiarbor.phylo.lineage import LineageLike
    from epiarbor.report.result import Result

Representation = Literal["overlap", "window"]
SpikeIns = Literal["use", "ignore"]
Export = Literal["phylip", "nexus", "fasta", "tnt"]

EXPORTS = {
    "phylip": "distances.phy",
    "nexus": "matrix.nex",
    "fasta": "matrix.fasta",
    "tnt": "matrix.tnt",
}
NEED_PEAKS = ("min_pvalue", "summit_width", "sweep", "representation", "window")
NEED_COORDINATES = ("exclude", "split", "chromosomes")
NEED_REGIONS = ("mask", "distance", "bootstrap", "keep", "covariate", "spike_ins")


class TreeOptions(CountOptions):
    """Build a cell-type tree from peak files, BAM files, counts, single cells or signal."""

    command = "tree"
    spreads = True

    data: Peaks | Counts | PeakMatrix | Distances | Result | CountsLike = argument(
        Files("SHEET|FILE..."),
        "A sample sheet, peak files, BAM or fragments files, a table of counts or calls, a matrix "
        "of single cells, a folder of `epiarbor states`, or a distance matrix.",
        python="Or `Peaks`, `Counts`, a `PeakMatrix`, `Distances`, or anything that `read_peaks` "
        "or `read_counts` takes, such as an `AnnData`.",
    )
    _: KW_ONLY
    mark: Sequence[str] = option(
        Repeated(Text()),
        "The mark to use, if the sheet has several. Repeat it for one tree of several marks.",
        default=(),
    )
    mark_weights: Sequence[float] = option(
        Commas(Number(least=0.001, most=1000), "X,..."),
        "The weight of each of those marks.",
        default=(),
        shown="equal",
    )
    representation: Representation = option(
        Choice(Representation), "Regions of overlapping peaks, or fixed windows.", default="overlap"
    )
    window: int = option(
        Integer("BP", least=1, most=2**32 - 1), "The size of a window.", default=200
    )
    min_pvalue: float | None = option(
        Number(), "Keep peaks whose -log10 p is above this.", default=None
    )
    summit_width: int | None = option(
        Integer("BP", least=1, most=2**32 - 1),
        "The width of the peak around each summit, for files of 1 bp summits.",
        default=None,
        shown="500",
    )
    mask: bool = option(
        Switch(), "Drop regions in which at most one library differs.", default=False
    )
    one_replicate: bool = option(Switch(), "Use one library of each cell type.", default=False)
    depth: Depth = option(
        Choice(Depth),
        "Compare libraries on equal numbers of their strongest peaks, or on all their peaks.",
        default="match",
    )
    distance: Distance = option(
        Choice(Distance), "The distance between libraries.", default="hamming"
    )
    method: MethodName | None = option(
        Choice(MethodName),
        "How to build the tree.",
        default=None,
        shown="gains; refined for one mark without strengths; nj with --depth raw, --distance, "
        "--mask or over 300 libraries",
    )
    lineage: LineageLike | None = option(
        File("NEWICK"), "Test each split of a known lineage.", default=None
    )
    bootstrap: int | None = option(
        Integer(least=0),
        "Bootstrap replicates; 0 for none.",
        default=None,
        shown="1000, or 100 if slow",
    )
    ratchet: int = option(Integer(least=0), "Rounds of the parsimony ratchet.", default=0)
    collapse: bool = option(Switch(), "Replace replicates by their common ancestor.", default=False)
    collapse_group: Sequence[str] = option(
        Repeated(Text("GROUP")), "Replace a group's clade by its ancestor.", default=()
    )
    root: str | None = option(Text(), "Root on a sample, cell type or group.", default=None)
    split: Sequence[str | Sequence[str]] = option(
        Repeated(Names("NAME,...")),
        "List the regions specific to these libraries, and to the rest.",
        default=(),
        python="Each item is one side of a split, as samples, cell types or groups.",
    )
    sweep: bool = option(
        Switch(), "Also compare representations, replicates and filters.", default=False
    )
    chromosomes: Sequence[str] = option(
        Names("autosomes|all|LIST"),
        "Chromosomes to use; a list is as in 1-22,X.",
        default="autosomes",
    )
    exclude: TableLike | None = option(File("BED"), "Regions to leave out.", default=None)
    drop: Sequence[str] = option(Repeated(Text("SAMPLE")), "Leave a library out.", default=())
    keep: Sequence[str] = option(
        Repeated(Text("SAMPLE")), "Use a library as it is, whatever the checks find.", default=()
    )
    covariate: Sequence[str] = option(
        Repeated(Text("COLUMN")),
        "Take the effect of this sheet column out, as is done for batch and donor.",
        default=(),
    )
    spike_ins: SpikeIns | None = option(
        Choice(SpikeIns),
        "Whether changes are scaled by the spike-in reads, or are relative to each library.",
        default=None,
        shown="ignore, unless they show a global shift",
    )
    format: str | None = option(
        Text(), "The peak format, where the files cannot tell it.", default=None
    )
    export: Sequence[str] = option(Repeated(Choice(Export)), "Also write this format.", default=())

    def check(self) -> None:
        from epiarbor.data.peaks import check_min_pvalue
        from epiarbor.io.layouts import format_named

        super().check()
        self._check_method()
        self._check_marks()
        uses_windows = self.representation == "window" or self.sweep
        if self.window != self.declared["window"].default and not uses_windows:
            raise InputError("--window needs --representation window.")
        if self.min_pvalue is not None:
            check_min_pvalue(self.min_pvalue)
        if self.format is not None:
            format_named(self.format)

    def _check_marks(self) -> None:
        if len({mark.lower() for mark in self.mark}) < len(self.mark):
            raise InputError("--mark names a mark twice.")
        if self.mark_weights and len(self.mark_weights) != len(self.mark):
            raise InputError("--mark-weights needs one weight for each --mark.")
        need_one_matrix = {
            "--sweep": self.sweep,
            "--split": self.split,
            "--export": set(self.export) - {"phylip"},
            f"--method {self.method}": self.method in ("refined", "parsimony", "likelihood"),
        }
        asked = [flag for flag in need_one_matrix if need_one_matrix[flag]]
        if asked and len(self.mark) > 1:
            raise InputError(f"{asked[0]} needs one matrix, so it takes only one --mark.")

    def _check_method(self) -> None:
        for_differences = {
            "--depth raw": self.depth == "raw",
            "--distance": "distance" in self.given,
            "--mask": self.mask,
        }
        asked = [flag for flag in for_differences if for_differences[flag]]
        if asked and self.method is None:
            self.method = "nj"
        if asked and self.method in ("gains", "refined"):
            raise InputError(f"{asked[0]} cannot go with --method {self.method}. Use --method nj.")
        if self.ratchet and self.method != "parsimony":
            raise InputError("--ratchet needs --method parsimony.")
        if self.mask and self.method == "likelihood":
            raise InputError(
                "--mask cannot go with --method likelihood, whose model explains the regions "
                "that masking would drop."
            )

    def refuse(self, keywords: Sequence[str], given: str) -> None:
        """Raises if any of these options, which cannot apply to the input, asks for something."""
        for keyword in keywords:
            value, declared = getattr(self, keyword), self.declared[keyword]
            is_plain = isinstance(value, str | int | list | None)
            if value != () and (not is_plain or value not in (declared.default, "all", 0, [])):
                raise InputError(f"{declared.flag} cannot apply to {given}; it needs peak files.")
