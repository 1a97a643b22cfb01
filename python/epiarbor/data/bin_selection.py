"""Moved."""

from epiarbor.timing.bin_selection import *  # noqa: F403
