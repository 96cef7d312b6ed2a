"""One pose type and the camera models."""
