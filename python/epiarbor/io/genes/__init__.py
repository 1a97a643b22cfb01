"""Genes, their identifiers, their expression and their sets."""
