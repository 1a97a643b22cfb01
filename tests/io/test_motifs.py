import gzip
import io

import numpy as np
import pytest

import epiarbor as ea
from annotation_cases import saved
from epiarbor.io.motifs import read_motifs

JASPAR = """>MA0001.1\tGATA1
A  [ 16  0 20  0 20 ]
C  [  0  0  0  0  0 ]
G  [  0 20  0  0  0 ]
T  [  4  0  0 20  0 ]
>MA0002.1\tFOS::JUN
A  [  0  0 20  5 ]
C  [  0  0  0  5 ]
G  [  0 15  0  5 ]
T  [ 20  5  0  5 ]
"""
FIRST = "0.8 0 0 0.2\n0 0 1 0\n1 0 0 0\n0 0 0 1\n1 0 0 0\n"
SECOND = "0 0 0 1\n0 0 0.75 0.25\n1 0 0 0\n.25 .25 .25 .25\n"
MEME = f"""MEME version 4

ALPHABET= ACGT

strands: + -

Background letter frequencies
A 0.25 C 0.25 G 0.25 T 0.25

MOTIF MA0001.1 GATA1
letter-probability matrix: alength= 4 w= 5 nsites= 20 E= 0
{FIRST}URL http://example.org/1

MOTIF MA0002.1 FOS::JUN
letter-probability matrix: alength= 4 w= 4 nsites= 20 E= 0
{SECOND}"""
HOMER = (
    f">AGATA\tGATA1/MA0001.1/Homer\t6.1\t-1e3\t0\tT:1(2%)\n{FIRST}"
    f">TGAN\tFOS::JUN/MA0002.1/Homer\t5\n{SECOND}"
)
LINES = JASPAR.splitlines(keepends=True)
WAYS = {
    "meme": MEME,
    "bare meme": MEME[MEME.index("MOTIF") :].replace("w= 5", ""),
    "meme with log-odds": MEME.replace(
        "GATA1\n", "GATA1\nlog-odds matrix: alength= 4 w= 5\n" + "1 -2 3 4\n" * 5
    ),
    "homer": HOMER,
    "homer with spaces": HOMER.replace("\t", " "),
    "pfm": "".join(it if it[0] == ">" else it[4:].replace("]", "") for it in LINES),
    "rows in another order": "".join([LINES[0], *LINES[4:0:-1], *LINES[5:]]),
    "windows": "\ufeffMy motifs\r\n" + JASPAR.replace("\n", "\r\n\r\n"),
    "twice": JASPAR * 2,
}


def test_frequencies_equal_biopythons(tmp_path):
    from Bio import motifs

    for text, name in ((JASPAR, "jaspar"), (MEME, "minimal")):
        ours = read_motifs(saved(tmp_path, name, text))
        for motif, peer in zip(ours, motifs.parse(io.StringIO(text), name), strict=True):
            assert pytest.approx(np.array([peer.pwm[it] for it in "ACGT"])) == motif.frequencies.T


@pytest.mark.parametrize("way", WAYS)
def test_every_format_gives_the_same_motifs(tmp_path, way):
    expected = read_motifs(saved(tmp_path, "plain", JASPAR))
    (path := tmp_path / "motifs.gz").write_bytes(gzip.compress(WAYS[way].encode()))
    found = read_motifs(path)
    assert [motif.name for motif in found] == ["GATA1 MA0001.1", "FOS::JUN MA0002.1"]
    for motif, other in zip(found, expected, strict=True):
        assert motif.frequencies == pytest.approx(other.frequencies)


def test_counts_with_a_row_a_position_may_be_four_wide(tmp_path, data):
    path = data.parent / "cases/reading/motif-four-wide/m.pcm"
    six, four = read_motifs(path)
    assert (len(six.frequencies), four.frequencies[1].tolist()) == (6, [0.9, 0.1, 0, 0])
    alone = path.read_text()[path.read_text().index(">four") :]
    assert (read_motifs(saved(tmp_path, "m", alone))[0].frequencies == four.frequencies).all()
    by_base = read_motifs(saved(tmp_path, "j", WAYS["pfm"][WAYS["pfm"].index(">MA0002") :]))
    assert by_base[0].frequencies[0].tolist() == [0, 0, 0, 1]


def test_different_motifs_of_one_name_are_both_kept(tmp_path):
    found = read_motifs(saved(tmp_path, "m", f">x\n{FIRST}>x\n{SECOND}"))
    assert [motif.name for motif in found] == ["x", "x x (line 7)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(LINES[:-1]), "line 6: the motif .* needs one row for each"),
        (JASPAR[:-6], "line 6: the motif .* lacks some of its numbers"),
        (MEME[: MEME.index(".25 .25")], "line 19: the motif .* lacks some of its numbers"),
        (MEME.replace("ACGT", "ACDEFGHIKLMNPQRSTVWY"), "line 3: the alphabet is not ACGT"),
        (JASPAR.replace("16", "-1"), "line 1: .* Log-odds cannot be used"),
        (">chr1\nACGTACGT\n", "line 2: expected a row of numbers"),
        (">long\n" + FIRST * 13, "65 positions, past the limit"),
        ("chr1\t5\t9\n", "holds no motif"),
    ],
)
def test_broken_files_are_refused_with_their_line(tmp_path, text, message):
    with pytest.raises(ea.InputError, match=message):
        read_motifs(saved(tmp_path, "m", text))


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        (">AGATA\t1-AGATA,BestGuess:GATA1/MA0035.4/Jaspar(0.974)\t7.5\t-12\t0", "GATA1 1-AGATA"),
        ("MOTIF MA0035.4 MA0035.4.GATA1\nletter-probability matrix:", "GATA1 MA0035.4"),
    ],
)
def test_the_factor_is_found_in_a_longer_name(heading, name, tmp_path):
    (tmp_path / "motifs").write_text(f"{heading}\n{FIRST}")
    assert [motif.name for motif in read_motifs(tmp_path / "motifs")] == [name]
