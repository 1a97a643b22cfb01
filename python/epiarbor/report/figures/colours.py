"""The colours of groups. Importing this loads no plotting library."""

from collections.abc import Iterable

INK = "#222222"
FAINT = "#999999"
# Okabe and Ito's colour-blind-safe set without its yellow, then Paul Tol's muted set.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#117733", "#AA4499", "#44AA99"),
)
MARKERS = "osD^vPX*"


def group_styles(groups: Iterable[str | None]) -> dict[str | None, tuple[str, str]]:
    """A colour and a marker for each group, so that colour is never the only cue."""
    named = sorted({group for group in groups if group is not None})
    styles: dict[str | None, tuple[str, str]] = {
        group: (PALETTE[index % len(PALETTE)], MARKERS[(index + index // 24) % len(MARKERS)])
        for index, group in enumerate(named)
    }
    return styles | {None: (INK, "o")}
