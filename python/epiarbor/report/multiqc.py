"""A result's headline figures, and the custom-content file through which MultiQC shows them."""

import hashlib
import json
import math
from numbers import Integral, Real
from pathlib import Path

from epiarbor.io.folder import Summary

FILE = "epiarbor_mqc.json"
_NOT_FINDINGS = ("format_version", "seed")


def headline(summary: Summary) -> dict[str, float]:
    """The figures of a summary that are single numbers."""
    return {
        name: int(value) if isinstance(value, Integral) else float(value)
        for name, value in summary.items()
        if isinstance(value, Real) and math.isfinite(value)
        if not isinstance(value, bool) and name not in _NOT_FINDINGS
    }


def write_multiqc(summary: Summary, folder: Path) -> None:
    """Writes one row of a table that MultiQC gathers from all results of this kind."""
    kind, figures = summary["kind"], headline(summary) or {"input_files": len(summary["inputs"])}
    # Not named after the folder, so that a result's bytes do not depend on its place.
    row = f"{kind}-{hashlib.sha256(json.dumps(figures).encode()).hexdigest()[:8]}"
    section = f"epiarbor_{kind.replace('-', '_')}"
    content = {
        "id": section,
        "section_name": f"epiarbor {kind}",
        "description": "A row for each result. Its report.html has the details.",
        "plot_type": "table",
        "pconfig": {"id": f"{section}_table", "title": f"epiarbor {kind}", "col1_header": "Result"},
        "headers": {
            name: {
                "title": name.replace("_", " ").capitalize(),
                "format": "{:,.0f}" if isinstance(value, int) else "{:,.3f}",
            }
            for name, value in figures.items()
        },
        "data": {row: figures},
    }
    (folder / FILE).write_bytes(json.dumps(content, indent=2).encode() + b"\n")
