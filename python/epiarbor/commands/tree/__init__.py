"""`epiarbor tree`."""
