"""How the package behaves inside someone else's program."""

import gzip
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import epiarbor as ea
from tree_cases import python, random_frames, write_beds


@pytest.fixture
def beds(tmp_path):
    return write_beds(tmp_path, random_frames(0))


def printed(code, *arguments):
    done = python(code, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_heavy_libraries_load_only_when_they_are_needed(beds):
    code = """if True:
        import sys, epiarbor, epiarbor.cli
        print({"polars", "numpy"} & set(sys.modules))
        epiarbor.infer_tree(sys.argv[1:])
        print({"matplotlib", "scipy", "hmmlearn", "ete3", "dask", "pandas"} & set(sys.modules))
    """
    assert printed(code, *beds).split() == ["set()", "set()"]


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(ea, name)) for name in ea.__all__)


def test_the_library_prints_nothing_and_changes_no_global_state(beds, tmp_path):
    code = """if True:
        import logging, os, random, sys, matplotlib, numpy, polars, epiarbor
        def state():
            generators = random.getstate(), numpy.random.get_state()[1].tolist()
            return generators, matplotlib.rcParams.copy(), logging.root.handlers, os.environ
        before = repr(state())
        epiarbor.infer_tree(sys.argv[2:]).write(sys.argv[1])
        assert repr(state()) == before and "matplotlib.pyplot" not in sys.modules
    """
    assert printed(code, tmp_path / "out", *beds) == ""


def test_threads_get_the_same_answer(beds):
    with ThreadPoolExecutor(4) as pool:
        trees = set(pool.map(lambda _: ea.infer_tree(beds).tree.to_newick(), range(8)))
    assert trees == {ea.infer_tree(beds).tree.to_newick()}


def test_a_forked_child_gets_an_error_and_a_spawned_one_works(beds):
    code = """if True:
        import multiprocessing, sys, warnings, epiarbor
        warnings.simplefilter("ignore")
        def attempt(method, data):
            with multiprocessing.get_context(method).Pool(1) as pool:
                try:
                    print(pool.apply_async(epiarbor.infer_tree, [data]).get(60))
                except RuntimeError as error:
                    print(error)
        attempt("fork", sys.argv[1:])
        epiarbor.read_peaks(sys.argv[1:])
        attempt("fork", sys.argv[1:])
        attempt("spawn", epiarbor.read_peaks(sys.argv[1:]))
    """
    early, late, spawned = printed(code, *beds).splitlines()
    assert early == spawned == repr(ea.infer_tree(beds))
    assert 'get_context("spawn")' in late


def test_a_fork_after_the_callers_own_polars_gets_the_error(beds):
    code = """if True:
        import multiprocessing, sys, warnings, polars
        warnings.simplefilter("ignore")
        def work(paths):
            import epiarbor
            try:
                return repr(epiarbor.read_peaks(paths))
            except RuntimeError as error:
                return str(error)
        def attempt():
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply_async(work, [sys.argv[1:]]).get(60))
        attempt()
        polars.LazyFrame({"a": [2, 1]}).sort("a").collect()
        attempt()
    """
    unused, used = printed(code, *beds).splitlines()
    assert unused == repr(ea.read_peaks(beds))
    assert 'get_context("spawn")' in used


def test_the_thread_count_respects_affinity():
    code = "import os, epiarbor; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"
    code += "; epiarbor._core.THREAD_LIMIT.set(8); print(epiarbor._core.thread_count())"
    assert printed(code) == "1"


@pytest.mark.parametrize(
    "work",
    [
        "ea.bootstrap(matrix, 100_000)",
        "ea.parsimony_tree(matrix, ratchet=10**6)",
    ],
)
def test_ctrl_c_stops_a_kernel(work):
    # Each of these would run for far longer than the alarm that ends the process.
    code = f"""if True:
        import signal, threading, numpy as np, epiarbor as ea
        matrix = ea.PeakMatrix.from_numpy(np.random.default_rng(0).random((250, 9000)) < 0.5)
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        signal.alarm(60)
        try:
            {work}
        except KeyboardInterrupt:
            print("stopped", ea.distances(matrix).values.shape)
    """
    assert printed(code) == "stopped (250, 250)"


def test_ctrl_c_stops_neighbour_joining():
    # It ends by itself, so it is held against its own CPU time, on input that grows to take long.
    code = """if True:
        import signal, time, numpy as np, epiarbor as ea
        def seconds(distances):
            began = time.process_time()
            try:
                ea.neighbor_joining(distances)
            except KeyboardInterrupt:
                print("stopped")
            return time.process_time() - began
        pairs, whole = 500, 0
        while whole < 1:
            pairs = pairs * 4 // 3
            distances = np.kron(1 - np.eye(pairs), np.ones((2, 2)))
            whole = seconds(distances)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, whole / 4)
        print(seconds(distances) / whole)
    """
    word, share = printed(code).split()
    assert word == "stopped"
    assert float(share) < 0.7


@pytest.mark.parametrize("case", ["bomb", "windows"])
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, case):
    paths = [tmp_path / f"{name}.bed" for name in "abc"]
    for path in paths:
        path.write_text("".join(f"chr{n}\t0\t140000000\n" for n in range(1, 23)))
    if case == "bomb":
        paths[0].write_bytes(gzip.compress(b"chr1\t1\t2\n" * (1 << 20)) * 1000)
    code = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))"
    code += "; from epiarbor.cli import main; main()"
    done = python(
        code,
        "tree",
        *paths,
        "-o",
        tmp_path / "out",
        "--representation",
        "window",
        "--window",
        1,
        "--threads",
        2,
    )
    assert (done.returncode, "limit" in done.stderr) == (2, True)


def test_a_terminal_gets_a_progress_bar(beds, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "epiarbor", "tree", *beds, "-o", tmp_path / "o", "--no-report"]
    process, shown = (
        subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}),
        b"",
    )
    os.close(theirs)
    with suppress(OSError):
        while piece := os.read(ours, 4096):
            shown += piece
    assert process.wait() == 0
    assert b"Reading peaks" in shown
    assert b"Wrote" in shown


def test_arrays_that_start_at_any_byte_give_the_same_result():
    matrix = ea.overlap_matrix(ea.read_peaks(random_frames(0)))
    shifted = np.frombuffer(b"\0" + matrix.bits.tobytes(), np.uint64, offset=1)
    assert not shifted.flags.aligned
    moved = replace(matrix, bits=shifted.reshape(matrix.bits.shape))
    assert (ea.distances(moved).values == ea.distances(matrix).values).all()
