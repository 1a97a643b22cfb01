"""The options of `epiarbor score`."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from epiarbor.commands.kinds import File, Text
from epiarbor.commands.options import argument, option
from epiarbor.commands.shared.annotation_options import SegmentationOptions

if TYPE_CHECKING:
    from epiarbor.io.regions.members import MembersLike


class ScoreOptions(SegmentationOptions):
    """Give the mean state of a set or of each trait, with an interval and a test."""

    command = "score"
    printed = ("scores", "comparison")

    first: MembersLike = argument(
        File("SET"),
        "Genes, SNPs or regions, or a table of them with traits.",
        python="Or a frame, a list of genes or loci, or `{trait: list}`.",
    )
    second: MembersLike | None = argument(File("[SET]"), "A set to compare with.", default=None)
    _: KW_ONLY
    background: MembersLike | None = option(
        File("SET"), "What the sets were chosen from, to test against.", default=None
    )
    by: str | int | None = option(
        Text("COLUMN"), "The column of traits, by name or number.", default=None
    )
