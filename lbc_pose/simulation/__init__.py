"""Seeded approaches with images, ranges and truth."""
