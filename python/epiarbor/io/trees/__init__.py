"""Trees, distances and matrices in the formats of phylogenetics programs."""
