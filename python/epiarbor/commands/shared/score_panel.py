"""The RT scores of sets, as `score` and `annotate` show them."""

from functools import partial

import polars as pl

from epiarbor.report.figures import annotations as figures
from epiarbor.report.panel import Panel

_SHOWN_EACH_SIDE = 20


def score_panel(
    name: str, title: str, table: pl.DataFrame, labels: pl.Series, states: pl.Series
) -> Panel:
    """The most significant early and late sets. The page's table lists all."""
    early = (pl.col("score") < pl.col("expected")).fill_null(False)
    chosen = table.select(pl.col("p_value").rank("ordinal").over(early) <= _SHOWN_EACH_SIDE)
    shown = chosen.to_series()
    caption = "The mean state, beside the mean that chance gives."
    if not shown.all():
        caption += f" The figure has the {_SHOWN_EACH_SIDE} most significant on each side."
    draw = partial(figures.scores, table.filter(shown), labels.filter(shown), states)
    tested = table.get_column("tested_score", default=table["score"])
    if ((tested - table["score"]).abs() > 0.005).any():
        caption += (
            " The test uses tested_score, in which a trait's neighbouring SNPs count once, and a "
            "shifted region has the state at its middle."
        )
    else:
        table = table.drop("tested_score", strict=False)
    # These go last, so that long names push them out of view and not the test.
    last = [column for column in ("ci_low", "ci_high", "tested_score") if column in table]
    shown_table = table.select(pl.exclude("namespace", "null", *last), *last)
    return Panel(name, title, caption, draw, shown_table)
