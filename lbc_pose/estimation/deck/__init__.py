"""How the deck moves in the world, and how it will."""
