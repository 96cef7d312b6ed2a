"""Sequence folders, bags and result files."""
