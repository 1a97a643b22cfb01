"""Compressed files, read at once and as streams."""

import bz2
import gzip
import lzma
import os
import struct
import threading
import zlib

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import xxhash

from epiarbor.io.intervals import INTERVALS
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.streams import head_of, pieces_of, stream_table
from epiarbor.io.tables.text import read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import thread_limit

LAST_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def bed(rows):
    starts = np.arange(rows) * 1000
    frame = pl.DataFrame({"chrom": "chr1", "start": starts, "end": starts + 500})
    return frame.write_csv(separator="\t", include_header=False).encode()


def blocks(text, size=60_000):
    """BGZF as section 4.1 of the SAM specification has it, without the last block."""
    stored = []
    for start in range(0, len(text), size):
        part = text[start : start + size]
        packed = zlib.compress(part, 1, wbits=-15)
        footer = struct.pack("<II", zlib.crc32(part), len(part))
        stored += [LAST_BLOCK[:16], struct.pack("<H", len(packed) + 25), packed, footer]
    return b"".join(stored)


def bgzip(text):
    return blocks(text) + LAST_BLOCK


def zstd(text):
    return pa.compress(text, "zstd", asbytes=True)


def streamed(path):
    return b"".join(pieces_of(path))


def at_once(path):
    return read_text(path).data


PACKERS = [gzip.compress, bgzip, bz2.compress, lzma.compress, zstd]
TEXT = bed(5_000)


@pytest.mark.parametrize("read", [at_once, streamed])
@pytest.mark.parametrize(
    ("first", "second"),
    [*zip(PACKERS, PACKERS, strict=True), (bgzip, gzip.compress), (gzip.compress, bgzip)],
)
def test_packed_files_read_alone_and_joined_by_cat(tmp_path, read, first, second):
    path = tmp_path / "file"
    path.write_bytes(first(TEXT))
    assert read(path) == TEXT
    path.write_bytes(first(TEXT) + second(TEXT))
    assert read(path) == TEXT + TEXT
    assert head_of(path, 70_000) == TEXT[:70_000]


@pytest.mark.parametrize("read", [at_once, streamed])
@pytest.mark.parametrize("pack", PACKERS)
def test_a_file_that_is_cut_anywhere_is_refused(tmp_path, read, pack):
    stored, path = pack(TEXT), tmp_path / "file"
    for kept in (7, 20, len(stored) // 2, *range(len(stored) - 30, len(stored))):
        path.write_bytes(stored[:kept])
        with pytest.raises(InputError, match="file: the compressed file is cut short or damaged"):
            read(path)


@pytest.mark.parametrize("read", [at_once, streamed])
def test_bgzip_needs_its_last_block_and_its_checksums(tmp_path, read):
    path = tmp_path / "peaks.bed.gz"
    path.write_bytes(bgzip(TEXT) + blocks(TEXT))
    with pytest.raises(InputError, match="lacks bgzip's last block"):
        read(path)
    stored = bytearray(bgzip(TEXT))
    stored[-len(LAST_BLOCK) - 6] ^= 1
    path.write_bytes(stored)
    with pytest.raises(InputError, match="fails its checksum"):
        read(path)


def test_a_pipe_is_streamed_and_gets_its_checksum(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[bgzip(TEXT)], daemon=True)
    writer.start()
    with ledger.recording() as entries:
        assert b"".join(pieces_of(pipe)) == TEXT
    assert entries[0].xxh128 == xxhash.xxh128_hexdigest(bgzip(TEXT))


@pytest.mark.parametrize(("threads", "line_end"), [(1, b"\r\n"), (1, b"\r"), (2, b"\n")])
def test_a_streamed_table_has_all_rows_and_the_lines_of_its_file(tmp_path, threads, line_end):
    text = b"# note\nchrom\tstart\tend\n" + bed(250_000) + b"chr1\tx\t9\n"
    (path := tmp_path / "rows.gz").write_bytes(bgzip(text.replace(b"\n", line_end)))
    with thread_limit(threads):
        *tables, last = stream_table(path, INTERVALS)
    starts = pl.concat([table.read({"start": Column(1, "integer")}) for table in tables])["start"]
    assert starts.to_list() == list(range(0, 1000 * len(starts), 1000))
    assert len(starts) + last.read({"chrom": Column(0)}).height == 250_001
    with pytest.raises(InputError, match=r"rows.gz, line 250003: start \('x'\) is not a number"):
        last.read({"start": Column(1, "integer")})


def test_a_stream_refuses_an_endless_line(tmp_path):
    (path := tmp_path / "rows").write_bytes(TEXT + b"x" * (24 << 20))
    with pytest.raises(InputError, match="line 5001: is longer than the limit of 16 MiB"):
        list(stream_table(path, INTERVALS))
