"""Annotations of regions, and sets to score."""
