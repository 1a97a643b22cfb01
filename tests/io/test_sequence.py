import gzip
import os
import struct
import threading

import numpy as np
import pytest
from Bio import bgzf

import epiarbor as ea
from annotation_cases import saved
from epiarbor.io.sequence import read_sequence
from epiarbor.io.tables.text import file_checksum
from epiarbor.runtime import ledger


def read_all(path, starts=(0,), ends=(1 << 40,)):
    found = {}
    spans = np.array(starts), np.array(ends)
    read_sequence(path, lambda name, read: found.update({name: read(*spans).tobytes()}))
    return found


def test_fasta_reads_alike_in_any_case_and_with_any_line_ends(tmp_path):
    content = b"\xef\xbb\xbf>chr1 a > b\r\nACgt\r\nnN\r\n\r\n>2\rTT"
    path = saved(tmp_path, "g.fa.gz", gzip.compress(content[:9]) + gzip.compress(content[9:]))
    assert read_all(path) == {"chr1": b"ACGTNN", "2": b"TT"}


@pytest.mark.parametrize(("width", "end"), [(60, b"\n"), (7, b"\r\n"), (10**7, b"\n")])
def test_spans_of_a_long_fasta_are_its_slices(tmp_path, width, end, cpu_level):
    random = np.random.default_rng(width)
    letters, shares = np.frombuffer(b"ACGTacgtNr", np.uint8), [0.124] * 8 + [0.007, 0.001]
    bases = np.tile(random.choice(letters, 100_003, p=shares), 30).tobytes()
    lines = end.join(bases[at : at + width] for at in range(0, len(bases), width))
    path = saved(tmp_path, "g.fa", b">a" + end + lines + end + b">b" + end + b"GG")
    starts, ends = np.sort(random.integers(len(bases) + 9999, size=4000)).reshape(-1, 2).T
    expected = b"".join(bases[start:end] for start, end in zip(starts, ends, strict=True))
    assert read_all(path, starts, ends)["a"] == expected.upper()
    with ledger.recording() as entries:
        extent = read_sequence(path, lambda name, read: None)
    assert (extent.ends, entries[0].xxh128) == ({"a": len(bases), "b": 2}, file_checksum(path))


def test_spans_of_2bit_are_its_slices(data):
    path = data / "annotation_hg19/hg19_pieces.2bit"
    starts, ends = np.cumsum(np.random.default_rng(0).integers(9, size=8000)).reshape(-1, 2).T
    assert read_all(path, starts, ends) == {
        name: b"".join(bases[start:end] for start, end in zip(starts, ends, strict=True))
        for name, bases in read_all(path).items()
    }
    with ledger.recording() as entries:
        read_sequence(path, lambda name, read: None)
    assert entries[0].xxh128 == file_checksum(path)


def test_a_bgzipped_fasta_needs_its_last_block(tmp_path):
    with bgzf.BgzfWriter(tmp_path / "whole.fa.gz") as file:
        file.write(b">1\nACGT\n")
    assert read_all(tmp_path / "whole.fa.gz") == {"1": b"ACGT"}
    cut = saved(tmp_path, "cut.fa.gz", (tmp_path / "whole.fa.gz").read_bytes()[:-28])
    with pytest.raises(ea.InputError, match=r"cut\.fa\.gz: .*last block"):
        read_all(cut)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_fasta_comes_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(b">1\nAC\n")]).start()
    assert read_all(pipe) == {"1": b"AC"}


def test_2bit_equals_fasta_and_py2bit(data):
    import py2bit

    folder = data / "annotation_hg19"
    assert read_all(folder / "GRCh37_chr17_1Mb.2bit") == read_all(folder / "GRCh37_chr17_1Mb.fa.gz")
    with py2bit.open(str(folder / "hg19_pieces.2bit")) as peer:
        expected = {name: peer.sequence(name).encode() for name in peer.chroms()}
    assert read_all(folder / "hg19_pieces.2bit") == expected


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("version", "offset"), [(0, "I"), (1, "Q")])
def test_2bit_of_either_byte_order_and_version(tmp_path, order, version, offset):
    head = struct.pack(f"{order}4IB1s", 0x1A412743, version, 1, 0, 1, b"c")
    head += struct.pack(order + offset, len(head) + struct.calcsize(offset))
    # Seven bases, with N from the second to the third and a soft mask over the first five.
    record = struct.pack(f"{order}8I", 7, 1, 1, 2, 1, 0, 5, 0) + bytes(
        [0b10_00_00_11, 0b01_00_10_00]
    )
    assert read_all(saved(tmp_path, "g.2bit", head + record)) == {"c": b"ANNGCTA"}


def test_damaged_sequence_is_refused(tmp_path, data):
    whole = (data / "annotation_hg19" / "hg19_pieces.2bit").read_bytes()
    for content, message in (
        (whole[:-1], "cut short"),
        (gzip.compress(b">1\n" + b"ACGT" * 99)[:-9], "cut short"),
        (b">1\nACGT\nAC<T\n", "line 3: is not DNA"),
        (b"ACGT\n", "line 1: is not DNA"),
        (b">1\nAC\n>1\nGG\n", "two sequences named"),
    ):
        with pytest.raises(ea.InputError, match=message):
            read_all(saved(tmp_path, "genome", content))
