"""Brings a folder of an older format up to date as it is opened, so that no other code asks.

Only what is in memory changes. A step fills in what is absent and leaves the rest, because
releases 0.1 and 0.2 both wrote format 1, and because a loaded result can be written again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from epiarbor.io.folder import Folder, Summary, reading
from epiarbor.io.tables.text import PathLike
from epiarbor.io.tables.tsv import column_types


@contextmanager
def opened(path: PathLike, *kinds: str) -> Iterator[Folder]:
    """A result folder in today's format. It must be of one of `kinds`, if any are given."""
    with reading(path, *kinds) as folder:
        if folder.summary["format_version"] == 1:
            _fill(folder.summary, notes=[])
            if migrate := _FROM_FORMAT_1.get(folder.summary["kind"]):
                migrate(folder)
        yield folder


def _fill(stored: Summary, **values: object) -> None:
    """Gives a summary, or a part of one, those of the keys that it lacks."""
    stored.update(values | stored)


def _add_columns(folder: Folder, name: str, **columns: pl.Expr) -> None:
    """Gives a table, if the folder has it, those of the columns that it lacks."""
    if name in folder.summary["column_types"]:
        table = folder.table(name)
        absent = {column: value for column, value in columns.items() if column not in table}
        folder.read_tables[name] = table.with_columns(**absent)


def _tree(folder: Folder) -> None:
    from epiarbor.phylo.inputs.presence import difference_unit, difference_words
    from epiarbor.phylo.methods.inference import method_named

    summary, options = folder.summary, folder.summary["options"]
    _fill(summary, tests=["resampling", "depth"] if summary["bootstrap"] else [], rival=None)
    _fill(summary, values=None, least_noise_margin=None)
    _fill(summary, prepared=[], checks=[], findings=[], global_shift=None)
    _fill(options, covariate=[], lineage=None, summit_width=None)
    if "compared" not in summary:
        summary["compared"] = {"words": "", "unit": "units of the given distances"}
        if summary["regions"] is not None:
            depths = summary["depth"].get("depths")
            noun = "windows" if options["representation"] == "window" else "regions"
            summary["compared"] = {
                "words": difference_words(options["distance"], depths),
                "unit": difference_unit(options["distance"], noun, depths is not None),
            }
    unit = method_named(options["method"]).length_unit or summary["compared"]["unit"]
    _fill(summary, length_unit=unit)


def _ancestors(folder: Folder) -> None:
    methods = (
        "Gains and losses were listed by their posterior probability under a Markov model of each "
        "region along the tree, with library-specific noise."
    )
    reading: Summary = {"marks": [], "min_pvalue": None, "summit_width": None}
    _fill(folder.summary, methods=methods, tree=reading, scale=None, lineage=None)
    _fill(folder.summary["options"], series=False)
    is_tested = pl.col("kind").is_in(["supported", "unresolved", "assumed"])
    _add_columns(folder, "nodes", reliable=pl.when(is_tested).then(pl.col("kind") == "supported"))
    no_text = pl.lit(None, pl.String)
    _add_columns(folder, "change_gene_sets", folded_into=no_text, gene_names=no_text)
    members = pl.col("factor").unique(maintain_order=True).str.join(", ")
    _add_columns(folder, "change_motifs", group_label=members.over("node", "direction", "group"))
    presence = pl.col("presence")
    _add_columns(folder, "change_map", level=presence - presence.mean().over("column"))


def _annotation(folder: Folder) -> None:
    for name in ("gene_sets", "gene_set_scores"):
        _add_columns(folder, name, folded_into=pl.lit(None, pl.String))
    _add_columns(folder, "scores", tested_score=pl.col("score"))
    if "gene_sets" in folder.summary:
        _fill(folder.summary["gene_sets"], max_size=None)


def _comparison_of_trees(folder: Folder) -> None:
    _fill(folder.summary, incompatible_splits=None, conflicting_splits=None)
    unknown = pl.lit(None, pl.Boolean)
    columns = ("compatible", "first_trusted", "second_trusted", "conflicts")
    _add_columns(folder, "splits", **dict.fromkeys(columns, unknown))


def _placement(folder: Folder) -> None:
    _fill(folder.summary, length_unit="expected changes per region")


def _placement_of_tracks(folder: Folder) -> None:
    _fill(folder.summary, block_bp=10_000_000, chromosome_lengths={})


def _states(folder: Folder) -> None:
    summary, options = folder.summary, folder.summary["options"]
    _fill(summary, noise=None, least_difference=None, mean_confidence=None, described_fraction=None)
    _fill(summary, described_limit=summary["least_difference"], replicate_agreement=None)
    _fill(summary, explained={"mean": None, "differences": None}, distance_unit="1 - r")
    _fill(summary, preparation=[], chromosome_lengths={})
    _fill(summary, normalized=options["normalize"] == "quantile")
    _fill(options, smooth=None)
    others = ["all chromosomes but the autosomes"] if options["chromosomes"] == "autosomes" else []
    _fill(summary, chromosomes_left_out=others)
    if "samples" not in (types := summary["column_types"]):
        tracks = folder.table("replicates" if "replicates" in types else "tracks")
        folder.read_tables["samples"] = tracks.select("sample", "cell_type", "group")
        types["samples"] = column_types(folder.read_tables["samples"])


def _switches(folder: Folder) -> None:
    _fill(folder.summary, preparation=[], chromosome_lengths={}, is_tested=True, covariates=[])
    _fill(folder.summary, normalized=folder.summary["unit"] != "value")


_FROM_FORMAT_1: dict[str, Callable[[Folder], None]] = {
    "ancestors": _ancestors,
    "annotate": _annotation,
    "compare-trees": _comparison_of_trees,
    "decode": _states,
    "place": _placement,
    "place-states": _placement_of_tracks,
    "score": _annotation,
    "states": _states,
    "switches": _switches,
    "tree": _tree,
}
