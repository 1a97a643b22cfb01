"""Brings a folder of an older format up to date as it is opened, so that no other code asks.

Only what is in memory changes. A step fills in what is absent and leaves the rest, because
releases 0.1 and 0.2 both wrote format 1, and because a loaded result can be written again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from epiarbor.io.folder import Folder, reading
from epiarbor.io.tables.text import PathLike
from epiarbor.io.tables.tsv import column_types


@contextmanager
def opened(path: PathLike, *kinds: str) -> Iterator[Folder]:
    """A result folder in today's format. It must be of one of `kinds`, if any are given."""
    with reading(path, *kinds) as folder:
        if folder.summary["format_version"] == 1:
            folder.summary.setdefault("notes", [])
            if migrate := _FROM_FORMAT_1.get(folder.summary["kind"]):
                migrate(folder)
        yield folder


def _add_columns(folder: Folder, name: str, **columns: pl.Expr) -> None:
    """Gives a table, if the folder has it, those of the columns that it lacks."""
    if name in folder.summary["column_types"]:
        table = folder.table(name)
        absent = {column: value for column, value in columns.items() if column not in table}
        folder.read_tables[name] = table.with_columns(**absent)


def _tree(folder: Folder) -> None:
    from epiarbor.phylo.inputs.presence import difference_unit, difference_words
    from epiarbor.phylo.methods.inference import method_named

    summary = folder.summary
    summary.setdefault("tests", ["resampling", "depth"] if summary["bootstrap"] else [])
    summary.setdefault("prepared", [])
    for absent in ("rival", "values", "least_noise_margin", "global_shift"):
        summary.setdefault(absent, None)
    summary.setdefault("checks", [])
    summary.setdefault("findings", [])
    options = summary["options"]
    options.setdefault("covariate", [])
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
    summary.setdefault("length_unit", unit)


def _ancestors(folder: Folder) -> None:
    folder.summary.setdefault(
        "methods",
        "Gains and losses were listed by their posterior probability under a Markov model of each "
        "region along the tree, with library-specific noise.",
    )
    folder.summary.setdefault("tree", {"marks": [], "min_pvalue": None, "summit_width": None})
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
    for name in ("scores", "gene_set_scores"):
        _add_columns(folder, name, tested_score=pl.col("score"))
    if "gene_sets" in folder.summary:
        folder.summary["gene_sets"].setdefault("max_size", None)


def _comparison_of_trees(folder: Folder) -> None:
    unknown = pl.lit(None, pl.Boolean)
    columns = ("compatible", "first_trusted", "second_trusted", "conflicts")
    _add_columns(folder, "splits", **dict.fromkeys(columns, unknown))


def _placement(folder: Folder) -> None:
    folder.summary.setdefault("length_unit", "expected changes per region")


def _placement_of_tracks(folder: Folder) -> None:
    folder.summary.setdefault("block_bp", 10_000_000)
    folder.summary.setdefault("chromosome_lengths", {})


def _states(folder: Folder) -> None:
    summary, options = folder.summary, folder.summary["options"]
    for measure in ("noise", "least_difference", "mean_confidence", "described_fraction"):
        summary.setdefault(measure, None)
    summary.setdefault("described_limit", summary["least_difference"])
    summary.setdefault("explained", {"mean": None, "differences": None})
    summary.setdefault("replicate_agreement", None)
    summary.setdefault("preparation", [])
    summary.setdefault("normalized", options["normalize"] == "quantile")
    summary.setdefault("chromosome_lengths", {})
    summary.setdefault("distance_unit", "1 - r")
    others = ["all chromosomes but the autosomes"] if options["chromosomes"] == "autosomes" else []
    summary.setdefault("chromosomes_left_out", others)
    if "samples" not in (types := summary["column_types"]):
        tracks = folder.table("replicates" if "replicates" in types else "tracks")
        folder.read_tables["samples"] = tracks.select("sample", "cell_type", "group")
        types["samples"] = column_types(folder.read_tables["samples"])


def _switches(folder: Folder) -> None:
    summary = folder.summary
    summary.setdefault("preparation", [])
    summary.setdefault("normalized", summary["unit"] != "value")
    summary.setdefault("is_tested", True)
    summary.setdefault("covariates", [])
    summary.setdefault("chromosome_lengths", {})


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
