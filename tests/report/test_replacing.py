"""A result takes a folder's place without changing who may read it, and without losing either."""

import itertools
import os
import stat
import tempfile
from pathlib import Path

import pytest

import epiarbor as ea
from epiarbor import _core
from epiarbor.report.folders import check_target, new_summary, writing
from tree_cases import contents, python

NOBODY = 65534


def write(folder, text, look=lambda draft: None):
    with writing(folder, new_summary("tree", {}, 0), overwrite=True) as draft:
        (draft / "tables").mkdir()
        for name in ("a", "tables/b", f"only_{text}"):
            (draft / name).write_text(text)
        look(draft)


@pytest.mark.parametrize("mode", [0o700, 0o750, 0o2770])
@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_keeps_its_mode_and_group(tmp_path, monkeypatch, mode, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_core, "exchange", lambda *_: False)
    out = tmp_path / "out"
    out.mkdir()
    group = NOBODY if os.getuid() == 0 else os.getgroups()[-1]
    os.chown(out, -1, group)
    out.chmod(mode)

    def is_private(draft):
        assert draft.parent.stat().st_mode & 0o077 == 0

    for text in ("old", "new"):
        write(out, text, is_private)
        assert (stat.S_IMODE(out.stat().st_mode), out.stat().st_gid) == (mode, group)
        assert (out / "a").read_text() == text
        if mode & stat.S_ISGID:
            assert (out / "tables" / "b").stat().st_gid == group
    assert list(tmp_path.iterdir()) == [out]


def test_a_writable_folder_in_a_read_only_parent_is_used_and_others_are_refused():
    code = f"""if True:
        import os, sys
        import filelock  # Now, because the other user may not read the installation.
        from epiarbor import InputError
        from epiarbor.report.folders import check_target, new_summary, writing
        os.chdir(sys.argv[1])
        if os.getuid() == 0:
            os.setuid({NOBODY})
        for text in ("old", "new"):
            with writing("open", new_summary("tree", {{}}, 0), overwrite=True) as draft:
                (draft / "a").write_text(text)
        for folder in ("closed", "absent/deeper"):
            try:
                check_target(folder, overwrite=True)
            except InputError as error:
                print(error)
    """
    # Not tmp_path, whose parents another user may not enter.
    with tempfile.TemporaryDirectory() as name:
        parent = Path(name)
        for folder, mode in (("open", 0o777), ("closed", 0o555)):
            (parent / folder).mkdir()
            (parent / folder).chmod(mode)
        parent.chmod(0o555)
        done = python(code, parent)
        assert done.stdout.count("cannot be created (Permission denied)") == 2, done.stderr
        assert (parent / "open" / "a").read_text() == "new"


class Interrupter:
    """Raises Ctrl-C at one rename. A kill also stops every rename after it."""

    def __init__(self, at, is_after, is_kill):
        self.left, self.is_after, self.is_kill = at, is_after, is_kill
        self.rename = os.rename

    def __call__(self, source, target):
        self.left -= 1
        is_due = self.left == -1
        if (is_due and not self.is_after) or (self.is_kill and self.left < -1):
            raise KeyboardInterrupt
        try:
            self.rename(source, target)
        finally:
            if is_due:
                raise KeyboardInterrupt


@pytest.mark.parametrize("is_kill", [False, True])
@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize("way", ["working directory", "no exchange"])
def test_an_interrupt_at_any_rename_leaves_one_result_whole(
    tmp_path, monkeypatch, way, is_after, is_kill
):
    whole = []
    for text in ("old", "new"):
        write(tmp_path / text, text)
        whole.append(contents(tmp_path / text))
    monkeypatch.setattr(_core, "exchange", lambda *_: False)
    for at in itertools.count():
        out = tmp_path / str(at)
        write(out, "old")
        monkeypatch.chdir(out if way == "working directory" else tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(os, "rename", Interrupter(at, is_after, is_kill))
            try:
                write(out, "new")
                break
            except KeyboardInterrupt:
                pass
        if is_kill:
            check_target(out, overwrite=True)
        assert contents(out) in whole
        write(out, "new")
        assert contents(out) == whole[1]
    assert at >= 10


def test_an_output_under_a_file_is_refused_before_the_analysis(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ea.InputError, match="cannot be created"):
        check_target(tmp_path / "file" / "out", overwrite=False)
