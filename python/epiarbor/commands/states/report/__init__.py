"""The page of `states` and `decode`."""
