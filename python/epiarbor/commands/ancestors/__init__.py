"""`epiarbor ancestors`."""
