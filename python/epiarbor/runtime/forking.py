"""Turns the deadlock of polars in a forked process into an error."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_IMPORTED_BY = os.getpid()
_PATIENCE_SECONDS = 5


def before_polars() -> None:
    """Raises in a process that was forked after polars had started its threads."""
    processes = sys.modules.get("multiprocessing")
    is_child = os.getpid() != _IMPORTED_BY or (processes and processes.parent_process())
    if is_child and "polars" in sys.modules and not _polars_answers(os.getpid()):
        raise RuntimeError(
            "epiarbor cannot run in a process that was forked after polars was used, because "
            'polars would hang. Start workers with multiprocessing.get_context("spawn").'
        )


@cache
def _polars_answers(process: int) -> bool:
    """A fork inherits polars' pool without its threads, and nothing shows that but a trial."""
    import polars as pl

    trial = threading.Thread(target=pl.LazyFrame({"a": [2, 1]}).sort("a").collect, daemon=True)
    trial.start()
    trial.join(_PATIENCE_SECONDS)
    return not trial.is_alive()


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """A public function that calls `before_polars` first."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        before_polars()
        return function(*arguments, **options)

    # So that pickle finds the wrapper, and not the function inside.
    call.__module__ = "epiarbor"
    return call
