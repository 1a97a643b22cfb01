"""Signal tracks: bedGraph, wig, bigWig and tables of bins or probes."""
