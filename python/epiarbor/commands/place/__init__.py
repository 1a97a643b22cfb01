"""`epiarbor place`."""
