"""The pose of a ship's deck from one camera, one laser range finder and the ship's mesh."""
