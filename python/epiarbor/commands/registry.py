"""Joins each declaration of options to the function that runs it, as a command and in Python."""

from __future__ import annotations

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import epiarbor.commands
from epiarbor.commands.options import Option, Options
from epiarbor.runtime.errors import in_keywords, naming_keywords
from epiarbor.runtime.threads import one_blas_thread, thread_limit

if TYPE_CHECKING:
    from epiarbor.report.result import Result

P = ParamSpec("P")
Chosen = TypeVar("Chosen", bound=Options)
Found = TypeVar("Found", bound="Result")

_DOCSTRING_WIDTH = 92
_RUNS: dict[type[Options], Callable[[Any], Result]] = {}


@cache
def commands() -> dict[str, type[Options]]:
    """The commands that the `options.py` of each folder here declares, by name."""
    found = {}
    for folder in pkgutil.iter_modules(epiarbor.commands.__path__, f"{__package__}."):
        name = f"{folder.name}.options"
        if folder.ispkg and find_spec(name):
            for member in vars(import_module(name)).values():
                if isinstance(member, type) and "command" in vars(member):
                    found[vars(member)["command"]] = member
    return dict(sorted(found.items()))


def run(options: Options) -> Result:
    """Runs the analysis of these options, which the `run.py` beside their declaration holds."""
    from epiarbor.report.accounting import accounted

    folder = type(options).__module__.rpartition(".")[0]
    import_module(f"{folder}.run")
    with thread_limit(options.threads), one_blas_thread(), naming_keywords(options.keywords()):
        return accounted(_RUNS[type(options)])(options)


def analysis(
    declaration: Callable[P, Chosen],
) -> Callable[[Callable[[Chosen], Found]], Callable[P, Found]]:
    """Makes a function of one `Options` object a public function of those options' fields.

    The function's docstring needs no `Args`, which are put in before its `Returns`.
    """
    declared = cast(type[Options], declaration)

    def publish(function: Callable[[Chosen], Found]) -> Callable[P, Found]:
        signature = _signature(declared, function)

        @wraps(function)
        def public(*arguments: P.args, **keywords: P.kwargs) -> Found:
            try:
                signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{function.__name__}(): {error}") from None
            return cast(Found, run(declaration(*arguments, **keywords)))

        _RUNS[declared] = function
        vars(public)["__signature__"] = signature
        public.__annotations__ = {it.name: it.annotation for it in signature.parameters.values()}
        public.__doc__ = _with_arguments(inspect.getdoc(function) or "", declared)
        return public

    return publish


class _Source(str):
    """An annotation, which `help` shows without quotes."""

    __repr__ = str.__str__


def _signature(declared: type[Options], function: Callable[..., Result]) -> inspect.Signature:
    of_class = inspect.signature(declared).parameters
    parameters = []
    for keyword, option in declared.declared.items():
        parameter = of_class[keyword]
        parameter = parameter.replace(annotation=_as_written(parameter.annotation))
        if not option.is_required:
            parameter = parameter.replace(default=option.default)
        parameters.append(parameter)
    returned = _as_written(inspect.signature(function).return_annotation)
    return inspect.Signature(parameters, return_annotation=returned)


def _as_written(annotation: object) -> _Source:
    if isinstance(annotation, type):
        return _Source(annotation.__name__)
    return _Source(annotation)


def _with_arguments(docstring: str, declared: type[Options]) -> str:
    lines = ["Args:"]
    for option in declared.declared.values():
        text = in_keywords(_described(option), declared.keywords())
        lines += textwrap.wrap(
            text, _DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
    section = re.search(r"^(Returns|Raises|Examples?):$", docstring, re.MULTILINE)
    place = section.start() if section else len(docstring)
    parts = docstring[:place].rstrip(), "\n".join(lines), docstring[place:]
    return "\n\n".join(parts).rstrip() + "\n"


def _described(option: Option) -> str:
    sentences = [f"{option.keyword}: {option.help}", option.python_help, option.kind.in_python]
    if option.shown_default:
        sentences.append(f"By default, {option.shown_default}.")
    return " ".join(filter(None, sentences))
