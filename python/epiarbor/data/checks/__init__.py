"""The checks of a study, whatever it was read from."""
