"""The benchmarks behind the published figures. Each module's `run(plan)` gives an `Outcome`."""
