"""All that follows from one declaration."""

import inspect
import pickle
from collections.abc import Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.batch import checking
from epiarbor.batch.plans import read_plan
from epiarbor.cli import analyses as cli
from epiarbor.commands import kinds
from epiarbor.commands.options import Options, argument, option
from epiarbor.commands.registry import commands
from epiarbor.runtime.errors import InputError, showing_flags


class ToyOptions(Options):
    """Do nothing."""

    files: Sequence[str] = argument(kinds.Files("FILE..."), "Inputs.")
    _: KW_ONLY
    between: Sequence[str] = option(kinds.Pair(kinds.Text(), "A B"), "Two names.")
    mark: Sequence[str] = option(kinds.Repeated(kinds.Text()), "Marks.", default=())
    regions: object = option(kinds.NamedFiles(), "Regions.", default=None)
    method: str = option(kinds.Choice(Literal["nj", "ml"]), "How.", default="ml")
    bin_size: int = option(kinds.Integer(least=1), "Bases.", default=10, flag="--bin")
    mask: bool = option(kinds.Switch(), "Mask.", default=False)

    def check(self):
        if "bin_size" in self.given and "method" not in self.given:
            self.method = "nj"


def toy(**options):
    return ToyOptions([Path("a.bed")], **({"between": ("A", "B")} | options))


def from_command_line(words, monkeypatch):
    class Reached(Exception):
        pass

    def stop(options):
        raise Reached(options)

    monkeypatch.setattr(cli, "run", stop)
    app = cli.as_command("toy", ToyOptions)
    with pytest.raises(Reached) as reached:
        app(["-o", "out", *words], standalone_mode=False)
    return reached.value.args[0]


def test_a_call_a_command_line_and_a_plan_give_the_same_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checking, "commands", lambda: {"toy": ToyOptions})
    (tmp_path / "a.bed").touch()
    shared = {"between": ["-A", "0.10"], "mark": ["x", "y"], "mask": True, "method": "NJ"}
    called = toy(**shared, bin_size=np.int64(5), regions={"r": Path("a.bed")})
    assert called.recorded() == {
        "between": ["-A", "0.10"],
        "mark": ["x", "y"],
        "regions": {"r": "a.bed"},
        "method": "nj",
        "bin_size": 5,
        "mask": True,
    }

    typed = "a.bed --between -A 0.10 --mark x --mark y --mask --method NJ --bin 5 --regions r=a.bed"
    assert vars(from_command_line(typed.split(), monkeypatch)) == vars(called)

    run = {"name": "r", "command": "toy", "inputs": "*.bed", "bin": 5, "regions": {"r": "a.bed"}}
    (job,) = checking.make_jobs(read_plan([run | shared]), tmp_path / "batch", {})
    assert vars(from_command_line(job.arguments, monkeypatch)) == vars(called)


def test_an_option_given_as_its_default_differs_from_one_not_given(monkeypatch):
    assert toy().method == toy(bin_size=None).method == "ml"
    assert toy(bin_size=10).method == "nj"
    assert toy(bin_size=10, method="ml").method == "ml"
    assert toy().but(mask=True).given == {"files", "between", "mask"}
    typed = from_command_line(["a.bed", "--between", "A", "B", "--bin=10"], monkeypatch)
    assert typed.given == {"files", "between", "bin_size"}


def test_a_single_name_is_a_list_of_one_and_a_frame_is_recorded_by_its_type():
    options = toy(mark="H3K4me3", regions={"r": pl.DataFrame()})
    assert options.mark == ["H3K4me3"]
    assert options.recorded()["regions"] == {"r": "DataFrame"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bin_size": 0}, "`bin_size` must be a whole number, 1 or more, not 0"),
        ({"bin_size": 2.5}, "`bin_size` must be a whole number"),
        ({"bin_size": float("nan")}, "`bin_size` must be a whole number"),
        ({"bin_size": "5"}, "`bin_size` must be a whole number"),
        ({"between": "A"}, "`between` takes two values, not 1"),
        ({"mask": "no"}, "`mask` must be True or False"),
        ({"method": "upgma"}, "`method` must be one of nj, ml"),
        ({"regions": ["a.bed"]}, "give `regions` as a dictionary"),
        ({"seed": -1}, "`seed` must be a whole number from 0"),
    ],
)
def test_a_bad_value_is_refused_under_its_keyword(options, message):
    with showing_flags(False), pytest.raises(InputError, match=message):
        toy(**options)


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Leave it out with --drop s.2.", 'Leave it out with drop="s.2".'),
        ("Use plain distances (--depth raw).", 'Use plain distances (depth="raw").'),
        ("--gene-sets needs --genes too.", "`gene_sets` needs `genes` too."),
        ("--min-pvalue 2.5 leaves none.", "min_pvalue=2.5 leaves none."),
        (
            "Leave --genome out, or use a larger --bin.",
            "Leave `genome` out, or use a larger `bin_size`.",
        ),
        ("--drop: there is no sample 'a --b'.", "`drop`: there is no sample 'a --b'."),
        ("a--b.bed, --c.bed: run `macs3 --broad`.", "a--b.bed, --c.bed: run `macs3 --broad`."),
    ],
)
def test_a_message_has_flags_in_a_command_and_keywords_in_python(written, in_python):
    error = pickle.loads(pickle.dumps(InputError(written)))
    with showing_flags():
        assert str(error) == written
    with showing_flags(False):
        assert str(error) == in_python


def test_an_error_from_deep_in_an_analysis_names_that_analysis_keyword():
    tracks = ea.Tracks.from_numpy(np.random.default_rng(0).normal(size=(500, 3)))
    with showing_flags(False), pytest.raises(InputError, match=r"^`regions`: 'chr99' is not"):
        ea.infer_states(tracks, 3, regions="chr99")


def test_an_unknown_keyword_names_the_function():
    with pytest.raises(TypeError, match=r"infer_tree\(\): .* 'methd'"):
        ea.infer_tree("samples.tsv", methd="nj")


def test_help_shows_every_option_with_its_default():
    parameters = inspect.signature(ea.infer_tree).parameters
    assert list(parameters) == list(commands()["tree"].declared)
    assert parameters["window"].default == 200
    assert [name for name in parameters if f"\n    {name}: " not in ea.infer_tree.__doc__] == []
    assert "--" not in ea.infer_tree.__doc__
