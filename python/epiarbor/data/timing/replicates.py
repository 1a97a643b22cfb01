"""Moved."""

from epiarbor.timing.replicates import *  # noqa: F403
