"""`epiarbor compare`."""
