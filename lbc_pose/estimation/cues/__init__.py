"""What an image says about where the ship's edges are. See `cue.Cue`."""
