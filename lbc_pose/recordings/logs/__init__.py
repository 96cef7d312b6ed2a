"""Autopilots' logs, and how they are joined to frames."""
