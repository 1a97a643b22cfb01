"""Moved."""

from epiarbor.timing.gaps import *  # noqa: F403
