"""Makes a ship's networks: the only package that imports torch."""
