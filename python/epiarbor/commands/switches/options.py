"""The options of `epiarbor switches`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from epiarbor.commands.kinds import Files, Number, Pair, Rate, Repeated, Text
from epiarbor.commands.options import argument, option
from epiarbor.commands.shared.track_options import PreparationOptions

if TYPE_CHECKING:
    from epiarbor.data.tracks import Tracks
    from epiarbor.io.signal.tracks import TrackInputs
    from epiarbor.report.result import Result


class SwitchesOptions(PreparationOptions):
    """Find the regions whose replication timing differs between two cell types or conditions."""

    command = "switches"

    tracks: Tracks | Result | TrackInputs = argument(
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
        Rate(), "The share of the reported regions that may be false.", default=0.05
    )
    min_difference: float = option(
        Number(least=0),
        "Cut each region to the part that differs by more than this, in the normalised unit.",
        default=0.0,
    )
    covariate: Sequence[str] = option(
        Repeated(Text("COLUMN")),
        "Take out the effect of this column of the sheet, as is done for `batch` and `donor`.",
        default=(),
    )
