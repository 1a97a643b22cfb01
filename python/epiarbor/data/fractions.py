"""Turns the S-phase fractions of a sample into one timing track, and its Twidth."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor.io.sheets import relabelled, without_own_cell_types
from epiarbor.io.signal.counts import DEPTH_QUANTILE, FRACTIONS, MADE_FROM, is_covered
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError

_numbered = re.compile(r"(?:[sfp]|fraction)?[ _-]?(\d{1,3})(?:\.0)?").fullmatch
# ENCODE's six fractions are G1b, S1 to S4, and G2.
_NAMED = {"g1": -2, "g1b": -2, "early": -1, "mid": 1000, "late": 1001, "g2": 1002}


def has_fractions(samples: pl.DataFrame) -> bool:
    """Whether any track is labelled as an S-phase fraction."""
    return "fraction" in samples and samples["fraction"].is_not_null().any()


def joined_fractions(
    samples: pl.DataFrame, values: Floats
) -> tuple[pl.DataFrame, Floats, Floats, list[int]]:
    """The samples, their timing, their Twidth, and the first column that each was made from.

    A track without a `fraction` stays as it is.
    """
    wholes = _samples_of_fractions(samples)
    members: dict[str, list[int]] = {}
    for column, whole in enumerate(wholes):
        members.setdefault(whole, []).append(column)
    timing, widths = np.full((2, len(values), len(members)), np.nan)
    made_from: list[str | None] = [None] * len(members)
    for place, (name, columns) in enumerate(members.items()):
        if len(columns) == 1 and samples["fraction"][columns[0]] is None:
            timing[:, place] = values[:, columns[0]]
            continue
        order = _in_s_phase_order(name, samples["fraction"].gather(columns).to_list())
        fractions = values[:, columns][:, order]
        if (fractions < 0).any():
            raise InputError(
                f"the fractions of {name!r} have negative values, so they are not read counts. "
                "If they are timing profiles, remove the column `fraction`."
            )
        first, half, last = replication_times(fractions, (0.25, 0.5, 0.75))
        timing[:, place], made_from[place] = 1 - half, FRACTIONS
        if len(columns) > 2:
            widths[:, place] = last - first
    firsts = [columns[0] for columns in members.values()]
    labels = samples[firsts].drop("fraction", "fraction_of", "path", "column", strict=False)
    made = pl.Series(MADE_FROM, made_from, pl.String)
    labels = labels.with_columns(made.fill_null(labels[MADE_FROM]) if MADE_FROM in labels else made)
    return relabelled(labels, members), timing, widths, firsts


def replication_times(fractions: Floats, shares: Sequence[float]) -> list[Floats]:
    """The part of S phase by which each share of a bin's reads is made (Chen et al. 2010).

    The columns run from early to late. Each is scaled to the same depth, and spans an equal part
    of S phase, in which its reads are spread evenly. A bin with too few reads is NaN.
    """
    reads = _at_equal_depth(fractions)
    made, rows, times = reads.cumsum(axis=1), np.arange(len(reads)), []
    has_reads = is_covered(made[:, -1])
    for share in shares:
        wanted, beyond = share * made[:, -1], np.full(len(reads), np.nan)
        passing = (made < wanted[:, None]).sum(axis=1)
        np.divide(made[rows, passing] - wanted, reads[rows, passing], beyond, where=has_reads)
        times.append((passing + 1 - beyond) / reads.shape[1])
    return times


def _at_equal_depth(fractions: Floats) -> Floats:
    reads = np.nan_to_num(fractions)
    ceilings = np.quantile(reads, DEPTH_QUANTILE, axis=0, method="higher")
    # In a library of very few reads, even that quantile is 0.
    depths = np.minimum(reads, np.where(ceilings > 0, ceilings, np.inf)).sum(axis=0)
    return np.asarray(reads / np.where(depths > 0, depths, 1))


def _samples_of_fractions(samples: pl.DataFrame) -> list[str]:
    """The sample that each row belongs to: as named, or else its cell type or group."""
    if "fraction_of" in samples:
        return samples["fraction_of"].to_list()
    whole = pl.coalesce("cell_type", "group")
    if "replicate" in samples:
        whole = pl.concat_str(whole, pl.coalesce("_" + pl.col("replicate"), pl.lit("")))
    whole = pl.when(pl.col("fraction").is_null()).then("sample").otherwise(whole)
    wholes = without_own_cell_types(samples).select(whole).to_series()
    if wholes.has_nulls():
        orphan = samples["sample"].filter(wholes.is_null())[0]
        raise InputError(
            f"nothing says which sample the fraction {orphan!r} belongs to. Give the fractions of "
            "a sample one name, or one cell_type."
        )
    return wholes.to_list()


def _in_s_phase_order(sample: str, labels: list[str | None]) -> list[int]:
    places, numbers = [], []
    for label in labels:
        plain = (label or "").strip().lower()
        if found := _numbered(plain):
            numbers.append(int(found[1]))
        elif plain not in _NAMED:
            raise InputError(
                f"{sample!r} has the fraction {label!r}. Number a sample's S-phase fractions from "
                "1, the earliest; or, if the column means something else, rename it."
            )
        places.append(int(found[1]) if found else _NAMED[plain])
    has_hole = bool(numbers) and max(numbers) - min(numbers) >= len(numbers)
    if len(set(places)) < max(len(places), 2) or has_hole:
        raise InputError(
            f"{sample!r} has the fractions {', '.join(map(str, labels))}, but a sample needs two "
            "or more, each once and with none left out. Give replicates names of their own."
        )
    return sorted(range(len(places)), key=places.__getitem__)
