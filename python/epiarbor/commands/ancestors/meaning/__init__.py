"""What the changes on each branch mean: their states, gene sets, motifs and annotations."""
