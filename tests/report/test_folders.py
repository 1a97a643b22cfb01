import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import epiarbor as ea
from epiarbor.report.folders import new_summary, safe_file_names, writing
from tree_cases import contents, python, random_frames, write_beds


@pytest.fixture(scope="module")
def result():
    return ea.infer_tree(random_frames(0), bootstrap=5)


def write(folder, text, overwrite=False):
    with writing(folder, new_summary("tree", {}, 0), overwrite) as draft:
        for name in "abc":
            (draft / name).write_text(text)


def test_a_result_is_replaced_only_on_request(tmp_path):
    write(tmp_path / "out", "old")
    with pytest.raises(ea.InputError, match="--overwrite"):
        write(tmp_path / "out", "new")
    write(tmp_path / "out", "new", overwrite=True)
    assert (tmp_path / "out" / "a").read_text() == "new"
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_users_file_is_never_lost(tmp_path, is_ours):
    if is_ours:
        write(tmp_path, "old")
    else:
        (tmp_path / "summary.json").write_text('{"files": ["notes.txt"]}')
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ea.InputError, match="another folder"):
        write(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == before


def test_the_working_directory_stays_in_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inode = tmp_path.stat().st_ino
    write(".", "old")
    write(".", "new", overwrite=True)
    assert (tmp_path.stat().st_ino, (tmp_path / "a").read_text()) == (inode, "new")
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("overwrite", [False, True])
def test_runs_into_one_folder_do_not_mix(tmp_path, overwrite):
    with ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(write, tmp_path / "out", str(n), overwrite) for n in range(8)]
    assert len({(tmp_path / "out" / name).read_text() for name in "abc"}) == 1
    assert all(isinstance(run.exception(), ea.InputError | None) for run in runs)
    assert overwrite or sum(run.exception() is None for run in runs) == 1


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))", 1),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", 1),
        (
            "sys.addaudithook(lambda _, args: 'ranks.parquet' in str(args[:1]) and os._exit(9))",
            9,
        ),
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_old_result_whole(result, tmp_path, fault, status):
    paths = write_beds(tmp_path, random_frames(1))
    before = contents(result.write(tmp_path / "out", report=False))
    code = f"import os, resource, sys; from epiarbor.cli import main; {fault}; main()"
    done = python(code, "tree", *paths, "-o", tmp_path / "out", "--overwrite", "--no-report")
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert contents(tmp_path / "out") == before
    assert list(tmp_path.rglob("summary.json")) == [tmp_path / "out" / "summary.json"]


def test_a_folder_from_a_newer_version_is_refused(result, tmp_path):
    path = result.write(tmp_path, report=False) / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(ea.InputError, match="newer epiarbor"):
        ea.load(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "summary.json",
        "tree.nwk",
        "distances.tsv",
        "matrix.parquet",
        "ranks.parquet",
        "tables/tree.tsv",
    ],
)
@pytest.mark.parametrize("damage", ["cut", "removed"])
def test_a_damaged_folder_is_refused(result, tmp_path, name, damage):
    path = result.write(tmp_path, report=False) / name
    if damage == "cut":
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    else:
        shutil.move(path, tmp_path / "elsewhere")
    with pytest.raises(ea.InputError, match=r"damaged|no valid summary"):
        ea.load(tmp_path)


def test_names_become_distinct_files_inside_the_folder(tmp_path):
    files = safe_file_names(["../up", "/abs", "a/b", "a%2Fb", "..", "", "Same", "same", "é" * 400])
    assert len({file.casefold() for file in files}) == 9
    for file in files:
        (tmp_path / file).touch()
    assert len(list(tmp_path.iterdir())) == 9
