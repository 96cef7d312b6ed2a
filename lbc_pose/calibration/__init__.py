"""Fits that tie the laser, and the bench's gimbal, to the camera."""
