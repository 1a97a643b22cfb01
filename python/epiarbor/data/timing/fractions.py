"""Turns the S-phase fractions of a sample into one timing track."""

import re

import numpy as np
import polars as pl

from epiarbor.io.sheets import sample_table
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError

_numbered = re.compile(r"(?:[sfp]|fraction)?[ _-]?(\d{1,3})(?:\.0)?").fullmatch
# ENCODE's six fractions are G1b, S1 to S4, and G2.
_NAMED = {"g1": -2, "g1b": -2, "early": -1, "mid": 1000, "late": 1001, "g2": 1002}
# A few bins, such as the mitochondrion's, can hold much of a library's reads.
_DEPTH_QUANTILE = 0.999


def has_fractions(samples: pl.DataFrame) -> bool:
    """Whether any track is labelled as an S-phase fraction."""
    return "fraction" in samples and samples["fraction"].is_not_null().any()


def joined_fractions(
    samples: pl.DataFrame, values: Floats
) -> tuple[pl.DataFrame, Floats, list[int]]:
    """The samples, a track for each, and the first column that each was made from.

    A track without a `fraction` stays as it is.
    """
    wholes = _samples_of_fractions(samples)
    members: dict[str, list[int]] = {}
    for column, whole in enumerate(wholes):
        members.setdefault(whole, []).append(column)
    timing = np.empty((len(values), len(members)))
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
        timing[:, place] = 1 - s50(fractions)
    firsts = [columns[0] for columns in members.values()]
    # A cell type that only repeats a fraction's name was not stated.
    stated = pl.when(pl.col("cell_type") != pl.col("sample")).then("cell_type")
    labels = samples[firsts].with_columns(stated).drop("sample", "fraction")
    labels = labels.drop("fraction_of", "path", "column", strict=False)
    return sample_table(members, **labels.to_dict(as_series=False)), timing, firsts


def s50(fractions: Floats) -> Floats:
    """The share of S phase by which half of each bin's reads are made (Chen et al. 2010).

    The columns run from early to late. Each is scaled to the same depth, and spans an equal part
    of S phase, in which its reads are spread evenly. A bin without reads is NaN.
    """
    reads = np.nan_to_num(fractions)
    ceilings = np.quantile(reads, _DEPTH_QUANTILE, axis=0, method="higher")
    reads /= np.maximum(np.minimum(reads, ceilings).sum(axis=0), np.finfo(float).tiny)
    made = reads.cumsum(axis=1)
    half = made[:, -1] / 2
    passing = (made < half[:, None]).sum(axis=1)
    rows = np.arange(len(reads))
    beyond = np.full(len(reads), np.nan)
    np.divide(made[rows, passing] - half, reads[rows, passing], out=beyond, where=half > 0)
    return np.asarray((passing + 1 - beyond) / reads.shape[1])


def _samples_of_fractions(samples: pl.DataFrame) -> list[str]:
    """The sample that each row belongs to: as named, or else its cell type or group."""
    if "fraction_of" in samples:
        return samples["fraction_of"].to_list()
    stated = pl.when(pl.col("cell_type") != pl.col("sample")).then("cell_type")
    whole = pl.coalesce(stated, "group")
    if "replicate" in samples:
        whole = pl.concat_str(whole, pl.coalesce("_" + pl.col("replicate"), pl.lit("")))
    whole = pl.when(pl.col("fraction").is_null()).then("sample").otherwise(whole)
    wholes = samples.select(whole).to_series()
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
