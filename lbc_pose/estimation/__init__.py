"""Solver, laser model, tracker, filter, integrity and guidance."""
