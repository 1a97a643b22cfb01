"""The process that draws figures for `painters`.

Its arguments are the package whose pages it will need, and a socket for each painter. A result is
answered with its page and the names of its figures, and a name with that figure's files.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def _load_matplotlib() -> None:
    from matplotlib.figure import Figure

    from epiarbor.report.figures.style import drawing, saved_files

    # A first figure loads the fonts, and the libraries that embed them.
    with drawing():
        first = Figure()
        first.text(0, 0, "a")
    saved_files(first)


def _load_pages(package: str) -> None:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        if module.name.endswith(("page", "result")):
            import_module(module.name)


def _serve(connection: socket.socket) -> None:
    """Answers until the other end closes."""
    from matplotlib.figure import Figure

    from epiarbor.report.figures.style import drawing, drawn, saved_files

    with connection, connection.makefile("rb") as requests, drawing(), suppress(EOFError):
        draws: dict[str, Callable[[], Figure]] = {}
        while True:
            request = pickle.load(requests)
            reply: object
            if isinstance(request, str):
                reply = saved_files(drawn(draws[request]))
            else:
                page = request._whole_page()
                draws = page.figures
                panels = [replace(panel, draw=None) for panel in page.panels]
                reply = replace(page, panels=panels), list(draws)
            connection.sendall(pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))


def _main(package: str, *descriptors: str) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Painters share one loading of matplotlib by forking, which is safe while this process has
    # a single thread: so BLAS gets no others, and polars is loaded afterwards.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[variable] = "1"
    # The first painter ends without Python's slow teardown, but only after the handlers that are
    # registered later: matplotlib's removes its temporary folder.
    atexit.register(os._exit, 0)
    first = os.getpid()
    _load_matplotlib()
    gc.freeze()
    own, *others = (socket.socket(fileno=int(each)) for each in descriptors)
    while others and os.fork() == 0:
        own.close()
        own, *others = others
    for other in others:
        other.close()
    _load_pages(package)
    _serve(own)
    if others:
        os.wait()
    if os.getpid() != first:
        os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
