"""Runs independent pieces of work side by side: on threads, or on a Dask cluster."""

import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from epiarbor import _core
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import asked_threads, thread_count, thread_limit

T = TypeVar("T")
R = TypeVar("R")
Client = Any
"""A `dask.distributed.Client`."""

# Once polars has put in its signal handler, Ctrl-C cannot break a wait that has no time limit.
FOREVER = threading.TIMEOUT_MAX / 2
_CONNECT_SECONDS = 10
_client: ContextVar[Client] = ContextVar("client", default=None)
# Set only in a task on a worker, whose own working directory is of no use.
_callers_folder: ContextVar[str | None] = ContextVar("callers_folder", default=None)


def map_in_order(work: Callable[[T], R], items: Sequence[T], title: str) -> list[R]:
    """`work` on each item, on threads. The first error, in the items' order, is raised."""
    pool = ThreadPoolExecutor(thread_count())
    with progress.silenced():
        context = copy_context()
    try:
        results = pool.map(lambda item: context.copy().run(work, item), items, timeout=FOREVER)
        return list(progress.track(results, title, len(items)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Does short work on another thread, during the block. The block's end waits for it."""
    if thread_count() == 1:
        yield
        work()
        return
    with progress.silenced():
        context = copy_context()
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(context.run, work)
        yield
        started.result(FOREVER)


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The items, each made on another thread while the caller works on the one before."""
    if thread_count() == 1:
        yield from items
        return
    context, remaining = copy_context(), iter(items)
    following = list(islice(remaining, 1))
    with ThreadPoolExecutor(1) as maker:
        while following:
            made = maker.submit(context.run, lambda: list(islice(remaining, 1)))
            yield following[0]
            following = made.result()


@contextmanager
def on_cluster(client: Client | str | None) -> Iterator[Client]:
    """Spreads the work of the block over a Dask cluster, whose workers must see the same files.

    Results are the same, byte for byte, as without one.

    Args:
        client: A `distributed.Client`, or a scheduler's address. With None, the block runs as it
            would have.

    Yields:
        The client that is in use, or None.

    Raises:
        InputError: If Dask is not installed, or no scheduler answers at the address.

    Example:
        >>> scheduler = None  # Or an address, such as "tcp://HOST:8786".
        >>> with ea.on_cluster(scheduler):
        ...     peaks = ea.read_peaks("data/lineages/t_cells/samples.tsv")
        >>> len(peaks.names)
        5
    """
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connect(client))
        if client is not None:
            stack.callback(_client.reset, _client.set(client))
        yield _client.get()


def _connect(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'epiarbor[dask]'.") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise InputError(
            f"--scheduler: no Dask scheduler answers at {address!r} ({cause}). Give the address "
            "that `dask scheduler` prints, as in tcp://HOST:8786."
        ) from None


def cluster_slots() -> int:
    """How many tasks the cluster runs at once: 0 without a cluster, and else at least 1."""
    client = _client.get()
    return 0 if client is None else max(1, sum(client.nthreads().values()))


def batches(count: int, most: int) -> list[slice]:
    """Divides `count` items evenly into at most `most` batches, and at least one."""
    number = max(1, min(count, most))
    return [slice(count * n // number, count * (n + 1) // number) for n in range(number)]


def located(path: str | os.PathLike[str]) -> Path:
    """Where to open a user's path, which on a worker is relative to the caller's folder."""
    folder = _callers_folder.get()
    if folder is None:
        return Path(path)
    place = Path(folder, path)
    if os.fspath(path).startswith(("/dev/fd/", "/dev/std", "/proc/self/")) or place.is_fifo():
        raise InputError(f"{path}: a worker cannot read a pipe. Save it as a file.")
    return place


def spread(work: Callable[[T], R], items: Iterable[T], title: str, total: int) -> Iterator[R]:
    """`work` on each item, in order: on the cluster if there is one, and else here, in turn.

    `work` and the items must pickle. `work` travels once to each worker, so it may hold large
    data. Items are made, and results held, only a few at a time.
    """
    client = _client.get()
    if client is None or total < 2:
        return map(work, items)
    return progress.track(_on_workers(client, work, items), title, total)


def spread_reading(read: Callable[[T], R], items: Sequence[T], title: str) -> list[R]:
    """As `spread`, for work that uses one core, so that without a cluster it runs on threads."""
    if _client.get() is None or len(items) < 2:
        return map_in_order(read, items, title)
    return list(spread(read, items, title, len(items)))


def _on_workers(client: Client, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    # A task's argument outlives its worker, because the scheduler keeps it; scattered data do not.
    shared = submit(client, pickle.loads, pickle.dumps(work, pickle.HIGHEST_PROTOCOL))
    waiting: deque[Any] = deque()
    slots = 0
    threads = asked_threads() or 1  # Dask allots a task one by default.
    try:
        for item in items:
            if len(waiting) >= 2 * slots:
                slots = cluster_slots()
            if len(waiting) >= 2 * slots:
                yield _received(waiting.popleft())
            # Pickled here, or Dask would search the item for tasks and keys.
            payload = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            waiting.append(submit(client, _apply, shared, payload, os.getcwd(), threads))
        while waiting:
            yield _received(waiting.popleft())
    finally:
        for future in (*waiting, shared):
            future.release()


def _apply(
    work: Callable[[Any], R], item: bytes, folder: str, threads: int
) -> tuple[R, list[ledger.Entry]]:
    token = _callers_folder.set(folder)
    try:
        with thread_limit(threads), ledger.paused() as entries:
            return work(pickle.loads(item)), entries
    finally:
        _callers_folder.reset(token)


def _received(future: Any) -> Any:
    result, entries = outcome(future)
    ledger.add(entries)
    return result


def submit(client: Client, function: Callable[..., Any], *arguments: Any) -> Any:
    """Starts a task that runs only under this version of epiarbor. Returns its future."""
    import dask.config

    # Large arguments are meant: see `_on_workers`.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PiB"}):
        key = f"epiarbor-{os.urandom(16).hex()}"
        return client.submit(_same_version, _core.VERSION, function, *arguments, key=key)


def _same_version(version: str, function: Callable[..., R], *arguments: Any) -> R:
    if version != _core.VERSION:
        raise InputError(f"a worker has epiarbor {_core.VERSION}, not {version}. Install that.")
    return function(*arguments)


def outcome(future: Any) -> Any:
    """A task's result. A failure of the cluster is raised as one of the machine."""
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        raise OSError("every worker that tried a task died. Have they enough memory?") from None
    except CancelledError as cause:
        raise OSError(f"the cluster dropped a task ({cause}). Is the scheduler up?") from None
