"""`epiarbor zones`: where replication starts, where forks travel, and where they meet."""
