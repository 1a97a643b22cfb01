"""Each list's matched background as BED, for programs such as HOMER and GREAT."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from epiarbor.enrichment.matched import matched_backgrounds
from epiarbor.report.files import Files
from epiarbor.report.folders import safe_file_names

_OTHERS_A_CHANGE = 4
_PLACE = ["chrom", "start", "end"]


def background_files(tables: Mapping[str, pl.DataFrame], seed: int) -> Files:
    """A file for each list that is not empty, named as in `branches/`. It holds the list too."""
    if "strata" not in tables:
        return
    regions = tables["strata"].with_row_index("region")
    changes = tables["changes"].select("node", "direction", *_PLACE).join(regions, _PLACE)
    lists = changes.partition_by("node", "direction", as_dict=True)
    background_of = matched_backgrounds(regions["stratum"].to_numpy(), _OTHERS_A_CHANGE, seed)
    nodes = tables["nodes"]["node"][1:]
    for node, stem in zip(nodes, safe_file_names(nodes), strict=True):
        for direction in ("gained", "lost"):
            if (rows := lists.get((node, direction))) is not None:
                is_listed = np.zeros(regions.height, bool)
                is_listed[rows["region"].to_numpy()] = True
                bed = regions[background_of(is_listed)].select(
                    *_PLACE,
                    name=pl.format("region_{}", pl.col("region") + 1),
                    score=0,
                    strand=pl.lit("."),
                )
                yield f"backgrounds/{stem}.{direction}.bed", bed
