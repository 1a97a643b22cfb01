"""A clean table, saved in random ways that mean the same, gives the same result."""

import gzip
import random

import pytest

import epiarbor as ea
from epiarbor.io.genes.expression import read_expression
from epiarbor.io.regions.members import read_members

ROWS = range(12)
TABLES = {
    "tracks": (
        ["chrom", "start", "end", "Early", "Mid"],
        [["chr1", n * 5000, n * 5000 + 5000, (n * 7 % 5) / 4 - 0.3, (n % 3) / 8] for n in ROWS],
        lambda path: ea.read_tracks(path, 5000).to_polars().sort("start").to_dicts(),
    ),
    "long tracks": (
        ["chrom", "start", "end", "RT", "cell"],
        [["chr1", n // 2 * 5000, n // 2 * 5000 + 5000, n / 8 - 0.3, "xy"[n % 2]] for n in ROWS],
        lambda path: ea.read_tracks(path, 5000).to_polars().to_dicts(),
    ),
    "genes": (
        ["chrom", "start", "end", "symbol", "strand"],
        [["chr2", n * 9000, n * 9000 + 700, f"G{n}", "+-"[n % 2]] for n in ROWS],
        lambda path: ea.read_genes(path).table.rows(),
    ),
    "loops": (
        ["chrom1", "start1", "end1", "chrom2", "start2", "end2"],
        [["chr1", n * 900, n * 900 + 50, "chr3", n * 7000, n * 7000 + 50] for n in ROWS],
        lambda path: sorted(ea.read_regions(path).table.rows()),
    ),
    "segmentation": (
        ["chrom", "start", "end", "name"],
        [["chr1", n * 5000, n * 5000 + 5000, ["early", "late", "mid"][n % 3]] for n in ROWS],
        lambda path: ea.read_segmentation(path).runs.rows(),
    ),
    "long expression": (
        ["gene", "tissue", "TPM"],
        [[f"G{n // 2}", "xy"[n % 2], n * 1.25] for n in ROWS],
        lambda path: by_gene(read_expression(path)),
    ),
    "markers": (
        ["p", "fold", "share", "cluster", "gene"],
        [[0.25, n / 4, 0.5, n % 2, f"G{n}"] for n in ROWS],
        lambda path: sorted(read_members(path, ["chr1"], "cluster").rows.rows()),
    ),
}


def by_gene(expression):
    return dict(zip(expression.identifiers, expression.values.to_dicts(), strict=True))


def saved_somehow(header, rows, draw):
    """The table as a spreadsheet, R or pandas might save it."""
    separator = draw.choice("\t,; ")
    order = draw.sample(range(len(header)), len(header)) if draw.random() < 0.4 else None
    rows = draw.sample(rows, len(rows)) if draw.random() < 0.5 else rows
    lines = [[line[place] for place in order] if order else line for line in (header, *rows)]
    quote = draw.choice(["", '"'])

    def cell(value):
        if isinstance(value, str):
            return quote + value + quote
        return str(value).replace(".", ",") if separator == ";" else str(value)

    lines = [list(map(cell, line)) for line in lines]
    if draw.random() < 0.4:
        first = draw.choice([0, 1])
        heading = [] if separator == " " else [2 * quote]
        numbers = [[f"{quote}{first + n}{quote}"] for n in range(len(rows))]
        lines = [label + line for label, line in zip([heading, *numbers], lines, strict=True)]
    text = [separator.join(line) for line in lines]
    if draw.random() < 0.3:
        text.insert(draw.randrange(1, len(text)), "")
    title = draw.choice([[], [], ["# made in May"], ["Table S1", ""]])
    content = draw.choice(["\n", "\r\n"]).join([*title, *text]) + draw.choice(["", "\n"])
    stored = content.encode(draw.choice(["utf-8", "utf-8-sig"]))
    return gzip.compress(stored) if draw.random() < 0.2 else stored


@pytest.mark.parametrize("kind", TABLES)
def test_every_way_of_saving_gives_the_same(tmp_path, kind):
    header, rows, read = TABLES[kind]
    path, draw = tmp_path / "table.txt", random.Random(0)
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in (header, *rows)))
    expected = read(path)
    for _ in range(25):
        path.write_bytes(saved_somehow(header, rows, draw))
        assert read(path) == expected, path.read_bytes()
