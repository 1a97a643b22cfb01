"""The default's rival for counts and signal: neighbour joining on the correlation of levels."""

from epiarbor.phylo.methods.joining import NeighborJoining


class Correlation(NeighborJoining):
    name = "correlation"
    title = "neighbour joining on the correlation of levels"
    measure = "correlations"
    quick_up_to = 64


METHOD = Correlation()
