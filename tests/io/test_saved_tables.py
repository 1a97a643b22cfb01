"""A clean table, saved in random ways that mean the same, reads the same or is refused."""

import gzip

import numpy as np
import pytest

import epiarbor as ea
from epiarbor.io.intervals import open_intervals
from epiarbor.io.sheets import read_sheet
from epiarbor.io.tables.cells import Column

HEADINGS = {
    "chrom": ["chrom", "Chr", "#chrom", "Chromosome"],
    "start": ["start", "chromStart", "START"],
    "end": ["end", "chromEnd", "Stop"],
    "p": ["pvalue", "P-value", "pVal"],
    "name": ["name", "id", "peak"],
}


def saved(rng, header, rows):
    """The bytes of a table of text, whole numbers and fractions."""

    def chance(share):
        return bool(rng.random() < share)

    separator = str(rng.choice(["\t", ",", ";", " ", "  "]))
    has_decimal_comma = separator in "\t;" and chance(0.3)
    thousands = rng.choice(["", "", ",", " "])
    quotes_all, pads = chance(0.2), chance(0.15)

    def spelled(cell):
        if isinstance(cell, float):
            text = repr(cell).replace(".", ",") if has_decimal_comma else repr(cell)
        elif isinstance(cell, int):
            text = f"{cell:,}".replace(",", thousands)
            text = f"{cell:.9e}" if not thousands and chance(0.02) else text
        else:
            text = cell
        if quotes_all or separator[0] in text or (not text and separator[0] == " "):
            return f'"{text}"'
        return f" {text} " if pads else text

    if chance(0.3):
        rows = [[str(number), *row] for number, row in enumerate(rows, int(rng.integers(2)))]
        header = header and ([""] * chance(0.7) + [name.lstrip("#") for name in header])
    lines = [separator.join(map(spelled, row)) for row in [header] * bool(header) + rows]
    if header and chance(0.15):
        lines.insert(rng.integers(2, len(lines)), lines[0])
    if chance(0.2):
        lines = [line + separator for line in lines]
    for filler in ("", separator * 3, "# checked by JS, 3 May", "track name=mine"):
        if chance(0.2):
            lines.insert(rng.integers(2, len(lines) + 1), filler)
    if chance(0.2):
        lines = ["Supplementary Table 2" + separator * int(rng.integers(4)), "", *lines]
    end = str(rng.choice(["\n", "\r\n", "\r"]))
    content = ("\ufeff" * chance(0.2) + end.join(lines) + end * chance(0.8)).encode()
    return gzip.compress(content) if chance(0.2) else content


def same_or_refused(path, contents, read):
    """The share of the files that were read."""
    outcomes = []
    for content, expected in contents:
        path.write_bytes(content)
        try:
            found = read(path)
        except ea.InputError:
            outcomes.append(False)
        else:
            assert found == expected, content[:400]
            outcomes.append(True)
    return np.mean(outcomes)


def peak_files(rng, count):
    for _ in range(count):
        size, prefix = rng.choice([4, 70]), rng.choice(["chr", ""])
        chroms = np.sort(rng.integers(1, 4, size))
        starts = np.cumsum(rng.integers(2000, 90_000, size))
        exponents = rng.permutation(size) + 6
        columns = {
            "chrom": [f"{prefix}{number}" for number in chroms],
            "start": starts.tolist(),
            "end": (starts + rng.integers(100, 1500, size)).tolist(),
            "name": [f"peak {number}" for number in range(size)],
            "p": (2.5 * 10.0**-exponents).tolist(),
        }
        has_header = rng.random() < 0.6
        order = rng.permutation(list(columns)) if has_header else list(columns)
        header = [rng.choice(HEADINGS[name]) for name in order] if has_header else None
        if header:
            header[1:] = [name.lstrip("#") for name in header[1:]]
        rows = [[columns[name][row] for name in order] for row in rng.permutation(size)]
        strengths = [pytest.approx(each - np.log10(2.5)) for each in exponents]
        places = (columns[name] for name in ("chrom", "start", "end"))
        yield saved(rng, header, rows), list(zip(*places, strengths, strict=True))


def read_rows(path):
    return ea.read_peaks({"a": path}).libraries[0].to_polars().rows()


def test_peak_files(tmp_path):
    files = peak_files(np.random.default_rng(0), 200)
    assert same_or_refused(tmp_path / "a.txt", files, read_rows) > 0.9


def sheets(rng, count):
    names = ["001", "NA", "1e3", "liver 2", "T-cell", "a,b", "track", "sample2", "é"]
    for _ in range(count):
        samples = [str(name) for name in rng.permutation(names)[:5]]
        columns = {"Sample ID": samples, "path": [f"{n} x.bed" for n in range(5)]}
        columns["Cell type"] = [str(rng.choice(["B cell", "K562"])) for _ in samples]
        order = rng.permutation(list(columns)).tolist()
        rows = [[columns[name][row] for name in order] for row in range(5)]
        yield saved(rng, order, rows), list(zip(*columns.values(), strict=True))


def read_samples(path):
    sheet = read_sheet(path)
    if sheet.source is None:
        ea.read_peaks(path)  # It was taken for data, which it cannot pass for.
    return sheet.samples.select("sample", "path", "cell_type").rows()


def test_sheets(tmp_path):
    files = sheets(np.random.default_rng(0), 150)
    assert same_or_refused(tmp_path / "s.txt", files, read_samples) > 0.9


@pytest.mark.parametrize("gaps", [["."], ["NA"], [".", "NA"]])
@pytest.mark.parametrize("first", [3, 400])
def test_gaps_are_missing_however_they_are_spelled_and_however_late(tmp_path, gaps, first):
    cells = [str(row / 4) for row in range(500)]
    cells[first : first + len(gaps)] = gaps
    lines = (f"chr1\t{row}\t{row + 1}\t{cell}\n" for row, cell in enumerate(cells))
    (tmp_path / "track.bedGraph").write_text("".join(lines))
    table = open_intervals(tmp_path / "track.bedGraph").read({"value": Column(3, "number")})
    assert table["value"].to_list() == [None if cell in gaps else float(cell) for cell in cells]
