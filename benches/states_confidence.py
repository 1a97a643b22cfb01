"""Whether `confidence` without replicates is what held-out replicates then show, state by state.

python benches/states_confidence.py
"""

from dataclasses import replace

import numpy as np

import epiarbor as ea
from epiarbor.timing.preparation import prepare_tracks
from epiarbor.timing.replicates import cell_type_columns
from harness import DATA

MOUSE = DATA / "timing/mouse_differentiation_mm9"
STUDIES = {
    "Human": (DATA / "timing/human_50kb_hg19/samples.tsv", None),
    "Human, raw": (DATA / "timing/human_50kb_hg19/raw/samples.tsv", None),
    "Mouse": (MOUSE / "pseudobulk.tsv.gz", MOUSE / "groups.tsv"),
    "Yeast": (DATA / "timing/yeast_knockouts/samples.tsv", None),
}


def errors(tracks, count):
    """Stated less observed, for each state of the first replicates and of the second."""
    pairs = [columns[:2] for columns in cell_type_columns(tracks).values()]
    halves = list(zip(*pairs, strict=True))
    for fitted, held_out in (halves, halves[::-1]):
        rows = ~np.isnan(tracks.values[:, fitted]).all(axis=1)
        found = ea.infer_states(tracks.where(rows).on_columns(fitted), count)
        repeat = tracks.where(rows).on_columns(held_out).values
        states = found.model.decode(replace(found.tracks, values=repeat))
        for state, stated in found.tables["states"]["state", "confidence"].rows():
            yield stated - (states[found.states == state] == state).mean()


print("| Data | States | Within 0.1 | Mean error | Largest |\n|---|--:|--:|--:|--:|")
for name, (source, groups) in STUDIES.items():
    prepared = prepare_tracks(ea.read_tracks(source, groups=groups))
    for count in (5, 15):
        found = np.array(list(errors(prepared, count)))
        near, largest = (np.abs(found) <= 0.1).mean(), np.abs(found).max()
        print(f"| {name} | {count} | {near:.0%} | {found.mean():+.2f} | {largest:.2f} |")
