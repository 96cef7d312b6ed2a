"""Cameras, range finders, the autopilot link and the bench gimbal."""
