"""How annotated regions fall into the states."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.segmentation import Segmentation, SegmentationLike, read_segmentation
from epiarbor.enrichment.checks import check_same_genome
from epiarbor.enrichment.nulls import (
    DEFAULT_SHIFTS,
    TWO_SIDED,
    q_values,
    ratio,
    rotation_test,
    shift_test,
)
from epiarbor.genome.overlaps import CHROMOSOME_STRIDE, on_axis
from epiarbor.io.regions.files import Regions, RegionsLike, read_regions
from epiarbor.io.regions.state_names import natural_key
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order
from epiarbor.runtime.threads import limits_threads

_MEASURES = (
    "overlap_bp",
    "fraction_of_state",
    "fraction_of_label",
    "fraction_of_bins",
    "features",
    "fold",
)
_SAME_LABELS = 0.75


@limits_threads
def region_overlaps(
    states: SegmentationLike,
    regions: Mapping[str, RegionsLike],
    shifts: int = DEFAULT_SHIFTS,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """How much of each state each label covers, tested against circular shifts of the regions.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        regions: Each annotation by its name: a file, a frame, or what `read_regions` returns.
        shifts: Circular shifts of each chromosome. With 0 there is no test.
        seed: Decides where the shifts start.
        threads: The most threads to use. By default, all cores.

    Returns:
        A row for each `annotation`, `label` and `state`: `state_name`, `overlap_bp`,
        `fraction_of_state`, `fraction_of_label`, `fraction_of_bins`, `features`, `fold`, and from
        the test `shifted_bp`, `p_value` and `q_value`.

    Raises:
        InputError: An input cannot be read, or is on another genome than the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> peaks = pl.DataFrame({"chrom": ["17"], "start": [8_999_000], "end": [9_000_500]})
        >>> ea.region_overlaps(states, {"peaks": peaks})["overlap_bp"].to_list()
        [1000, 500]
    """
    segmentation, annotations = _read(states, regions)
    tables = []
    for name, annotation in annotations.items():
        features, labels = _coded(annotation, name)
        table = tallied(segmentation, features, labels)
        if shifts:
            test = shift_test(segmentation, features, len(labels), shifts, seed)
            table = table.hstack(_tested(test, 1))
        tables.append(table.select(pl.lit(name).alias("annotation"), pl.all()))
    return pl.concat(tables)


@limits_threads
def average_overlaps(
    states: SegmentationLike,
    regions: Mapping[str, RegionsLike],
    shifts: int = DEFAULT_SHIFTS,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """The mean of `region_overlaps` over annotations with the same labels, such as cell lines.

    The test shifts them all together, because cell lines resemble each other.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        regions: Each annotation by its name: a file, a frame, or what `read_regions` returns.
        shifts: Circular shifts of each chromosome. With 0 there is no test.
        seed: Decides where the shifts start.
        threads: The most threads to use. By default, all cores.

    Returns:
        The columns of `region_overlaps`, with a row for each label and state.

    Raises:
        InputError: Only some annotations have labels, or one does not fit the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> one = pl.DataFrame({"chrom": ["17"], "start": [0], "end": [100]})
        >>> ea.average_overlaps(states, {"a": one, "b": one.with_columns(end=300)})["overlap_bp"][0]
        200.0
    """
    segmentation, annotations = _read(states, regions)
    labels = sorted({label for it in annotations.values() for label in it.labels}, key=natural_key)
    tallies, pooled = [], []
    for place, annotation in enumerate(annotations.values()):
        code = pl.col("label").cast(pl.String).cast(pl.Enum(labels)).to_physical().cast(pl.UInt32)
        features = annotation.table.with_columns(
            code=code if annotation.labels else pl.lit(0, pl.UInt32)
        )
        if bool(labels) != bool(annotation.labels):
            raise InputError(f"{annotation.name}: has no labels, unlike the others to average.")
        tallies.append(tallied(segmentation, features, labels or ["all"]))
        in_pool = pl.col("code") * len(annotations) + place
        pooled.append(features.select(pl.col("chrom").cast(pl.String), "start", "end", in_pool))
    table = pl.concat(tallies).group_by("label", "state", "state_name", maintain_order=True)
    means = table.agg(pl.col(_MEASURES).mean())
    if shifts:
        count = max(len(labels), 1) * len(annotations)
        test = shift_test(segmentation, pl.concat(pooled), count, shifts, seed, len(annotations))
        means = means.hstack(_tested(test, len(annotations)))
    return means.select(
        pl.lit("average of " + ", ".join(annotations)).alias("annotation"), pl.all()
    )


def _tested(test: pl.DataFrame, pooled: int) -> pl.DataFrame:
    columns = test.select(shifted_bp=pl.col("expected") / pooled, p_value=TWO_SIDED)
    return columns.with_columns(q_value=q_values())


def alike(annotations: Mapping[str, Regions]) -> list[list[str]]:
    """The groups of annotations that have much the same labels. A cell line may lack a few."""
    groups: list[list[str]] = []
    for name in sorted(annotations):
        labels = set(annotations[name].labels)
        for group in groups:
            other = set(annotations[group[0]].labels)
            if len(labels & other) >= max(2, _SAME_LABELS * len(labels | other)):
                group.append(name)
                break
        else:
            groups.append([name])
    return [group for group in groups if len(group) > 1]


def _read(
    states: SegmentationLike, regions: Mapping[str, RegionsLike]
) -> tuple[Segmentation, dict[str, Regions]]:
    """Reads all inputs side by side, and checks that they are of one genome."""
    if not isinstance(regions, Mapping) or not regions:
        raise InputError("give the regions as a dictionary of names and files or frames.")
    jobs: list[Callable[[], Any]] = [partial(read_segmentation, states)]
    jobs += [partial(read_regions, source) for source in regions.values()]
    segmentation, *annotations = map_in_order(operator.call, jobs, "Reading regions")
    for annotation in annotations:
        check_same_genome(segmentation, annotation.table, annotation.name)
    return segmentation, dict(zip(map(str, regions), annotations, strict=True))


def _coded(annotation: Regions, name: str) -> tuple[pl.DataFrame, list[str]]:
    code = pl.col("label").to_physical() if annotation.labels else pl.lit(0)
    return annotation.table.with_columns(code=code), annotation.labels or [name]


def tallied(segmentation: Segmentation, features: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """The measures of each label in each state. `features` numbers its labels in `code`."""
    counts = _core.overlaps.tally(
        (segmentation.spans, segmentation.state_rows),
        segmentation.bin_size,
        (on_axis(features, segmentation.chromosomes), features["code"].cast(pl.UInt32).to_numpy()),
        len(labels),
    )
    columns = zip(("overlap_bp", "bins", "features"), counts.reshape(-1, 3).T, strict=True)
    table = each_with_states(pl.DataFrame({"label": labels}), segmentation)
    bases, label_bp = pl.col("overlap_bp"), pl.col("overlap_bp").sum().over("label")
    return table.with_columns(**dict(columns)).select(
        *("label", "state", "state_name", "overlap_bp"),
        fraction_of_state=bases / pl.col("state_bp"),
        fraction_of_label=ratio(bases, label_bp),
        fraction_of_bins=pl.col("bins") / pl.col("state_bins"),
        features="features",
        fold=ratio(bases / pl.col("state_bp"), label_bp / segmentation.states["state_bp"].sum()),
    )


def each_with_states(rows: pl.DataFrame, segmentation: Segmentation) -> pl.DataFrame:
    """Each row once for every state, in the order that the kernels give their results."""
    return rows.join(segmentation.states, how="cross", maintain_order="left_right")


def states_against_background(
    states: SegmentationLike,
    regions: pl.DataFrame,
    background: pl.DataFrame,
    by: Sequence[str] = (),
) -> pl.DataFrame:
    """The states of some regions beside those of the background that they were chosen from.

    The columns `by` tell several lists apart. A region has the state at its middle, and the test
    rotates membership along the background.
    """
    segmentation = read_segmentation(states)
    # The constant column makes one list of all where there is no `by`.
    keys = regions.with_columns(_list=0).select("_list", *by)
    lists = keys.unique(maintain_order=True).with_row_index("_set")
    numbers = keys.join(lists, keys.columns, "left", nulls_equal=True, maintain_order="left")[
        "_set"
    ]
    chosen = middles(segmentation, regions)
    universe = pl.concat([middles(segmentation, background), chosen]).unique("place").sort("place")
    if universe.is_empty():
        raise InputError(f"no region of the background has a state in {segmentation.name}.")
    members = pl.DataFrame(
        {
            "set": numbers.gather(chosen["row"]),
            "item": np.searchsorted(universe["place"], chosen["place"]),
        }
    )
    in_state = universe["state"].to_numpy() == segmentation.states["state"].to_numpy()[:, None]
    test = rotation_test(universe["code"], in_state.astype(np.uint16), members, lists.height)
    totals = np.tile(in_state.sum(axis=1), lists.height)
    table = (
        each_with_states(lists, segmentation)
        .hstack(test)
        .with_columns(total=totals, p_value=TWO_SIDED)
    )
    count = pl.col("observed").cast(pl.Int64)
    share, usual = ratio(count, count.sum().over("_set")), pl.col("total") / universe.height
    return table.select(
        *(*by, "state", "state_name"),
        regions=count,
        fraction=share,
        background_regions="total",
        background_fraction=usual,
        fold=ratio(share, usual),
        p_value="p_value",
        q_value=q_values().over("_set"),
    )


def middles(segmentation: Segmentation, regions: pl.DataFrame) -> pl.DataFrame:
    """For each region whose middle base has a state: `row`, `state`, the base's `place` on the
    segmentation's axis, and its chromosome's `code`."""
    middle = (pl.col("start").cast(pl.Int64) + pl.col("end")) // 2
    points = regions.select("chrom", start=middle, end=middle + 1)
    found = segmentation.overlaps(points)
    places = on_axis(points, segmentation.chromosomes)[0][found["row"].to_numpy()]
    return found.select("row", "state", place=places, code=places // CHROMOSOME_STRIDE)
