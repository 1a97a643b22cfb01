"""Moved."""

from epiarbor.timing.preparation import *  # noqa: F403
