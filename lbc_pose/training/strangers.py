"""Vessels that are not ours, for the networks to learn to pass over."""

import numpy as np

from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import DARK, Colour, Shipyard

Rng = np.random.Generator
AROUND = (np.arange(12) + 0.5) * np.pi / 6


def stranger(rng: Rng, ship: Ship) -> Ship:
    """Of about the ship's size. Half of them have a clear deck where ours has its spot."""
    length, beam = ship.length * rng.uniform(0.5, 1.1), ship.stern[1] * rng.uniform(0.5, 1.5)
    stern, landing_deck = ship.stern[0][0], rng.uniform() < 0.5
    deck = 0.0 if landing_deck else ship.waterline_z * rng.uniform(-0.2, 0.7)
    first, length = (beam, max(length, 3 * beam - stern)) if landing_deck else (stern + 0.3 * beam, length)
    yard, shades = Shipyard(), rng.integers(30, 240, rng.choice([1, 3, 8])).tolist()

    def colour() -> Colour:
        return (int(rng.choice(shades)),) * 3

    middle, half = np.array([stern + length / 2, 0.0]), np.array([length / 2, beam])
    _storey(yard, rng, middle, half, (deck, 2 * ship.waterline_z), colour())
    for _ in range(rng.integers(1, 4)):  # houses, narrowing to a funnel or a mast
        half = beam * rng.uniform((0.5, 0.25), (2.0, 0.95))
        x = first + half[0] + rng.uniform() ** 2 * 0.6 * (stern + length - first)
        middle, floor = np.array([x, rng.choice([0, 1]) * rng.uniform(-1, 1) * (beam - half[1])]), deck
        for _ in range(rng.integers(1, 5)):
            top = floor + beam * rng.uniform(0.15, 0.55)
            _storey(yard, rng, middle, half, (floor, top), DARK if rng.uniform() < 0.15 else colour())
            floor, half = top, half * rng.uniform(0.5, 1.1, 2)
        half = beam * rng.uniform(0.02, 0.15) * np.ones(2)
        _storey(yard, rng, middle, half, (floor, floor + beam * rng.uniform(0.2, 1.2)), colour())
    for _ in range(rng.integers(0, 9)):
        x, y = first + rng.uniform(0, 0.6) * (stern + length - first), rng.uniform(-0.8, 0.8) * beam
        long, wide, tall = beam * rng.uniform(0.04, (1.0, 0.3, 0.8))
        yard.block((x, x + long), (y - wide, y + wide), (deck, deck + tall), colour())
    return Ship(yard.mesh(), ship.waterline_z, sector=ship.sector)


def _storey(
    yard: Shipyard,
    rng: Rng,
    middle: np.ndarray,
    half: np.ndarray,
    heights: tuple[float, float],
    colour: Colour,
) -> None:
    """Anything from a box to an oval, which narrows from the first height to the second."""
    circle = np.column_stack([np.cos(AROUND), np.sin(AROUND)])
    plan = half * np.sign(circle) * np.abs(circle) ** rng.choice([0.02, 0.3, 0.8])
    rings = [
        [(x, y, z) for x, y in middle + plan * size]
        for z, size in zip(heights, (1.0, rng.uniform(0.75, 1.0)), strict=True)
    ]
    yard.loft(rings, colour)
