"""The hidden Markov model of replication timing, its fit and its search."""
