"""The methods that build a tree. Their names stand here, so that `--help` need not load them."""

from typing import Literal

MethodName = Literal["gains", "refined", "nj", "bme", "parsimony", "likelihood"]
Depth = Literal["match", "raw"]
Distance = Literal["hamming", "jaccard", "logdet"]
