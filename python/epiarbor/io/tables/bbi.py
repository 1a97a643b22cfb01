"""What bigWig and bigBed files start with, and the error for a damaged one."""

from collections.abc import Iterator
from contextlib import contextmanager

from epiarbor.runtime.errors import InputError

BIGWIG_MAGIC = (b"\x26\xfc\x8f\x88", b"\x88\x8f\xfc\x26")
BIGBED_MAGIC = (b"\xeb\xf2\x89\x87", b"\x87\x89\xf2\xeb")


@contextmanager
def reported_as_damage(name: str, kind: str) -> Iterator[None]:
    """Adds the file's name to what the reader finds wrong."""
    try:
        yield
    except InputError as cause:
        raise InputError(
            f"{name}: the {kind} file is cut short or damaged ({cause}). Fetch it again."
        ) from None
