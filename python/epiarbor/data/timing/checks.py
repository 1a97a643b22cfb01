"""Moved."""

from epiarbor.timing.cells import *  # noqa: F403
