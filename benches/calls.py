"""Every public call, on small simulated inputs and on ten times the regions, bins and genes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import epiarbor as ea
from epiarbor.simulate.annotations import simulate_annotations
from epiarbor.simulate.demo_inputs import write_count_table, write_peak_files, write_track_files
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation
from epiarbor.simulate.tracks import simulate_tracks
from growth import replicated
from harness import Row, best_time, duration, print_table

# It needs a cluster, and does no work itself.
NOT_TIMED = {"on_cluster"}
REPEATED_BELOW_SECONDS = 0.3


class Stopwatch(dict):
    """Makes a public call by its name, and keeps its time."""

    def __call__(self, name, *arguments, **options):
        call = partial(getattr(ea, name), *arguments, **options)
        self[name], result = best_time(call, 1)
        if self[name] < REPEATED_BELOW_SECONDS:
            self[name], _ = best_time(call, 2)
        return result


def tree_calls(call, folder, cell_types, regions):
    simulated = simulate_differentiation(cell_types, regions)
    sheet = write_peak_files(simulated, folder / "peaks")
    table, groups = write_count_table(simulated, folder / "counts", 0)
    call("read_counts", table, groups=groups)
    call("read_lineage", "((a,b)c,d)e;")
    peaks = call("read_peaks", sheet)
    matrix = call("overlap_matrix", peaks)
    call("window_matrix", peaks)
    distances = call("distances", matrix)
    call("depth_matched_distances", matrix)
    tree = call("neighbor_joining", distances)
    call("minimum_evolution", distances)
    call("parsimony_score", call("parsimony_tree", matrix), matrix)
    call("likelihood_tree", matrix)
    call("robinson_foulds", tree, call("bootstrap", matrix))
    call("star_ratio", tree)
    call("percent_deviation", tree, distances)
    for name in ("group_quality", "replicate_clades", "collapse"):
        call(name, tree, peaks.samples)
    call("specific_regions", matrix, peaks.names[:2])
    saved = call("infer_tree", peaks).write(folder / "tree", report=False)
    result = call("load", saved)
    call("read_distances", saved / "distances.tsv")
    call("compare_trees", result, tree)
    call("infer_ancestors", result, ROOT)
    call("place", result, {"new": min(sheet.parent.glob("*.narrowPeak"))})
    plan = [{"name": "run", "command": "tree", "inputs": [str(sheet)]}]
    call("run_batch", plan, folder / "batch", overwrite=True, report=False)


def state_calls(call, folder, bins, columns, bin_size):
    simulated = simulate_tracks(bins, columns, missing=0.1, bin_size=bin_size)
    tracks = call("read_tracks", write_track_files(simulated, folder / "tracks"), bin_size)
    call("fit_states", tracks)
    result = call("infer_states", tracks)
    pairs = replicated(simulated, np.random.default_rng(0)).tracks
    call("find_switches", pairs, (tracks.names[0], tracks.names[-1]))
    call("find_zones", pairs)
    call("compare_states", result, call("decode_states", result, tracks))
    return call("read_segmentation", result)


def annotation_calls(call, folder, states, n_genes, n_sets):
    files = simulate_annotations(states, n_genes, n_sets).write(folder / "annotations")
    genes, sets = call("read_genes", files["genes"]), call("read_gene_sets", files["gene_sets"])
    regions = dict.fromkeys("ab", call("read_regions", files["compartments"]))
    for name in ("region_overlaps", "average_overlaps"):
        call(name, states, regions)
    for name in ("gene_states", "gene_density", "gene_types"):
        call(name, states, genes)
    for name in ("gene_set_enrichment", "gene_set_scores"):
        call(name, states, genes, sets)
    call("expression_by_state", states, genes, files["expression"])
    call("signal_means", states, {"signal": min((folder / "tracks").glob("*.bedGraph"))})
    with (folder / "genome.fa").open("wb") as fasta:
        line = np.random.default_rng(0).choice(list(b"ACGT"), 60).astype(np.uint8).tobytes()
        for chrom, end in dict(states.runs.select("chrom", "end").rows()).items():
            fasta.write(f">{chrom}\n".encode() + (line + b"\n") * (end // 60 + 1))
    call("base_composition", states, folder / "genome.fa")
    call("score", states, files["lads"])
    call("annotate", states, regions=regions, genes=genes, gene_sets=sets)


def all_calls(trees, tracks, annotations):
    call = Stopwatch()
    with tempfile.TemporaryDirectory() as scratch:
        tree_calls(call, Path(scratch), *trees)
        states = state_calls(call, Path(scratch), *tracks)
        annotation_calls(call, Path(scratch), states, *annotations)
    return call


def rows():
    small = all_calls((12, 20_000), (20_000, 12, 5000), (4000, 500))
    large = all_calls((12, 200_000), (200_000, 12, 5000), (40_000, 500))
    public = {name for name in ea.__all__ if name.islower()}
    assert public - NOT_TIMED == set(large), public ^ set(large)
    for name, seconds in large.items():
        note = f"{seconds / small[name]:.1f} times the {duration(small[name])} of a tenth"
        yield Row(f"`{name}`", seconds, note=note)


if __name__ == "__main__":
    print_table(rows())
