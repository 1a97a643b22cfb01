"""Lets the steps of a stream run side by side."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import TypeVar

from epiarbor import _core

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The items, each made on another thread while the caller works on the one before."""
    if _core.thread_count() == 1:
        yield from items
        return
    context, remaining = copy_context(), iter(items)
    following = list(islice(remaining, 1))
    with ThreadPoolExecutor(1) as maker:
        while following:
            made = maker.submit(context.run, lambda: list(islice(remaining, 1)))
            yield following[0]
            following = made.result()
