"""Checks a plan's runs by building their options and finding their files, and makes their jobs."""

import difflib
import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from epiarbor.batch.jobs import Job
from epiarbor.batch.plans import MOST_PROBLEMS, Plan, Run, refuse
from epiarbor.commands.kinds import Switch
from epiarbor.commands.options import Option, Options
from epiarbor.commands.registry import commands
from epiarbor.report.folders import check_target
from epiarbor.runtime.errors import InputError

_SET_BY_THE_BATCH = ("output", "overwrite", "quiet", "json", "scheduler")
_NO_REPORT = Option(Switch(), "", default=False, keyword="no_report", key="no-report")


def make_jobs(plan: Plan, output: Path, defaults: Mapping[str, Any]) -> list[Job]:
    """The jobs of a plan. `defaults` are options for the runs that do not set them."""
    names = {run.name for run in plan.runs}
    jobs, problems = [], []
    for run in plan.runs:
        try:
            jobs.append(_job(run, _Paths(run, plan.folder, output, names), defaults))
        except InputError as problem:
            problems.append(problem)
            if len(problems) == MOST_PROBLEMS:
                break
    refuse(problems)
    return jobs


def _unknown(kind: str, given: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(given, known, 1)
    cure = f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(known[:40])}."
    return f"there is no {kind} {given!r}. {cure}"


class _Paths:
    """Settles the paths of one run, and notes which other runs it needs."""

    def __init__(self, run: Run, folder: Path, output: Path, names: set[str]) -> None:
        self._run = run
        self._folder = folder
        self._names = names
        self.output = output
        self.after: set[str] = set()

    def settle(self, key: str, text: str) -> list[str]:
        """The paths that a plan's text stands for, as seen from the plan's folder."""
        if not os.path.exists(self._folder / text):
            text = os.path.expanduser(text.replace("\\", "/"))
        if text.startswith("@") and not os.path.exists(self._folder / text):
            name = text[1:].partition("/")[0]
            if name not in self._names:
                raise self._run.error(key, _unknown("run", name, sorted(self._names)))
            text = str(self.output / text[1:])
        place = Path(os.path.realpath(self._folder / text))
        inside = place.relative_to(self.output).parts if place.is_relative_to(self.output) else ()
        if inside and inside[0] in self._names:
            self.after.add(inside[0])
            found = [text]
        elif text and os.path.exists(self._folder / text):
            found = [text]
        else:
            # Only the star is special, because brackets are common in names.
            pattern = "*".join(map(glob.escape, text.split("*")))
            found = sorted(glob.glob(pattern, root_dir=self._folder))
        if not found:
            raise self._run.error(key, f"there is no file {text!r} in {self._folder}.")
        return found


def _job(run: Run, paths: _Paths, defaults: Mapping[str, Any]) -> Job:
    if run.command not in commands():
        raise run.error("command", _unknown("command", run.command, commands()))
    declaration = commands()[run.command]
    given = {**defaults, **{key: value for key, value in run.options.items() if value is not None}}
    inputs = []
    for each in _listed(given.pop("inputs", [])):
        inputs += paths.settle("inputs", _text(run, "inputs", each))
    typed = _share_out(run, declaration, inputs)

    arguments = []
    for key in sorted(given):
        option = _option_of(run, declaration, key)
        words = _words(run, option, given[key], paths)
        if words is None:
            continue
        typed[option.keyword] = words
        # The thread count cannot change a result, so it is no reason to run again.
        if key != "threads":
            arguments += _command_line(option, words)
    for option in declaration.declared.values():
        if option.is_required and option.keyword not in typed:
            raise run.error("", f"`{run.command}` needs the key {option.key!r}.")

    try:
        options = declaration.parse(typed)
        check_target(paths.output / run.name, overwrite=True)
    except InputError as cause:
        message = cause.args[0]
        flag = re.search(r"--([\w-]+)", message)
        raise run.error(flag[1] if flag else "", message) from None
    command_line = (*arguments, "--", *inputs)
    return Job(run.name, run.command, command_line, frozenset(paths.after), options.threads)


def _share_out(run: Run, declaration: type[Options], inputs: list[str]) -> dict[str, list[str]]:
    """A run's `inputs` by the keyword of the argument that takes them."""
    arguments = [each for each in declaration.declared.values() if each.is_argument]
    typed = {}
    rest = inputs
    for argument in arguments:
        if rest:
            count = len(rest) if argument.kind.repeats else 1
            typed[argument.keyword] = rest[:count]
            rest = rest[count:]
    if rest or any(each.is_required and each.keyword not in typed for each in arguments):
        usage = " ".join(each.kind.metavar for each in arguments)
        cause = f"`{run.command}` takes inputs = [{usage}], but the run has {len(inputs)}."
        raise run.error("inputs", cause)
    return typed


def _option_of(run: Run, declaration: type[Options], key: str) -> Option:
    if key in _SET_BY_THE_BATCH:
        raise run.error(key, f"{key} belongs to the whole batch. Remove it from the run.")
    declared = *declaration.declared.values(), _NO_REPORT
    options = {option.key: option for option in declared if not option.is_argument}
    if key not in options:
        raise run.error(
            key, f"in `{run.command}`, " + _unknown("option", key, ["inputs", *options])
        )
    return options[key]


def _words(run: Run, option: Option, value: Any, paths: _Paths) -> list[str] | None:
    """The words that follow a key's flags on a command line, or None if it has no such flag."""
    key, kind = option.key, option.kind
    if isinstance(kind, Switch):
        if not isinstance(value, bool):
            raise run.error(key, f"{key} must be true or false, without quotes.")
        return [] if value else None
    if kind.has_names and isinstance(value, Mapping):
        value = [f"{name}={_text(run, key, item)}" for name, item in value.items()]
    words = []
    for item in _listed(value) if kind.repeats or kind.words > 1 else [value]:
        parts = _listed(item) if kind.has_commas else [item]
        word = ",".join(_text(run, key, part) for part in parts)
        words += _located(option, word, paths) if kind.has_files else [word]
    if len(words) > kind.words and kind.has_files and not kind.repeats:
        raise run.error(key, f"{key} takes one file, but {value!r} matches several.")
    return words or None


def _located(option: Option, word: str, paths: _Paths) -> list[str]:
    """A word for each file that `FILE` or `NAME=FILE` stands for."""
    name, _, file = word.partition("=")
    if option.kind.has_names and file:
        return [f"{name}={path}" for path in paths.settle(option.key, file)]
    return paths.settle(option.key, word)


def _command_line(option: Option, words: list[str]) -> list[str]:
    if option.kind.words == 1:
        return [f"{option.flag}={word}" for word in words]
    return [option.flag, *words]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(run: Run, key: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        raise run.error(key, f"{key} takes a number or text in quotes, not {value!r:.60}.")
    return str(value)
