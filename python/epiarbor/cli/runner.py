"""The process in which a batch runs commands, one after another.

Each line of standard input is a command line as JSON. The answer is a line with its error, or
null. `batch.jobs.Runner` is the other end.
"""

import json
import os
import queue
import signal
import threading
import time
from contextlib import suppress

import click

from epiarbor.cli import app
from epiarbor.cli.common import failure
from epiarbor.runtime.errors import InputError, showing_flags

_STOP_SECONDS = 2


def _take_input() -> int:
    """Moves the pipe away from standard input, and returns it.

    On Windows, a library that inspects standard input as it loads, as NumPy's do, waits for any
    read that is pending there.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _listen(requests: queue.SimpleQueue[bytes], pipe: int) -> None:
    # Unbuffered, because Python cannot shut down while a thread holds the lock of a buffer.
    with open(pipe, "rb", buffering=0) as lines:
        for line in lines:
            requests.put(line)
    # The batch has ended or was killed. Stopping as for Ctrl-C leaves no draft behind.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOP_SECONDS)
    os._exit(1)


def serve() -> None:
    """Answers until standard input ends."""
    # Whatever else is printed must not pass for an answer.
    answers = os.dup(1)
    os.dup2(2, 1)
    # Not SIGINT, which a job in the background ignores.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests, _take_input()], daemon=True).start()
    while True:
        try:
            app(json.loads(requests.get()), standalone_mode=False)
            answer = None
        except (InputError, OSError, MemoryError) as error:
            _, answer = failure(error)
        os.write(answers, json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, click.Abort, BrokenPipeError), showing_flags():
        serve()
