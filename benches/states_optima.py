"""How good the default fit is: against hmmlearn's seeds, a longer search, and simulated truth.

python benches/states_optima.py [hmmlearn] [restarts] [truth]

The default search takes no seed, so its seeds agree by construction. What can fail is whether
other searches arrive at a better fit.
"""

import sys

import numpy as np
from hmmlearn.hmm import GaussianHMM
from sklearn.metrics import adjusted_rand_score

import epiarbor as ea
from epiarbor import _core
from epiarbor.simulate.tracks import simulate_tracks
from epiarbor.timing.bin_selection import select_bins
from epiarbor.timing.preparation import prepare_tracks
from harness import DATA

PROFILES = DATA / "timing/human_50kb_hg19"
FRACTIONS = DATA / "timing/zhao2020_16fraction_hg38"
MOUSE = DATA / "timing/mouse_differentiation_mm9"


def against_hmmlearn():
    tracks = select_bins(ea.read_tracks(PROFILES / "samples.tsv"))
    tracks = tracks.where(~np.isnan(tracks.values).any(axis=1))
    given, ours = (tracks.values, tracks.lengths), ea.fit_states(tracks).fit.log_likelihood
    peers = [
        GaussianHMM(15, n_iter=500, random_state=seed, implementation="scaling").fit(*given)
        for seed in range(10)
    ]
    leads = [peer.score(*given) - ours for peer in peers]
    print(f"Six profiles, complete bins; hmmlearn's ten: {min(leads):+,.0f} to {max(leads):+,.0f}")


def real_tracks():
    for name, sheet in (
        ("Six profiles", "samples.tsv"),
        ("The same, raw", "raw/samples.tsv"),
        ("Nine profiles", "samples_mixed_scales.tsv"),
    ):
        yield name, prepare_tracks(ea.read_tracks(PROFILES / sheet), genome="hg19")
    table = FRACTIONS / "zhao2020_16fraction.tsv.gz"
    yield (
        "S50 of three lines",
        prepare_tracks(ea.read_tracks(table, groups=FRACTIONS / "samples.tsv")),
    )
    yield "Mouse series", prepare_tracks(ea.read_tracks(MOUSE / "pseudobulk.tsv.gz", 80_000))


def against_restarts():
    for name, tracks in real_tracks():
        ours, longer = (ea.fit_states(tracks, restarts=restarts) for restarts in (None, 3))
        lead = longer.fit.log_likelihood - ours.fit.log_likelihood
        index = adjusted_rand_score(ours.decode(tracks), longer.decode(tracks))
        print(f"{name}; three restarts: {lead:+,.0f}, agreeing at {index:.2f}", flush=True)


def against_truth():
    for seed in range(3):
        known = simulate_tracks(seed=seed)
        tracks, model = known.tracks, ea.fit_states(known.tracks)
        truth = known.start, known.transitions, known.means, known.variances
        lead = _core.hmm.em_step(tracks.values, tracks.chains, truth)[1] - model.fit.log_likelihood
        right = (model.decode(tracks) == known.states).mean()
        print(f"Simulation {seed}; the true parameters: {lead:+,.0f}; {right:.2%} of bins right")


PARTS = {"hmmlearn": against_hmmlearn, "restarts": against_restarts, "truth": against_truth}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
