"""Libraries that do not fit together, made from real ones."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.data.peak_checks import check_agreement, check_libraries
from tree_cases import random_frames, write_beds


@pytest.fixture(scope="module")
def frames(encode):
    """Every tenth peak of the ENCODE libraries."""
    return {
        name: library.to_polars().gather_every(10)
        for name, library in zip(encode.names, encode.libraries, strict=True)
    }


def changed(frames, count, change):
    return {name: change(it) if n < count else it for n, (name, it) in enumerate(frames.items())}


def compared(frames):
    return ea.read_peaks(frames).on_chromosomes("autosomes").comparable()


@pytest.mark.parametrize("strays", [1, 2, 3])
def test_libraries_with_other_chromosome_names_do_not_vouch_for_each_other(tmp_path, strays):
    frames = changed(random_frames(0), strays, lambda it: it.with_columns(chrom=pl.lit("2L")))
    with pytest.raises(ea.InputError, match=r"s\d.bed\): has no chromosome in common.*--drop s"):
        ea.read_peaks(write_beds(tmp_path, frames))


def test_accessions_of_two_assemblies_are_refused():
    frames = {
        name: pl.DataFrame({"chrom": [chrom], "start": [1], "end": [90]})
        for name, chrom in (("a", "NC_000001.10"), ("b", "NC_000001.11"))
    }
    with pytest.raises(ea.InputError, match=r"another assembly.*accessions of hg38"):
        ea.read_peaks(frames)


@pytest.mark.parametrize("strays", [1, 2, 11])
@pytest.mark.parametrize(("mark", "shift"), [("H3K27me3", 700_000), ("H3K4me3", 20_000)])
def test_libraries_on_another_assembly_are_refused(roadmap, mark, shift, strays):
    peaks = roadmap(mark)
    step = np.array([shift, 0], np.uint64)
    libraries = [replace(each, packed=each.packed + step) for each in peaks.libraries[:strays]]
    libraries += peaks.libraries[strays:]
    # The small shift stays within the chromosomes, so only the peaks' agreement can tell.
    check = (
        check_libraries
        if shift > 100_000
        else lambda *both: check_agreement(*both, peaks.chromosomes)
    )
    with pytest.raises(ea.InputError, match=f"{peaks.names[0]} .* another assembly"):
        check(peaks.names, libraries)


@pytest.mark.parametrize("mark", ["H3K4me3", "H3K27me3"])
def test_whole_libraries_lose_nothing(roadmap, mark):
    peaks = roadmap(mark).on_chromosomes("autosomes")
    assert peaks.comparable().counts == peaks.counts


@pytest.mark.parametrize("count", [1, 2, 8])
def test_a_chromosome_that_some_lack_is_left_out_of_all(frames, count):
    without = lambda frame: frame.filter(~pl.col("chrom").is_in(["chr3", "chr21"]))  # noqa: E731
    peaks = compared(changed(frames, count, without))
    assert peaks.to_polars().equals(compared(changed(frames, 10, without)).to_polars())
    assert "chr21, chr3 was left out" in peaks.notes[0]


def test_all_libraries_end_where_one_was_cut_short(frames):
    one = {name: frame.filter(chrom="chr1") for name, frame in frames.items()}
    peaks = compared(changed(one, 2, lambda frame: frame.filter(pl.col("start") < 200_000_000)))
    assert 195_000_000 < peaks.to_polars()["start"].max() < 200_000_000


def test_a_library_of_a_few_chromosomes_is_refused(frames):
    with pytest.raises(ea.InputError, match=r"lacks all or the end of .*--chromosomes.*--drop"):
        compared(changed(frames, 2, lambda frame: frame.head(frame.height // 4)))


def test_chromosome_long_peaks_fuse_nothing(frames):
    def with_long(frame):
        return pl.concat([frame, frame.head(1).with_columns(end=pl.lit(240_000_000, pl.Int64))])

    peaks = compared(changed(frames, 1, with_long))
    assert peaks.counts == compared(frames).counts
    assert peaks.entries[-1].step == "of a credible length"
    with pytest.raises(ea.InputError, match="would fuse"):
        compared(changed(frames, 1, lambda it: it.with_columns(end=pl.col("end") + 5_000_000)))


def test_excluded_regions_of_another_assembly_are_refused(encode):
    ends = {"chr17": 83_200_000, "chr18": 80_200_000, "chr20": 64_300_000}
    hg38 = pl.DataFrame(
        {"chrom": list(ends), "start": list(ends.values()), "end": list(ends.values())}
    )
    with pytest.raises(ea.InputError, match="exclude: is on another assembly"):
        ea.infer_tree(encode, exclude=hg38)


def test_summits_become_peaks_of_a_fixed_width():
    def summits(*starts):
        return pl.DataFrame({"chrom": "chr1", "start": starts, "end": np.add(starts, 1)})

    peaks = ea.read_peaks({"a": summits(100, 5000), "b": summits(5300)})
    assert ea.overlap_matrix(peaks).regions.rows() == [("chr1", 0, 350), ("chr1", 4750, 5550)]
    assert ea.overlap_matrix(peaks.comparable(summit_width=200)).n_regions == 3


@pytest.mark.parametrize(
    ("pattern", "regions"),
    [
        ("summits/*_summits.bed", 400),
        ("scaffolds-plus-one-name/*.narrowPeak", 400),
        ("two-naming-schemes/*.narrowPeak", 600),
    ],
)
def test_reported_inputs_give_the_true_tree(data, pattern, regions):
    files = {path.name[:2]: path for path in (data.parent / "cases").glob(pattern)}
    result = ea.infer_tree(files, bootstrap=0)
    assert result.matrix.n_regions == regions
    assert ea.robinson_foulds(result.tree, ea.Tree.from_newick("((A1,A2),(B1,B2),(C1,C2));")) == 0


def test_a_rank_in_place_of_a_score_is_refused_until_the_sheet_says(tmp_path, frames):
    for name, frame in frames.items():
        rank = pl.col("strength").rank("ordinal", descending=True)
        bed = frame.select("chrom", "start", "end", name=pl.lit("."), score=rank)
        bed.write_csv(tmp_path / name, separator="\t", include_header=False)
    with pytest.raises(ea.InputError, match=r"column 5 seems to rank the peaks backwards"):
        ea.read_peaks([tmp_path / name for name in frames])
    sheet = pl.DataFrame(
        {"sample": list(frames), "path": [str(tmp_path / name) for name in frames]}
    )
    library = ea.read_peaks(sheet.with_columns(lower_is_better=True)).libraries[0]
    assert library.strengths.argmax() == next(iter(frames.values()))["strength"].arg_max()


def test_a_formats_own_signal_ranks_the_peaks_even_if_the_weaker_are_shared_more(tmp_path, frames):
    """As in H3K27me3, where the strongest domains are those of one tissue."""
    for name, frame in frames.items():
        signal = 2 + 100 / pl.col("strength").rank("ordinal")
        unused = {"name": pl.lit("."), "score": 1000, "strand": pl.lit(".")}
        broad = frame.select("chrom", "start", "end", **unused, signal=signal, p=-1, q=-1)
        broad.write_csv(tmp_path / name, separator="\t", include_header=False)
    library = ea.read_peaks([tmp_path / name for name in frames]).libraries[0]
    assert (library.strength_kind, library.strengths.max()) == ("signal", 102)
