import itertools
import re
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.likelihood.cell_types import CellTypes, starting_tree
from epiarbor.phylo.likelihood.fitting import ModelFit
from epiarbor.phylo.likelihood.models import NoisyModel, PlainModel
from epiarbor.phylo.likelihood.nni import exchanged, ranked_exchanges
from epiarbor.phylo.likelihood.patterns import Patterns
from epiarbor.phylo.likelihood.reconstruction import History, pattern_history
from epiarbor.phylo.methods.likelihood import likelihood_tree
from epiarbor.simulate.differentiation import simulate_differentiation
from search_oracles import any_tree


@pytest.fixture(scope="module")
def simulated():
    return simulate_differentiation(7, 20_000, sampled_ancestors=0, seed=1)


def small_model(seed=0):
    """Four cell types, one with two replicates, and parameters far from any optimum."""
    data = simulate_differentiation(3, 3000, sampled_ancestors=0, seed=seed)
    names = [name for name in data.peaks.names if name.endswith("_1") or name == "stem_2"]
    types = CellTypes.of(ea.overlap_matrix(data.peaks.select(names)))
    tree = types.tree_from(any_tree(names, seed))
    model = NoisyModel.initial(tree, types.leaves, types.patterns)
    nudges = np.random.default_rng(seed).normal(0, 0.5, len(model.parameters))
    return types, model.with_parameters(model.parameters + nudges)


def enumerated(chain, region_class, calls):
    """The joint chance of the calls and of each assignment of states to the other nodes."""
    hidden = len(chain.parents) - len(calls)
    states = np.array([[*calls, *rest] for rest in itertools.product([0, 1], repeat=hidden)])
    above = np.where(chain.parents < 0, 0, states[:, chain.parents])
    change = chain.chances[region_class][:, np.arange(len(chain.parents)), above]
    joint = np.where(states != above, change, 1 - change).prod(axis=2)
    return states, chain.shares[region_class] @ joint


def posterior_history(model, patterns):
    """The posteriors of each pattern, spread over its regions."""
    found, slots = pattern_history(model, patterns), patterns.observed.slots
    regions = pl.DataFrame({"pattern": slots}).with_row_index("region")
    changes = found.changes.rename({"region": "pattern"}).join(regions, "pattern")
    return History(found.presence.take(slots, axis=1), changes.drop("pattern"))


def test_the_likelihood_and_the_posteriors_are_sums_over_all_histories(cpu_level):
    types, model = small_model()
    assert len(types.patterns.last_ranks) > 1
    history, chain = posterior_history(model, types.patterns), model.chain
    columns = np.vstack([types.patterns.classes, types.matrix.to_numpy()]).T
    distinct, regions, counts = np.unique(columns, True, axis=0, return_counts=True)
    total, changes = 0, []
    for (region_class, *calls), region, count in zip(distinct, regions, counts, strict=True):
        states, joint = enumerated(chain, region_class, calls)
        unobserved = enumerated(chain, region_class, [0] * len(calls))[1].sum()
        total += count * np.log(joint.sum() / (1 - unobserved))
        nodes, posterior = states[:, len(calls) :], joint / joint.sum()
        np.testing.assert_allclose(history.presence[:, region], 100 * posterior @ nodes, atol=0.501)
        for node, parent in enumerate(model.tree.parents[:-1]):
            for is_gain in (True, False):
                chance = posterior @ ((nodes[:, node] == is_gain) & (nodes[:, parent] != is_gain))
                if chance > 0.5:
                    changes.append((region, node, is_gain, pytest.approx(chance, abs=1e-6)))
    assert ModelFit.at(model, types.patterns).evidence.log_likelihood == pytest.approx(total)
    ours = history.changes.select("region", "node", "is_gain", "probability").rows()
    assert sorted(row for row in ours if row[0] in regions) == sorted(changes)
    assert changes


def test_a_masked_matrix_is_conditioned_on_what_masking_keeps():
    present = np.array([each for each in itertools.product([0, 1], repeat=5) if 1 < sum(each) < 4])
    matrix = ea.PeakMatrix.from_numpy(present.T)
    tree = starting_tree(any_tree(matrix.names, 0), list(matrix.names), matrix)
    model = PlainModel(tree, -0.4, 0.8)
    chances = np.array([enumerated(model.chain, 0, calls)[1].sum() for calls in present])
    found = ModelFit.at(model, Patterns.of(matrix))
    assert found.objective == pytest.approx(np.log(chances / chances.sum()).sum())


@pytest.mark.parametrize("noisy", [True, False])
def test_gradients_are_those_of_the_objective(noisy):
    types, model = small_model()
    patterns, matrix = types.patterns, types.matrix
    if not noisy:
        patterns = Patterns.of(matrix, by_strength=False)
        tree = starting_tree(any_tree(matrix.names, 0), list(matrix.names), matrix)
        model = PlainModel(tree, -0.4, 0.8)

    def objective(step):
        return ModelFit.at(model.with_parameters(model.parameters + step), patterns).objective

    steps = 1e-4 * np.eye(len(model.parameters))
    numeric = [(objective(step) - objective(-step)) / 2e-4 for step in steps]
    gradient = model.slope(ModelFit.at(model, patterns).evidence.complete).gradient
    np.testing.assert_allclose(gradient, numeric, rtol=1e-4, atol=1e-3)


