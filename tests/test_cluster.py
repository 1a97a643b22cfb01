"""A real Dask scheduler and two worker processes, on loopback."""

import os
import subprocess
import sys

import psutil
import pybigtools
import pytest
from distributed import Client

import epiarbor as ea
from batch_cases import (
    COMMAND,
    cluster_in,
    contents,
    epiarbor,
    started,
    tree_run,
    wait_until,
    write_plan,
    write_study,
)
from epiarbor.phylo.distances import pair_counts
from epiarbor.runtime import parallel, progress


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with cluster_in(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def client(cluster):
    cluster.fill_up(2)
    with Client(cluster.address, set_as_default=False) as connected:
        wait_until(
            lambda: set(connected.run(os.getpid, on_error="ignore").values()) == cluster.pids
        )
        yield connected


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(write_study(tmp_path))
    monkeypatch.setattr(pair_counts, "_LEAST_PART_COLUMNS", 1)
    return tmp_path


def spread_steps(client, analysis, on_step=lambda title, done: None):
    """Checks that a cluster gives the local bytes, and returns the steps that it took part in."""
    analysis().write("here", report=False)
    steps = set()

    def listen(title, done, total):
        steps.update([title] * (done > 1))
        on_step(title, done)

    submitted = len(client.get_task_stream())
    with ea.on_cluster(client), progress.listening(listen):
        analysis().write("there", report=False)
    assert contents("there") == contents("here")
    assert len(client.get_task_stream()) > submitted
    return steps


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"representation": "window", "mask": True, "method": "bme", "bootstrap": 11},
        {"depth": "raw", "distance": "logdet"},
    ],
    ids=str,
)
def test_a_tree_spreads_and_gives_the_same_bytes(client, study, options):
    steps = spread_steps(client, lambda: ea.infer_tree("peaks/samples.tsv", **options))
    assert steps >= {"Reading peaks", "Counting pairs", "Counting blocks", "Bootstrapping"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"n_states": 3, "restarts": 2}, {"Searching from each start"}),
        ({"n_states": [2, 3], "restarts": 1}, {"Fitting each number of states", "Refitting"}),
    ],
    ids=["restarts", "counts"],
)
def test_states_spread_and_give_the_same_bytes(client, study, options, expected):
    table = ea.read_tracks("timing.tsv").to_polars()
    first, second, third, _ = table.columns[3:]
    for name in (first, second):
        rows = table.select("chrom", "start", "end", name)
        rows.write_csv(f"{name}.bedGraph", separator="\t", include_header=False)
    rows = table.select("chrom", "start", "end", third).rows()
    pybigtools.open("third.bw", "w").write({row[0]: row[2] for row in rows}, iter(rows))
    files = [f"{first}.bedGraph", f"{second}.bedGraph", "third.bw"]
    assert spread_steps(client, lambda: ea.infer_states(files, **options)) >= expected


def test_a_job_outlives_a_worker_that_is_killed_in_mid_run(client, study):
    killed = []

    def kill(title, done):
        if (title, done) == ("Reading peaks", 1):
            # One that holds results or data which are still needed.
            holders = [worker for worker, keys in client.has_what().items() if keys]
            killed.append(psutil.Process(client.run(os.getpid, workers=holders[:1])[holders[0]]))
            killed[0].kill()

    spread_steps(client, lambda: ea.infer_tree("peaks/samples.tsv"), kill)
    assert len(killed) == len(client.nthreads()) == 1


def test_a_batch_outlives_a_worker_that_is_killed_in_mid_run(cluster, client, study):
    runs = [tree_run(f"seed{seed}", seed=seed) for seed in range(3)]
    plan = write_plan(study / "plan.toml", [*runs, tree_run("bad", drop="nobody")])
    ea.run_batch(plan, "here", report=False)
    command = [
        *COMMAND,
        "batch",
        plan,
        "-o",
        "there",
        "--no-report",
        "--scheduler",
        cluster.address,
    ]
    with started(command, stderr=subprocess.PIPE, text=True) as batch:
        workers = list(map(psutil.Process, cluster.pids))
        wait_until(lambda: [worker for worker in workers if worker.children()])[0].kill()
        sockets = psutil.Process(batch.pid).net_connections()
        assert {socket.status for socket in sockets} == {psutil.CONN_ESTABLISHED}
        assert batch.stderr.read().splitlines()[-1].startswith("3 done, 1 failed")
        assert batch.wait() == 1
    assert ea.load("there").failed == ["bad"]
    for run in runs:
        assert contents(study / "there" / run["name"]) == contents(study / "here" / run["name"])
    again = ea.run_batch(plan, "there", client, report=False)
    assert again.tally == "3 skipped, 1 failed"


def test_a_workers_complaint_arrives_as_it_would_locally(cluster, client, study):
    bad = sorted((study / "peaks").glob("*.narrowPeak"))[-1]
    bad.write_text("chr1\t20\t10\n")
    here = epiarbor("tree", "peaks/samples.tsv", "-o", "out")
    there = epiarbor("tree", "peaks/samples.tsv", "-o", "out", "--scheduler", cluster.address)
    assert (there.returncode, there.stderr) == (here.returncode, here.stderr)
    assert f"peaks/{bad.name}, line 1" in there.stderr
    bad.unlink()
    os.mkfifo(bad)
    with ea.on_cluster(client), pytest.raises(ea.InputError, match="cannot read a pipe"):
        ea.read_peaks("peaks/samples.tsv")


def test_a_worker_of_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(parallel._core, "VERSION", "99")
    with ea.on_cluster(client), pytest.raises(ea.InputError, match="a worker has epiarbor"):
        list(parallel.spread(abs, [1, 2], "", 2))


def test_dask_is_needed_only_with_a_scheduler(study, monkeypatch):
    for module in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, module, None)
    assert ea.run_batch([tree_run("a")], "out", report=False).tally == "1 done"
    with pytest.raises(ea.InputError, match=r"epiarbor\[dask\]"):
        ea.run_batch([tree_run("a")], "out", "tcp://127.0.0.1:1")


def test_an_address_that_is_none_is_refused():
    with pytest.raises(ea.InputError, match="no Dask scheduler answers"):
        ea.on_cluster("nonsense://127.0.0.1").__enter__()


def test_each_command_that_spreads_gives_the_same_bytes_on_real_data(
    client, data, tmp_path, monkeypatch
):
    encode = data / "peaks" / "encode_h3k4me3_replicates" / "samples.tsv"
    timing = data / "timing" / "human_50kb_hg19" / "samples.tsv"
    library = min(encode.parent.rglob("*.gz"))
    tree, states = tmp_path / "tree" / "here", tmp_path / "states" / "here"
    analyses = {
        "tree": lambda: ea.infer_tree(encode, bootstrap=100),
        "place": lambda: ea.place(tree, {"one": library, "two": library}),
        "states": lambda: ea.infer_states(timing, 4, chromosomes="1-3", restarts=2),
        "decode": lambda: ea.decode_states(states, timing),
        "switches": lambda: ea.find_switches(timing, ("A549", "H1650"), chromosomes="1-3"),
    }
    for name, analysis in analyses.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        spread_steps(client, analysis)
