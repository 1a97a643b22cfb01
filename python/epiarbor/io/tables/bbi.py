"""Recognises bigWig and bigBed files, and gives a bigBed file as text."""

from collections.abc import Iterator
from contextlib import contextmanager

from epiarbor import _core
from epiarbor.runtime.errors import InputError

BIGWIG_MAGIC = (b"\x26\xfc\x8f\x88", b"\x88\x8f\xfc\x26")
BIGBED_MAGIC = (b"\xeb\xf2\x89\x87", b"\x87\x89\xf2\xeb")


def bigbed_text(name: str, stored: bytes, limit: int) -> bytes:
    """A bigBed file as the BED text that it was made from, of at most `limit` bytes."""
    with reported_as_damage(name, "bigBed"):
        return _core.bbi.bigbed_text(stored, limit)


@contextmanager
def reported_as_damage(name: str, kind: str) -> Iterator[None]:
    """Adds the file's name to what the reader finds wrong."""
    try:
        yield
    except InputError as cause:
        raise InputError(
            f"{name}: the {kind} file is cut short or damaged ({cause}). Fetch it again."
        ) from None
