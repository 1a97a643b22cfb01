"""What the numbers of real tables are taken for, after each usual transformation."""

import numpy as np
import polars as pl
import pytest

import epiarbor as ea


@pytest.fixture(scope="module", params=["brain", "time_course_duplicates"])
def real(request, data):
    counts = ea.read_counts(data / "lineages" / request.param / "counts.tsv.gz")
    step = counts.shape[1] // 2500
    return counts.regions.gather_every(step), counts.to_numpy().T[::step].astype(float)


def read(regions, numbers, **options):
    return ea.read_counts(regions.hstack(pl.DataFrame(numbers)), **options)


def per_million(raw):
    return 10 * raw / raw.mean(axis=0)


def test_each_kind_is_recognised_and_said(real):
    regions, raw = real
    cpm = per_million(raw)
    kilobases = (regions["end"] - regions["start"]).to_numpy()[:, None] / 1000
    for kind, values in [
        ("counts", raw),
        ("binary", raw > np.median(raw)),
        ("normalised", cpm),
        ("normalised", cpm / 1e6),
        ("signal", cpm / kilobases),
        ("logarithmic", np.log2(cpm + 1)),
        ("logarithmic", np.log10(raw + 1)),
        ("logarithmic", np.log2(cpm / 10 + 0.01)),
    ]:
        counts = read(regions, values)
        assert counts.kind == kind
        assert len(counts.notes) == (kind not in ("counts", "binary"))


def test_linear_values_below_zero_are_floored(real):
    regions, raw = real
    cpm = per_million(raw)
    cpm[5, 0] = -0.2
    for kind, values, stated in [
        ("counts", raw - 15, None),
        ("counts", raw - 15, "counts"),
        ("normalised", cpm, None),
    ]:
        counts = read(regions, values, values=stated)
        assert counts.kind == kind
        np.testing.assert_allclose(counts.to_numpy().T, values.clip(0), rtol=1e-6)
        assert "below 0" in counts.notes[-1]


def test_rows_that_were_scaled_are_refused(real):
    regions, raw = real
    logs = np.log2(per_million(raw + 1))
    centred = logs - logs.mean(axis=1, keepdims=True)
    for values in (
        centred,
        centred / centred.std(axis=1, keepdims=True),
        logs - np.median(logs, axis=1, keepdims=True),
        (raw + 1) / (raw + 1).max(axis=1, keepdims=True),
        (raw + 1) / (raw + 1).sum(axis=1, keepdims=True),
    ):
        with pytest.raises(ea.InputError, match="each row is scaled"):
            read(regions, values.round(3))


def test_spike_in_rows_are_summed_and_left_out(real):
    regions, raw = real
    chrom = (
        regions["chrom"].clone().scatter(range(30), ["dm6_chr2L", "dm6_chrX", "ERCC-00002"] * 10)
    )
    counts = read(regions.with_columns(chrom), raw).without_spike_ins()
    assert counts.samples["spike_in"].to_list() == raw[:30].sum(axis=0).tolist()
    assert np.array_equal(counts.to_numpy().T, raw[30:])


def test_a_track_that_dips_below_zero_is_still_coverage(real):
    regions, raw = real
    regions = regions.with_columns(start=1000 * np.arange(len(raw)))
    regions = regions.with_columns(end=pl.col("start") + 500)
    tracks = {str(at): regions.with_columns(value=raw[:, at] - 2.5) for at in range(2)}
    counts = ea.read_counts(tracks, regions=regions)
    assert counts.kind == "signal"
    np.testing.assert_allclose(counts.to_numpy().T, (raw[:, :2] - 2.5).clip(0))
