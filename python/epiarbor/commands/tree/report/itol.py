"""A colour file for the iTOL tree viewer."""

import re
from collections.abc import Mapping

from epiarbor.report.figures.colours import group_styles


def itol_colours(groups: Mapping[str, str | None]) -> str:
    """A colour strip that gives each leaf its group's colour."""
    styles = group_styles(groups.values())
    named = [group for group in styles if group is not None]
    lines = [
        ["DATASET_COLORSTRIP"],
        ["SEPARATOR TAB"],
        ["DATASET_LABEL", "group"],
        ["COLOR", "#000000"],
    ]
    if named:
        lines += [
            ["LEGEND_TITLE", "group"],
            ["LEGEND_SHAPES", *["1"] * len(named)],
            ["LEGEND_COLORS", *(styles[group][0] for group in named)],
            ["LEGEND_LABELS", *named],
        ]
    lines.append(["DATA"])
    lines += [[leaf, styles[group][0], group or ""] for leaf, group in groups.items()]
    return "".join(
        "\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in line) + "\n" for line in lines
    )
