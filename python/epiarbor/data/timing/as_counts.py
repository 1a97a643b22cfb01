"""Moved."""

from epiarbor.timing.as_counts import *  # noqa: F403
