"""Compares two segmentations: a confusion matrix and the adjusted Rand index."""

import numpy as np
import polars as pl

from epiarbor.data.segmentation import Segmentation, SegmentationLike, read_segmentation
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.report.accounting import accounted
from epiarbor.report.folders import new_summary
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.runtime.errors import InputError
from epiarbor.timing.hmm.agreement import adjusted_rand_index

_LEAST_SHARED = 0.8


class StatesComparison(TabularResult):
    """How two segmentations agree on the bases that both cover.

    Example:
        >>> one = pl.DataFrame({"chrom": "1", "start": [0, 9], "end": [9, 20], "name": ["A", "B"]})
        >>> ea.compare_states(one, one).tables["matches"]["bases"].to_list()
        [9, 11]
    """

    def __repr__(self) -> str:
        return f"StatesComparison(adjusted Rand index {self.adjusted_rand_index:.3f})"

    @property
    def adjusted_rand_index(self) -> float:
        return float(self.summary["adjusted_rand_index"])

    def _page(self) -> Page:
        from epiarbor.commands.compare.states_page import comparison_page

        return comparison_page(self.summary, self.tables)


@accounted
def compare_states(first: SegmentationLike, second: SegmentationLike) -> StatesComparison:
    """Compares two segmentations on the bases that both cover.

    Args:
        first: A states result or folder, or a BED or frame with the state in its name column.
        second: Another.

    Returns:
        The comparison, with the `adjusted_rand_index` (Hubert and Arabie 1985). Its
        `tables["confusion"]` has `first_state`, `first_name`, `second_state`, `second_name`,
        `bases`, `fraction_of_first` and `fraction_of_second`; `tables["matches"]` has the row
        with the most bases for each state of the first.

    Raises:
        InputError: If they share no base, or are on different assemblies.

    Example:
        >>> one = pl.DataFrame({"chrom": "1", "start": [0, 9], "end": [9, 20], "name": ["A", "B"]})
        >>> ea.compare_states(one, one).adjusted_rand_index
        1.0
    """
    one, two = read_segmentation(first), read_segmentation(second)
    check_one_genome([Extent.of(each.runs, each.name, each.bin_size) for each in (one, two)])
    shared = two.overlaps(one.runs)
    if shared.is_empty():
        raise InputError(f"{one.name} and {two.name} share no base. Are they of one genome?")
    bases = np.zeros((one.states.height, two.states.height), np.int64)
    rows = one.state_rows[shared["row"].to_numpy()]
    columns = np.searchsorted(two.states["state"], shared["state"])
    np.add.at(bases, (rows, columns), shared["bases"].to_numpy())
    cells = _labels(one, "first").join(
        _labels(two, "second"), how="cross", maintain_order="left_right"
    )
    confusion = cells.with_columns(
        bases=bases.ravel(),
        fraction_of_first=(bases / np.maximum(bases.sum(axis=1, keepdims=True), 1)).ravel(),
        fraction_of_second=(bases / np.maximum(bases.sum(axis=0), 1)).ravel(),
    )
    matches = confusion[np.arange(len(bases)) * bases.shape[1] + bases.argmax(axis=1)]
    same = confusion.filter(pl.col("first_name") == pl.col("second_name"))["bases"].sum()
    summary = new_summary("compare-states", {"first": one.name, "second": two.name}, 0)
    summary |= {
        "adjusted_rand_index": adjusted_rand_index(bases),
        "shared_bp": int(bases.sum()),
        "first_bp": int(one.states["state_bp"].sum()),
        "second_bp": int(two.states["state_bp"].sum()),
        "same_name_fraction": float(same / bases.sum()),
    }
    least = bases.sum() / max(summary["first_bp"], summary["second_bp"])
    if least < _LEAST_SHARED:
        summary["notes"].append(f"The two share only {least:.0%} of the larger one's bases.")
    tables = {"confusion": confusion, "matches": matches.filter(pl.col("bases") > 0)}
    return StatesComparison(summary, tables)


def _labels(segmentation: Segmentation, side: str) -> pl.DataFrame:
    return segmentation.states.select(
        pl.col("state").cast(pl.Int64).alias(f"{side}_state"),
        pl.col("state_name").alias(f"{side}_name"),
    )
