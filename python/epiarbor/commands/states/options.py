"""The options of `epiarbor states` and `epiarbor decode`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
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
from epiarbor.commands.shared.track_options import CHROMOSOMES, PreparationOptions, TrackOptions
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.commands.states.result import StatesResult
    from epiarbor.data.tracks import Tracks
    from epiarbor.io.genes.files import GenesLike
    from epiarbor.io.signal.tracks import TrackInputs
    from epiarbor.io.tables.text import PathLike
    from epiarbor.timing.hmm.fit import Settings
    from epiarbor.timing.hmm.model import StateModel

Covariance = Literal["diag", "full", "tied"]

_TRACKS = Files("SHEET|TABLE|FILE...")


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
        "A sheet of tracks or BAM files, one table of tracks, or bedGraph, wig or bigWig files.",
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
    chromosomes: Sequence[str] | None = option(CHROMOSOMES, "Chromosomes to use.", default=None)
    flip: Sequence[str] = option(
        Repeated(Text("SAMPLE")),
        "Reverse a track that runs the other way than in the fit.",
        default=(),
    )
