"""Learns the ship as built from recorded flights, with no truth."""