def test_an_interchange_gains_what_the_new_tree_scores(cpu_level, simulated):
    types = CellTypes.of(simulated.matrix())
    patterns = replace(types.patterns, unobserved=None)
    tree = types.tree_from(any_tree(types.matrix.names, 0))
    found = ModelFit.at(NoisyModel.initial(tree, types.leaves, patterns), patterns)
    exchanges = ranked_exchanges(found, patterns)
    assert len(exchanges) == 10
    for exchange in exchanges:
        moved = ModelFit.at(replace(found.model, tree=exchanged(tree, [exchange])), patterns)
        assert moved.objective - found.objective == pytest.approx(exchange.gain, abs=1e-4)


def run_iqtree(program, folder, matrix, *options):
    rows = (matrix.to_numpy().view(np.uint8) + ord("0")).view(f"S{matrix.n_regions}")[:, 0]
    fasta = "".join(
        f">{name}\n{row.decode()}\n" for name, row in zip(matrix.names, rows, strict=True)
    )
    (folder / "m.fa").write_text(fasta)
    command = [program("iqtree2"), "-s", "m.fa", "-st", "BIN", "-seed", "1", "-quiet", "-redo"]
    subprocess.run([*command, *options], cwd=folder, check=True)
    report = (folder / "m.fa.iqtree").read_text()
    return float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])


def test_without_noise_the_likelihood_is_iqtrees(program, tmp_path):
    matrix = simulate_differentiation(8, 3000, replicates=1, generator="programs").matrix()
    matrix = matrix.select(sorted(matrix.names))
    tree = starting_tree(any_tree(matrix.names, 0), list(matrix.names), matrix)
    patterns = Patterns.of(matrix, by_strength=False, conditioned=False)
    ours = ModelFit.at(PlainModel(tree, np.log(0.3 / 0.7), 0.6), patterns).objective
    (tmp_path / "t.nwk").write_text(replace(tree, lengths=tree.lengths * 2 * 0.3 * 0.7).to_newick())
    fixed = ["-m", "GTR2+F{0.7,0.3}+G4{0.6}", "-te", "t.nwk", "-blfix"]
    assert ours == pytest.approx(run_iqtree(program, tmp_path, matrix, *fixed), abs=0.01)

    found = likelihood_tree(matrix, noise=False, conditioned=False, bootstrap=0)
    (tmp_path / "t.nwk").write_text(found.tree.to_newick())
    refitted = run_iqtree(program, tmp_path, matrix, "-m", "GTR2+FO+G4", "-te", "t.nwk", "-blfix")
    assert found.log_likelihood == pytest.approx(refitted, abs=0.2)
    fast = run_iqtree(program, tmp_path, matrix, "-m", "GTR2+FO+G4", "-fast")
    assert found.log_likelihood > fast - 0.05


def test_the_tree_and_the_noise_are_recovered_where_nj_fails(simulated):
    matrix = simulated.matrix()
    found, firsts = likelihood_tree(matrix), [f"{name}_1" for name in simulated.tree.names]
    truth = replace(simulated.tree, names=tuple(firsts)).splits()
    assert found.tree.pruned(firsts).splits() == truth
    assert ea.neighbor_joining(ea.distances(matrix)).pruned(firsts).splits() != truth
    assert np.nanmin(found.tree.supports) >= 95
    assert len(found.replicates) == 1000

    places = simulated.regions.with_row_index().cast({"chrom": matrix.regions["chrom"].dtype})
    index = matrix.regions.join(places, ["chrom", "start"], maintain_order="left")["index"]
    for sample, cell_type, _, missed, false, _ in found.noise.rows():
        has = simulated.states[simulated.tree.names.index(cell_type), index]
        called = matrix.row(matrix.names.index(sample))
        assert missed == pytest.approx(1 - called[has].mean(), abs=0.05)
        # A true peak that only the deepest library reaches looks like a false one.
        is_deepest = called.sum() > 0.85 * matrix.counts.max()
        assert false == pytest.approx(1 - has[called].mean(), abs=0.05 if is_deepest else 0.02)


def test_a_star_gets_no_high_support():
    present = np.random.default_rng(0).random((8, 5000)) < 0.1
    present ^= np.random.default_rng(1).random(5000) < 0.4
    supports = likelihood_tree(ea.PeakMatrix.from_numpy(present)).tree.supports
    assert np.nanmax(supports) < 95


def test_neither_sample_order_nor_threads_matter(simulated):
    matrix = simulated.matrix()
    one = likelihood_tree(matrix, bootstrap=50)
    other = likelihood_tree(matrix.select(matrix.names[::-1]), bootstrap=50, threads=1)
    assert one.tree.to_newick() == other.tree.to_newick()
    assert one.log_likelihood == other.log_likelihood


def test_hundreds_of_replicates_do_not_overflow():
    random = np.random.default_rng(0)
    types = random.random((3, 400)) < 0.5
    present = np.repeat(types, 200, axis=0) ^ (random.random((600, 400)) < 0.01)
    matrix = ea.PeakMatrix.from_numpy(present)
    labels = [f"type{row // 200}" for row in range(600)]
    matrix = replace(matrix, samples=sample_table(matrix.names, cell_type=labels))
    noise = likelihood_tree(matrix, bootstrap=0).noise
    assert noise["miss_rate"].mean() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("noise", [True, False])
@pytest.mark.parametrize(
    "present", [np.ones((3, 1)), np.ones((5, 40)), np.eye(4), np.tri(5, 3, -1)]
)
def test_degenerate_matrices_give_a_tree(present, noise):
    found = likelihood_tree(ea.PeakMatrix.from_numpy(present), noise=noise, bootstrap=10)
    assert np.isfinite(found.tree.lengths).all()
    assert found.log_likelihood <= 1e-3


def test_an_empty_matrix_is_refused():
    with pytest.raises(ea.InputError, match="no peak"):
        likelihood_tree(ea.PeakMatrix.from_numpy(np.zeros((4, 10))))
