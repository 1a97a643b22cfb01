"""Moved."""

from epiarbor.timing.smoothing import *  # noqa: F403
