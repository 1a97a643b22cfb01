"""Moved to `epiarbor.timing`."""
