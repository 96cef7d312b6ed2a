"""Guidance along a glide path, and when to wave off."""
