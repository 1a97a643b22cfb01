"""What the figures of all analyses share."""

PAGE_WIDTH_MM = 183.0
"""The width of two columns in a journal."""
