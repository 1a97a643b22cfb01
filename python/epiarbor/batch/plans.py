"""Reads a plan: a TOML file that lists runs. What their options mean is the commands' business."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from epiarbor.io.tables.text import PathLike, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

MAX_RUNS = 100_000
MAX_PLAN_BYTES = 64 << 20
MAX_NAME_BYTES = 150
MOST_PROBLEMS = 20
_HEADER = re.compile(r"""\s*\[\[?\s*["']?run["']?\s*\]""", re.IGNORECASE)
_KEY = re.compile(r"""\s*["']?([\w-]+)["']?\s*[=.]""")
# What some file system forbids, hides or takes for a path or a device.
_UNFIT_NAME = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|]|^[.\s]|[.\s]$|^(con|prn|aux|nul|(com|lpt)\d)(\.|$)', re.IGNORECASE
)
# In a value's repr: a tab, a line end or the like, after any number of escaped backslashes.
_ESCAPED_CONTROL = re.compile(r"(?<!\\)(\\\\)*\\([tnr]|x0)")
_QUOTE_PATHS = "Write paths with / or in 'single quotes'."

PlanLike = PathLike | Sequence[Mapping[str, Any]]
"""A plan's file, or its runs as dictionaries."""


class PlanError(InputError):
    """A fault of a plan. Its keys are the commands' flags, so it names flags in Python too."""

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Run:
    """One entry of a plan."""

    name: str
    command: str
    options: Mapping[str, Any]
    """`inputs` and the command's options, in lower case and with hyphens."""
    places: Mapping[str, str]
    """Where each key stands, for messages; the key "" is the run itself."""

    def error(self, key: str, cause: str) -> InputError:
        """An error about one key."""
        return PlanError(f"{self.places.get(key, self.places[''])}: {cause}")


@dataclass(frozen=True)
class Plan:
    """Runs, and the folder that their paths are relative to."""

    runs: tuple[Run, ...]
    folder: Path
    inputs: list[dict[str, str]]
    """Its file and checksum, as a summary lists them."""


def read_plan(plan: PlanLike) -> Plan:
    """Reads a plan, and checks its form and its runs' names."""
    if not isinstance(plan, str | os.PathLike):
        return Plan(_runs(list(plan), "the plan", []), Path.cwd(), [])
    with ledger.recording() as entries:
        text = read_text(plan)
    opened = (each for each in entries if isinstance(each, ledger.Opened))
    inputs = [{"name": each.input, "xxh128": each.xxh128} for each in opened]
    name = text.name
    if len(text.data) > MAX_PLAN_BYTES:
        raise InputError(f"{name}: is over {MAX_PLAN_BYTES >> 20} MiB, the limit for a plan.")
    # Files joined by `cat` keep their byte-order marks.
    lines = [line.removeprefix("\ufeff") for line in text.data.decode().split("\n")]
    document = _parsed(name, lines)
    for key in document:
        if key.lower() != "run":
            raise InputError(
                f"{name}: {key!r} stands outside a run. Start each run with a line [[run]]."
            )
    if len(document) > 1:
        raise InputError(f"{name}: spell [[run]] in one way, not as {' and '.join(document)}.")
    listed: Any = next(iter(document.values()), [])
    runs = _runs(listed if isinstance(listed, list) else [listed], name, _key_lines(lines))
    # A pipe has no folder.
    folder = Path(name).absolute().parent if os.path.isfile(name) else Path.cwd()
    return Plan(runs, Path.cwd() if folder == Path("/dev") else folder, inputs)


def refuse(problems: Sequence[InputError]) -> None:
    """Raises the problems of a plan as one error, so that they can be mended in one go."""
    shown = [str(problem) for problem in problems[:MOST_PROBLEMS]]
    if len(shown) > 1:
        shown.insert(0, "nothing was run, because of these problems in the plan:")
    if shown:
        raise PlanError("\n  ".join(shown))


def _parsed(name: str, lines: list[str]) -> dict[str, Any]:
    try:
        # Every value goes to a command as text, so 1e3 and 0.10 stay as typed.
        return tomllib.loads("\n".join(lines), parse_float=str)
    except RecursionError:
        raise InputError(f"{name}: its brackets are nested too deeply for a plan.") from None
    except ValueError as cause:
        found = re.fullmatch(r"(?s)(.*) \(at line (\d+), column \d+\)", str(cause))
        reason = found[1] if found else str(cause)
        number = int(found[2]) if found else len("\n".join(lines).rstrip().split("\n"))
    line = lines[number - 1]
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        cure = 'Use straight quotes ("), not curly ones.'
    elif "\\" in line:
        cure = _QUOTE_PATHS
    else:
        cure = 'Each run starts with [[run]], and has each key once, as in name = "001".'
    raise InputError(f"{name}, line {number}: is not valid TOML ({reason}). {cure}")


def _key_lines(lines: list[str]) -> list[dict[str, int]]:
    """For each run, the lines of its header and its keys, which tomllib does not tell."""
    runs: list[dict[str, int]] = []
    for number, line in enumerate(lines, 1):
        if _HEADER.match(line):
            runs.append({"": number})
        elif runs and (key := _KEY.match(line)):
            runs[-1].setdefault(_plain(key[1]), number)
    return runs


def _plain(key: object) -> str:
    return str(key).lower().replace("_", "-").lstrip("-")


def _runs(entries: list[Any], file: str, key_lines: list[dict[str, int]]) -> tuple[Run, ...]:
    if not entries or not all(isinstance(entry, Mapping) for entry in entries):
        raise InputError(f"{file}: lists no runs. Start each run with a line [[run]].")
    if len(entries) > MAX_RUNS:
        raise InputError(f"{file}: has {len(entries):,} runs; the limit is {MAX_RUNS:,}. Split it.")
    runs: dict[str, Run] = {}
    problems = []
    for index, entry in enumerate(entries):
        places = {"": f"{file}, run {index + 1}"}
        if len(key_lines) == len(entries):
            places = {key: f"{file}, line {line}" for key, line in key_lines[index].items()}
        try:
            run = _run(entry, places)
            # Some disks ignore case.
            first = runs.setdefault(run.name.casefold(), run)
            if first is not run:
                also = first.error("name", f"{first.name!r}")
                raise run.error("name", f"duplicate name {run.name!r} (see {also}). Rename one.")
        except InputError as problem:
            problems.append(problem)
    refuse(problems)
    return tuple(runs.values())


def _run(entry: Mapping[str, Any], places: dict[str, str]) -> Run:
    options = {_plain(key): value for key, value in entry.items()}
    name = options.pop("name", "")
    command = options.pop("command", "")
    run = Run(str(name), str(command).lower(), options, places)
    keys = [_plain(key) for key in entry]
    if len(set(keys)) < len(keys):
        twice = next(key for key in keys if keys.count(key) > 1)
        raise run.error(twice, f"the run has the key {twice!r} twice. Keep one.")
    for key, value in (("name", name), ("command", command)):
        if not isinstance(value, str) or not value:
            raise run.error(key, f'the run needs a {key} in quotes, as in {key} = "tree".')
    if _UNFIT_NAME.search(name) or len(name.encode(errors="replace")) > MAX_NAME_BYTES:
        raise run.error(
            "name",
            f"{name[:60]!r} cannot be the name of a folder. Use up to {MAX_NAME_BYTES} letters, "
            "digits, spaces and hyphens.",
        )
    for key, value in options.items():
        # In double quotes, "peaks\new.bed" holds a line end.
        if _ESCAPED_CONTROL.search(repr(value)):
            raise run.error(key, f"{key} holds a control character. {_QUOTE_PATHS}")
    return run
