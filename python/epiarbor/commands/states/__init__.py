"""`epiarbor states`."""
