"""The page of a tree analysis."""
