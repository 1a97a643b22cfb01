"""The options of `epiarbor zones`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epiarbor.commands.kinds import Files
from epiarbor.commands.options import argument
from epiarbor.commands.shared.track_options import PreparationOptions

if TYPE_CHECKING:
    from epiarbor.data.tracks import Tracks
    from epiarbor.io.signal.tracks import TrackInputs
    from epiarbor.report.result import Result


class ZonesOptions(PreparationOptions):
    """Find each cell type's initiation zones, transition regions and termination zones."""

    command = "zones"

    tracks: Tracks | Result | TrackInputs = argument(
        Files("SHEET|TABLE|FILE...|STATES_DIR"),
        "One timing track or more, in any form that `states` takes, or its result.",
        python="Or `Tracks`.",
    )
