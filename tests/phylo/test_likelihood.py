import itertools
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.methods.likelihood import likelihood_tree
from epiarbor.simulate.differentiation import simulate_differentiation


@pytest.fixture(scope="module")
def simulated():
    return simulate_differentiation(7, 20_000, sampled_ancestors=0, seed=1)


def test_a_masked_matrix_is_conditioned_on_what_masking_keeps():
    # All 20 columns that masking keeps are equally common, which a star explains exactly.
    present = np.array([each for each in itertools.product([0, 1], repeat=5) if 1 < sum(each) < 4])
    found = likelihood_tree(ea.PeakMatrix.from_numpy(present.T), noise=False, bootstrap=0)
    assert found.log_likelihood == pytest.approx(20 * np.log(1 / 20), abs=0.05)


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


def test_without_noise_the_likelihood_is_iqtrees(cpu_level, program, tmp_path):
    matrix = simulate_differentiation(8, 3000, replicates=1, generator="programs").matrix()
    matrix = matrix.select(sorted(matrix.names))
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
