"""A genome's sequence."""
