"""The options of `epiarbor states` and `epiarbor decode`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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
from epiarbor.commands.options import Options, argument, option
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.commands.states.result import StatesResult
    from epiarbor.data.tracks import Tracks
    from epiarbor.io.genes.files import GenesLike
    from epiarbor.io.signal.tracks import TrackInputs
    from epiarbor.io.tables.reader import TableLike
    from epiarbor.io.tables.text import PathLike
    from epiarbor.timing.hmm.fit import Settings
    from epiarbor.timing.hmm.model import StateModel

Normalization = Literal["quantile", "none"]
Covariance = Literal["diag", "full", "tied"]

_TRACKS = Files("SHEET|TABLE|FILE...")
_CHROMOSOMES = Names("autosomes|all|LIST")


class TrackOptions(Options):
    """How tracks are read and described, in every command that reads them."""

    _: KW_ONLY
    genome: str | None = option(
        Text("hg19|hg38|mm10|mm39"),
        "Check the tracks against this assembly, and drop its centromeres and telomeres.",
        default=None,
    )
    exclude: TableLike | None = option(File("BED"), "Regions to leave out.", default=None)
    columns: Sequence[str] = option(
        Commas(Text(), "LIST"), "The columns of a table that are tracks.", default=()
    )
    drop: Sequence[str] = option(Repeated(Text("SAMPLE")), "Leave a track out.", default=())
    groups: TableLike | Mapping[str, str] | None = option(
        File("TABLE"),
        "`sample` with `group` or `cell_type`, and perhaps `fraction`, for input without a sheet.",
        default=None,
        python="Or a dictionary of each sample's group.",
    )
    missing: float | None = option(
        Number(), "A value that the files use for no data, such as 0.", default=None
    )
    keep: Sequence[str] = option(
        Repeated(Text("SAMPLE")), "Take a track although it fails a check.", default=()
    )
    smooth: int | None = option(
        Integer("BP", least=1),
        "Smooth raw profiles by loess with this span, such as 300000.",
        default=None,
    )
    regions: Sequence[str] = option(
        Repeated(Text("CHROM[:START-END]")), "A region to draw.", default=(), flag="--region"
    )

    def check(self) -> None:
        from epiarbor.genome.assemblies import get_genome

        self.genome = get_genome(self.genome).name if self.genome else None


class PreparationOptions(TrackOptions):
    """How tracks are binned and normalised, where no saved model settles it."""

    _: KW_ONLY
    bin_size: int | None = option(
        Integer("BP", least=1),
        "The size of a bin.",
        default=None,
        flag="--bin",
        shown="50000",
        python="`Tracks` keep their own.",
    )
    chromosomes: Sequence[str] = option(
        _CHROMOSOMES, "Chromosomes to use; a list is as in 1-22,X.", default="autosomes"
    )
    normalize: Normalization = option(
        Choice(Normalization), "`none` takes the values as they are, unchecked.", default="quantile"
    )
    flip: Sequence[str] = option(
        Repeated(Text("SAMPLE")), "Reverse a track that is late over early.", default=()
    )

    def check(self) -> None:
        super().check()
        if self.flip and self.normalize == "none":
            raise InputError("--flip is a part of normalisation, so it needs --normalize quantile.")


class GeneOptions(TrackOptions):
    """How chromosomes are grouped by gene density."""

    _: KW_ONLY
    genes: GenesLike | None = option(
        File("GTF"), "Genes, to tell gene-dense from gene-poor chromosomes.", default=None
    )
    gene_dense: Sequence[str] = option(Names(), "The gene-dense chromosomes, by name.", default=())
    gene_poor: Sequence[str] = option(Names(), "The gene-poor chromosomes, by name.", default=())


class StatesOptions(GeneOptions, PreparationOptions):
    """Divide the genome into replication-timing states, from early to late."""

    command = "states"
    spreads = True

    tracks: Tracks | TrackInputs = argument(
        _TRACKS,
        "A sample sheet, one table with a column a track, or bedGraph, wig or bigWig files.",
        python="Or `Tracks`, or anything that `read_tracks` takes.",
    )
    n_states: int | Iterable[int] = option(
        Commas(Integer(), "N[,N...]"),
        "The number of states. Of several, the one that reproduces is described.",
        default=15,
        flag="--states",
    )
    _: KW_ONLY
    merge_replicates: bool = option(
        Switch(), "Average the tracks of each cell type.", default=False
    )
    covariance: Covariance = option(
        Choice(Covariance), "`diag` takes the tracks as independent.", default="diag"
    )
    restarts: int | None = option(
        Integer(),
        "Search from this many random starts as well. 1 is a quick fit from one, with no search.",
        default=None,
    )
    max_iter: int = option(Integer(), "The most EM iterations of the final fit.", default=500)
    tol: float | None = option(
        Number(), "Stop when an iteration gains less.", default=None, shown="2e-7 for each bin"
    )

    def check(self) -> None:
        super().check()
        for settings in self.settings():
            settings.check()

    def settings(self) -> list[Settings]:
        """What to fit, from the fewest states to the most."""
        from epiarbor.timing.hmm.fit import Settings

        counts = [self.n_states] if isinstance(self.n_states, int) else sorted(set(self.n_states))
        if not counts:
            raise InputError("--states needs at least one number.")
        return [
            Settings(count, self.seed, self.restarts, self.max_iter, self.tol, self.covariance)
            for count in counts
        ]


class DecodeOptions(GeneOptions):
    """Apply a saved model to new data of some or all of its tracks.

    The bins and the normalisation are the model's. So are --genome, --exclude, --chromosomes,
    --missing and --smooth, unless they are given.
    """

    command = "decode"
    spreads = True

    fitted: StatesResult | StateModel | PathLike = argument(
        File("STATES_DIR"),
        "A result of `states`, or a model's JSON file.",
        python="Or a `StateModel`.",
    )
    tracks: Tracks | TrackInputs = argument(_TRACKS, "New tracks, in any form that `states` takes.")
    _: KW_ONLY
    chromosomes: Sequence[str] | None = option(_CHROMOSOMES, "Chromosomes to use.", default=None)
    flip: Sequence[str] = option(
        Repeated(Text("SAMPLE")),
        "Reverse a track that runs the other way than in the fit.",
        default=(),
    )
