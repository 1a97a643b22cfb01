"""The model of each region's level along a tree."""
