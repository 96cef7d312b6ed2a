"""The aiding sensors. Each is tested against the camera before it is used."""
