"""What a batch remembers about its finished runs, so that it can skip them when run again."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from epiarbor import _core
from epiarbor.batch.jobs import Job
from epiarbor.io.folder import SUMMARY, read_summary
from epiarbor.io.tables.text import file_checksum
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order

RECORDS = ".epiarbor-batch"


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file of a batch whole or not at all."""
    draft = path.with_name(f".{path.name}.unfinished")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Records:
    """A record for each run: what it was asked, and the checksums of what it wrote.

    The files that it read are those of its summary, which lists each file that was opened.
    Contents decide and dates do not, so copying or touching a file starts no run.
    """

    def __init__(self, folder: Path, output: Path) -> None:
        self._folder = folder
        self._output = output
        self._checksums: dict[tuple[object, ...], str] = {}

    def is_current(self, job: Job) -> bool:
        """Whether the run's folder is whole, and holds what the job would give."""
        try:
            if json.loads(self._path(job).read_bytes()) != self._record(job):
                return False
            sources = read_summary(self._output / job.name)["inputs"]
            now = self._checksums_of(self._folder / source["name"] for source in sources)
            return now == [source["xxh128"] for source in sources]
        except (InputError, OSError, ValueError, LookupError, TypeError, RecursionError):
            return False

    def keep(self, job: Job) -> None:
        """Notes that the run's folder has just been written."""
        replace_file(self._path(job), json.dumps(self._record(job)).encode())

    def _path(self, job: Job) -> Path:
        return self._output / RECORDS / f"{job.name}.json"

    def _record(self, job: Job) -> dict[str, Any]:
        folder = self._output / job.name
        files = [SUMMARY, *read_summary(folder)["files"]]
        # A run that this one needs may have gained a file, which could not be opened last time.
        needed = [self._output / name / SUMMARY for name in sorted(job.after)]
        return {
            "version": _core.VERSION,
            "command": [job.command, *job.arguments],
            "after": self._checksums_of(needed),
            "outputs": self._checksums_of(folder / file for file in files),
        }

    def _checksums_of(self, paths: Iterable[Path]) -> list[str | None]:
        with progress.silenced():
            return map_in_order(self._checksum, list(paths), "Checking files")

    def _checksum(self, path: Path) -> str | None:
        """None for what is missing, and for a pipe, which only the run may read."""
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return None
        # Many runs share their files, and each is read once.
        status = path.stat()
        key = (path, status.st_ino, status.st_size, status.st_mtime_ns)
        if key not in self._checksums:
            self._checksums[key] = file_checksum(path)
        return self._checksums[key]
