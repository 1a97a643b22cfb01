"""The hidden Markov model against hmmlearn and dynamax, and bigWig binning against pybigtools.

python benches/states.py [steps] [shapes] [fits] [bigwig]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pybigtools
from dynamax.hidden_markov_model import DiagonalGaussianHMM
from hmmlearn.hmm import GaussianHMM

import epiarbor as ea
from epiarbor.genome.assemblies import GENOMES
from epiarbor.simulate.tracks import simulate_tracks
from epiarbor.timing.preparation import prepare_tracks
from harness import DATA, Row, best_time, print_table

PROFILES = DATA / "timing/human_50kb_hg19/samples.tsv"
FRACTIONS = DATA / "timing/zhao2020_16fraction_hg38/zhao2020_16fraction.tsv.gz"


def workloads():
    """Real data, on the bins that hmmlearn can take: complete, and not zero throughout."""
    profiles = prepare_tracks(ea.read_tracks(PROFILES))
    profiles = profiles.where(~np.isnan(profiles.values).any(axis=1))
    yield f"six real profiles, {len(profiles.values):,} bins", profiles
    fractions = ea.read_tracks(FRACTIONS)
    fractions = fractions.where(fractions.values.any(axis=1))
    yield f"48 real fractions, {len(fractions.values):,} bins", fractions


class ShiftedHMM(GaussianHMM):
    """hmmlearn with each bin's densities relative to its best state's, so `scaling` can run."""

    def _compute_likelihood(self, values):
        logs = self._compute_log_likelihood(values)
        tops = logs.max(axis=1, keepdims=True)
        self._shift = tops.sum()
        return np.exp(logs - tops)

    def _fit_scaling(self, values):
        densities, score, *rest = super()._fit_scaling(values)
        return densities, score + self._shift, *rest


def fastest_of_hmmlearn(work, repeats):
    """The time and result of `work(kind)`, with hmmlearn as it is unless that underflows."""
    try:
        return "hmmlearn, scaling", *best_time(lambda: work(GaussianHMM), repeats)
    except ValueError:
        return "hmmlearn, scaling, shifted", *best_time(lambda: work(ShiftedHMM), repeats)


def dynamax_step(model, tracks):
    """The seconds of a compiled EM step, in single precision, with the best number of pieces."""
    hmm = DiagonalGaussianHMM(*model.means.shape)
    parameters, properties = hmm.initialize(
        initial_probs=jnp.array(model.start),
        transition_matrix=jnp.array(model.transitions),
        emission_means=jnp.array(model.means),
        emission_scale_diags=jnp.sqrt(model.variances),
    )
    state, values = hmm.initialize_m_step_state(parameters, properties), jnp.array(tracks.values)

    @jax.jit
    def step(parameters, batch):
        statistics, _ = jax.vmap(lambda own: hmm.e_step(parameters, own))(batch)
        return hmm.m_step(parameters, properties, statistics, state)[0]

    def seconds(pieces):
        batch = values[: len(values) // pieces * pieces].reshape(pieces, -1, values.shape[1])
        return best_time(lambda: jax.block_until_ready(step(parameters, batch)), 5)[0]

    return min(map(seconds, (1, 22, 200)))


def step_rows(name, tracks, n_states=15, target=10, gappy=None, repeats=3):
    """Our step includes its share of the set-up. hmmlearn cannot take the `gappy` tracks."""
    steps, ours = 50, gappy or tracks
    plain = {"restarts": 1, "tol": 0}
    seconds, _ = best_time(lambda: ea.fit_states(ours, n_states, max_iter=steps, **plain), repeats)
    model, after = (ea.fit_states(tracks, n_states, max_iter=n, **plain) for n in (10, 11))

    def step(kind):
        hmm = model.to_hmmlearn().set_params(n_iter=1, implementation="scaling")
        hmm.__class__ = kind
        return hmm.fit(tracks.values, tracks.lengths)

    peer_name, peer, hmm = fastest_of_hmmlearn(step, repeats)
    if not after.fit.reseeded:
        ordered = ea.StateModel.from_hmmlearn(hmm).means
        np.testing.assert_allclose(after.means, ordered, rtol=1e-6, atol=1e-6)
    yield Row(f"EM step, {name}", seconds / steps, peer_name, peer, target)
    yield Row(f"EM step, {name}", seconds / steps, "dynamax", dynamax_step(model, tracks), 2)

    seconds, _ = best_time(lambda: model.decode(ours), 10)
    hmm = model.to_hmmlearn()
    peer, path = best_time(lambda: hmm.predict(tracks.values, tracks.lengths), repeats)
    np.testing.assert_array_equal(model.decode(tracks), path + 1)
    yield Row(f"Viterbi, {name}", seconds, "hmmlearn", peer, target)


def steps():
    for name, tracks in workloads():
        yield from step_rows(name, tracks)


def shapes():
    for n_states, n_tracks in ((2, 2), (15, 2), (2, 42), (100, 42), (15, 500)):
        tracks = simulate_tracks(20_000, n_tracks, n_states).tracks
        name = f"20,000 x {n_tracks}, {n_states} states"
        yield from step_rows(name, tracks, n_states, target=2, repeats=2)
    gappy = simulate_tracks(20_000, missing=0.3).tracks
    name = "20,000 x 42, 30% missing for us only"
    yield from step_rows(name, simulate_tracks(20_000).tracks, target=2, gappy=gappy, repeats=2)


def fits():
    for name, tracks in workloads():
        seconds, model = best_time(lambda tracks=tracks: ea.fit_states(tracks), 2)

        def fit(kind, tracks=tracks):
            # A hundred times our tolerance, since plain EM takes hundreds of steps to reach that.
            hmm = kind(15, n_iter=500, tol=1, random_state=0, implementation="scaling")
            return hmm.fit(tracks.values, tracks.lengths)

        peer_name, peer, hmm = fastest_of_hmmlearn(fit, 1)
        # With hmmlearn's regularised variances, so that a lower floor earns nothing.
        sizes = model.posteriors(tracks).sum(axis=0)[:, None]
        fair = replace(model, variances=model.variances + hmm.covars_prior / sizes)
        hmm.set_params(implementation="log")
        lead = fair.log_likelihood(tracks) - hmm.score(tracks.values, tracks.lengths)
        note = (
            f"log-likelihood {lead:+,.0f}; ours searches from several starts, and the peer took "
            f"{hmm.monitor_.iter} steps of plain EM to a looser tolerance"
        )
        yield Row(f"Default fit, {name}", seconds, f"{peer_name}, one seed", peer, 10, note)


def bigwig():
    lengths, random = dict(sorted(GENOMES["hg19"].lengths.items())), np.random.default_rng(0)
    records = (
        (chrom, start, min(start + 1000, length), value)
        for chrom, length in lengths.items()
        for start, value in zip(
            range(0, length, 1000), random.normal(size=length // 1000 + 1).tolist(), strict=False
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder) / "simulated.bw")
        pybigtools.open(file, "w").write(lengths, records)

        def binned():
            with pybigtools.open(file) as reader:
                whole = {chrom: length // 50_000 for chrom, length in lengths.items()}
                return {
                    chrom: reader.values(chrom, 0, n * 50_000, n, exact=True, fillna=None)
                    for chrom, n in whole.items()
                }

        peer, expected = best_time(binned, 7)
        seconds, tracks = best_time(lambda: ea.read_tracks(file, 50_000), 7)
    np.testing.assert_allclose(tracks.values[: len(expected["chr1"]), 0], expected["chr1"])
    yield Row("Binning a 1 kb bigWig", seconds, "pybigtools", peer, 2, "ours with its checksum")


PARTS = {"steps": steps, "shapes": shapes, "fits": fits, "bigwig": bigwig}


def rows(names=PARTS):
    for name in names:
        yield from PARTS[name]()


if __name__ == "__main__":
    print_table(rows(sys.argv[1:] or PARTS))
