"""Makes a command of each analysis, from the declaration of its options."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from epiarbor.cli import common
from epiarbor.commands.options import Option, Options
from epiarbor.commands.registry import run
from epiarbor.runtime.parallel import on_cluster

if TYPE_CHECKING:
    from epiarbor.report.result import Result


def as_command(name: str, declaration: type[Options]) -> click.Command:
    """The command that runs the analysis and writes its result."""
    if declaration.printed:
        output = common.output_option("Write a folder, and print no table.")
    else:
        output = common.output_option(required=True)
    declared = declaration.declared.values()
    shared = [common.NO_REPORT, common.OVERWRITE, common.QUIET, common.JSON]
    if declaration.spreads:
        shared.append(common.SCHEDULER)
    return common.Command(
        name,
        {each.kind.metavar: each.help for each in declared if each.is_argument},
        callback=partial(_run_and_write, declaration),
        params=[output, *map(_parameter, declared), *shared],
        help=declaration.__doc__,
    )


def _run_and_write(
    declaration: type[Options],
    /,
    *,
    output: Path | None,
    no_report: bool,
    overwrite: bool,
    quiet: bool,
    json: bool,
    scheduler: str | None = None,
    **values: Any,
) -> None:
    typed = _words_given(values)
    # Checking the other options may import polars, which must see the thread count first.
    threads = Options.parse(typed).threads
    has_report = output is not None and not no_report
    with ExitStack() as stack:
        is_scratch = json and output is None
        if is_scratch:
            from tempfile import TemporaryDirectory

            output = Path(stack.enter_context(TemporaryDirectory()), "result")
        with common.running(output, overwrite, threads, quiet or is_scratch):
            options = declaration.parse(typed)
            with on_cluster(scheduler):
                result = run(options)
            if output is not None:
                result.write(output, overwrite, report=has_report)
        if output is None:
            _print_tables(result, declaration.printed)
        elif json:
            common.print_summary(output)
    if not quiet:
        for note in result.summary.get("notes", ()):
            print(f"note: {note}", file=sys.stderr)


def _parameter(option: Option) -> click.Parameter:
    """An option for click, which only gathers its words. The declaration parses them."""
    kind, required = option.kind, option.is_required
    if option.is_argument:
        words = -1 if kind.repeats else 1
        return click.Argument([option.keyword], required, metavar=kind.metavar, nargs=words)
    names = [option.flag, option.keyword]
    if kind.words == 0:
        return click.Option(names, is_flag=True, help=_help(option))
    return click.Option(
        names,
        nargs=kind.words,
        multiple=kind.repeats,
        required=required,
        metavar=kind.metavar,
        help=_help(option),
    )


def _help(option: Option) -> str:
    text = option.help
    if option.kind.repeats:
        text += " Repeatable."
    default = option.shown_default or option.default
    if isinstance(default, str | int | float) and not isinstance(default, bool):
        text += f"  [default: {default}]"
    return text


def _words_given(values: Mapping[str, Any]) -> dict[str, Sequence[str]]:
    typed: dict[str, Sequence[str]] = {}
    for keyword, value in values.items():
        if value is True:
            typed[keyword] = []
        elif isinstance(value, str):
            typed[keyword] = [value]
        elif value:
            typed[keyword] = value
    return typed


def _print_tables(result: "Result", names: Sequence[str]) -> None:
    from epiarbor.io.tables.tsv import write_tsv

    tables = [result.tables[name] for name in names if name in result.tables]
    for number, table in enumerate(tables):
        if number:
            sys.stdout.buffer.write(b"\n")
        write_tsv(table, sys.stdout.buffer)
