"""`epiarbor place` on a states folder: new timing profiles among known cell types."""
