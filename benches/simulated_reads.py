"""Simulated BAM files, with records as Bowtie 2 writes them. They need samtools."""

import struct
import subprocess

import numpy as np

BASES = 50
RECORD = np.dtype(
    [
        *[(name, "<i4") for name in ("size", "reference", "position")],
        *[("name_length", "u1"), ("mapq", "u1"), ("bin", "<u2"), ("operations", "<u2")],
        ("flag", "<u2"),
        *[(name, "<i4") for name in ("bases", "mate_reference", "mate_position", "template")],
        *[("name", "S24"), ("cigar", "<u4"), ("sequence", "u1", BASES // 2)],
        *[("qualities", "u1", BASES), ("tags", "S28")],
    ]
)


def records_at(rng, chromosome, starts, is_paired):
    """A chromosome's records by position. Some are duplicates, and some map badly."""
    count = len(starts)
    reads = np.zeros(count, RECORD)
    reads["reference"], reads["position"] = chromosome, starts
    reads["mapq"] = rng.choice([1, 30, 42], count, p=[0.1, 0.1, 0.8])
    reads["flag"] = 0x400 * (rng.random(count) < 0.1)
    numbers = rng.permutation(count) * 100 + chromosome + 10**10
    reads["name"] = np.char.add(b"SRR12345678.", numbers.astype("S11"))
    reads["mate_reference"] = reads["mate_position"] = -1
    if is_paired:
        lengths, is_first = rng.integers(60, 500, count), rng.random(count) < 0.5
        mates = reads.copy()
        mates["position"] += lengths - BASES
        for own, other, sign in ((reads, mates, 1), (mates, reads, -1)):
            own["mate_reference"], own["mate_position"] = chromosome, other["position"]
            own["template"] = sign * lengths
        reads["flag"] |= np.where(is_first, 99, 163).astype(np.uint16)
        mates["flag"] |= np.where(is_first, 147, 83).astype(np.uint16)
        reads = np.concatenate([reads, mates])
    reads["size"], reads["name_length"] = RECORD.itemsize - 4, 24
    reads["operations"], reads["cigar"], reads["bases"] = 1, BASES << 4, BASES
    reads["tags"] = b"ASC\0XNC\0XMC\0NMC\0MDZ50\0YTZCP"
    pairs_of_bases = np.array([16 * a + b for a in (1, 2, 4, 8) for b in (1, 2, 4, 8)], np.uint8)
    reads["sequence"] = pairs_of_bases[rng.integers(0, 16, reads["sequence"].shape, np.uint8)]
    qualities = np.array([11, 25, *[37] * 14], np.uint8)
    reads["qualities"] = qualities[rng.integers(0, 16, reads["qualities"].shape, np.uint8)]
    return reads[np.argsort(reads["position"], kind="stable")]


def write_bam(rng, file, lengths, starts, is_paired=False):
    """`lengths` names the chromosomes, and `starts` gives the reads' positions on each in turn."""
    header = b"BAM\1" + struct.pack("<ii", 0, len(lengths))
    for name, length in lengths.items():
        header += struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), length)
    command = ["samtools", "view", "-b", "-o", file, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as samtools:
        samtools.stdin.write(header)
        for chromosome, own in enumerate(starts):
            samtools.stdin.write(records_at(rng, chromosome, own, is_paired).tobytes())
