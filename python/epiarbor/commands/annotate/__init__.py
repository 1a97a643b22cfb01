"""`epiarbor annotate`."""
