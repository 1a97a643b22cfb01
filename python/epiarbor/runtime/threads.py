"""The limit on threads, which holds for a block of code and for every kernel that it calls."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from epiarbor import _core

P = ParamSpec("P")
R = TypeVar("R")

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Runs the block on at most this many threads. With None, the present limit stays."""
    if threads is None:
        yield
        return
    token = _core.THREAD_LIMIT.set(threads)
    try:
        thread_count()  # Refuses a bad limit before any work is done.
        yield
    finally:
        _core.THREAD_LIMIT.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are small, and BLAS's threads spin: on a busy machine that costs seconds.

    The limit holds for the whole process, so the last of several callers lifts it.
    """
    from threadpoolctl import threadpool_limits

    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def asked_threads() -> int | None:
    """The limit that the caller has set, if any."""
    return _core.THREAD_LIMIT.get(None)


def thread_count() -> int:
    """The threads to use now: all permitted cores, or fewer under a limit."""
    return _core.thread_count()


def limits_threads(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a public function's `threads` argument the limit for the whole call."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        try:
            threads = signature.bind(*arguments, **options).arguments.get("threads")
        except TypeError:
            threads = None  # The call itself raises, and names the function.
        with thread_limit(threads):
            return function(*arguments, **options)

    return call
