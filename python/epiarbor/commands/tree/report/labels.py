"""What the figures call each library, and the group that colours it."""

import re
from collections import Counter

import polars as pl

from epiarbor.runtime.errors import InputError

_CHOSEN = "label chosen for the figure"


def restyled(samples: pl.DataFrame, label: str | None, color: str | None) -> pl.DataFrame:
    """The sheet, with the libraries named by one of its columns and coloured by another."""
    for column in (label, color):
        if column is not None and column not in samples:
            raise InputError(
                f"the sheet has no column {column!r}. Choose from: {', '.join(samples.columns)}."
            )
    if label is not None:
        samples = samples.with_columns(pl.col(label).cast(pl.String).alias(_CHOSEN))
    if color is not None:
        samples = samples.with_columns(group=pl.col(color).cast(pl.String))
    return samples


def library_labels(samples: pl.DataFrame) -> dict[str, str]:
    """Each library's cell type or chosen label, with its own name where that would not tell."""
    texts = samples[_CHOSEN if _CHOSEN in samples else "cell_type"]
    times_used = Counter(texts)
    ending = _shared_ending(samples["sample"].to_list())
    labels = {}
    for name, text in zip(samples["sample"], texts, strict=True):
        if not text:
            labels[name] = name
        elif times_used[text] == 1:
            labels[name] = text
        elif text.lower() in name.lower():
            labels[name] = name.removesuffix(ending)
        else:
            labels[name] = f"{text} ({name.removesuffix(ending)})"
    is_distinct = len(set(labels.values())) == len(labels)
    return labels if is_distinct else {name: name for name in labels}


def _shared_ending(names: list[str]) -> str:
    """The last words of every name, such as `_H3K4me3`, which tell no library from another."""
    first = names[0]
    endings = (first[found.start() :] for found in re.finditer(r"(?<=.)[_. -]", first))
    return next((end for end in endings if all(name[1:].endswith(end) for name in names)), "")
