"""Writes a result folder, whole or not at all."""

import json
import math
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from epiarbor import _core
from epiarbor.io.folder import FORMAT_VERSION, SUMMARY, Summary, read_summary, table_checksum
from epiarbor.io.tables.text import PathLike
from epiarbor.report.swapping import DRAFT, SCRATCH, entries, settle, swap_content
from epiarbor.runtime import forking
from epiarbor.runtime.errors import InputError

_LEFT_BY_FILE_BROWSERS = {".DS_Store", "Thumbs.db", "desktop.ini"}


def new_summary(kind: str, options: Mapping[str, Any], seed: int) -> Summary:
    """The keys that every `summary.json` starts with. `kind` is the command's name."""
    return {
        "program": "epiarbor",
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "version": _core.VERSION,
        "options": dict(options),
        "seed": seed,
        "inputs": [],
        "notes": [],
    }


def safe_file_name(name: str) -> str:
    """A user's name as one harmless file name. Different names stay different."""
    unsafe = r"[^\w.+-]|^[.-]"
    return re.sub(unsafe, lambda found: "%" + found[0].encode().hex("%").upper(), name) or "%"


def safe_file_names(names: Iterable[str]) -> list[str]:
    """`safe_file_name` of each, kept short, and distinct even where a disk ignores case."""
    files: dict[str, str] = {}
    for name in names:
        file = safe_file_name(name).encode()[:150].decode(errors="ignore")
        while file.casefold() in files:
            file += "_"
        files[file.casefold()] = file
    return list(files.values())


def check_target(folder: PathLike, overwrite: bool) -> None:
    """Refuses a folder that cannot take a result. Commands call it before they start work."""
    forking.before_polars()
    _check_replaceable(folder, overwrite)
    target = Path(folder).resolve()
    nearest = next(place for place in (target, *target.parents) if os.path.exists(place))
    try:
        _new_scratch(nearest).rmdir()
    except OSError as cause:
        raise _uncreatable(folder, cause) from None


def _uncreatable(folder: PathLike, cause: OSError) -> InputError:
    return InputError(f"{folder}: cannot be created ({cause.strerror}). Choose another folder.")


def _check_replaceable(folder: PathLike, overwrite: bool) -> None:
    target = Path(folder)
    if not os.path.exists(target):
        return
    try:
        settle(target)
        if target.is_dir() and not entries(target):
            return
    except OSError as cause:
        raise _uncreatable(folder, cause) from None
    try:
        ours = {*read_summary(target)["files"], SUMMARY}
    except InputError:
        raise InputError(
            f"{folder}: exists and is not an epiarbor result, so it is never replaced, even with "
            "--overwrite. Choose another folder."
        ) from None
    if not overwrite:
        raise InputError(f"{folder}: already holds a result. Use --overwrite to replace it.")
    for file in _files(target):
        if file not in ours and Path(file).name not in _LEFT_BY_FILE_BROWSERS:
            raise InputError(
                f"{folder}: holds {file}, which is not part of the result and would be lost. "
                "Move it, or choose another folder."
            )


@contextmanager
def writing(folder: PathLike, summary: Summary, overwrite: bool = False) -> Iterator[Path]:
    """Yields a draft folder, which becomes `folder` only if the block ends without an error."""
    check_target(folder, overwrite)
    target = Path(folder).resolve()
    for source in summary["inputs"]:
        if os.path.exists(source["name"]) and Path(source["name"]).resolve().is_relative_to(target):
            raise InputError(
                f"{folder}: holds the input {source['name']}, which would be lost. "
                "Choose another folder."
            )
    try:
        scratch = _scratch_for(target)
    except OSError as cause:
        raise _uncreatable(folder, cause) from None
    try:
        draft = scratch / DRAFT
        yield draft
        checksums = {name: table_checksum(draft, name) for name in _files(draft)}
        listed = _json_ready(summary | {"files": checksums})
        content = json.dumps(listed, indent=2, ensure_ascii=False)
        (draft / SUMMARY).write_text(content + "\n", encoding="utf-8", errors="replace")
        _check_replaceable(folder, overwrite)
        if scratch.parent == target:
            swap_content(scratch, target)
        elif not _renamed(draft, target):
            _check_replaceable(folder, overwrite)
            if not _core.exchange(draft, target):
                swap_content(scratch, target)
    except pl.exceptions.ComputeError as cause:
        # This is how polars reports a full disk.
        raise OSError(f"{folder}: cannot be written ({cause}).") from cause
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _scratch_for(target: Path) -> Path:
    """A private folder with the empty draft in it.

    It lies beside the target if the draft can take the target's place in one step, with the same
    owner and permissions. Otherwise it lies inside, and the target stays as it is.
    """
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        return _with_draft(target.parent)
    if not os.path.ismount(target) and target != Path.cwd():
        with suppress(OSError):
            return _with_draft(target.parent, like=target)
    return _with_draft(target)


def _new_scratch(parent: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix=SCRATCH, dir=parent))


def _with_draft(parent: Path, like: Path | None = None) -> Path:
    scratch = _new_scratch(parent)
    try:
        (scratch / DRAFT).mkdir()
        if like is not None:
            _check_same_mount(like, scratch)
            _copy_permissions(like, scratch / DRAFT)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    return scratch


def _check_same_mount(folder: Path, scratch: Path) -> None:
    """Raises for a bind mount. Linux refuses a rename between mounts before it seeks the file."""
    with suppress(FileNotFoundError):
        (folder / f"{SCRATCH}absent").rename(scratch / "absent")


def _copy_permissions(source: Path, target: Path) -> None:
    """Owner, group, mode and access lists. Raises unless the two folders then agree."""
    wanted = source.stat()
    if sys.platform != "win32":
        os.chown(target, wanted.st_uid, wanted.st_gid)
    shutil.copystat(source, target)
    if target.stat().st_mode != wanted.st_mode or _access_lists(source) != _access_lists(target):
        raise PermissionError(f"{target} cannot have the permissions of {source}")


def _access_lists(folder: Path) -> set[str]:
    """The kinds of list that a folder has. A draft may inherit some that the target is without."""
    if sys.platform != "linux":
        return set()
    return {name for name in os.listxattr(folder) if name.startswith("system.")}


def _renamed(draft: Path, target: Path) -> bool:
    """Fails if the target holds anything, even if another run filled it a moment ago."""
    try:
        draft.rename(target)
    except OSError:
        if not target.exists():
            raise
        return False
    return True


def _files(folder: Path) -> list[str]:
    return sorted(
        (Path(root) / name).relative_to(folder).as_posix()
        for root, _, names in os.walk(folder)
        for name in names
        if not Path(root).relative_to(folder).as_posix().startswith(SCRATCH)
    )


def _json_ready(value: Any) -> Any:
    """Plain JSON values: NumPy's become Python's, paths text, and NaN null."""
    if isinstance(value, Mapping):
        return {str(key): _json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_ready(item) for item in value]
    if hasattr(value, "tolist"):
        return _json_ready(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
