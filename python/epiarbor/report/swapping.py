"""Replaces the content of a folder that must itself stay, such as a mount point.

That takes a rename for each entry. Where each entry lies shows how far they came, so a swap that
was interrupted, even by a kill, can be undone.
"""

import json
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from epiarbor.io.folder import SUMMARY

SCRATCH = ".epiarbor-unfinished-"
DRAFT = "new"
# One name for all runs, so that only one of them swaps at a time.
_SWAP = f"{SCRATCH}swap"
_OLD, _ENTERING, _LOCK = "old", "entering", "lock"


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without the scratch folders of runs."""
    return [entry for entry in folder.iterdir() if not entry.name.startswith(SCRATCH)]


def swap_content(scratch: Path, target: Path) -> None:
    """Puts the entries of the draft in `scratch` in the place of those of `target`."""
    swap = target / _SWAP
    try:
        swap.mkdir()
        # Windows cannot rename a folder that holds an open file, so the lock itself never moves.
        with _locked(swap):
            (swap / _OLD).mkdir()
            (scratch / DRAFT).rename(swap / DRAFT)
            _move(entries(target), swap / _OLD, summary_first=True)
            (swap / DRAFT).rename(swap / _ENTERING)
            _move(entries(swap / _ENTERING), target, summary_first=False)
    finally:
        settle(target)


def settle(target: Path) -> None:
    """Clears a swap away, and brings the old content back unless the new is all there."""
    swap = target / _SWAP
    if not swap.is_dir():
        return
    try:
        # The lock is held for as long as the run that swaps is at work.
        with _locked(swap):
            if (swap / _ENTERING / SUMMARY).exists():
                _move(_entered(swap, target), swap / _ENTERING, summary_first=True)
                (swap / _ENTERING).rename(swap / DRAFT)
            if (swap / DRAFT).exists():
                _move(entries(swap / _OLD), target, summary_first=False)
            for name in (DRAFT, _ENTERING, _OLD):
                shutil.rmtree(swap / name, ignore_errors=True)
    except FileNotFoundError:
        if swap.exists():
            raise
    with suppress(OSError):
        (swap / _LOCK).unlink(missing_ok=True)
        swap.rmdir()


def _locked(folder: Path) -> AbstractContextManager[object]:
    # Slow to import, and few runs swap.
    from filelock import FileLock

    return FileLock(folder / _LOCK)


def _entered(swap: Path, target: Path) -> list[Path]:
    """The new entries that are already in place, and none that the user has added since."""
    files = json.loads((swap / _ENTERING / SUMMARY).read_bytes())["files"]
    names = {Path(file).parts[0] for file in files}
    return [entry for entry in entries(target) if entry.name in names]


def _move(moved: list[Path], target: Path, summary_first: bool) -> None:
    """A folder has its summary only while it has all else too."""
    summaries = [entry for entry in moved if entry.name == SUMMARY]
    others = [entry for entry in moved if entry.name != SUMMARY]
    for entry in summaries + others if summary_first else others + summaries:
        entry.rename(target / entry.name)
