"""Moved."""

from epiarbor.commands.shared.track_reading import *  # noqa: F403
