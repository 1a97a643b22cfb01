"""Regions whose timing differs between two sides."""
