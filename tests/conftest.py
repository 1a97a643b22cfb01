import os
import shutil
from functools import cache
from pathlib import Path

import pytest

import epiarbor as ea
from epiarbor import _core
from epiarbor.runtime.errors import showing_flags

DATA = Path(os.environ.get("EPIARBOR_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unavailable(reason):
    """Skips on a contributor's machine, but never lets CI pass without the test."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(autouse=True)
def messages_as_written(request):
    """Tests match messages as the source has them, with flags. Doctests see Python's keywords."""
    with showing_flags(request.path.name != "test_docstrings.py"):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not DATA.is_dir():
        unavailable("the real data sets are absent; set EPIARBOR_DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def program():
    """Finds an external oracle, such as bedtools."""
    return lambda name: shutil.which(name) or unavailable(f"{name} is not installed")


@pytest.fixture(scope="session")
def installed():
    """Finds a file that a system package provides, such as a real chromosome."""
    return lambda path: path if path.exists() else unavailable(f"{path} is not installed")


@pytest.fixture(params=_core.cpu_levels())
def cpu_level(request):
    """Runs the test once for each instruction set that this CPU has."""
    _core.set_cpu_level(request.param)
    yield request.param
    _core.set_cpu_level(_core.cpu_levels()[0])


@pytest.fixture(scope="session")
def roadmap(data):
    """The Roadmap peaks of a mark, read once."""
    return cache(lambda mark: ea.read_peaks(data / "peaks" / "roadmap" / "samples.tsv", mark))


@pytest.fixture(scope="session")
def encode(data):
    """Five ENCODE cell lines with two replicates each."""
    return ea.read_peaks(data / "peaks" / "encode_h3k4me3_replicates" / "samples.tsv")


@pytest.fixture(scope="session")
def chromosome_20(installed):
    """Its sequence in hg19, from Debian's vt-examples."""
    return installed(Path("/usr/share/doc/vt/examples/ref/20.fa.gz"))


@pytest.fixture(scope="session")
def jaspar(tmp_path_factory):
    """A file of JASPAR's vertebrate motifs."""
    from pyjaspar import jaspardb

    motifs = jaspardb(release="JASPAR2024").fetch_motifs(collection="CORE", tax_group="vertebrates")
    path = tmp_path_factory.mktemp("motifs") / "jaspar.txt"
    path.write_text("".join(motif.format("jaspar") for motif in motifs))
    return path
