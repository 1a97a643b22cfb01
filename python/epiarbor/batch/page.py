"""The index page of a batch."""

from collections.abc import Mapping
from urllib.parse import quote

import polars as pl

from epiarbor.io.folder import Summary
from epiarbor.report.page import page_html
from epiarbor.report.panel import Page, Panel

_METHODS = (
    "Each run's own report states its methods. A run is skipped if its inputs, options and the "
    "version of epiarbor are those of the result in its folder. It is blocked if a run whose "
    "result it needs has failed."
)


def batch_page(runs: pl.DataFrame, summaries: Mapping[str, Summary], table_file: str) -> str:
    """The HTML: failures first, then each command's runs side by side, then their notes."""
    links = {
        name: quote(name) + ("/report.html" if "report.html" in its["files"] else "/summary.json")
        for name, its in summaries.items()
    }

    def panel(name: str, title: str, caption: str, table: pl.DataFrame) -> Panel:
        filled = [column.name for column in table if column.null_count() < table.height]
        return Panel(name, title, caption, table=table.select(filled), data=table_file, links=links)

    failed = runs.filter(pl.col("error").is_not_null()).select("name", "command", "status", "error")
    caption = "Mend these and run the batch again; finished runs are skipped."
    panels = [panel("failed", "Without a result", caption, failed)] if failed.height else []
    finished = runs.filter(pl.col("error").is_null()).drop("command_line")
    panels += [
        panel(str(command), f"Runs of {command}", "Each name opens its run.", table.drop("command"))
        for (command,), table in finished.group_by("command", maintain_order=True)
    ]
    notes = [(name, note) for name, its in summaries.items() for note in its.get("notes", ())]
    if notes:
        table = pl.DataFrame(notes, ["name", "note"], orient="row")
        caption = "What to know before trusting these results."
        panels.append(Panel("notes", "Notes", caption, table=table, links=links))
    counts = runs["status"].value_counts().sort("status").rows()
    facts = {"Runs": f"{runs.height:,}"}
    for status, count in counts:
        facts[status.capitalize()] = f"{count:,}"
    return page_html(Page("Batch", facts, [], panels, _METHODS), shown_rows=None)
