"""Motif activity beside pychromvar's deviations, on the erythroid counts of chromosomes 20 and X.

Both get the same motif matches. pychromvar works on counts, and ours on their logarithms.
"""

import logging

import anndata
import numpy as np
import pychromvar

from change_nulls import STAGES, activities, erythroid_counts, erythroid_levels, erythroid_scan
from harness import Row, best_time, print_table


def with_pychromvar(scan, counts, backgrounds=50):
    data = anndata.AnnData(counts)
    data.var["gc_bias"] = scan.regions["gc"].to_numpy()
    data.uns["motif_name"] = [motif.name for motif in scan.motifs]
    found = np.unpackbits(scan.found, axis=1, count=len(scan.motifs), bitorder="little")
    data.varm["motif_match"] = found
    pychromvar.get_bg_peaks(data, backgrounds, n_jobs=1)
    return pychromvar.compute_deviations(data, n_jobs=1).X.T


def rows():
    logging.disable(logging.INFO)
    scan, levels = erythroid_scan(), erythroid_levels()
    counts = erythroid_counts().select(STAGES)[scan.regions["region"]].to_numpy().T
    counts = counts.astype(np.float32)
    ours, activity = best_time(lambda: activities(scan, levels).activity)
    peer, theirs = best_time(lambda: with_pychromvar(scan, counts), 2)
    activity = np.nan_to_num(activity)
    best = np.argsort(-theirs.std(axis=1))[:100]
    agreement = [
        np.corrcoef(activity[rows].ravel(), theirs[rows].ravel())[0, 1] for rows in (..., best)
    ]
    note = "r = {:.2f}, and {:.2f} for its 100 most variable motifs".format(*agreement)
    work = f"Activity of {len(scan.motifs):,} motifs in {scan.regions.height:,} regions"
    yield Row(work, ours, "pychromvar", peer, 2, note)


if __name__ == "__main__":
    print_table(rows())
