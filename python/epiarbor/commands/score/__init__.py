"""`epiarbor score`."""
