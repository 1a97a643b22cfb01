"""Moved."""

from epiarbor.timing.regions import *  # noqa: F403
