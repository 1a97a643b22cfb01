"""The options of `epiarbor compare`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epiarbor.commands.kinds import File
from epiarbor.commands.options import Options, argument

if TYPE_CHECKING:
    from epiarbor.io.tables.text import PathLike


class CompareOptions(Options):
    """Compare two trees, or two segmentations."""

    command = "compare"

    first: PathLike = argument(
        File("FIRST"), "A tree, ancestors or states folder, a Newick file or a BED file."
    )
    second: PathLike = argument(File("SECOND"), "Another of the same kind.")
