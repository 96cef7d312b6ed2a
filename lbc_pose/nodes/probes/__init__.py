"""Programs that watch a running graph: the demo, the check before a flight, and the benchmark."""
