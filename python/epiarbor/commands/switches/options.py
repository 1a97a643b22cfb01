"""The options of `epiarbor switches`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from epiarbor.commands.kinds import Files, Number, Pair, Text
from epiarbor.commands.options import argument, option
from epiarbor.commands.states.options import PreparationOptions
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.commands.states.result import StatesResult
    from epiarbor.data.tracks import Tracks
    from epiarbor.io.signal.tracks import TrackInputs

DEFAULT_FDR = 0.05


class SwitchesOptions(PreparationOptions):
    """Find the regions whose replication timing differs between two cell types or conditions."""

    command = "switches"

    tracks: Tracks | StatesResult | TrackInputs = argument(
        Files("SHEET|TABLE|FILE...|STATES_DIR"),
        "Timing tracks, in any form that `states` takes, or its result.",
        python="Or `Tracks`.",
    )
    between: Sequence[str] = option(
        Pair(Text(), "A B"),
        "The two sides: each a cell type, a group, a sample, or several joined by commas. "
        "A difference is positive where B is earlier.",
    )
    _: KW_ONLY
    fdr: float = option(
        Number(), "The share of the reported regions that may be false.", default=DEFAULT_FDR
    )
    min_difference: float = option(
        Number(least=0),
        "Cut each region to the part that differs by more than this, in the normalised unit.",
        default=0.0,
    )

    def check(self) -> None:
        super().check()
        check_fdr(self.fdr)


def check_fdr(fdr: float) -> None:
    if not 0 < fdr <= 1:
        raise InputError(f"--fdr must be above 0 and at most 1, not {fdr:g}.")
