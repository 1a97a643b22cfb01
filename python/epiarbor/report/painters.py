"""Processes that draw a report's figures side by side, since matplotlib uses one core.

A command starts them before its analysis, so that they load matplotlib meanwhile, and it never
loads matplotlib itself. A program that calls `write` gets none, because starting processes is for
the program to decide. `painter` is the other end.
"""

from __future__ import annotations

import atexit
import io
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from epiarbor.runtime import progress
from epiarbor.runtime.parallel import FOREVER
from epiarbor.runtime.threads import thread_count

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from epiarbor.report.panel import Page
    from epiarbor.report.result import Result

Saved = dict[str, bytes]
"""A figure's files, by suffix."""
Painted = tuple["Page", dict[str, Saved]]
"""A page, and its figures by name."""

_MOST_PAINTERS = 4
# Each painter holds a copy. The figures of a larger result are a small share of its time.
_MOST_BYTES = 100_000_000
_EXIT_SECONDS = 0.1
_LOST = (EOFError, OSError, pickle.UnpicklingError)


class _Painter:
    """The connection to one painter."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._replies = connection.makefile("rb")

    def ask(self, request: bytes) -> Any:
        self._connection.sendall(request)
        return pickle.load(self._replies)

    def dismiss(self) -> None:
        """Ends the painter's input, and wakes any thread that waits for its reply."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._replies.close()
        self._connection.close()


class _Team:
    """Painters that serve this process until it ends."""

    def __init__(self, count: int, package: str) -> None:
        ours, theirs = zip(*(socket.socketpair() for _ in range(count)), strict=True)
        descriptors = [each.fileno() for each in theirs]
        imports = os.pathsep.join(map(os.path.abspath, sys.path))
        # Whatever fails in a painter is done again here, where its error is seen.
        self._process = subprocess.Popen(
            [sys.executable, "-Pm", "epiarbor.report.painter", package, *map(str, descriptors)],
            env=os.environ | {"PYTHONPATH": imports},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
        )
        for each in theirs:
            each.close()
        self.painters = [_Painter(each) for each in ours]
        atexit.register(self.dismiss)

    def dismiss(self) -> None:
        while self.painters:
            self.painters.pop().dismiss()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()


_team: _Team | None = None
_at_hand: ContextVar[_Team | None] = ContextVar("painters", default=None)


@contextmanager
def painters_at_hand(package: str) -> Iterator[None]:
    """Gets ready to draw the reports that the block writes, whose pages `package` holds."""
    global _team
    count = min(thread_count(), _MOST_PAINTERS)
    if count == 1 or not hasattr(os, "fork"):
        yield
        return
    # A batch runs many commands in one process, which share their painters.
    if _team is None or not _team.painters:
        _team = _Team(count, package)
    token = _at_hand.set(_team)
    try:
        yield
    finally:
        _at_hand.reset(token)


@contextmanager
def painting(result: Result) -> Iterator[Callable[[], Painted]]:
    """Starts on a result's figures, if painters are at hand. Yields what waits for them."""
    team = _at_hand.get()
    request = _pickled(result._for_page()) if team and team.painters else None
    if team is None or request is None:
        yield lambda: _painted_here(result)
        return

    def finish() -> Painted:
        progress.step("Drawing figures")
        try:
            return painted.result(FOREVER)
        except _LOST:
            team.dismiss()
            return _painted_here(result)

    with ThreadPoolExecutor(len(team.painters) + 1) as pool:
        painted = pool.submit(_painted_by, tuple(team.painters), request, pool)
        try:
            yield finish
        finally:
            if not painted.done():
                team.dismiss()


def _painted_here(result: Result) -> Painted:
    from epiarbor.report.figures.style import drawn, saved_files

    page = result._whole_page()
    draws = progress.track(page.figures.items(), "Drawing figures", len(page.figures))
    return page, {name: saved_files(drawn(draw)) for name, draw in draws}


def _painted_by(painters: Sequence[_Painter], result: bytes, pool: ThreadPoolExecutor) -> Painted:
    """Shows each painter the result, and gives each figure to whoever is free."""
    figures: dict[str, Saved] = {}

    def keep_busy(painter: _Painter) -> Page:
        outline: tuple[Page, list[str]] = painter.ask(result)
        page, names = outline
        for name in names:
            unclaimed: Saved = {}
            if figures.setdefault(name, unclaimed) is unclaimed:
                figures[name] = painter.ask(pickle.dumps(name))
        return page

    page, *_ = pool.map(keep_busy, painters)
    return page, figures


class _Bounded(io.BytesIO):
    def write(self, data: ReadableBuffer, /) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise OverflowError
        return super().write(data)


def _pickled(result: Result) -> bytes | None:
    """None if the result is too large to send, or holds what cannot be sent."""
    buffer = _Bounded()
    try:
        pickle.dump(result, buffer, pickle.HIGHEST_PROTOCOL)
    except (OverflowError, pickle.PicklingError, AttributeError, TypeError):
        return None
    return buffer.getvalue()
