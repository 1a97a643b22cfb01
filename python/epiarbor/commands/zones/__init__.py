"""`epiarbor zones`."""
