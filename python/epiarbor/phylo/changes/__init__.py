"""The model of how the level of each region changes along a tree."""
