"""What the benchmarks share: their clips, jobs, scores and tables."""
