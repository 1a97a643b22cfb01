"""How alike motifs are. The factors of one family bind nearly the same bases."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from epiarbor.io.motifs import Motif


class Similarities:
    """The cosine of two motifs' departures from even frequencies, at their best alignment.

    Positions that hang over count against it, as far as they carry information.
    """

    def __init__(self, motifs: Sequence[Motif]) -> None:
        self._widths = [len(motif.frequencies) for motif in motifs]
        self._profiles = np.zeros((len(motifs), max(self._widths), 4), np.float32)
        for profile, motif in zip(self._profiles, motifs, strict=True):
            departures = motif.frequencies - 0.25
            profile[: len(departures)] = departures / (np.linalg.norm(departures) or 1)
        self._known: dict[int, NDArray[np.float32]] = {}

    def of(self, motif: int) -> NDArray[np.float32]:
        """One motif's similarity to each, from -1 to 1."""
        if motif not in self._known:
            self._known[motif] = self._aligned(motif)
        return self._known[motif]

    def _aligned(self, motif: int) -> NDArray[np.float32]:
        count, widest, _ = self._profiles.shape
        forward = self._profiles[motif, : self._widths[motif]]
        strands = np.stack([forward, forward[::-1, ::-1]])
        padded = np.pad(strands, ((0, 0), (widest - 1, widest - 1), (0, 0)))
        shifted = np.lib.stride_tricks.sliding_window_view(padded, (widest, 4), axis=(1, 2))
        cosines = self._profiles.reshape(count, -1) @ shifted.reshape(-1, widest * 4).T
        best: NDArray[np.float32] = cosines.max(axis=1)
        return best
