import pytest

from epiarbor import InputError
from epiarbor.batch.checking import make_jobs
from epiarbor.batch.plans import read_plan
from epiarbor.batch.run import run_batch
from epiarbor.commands.registry import commands


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    for name in ("a.bed", "b.bed", "-c[1].tsv", "sub/d.bed"):
        (tmp_path / name).write_text("never read")
    return tmp_path


def jobs_of(folder, *runs, **defaults):
    runs = [
        {"name": f"r{n}", "command": "tree", "inputs": "a.bed"} | it for n, it in enumerate(runs)
    ]
    return make_jobs(read_plan(runs), folder / "out", defaults)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ({"inputs": ["*.bed", "-c[1].tsv"]}, "-- a.bed b.bed -c[1].tsv"),
        ({"inputs": "sub\\d.bed"}, "-- sub/d.bed"),
        ({"mask": True, "sweep": False, "min_pvalue": 2.5}, "--mask --min-pvalue=2.5 -- a.bed"),
        ({"drop": ["-x", "001"], "threads": 1}, "--drop=-x --drop=001 -- a.bed"),
        ({"split": [["x", "y"], "z"]}, "--split=x,y --split=z -- a.bed"),
        ({"chromosomes": [1, "chr2"]}, "--chromosomes=1,chr2 -- a.bed"),
        ({"command": "states", "states": [4, 6], "bin": 10}, "--bin=10 --states=4,6 -- a.bed"),
        ({"command": "annotate", "regions": {"x": "b.bed"}}, "--regions=x=b.bed -- a.bed"),
        ({"command": "annotate", "regions": ["sub/*"]}, "--regions=sub/d.bed -- a.bed"),
    ],
)
def test_keys_become_the_commands_own_options(folder, run, words):
    assert " ".join(jobs_of(folder, run)[0].arguments) == words


def test_a_runs_own_option_beats_the_batchs(folder):
    jobs = jobs_of(folder, {}, {"seed": 2}, seed=1)
    assert [job.arguments[0] for job in jobs] == ["--seed=1", "--seed=2"]


@pytest.mark.parametrize("command", commands())
def test_checking_any_command_reads_and_writes_nothing(folder, command):
    single = command in ("tree", "states", "annotate", "ancestors")
    run = {"command": command, "inputs": ["a.bed"] if single else ["a.bed", "b.bed"]}
    required = {
        "ancestors": {"root": "x"},
        "annotate": {"regions": "b.bed"},
        "switches": {"between": ["a", "b"]},
    }
    run |= required.get(command, {})
    assert jobs_of(folder, run)[0].command == command
    assert not (folder / "out").exists()


@pytest.mark.parametrize("path", ["@r0", "@r0/tree.nwk", "out/r0", "sub/../out/r0/tree.nwk"])
def test_a_path_into_another_run_makes_it_come_first(folder, path):
    second = jobs_of(folder, {}, {"command": "compare", "inputs": [path, "a.bed"]})[1]
    assert second.after == {"r0"}


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"command": "trees"}, "Did you mean 'tree'"),
        ({"command": "batch"}, "no command 'batch'"),
        ({"windw": 5}, "Did you mean 'window'"),
        ({"window": "wide"}, "--window"),
        ({"window": [1, 2]}, "takes a number or text"),
        ({"representation": "windows"}, "one of overlap, window"),
        ({"representation": "window", "window": 0}, "--window must be"),
        ({"format": "narrow"}, "unknown format 'narrow'"),
        ({"command": "place", "inputs": ["a.bed", "b.bed"], "format": "x"}, "unknown format"),
        ({"ratchet": 3}, "needs --method parsimony"),
        ({"mask": "false"}, "true or false"),
        ({"output": "/elsewhere"}, "belongs to the whole batch"),
        ({"inputs": []}, "takes inputs"),
        ({"inputs": ""}, "no file ''"),
        ({"inputs": "*.gone"}, "no file '\\*.gone'"),
        ({"inputs": "@r1"}, "no run 'r1'"),
        ({"exclude": "*.bed"}, "matches several"),
        ({"command": "compare"}, "takes inputs"),
        ({"command": "states", "states": 1}, "--states must be"),
        ({"command": "states", "bin": 0, "exclude": "b.bed"}, "--bin must be"),
        ({"command": "ancestors"}, "give --root"),
        ({"command": "switches"}, "needs the key 'between'"),
        ({"command": "annotate", "regions": "b.bed", "unlabelled": "x"}, "no --regions are named"),
        ({"command": "annotate", "regions": "x=gone.bed"}, "no file 'gone.bed'"),
    ],
)
def test_a_bad_run_is_refused_with_its_place(folder, run, message):
    with pytest.raises(InputError, match=f"the plan, run 1: .*{message}"):
        jobs_of(folder, run)


def test_all_problems_are_told_at_once(folder):
    with pytest.raises(InputError, match=r"(?s)run 1: .*--depth.*run 3: .*'x'"):
        jobs_of(folder, {"depth": "deep"}, {}, {"x": 1})


@pytest.mark.parametrize(
    ("run", "message"),
    [({"inputs": "@r"}, "each other's results"), ({"name": "Runs.tsv"}, "writes its own")],
)
def test_a_plan_that_cannot_be_laid_out_starts_nothing(folder, run, message):
    with pytest.raises(InputError, match=message):
        run_batch([{"name": "r", "command": "tree", "inputs": "a.bed"} | run], "out")
    assert not (folder / "out").exists()
