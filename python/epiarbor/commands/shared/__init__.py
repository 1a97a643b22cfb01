"""What several commands take: their common options, and the results of others."""
