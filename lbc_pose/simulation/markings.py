"""Rust, tyre marks, wear, added markings and hull numbers, as thin layers on the ship's surface."""

from itertools import pairwise

import numpy as np

from lbc_pose.ship.edges import PAINT_STEP
from lbc_pose.ship.shipyard import WHITE, YELLOW, Colour
from lbc_pose.simulation.shape_errors import spot_radius
from lbc_pose.simulation.site import SQUARE, UP, Site, rgb, wall_axes

RUST, RUBBER = np.array([115, 62, 34]), np.array([22, 22, 24])
RED = (190, 55, 45)
# The seven strokes of a digit one unit high, as middle and size, and those that each digit has.
STROKES = [((0, y), (0.55, 0.14)) for y in (0.43, 0, -0.43)] + [
    ((x, y), (0.14, 0.5)) for y in (0.25, -0.25) for x in (-0.205, 0.205)
]
DIGITS = ("023456", "46", "01245", "01246", "1346", "01236", "012356", "046", "0123456", "012346")


def add_markings(site: Site) -> None:
    count = 4 + site.ship.length / 15
    for add in (_wear, _tyre_marks, _lines, _rust):
        add(site, round(count * site.rng.uniform(0.7, 1.3)))
    _hull_numbers(site)


def _lift(site: Site) -> float:
    """Clear of the bent surface. Each layer has its own, so that no two fight for a pixel."""
    return (0.003 + 5e-5 * site.ship.length) * site.rng.uniform(1, 1.6)


def _stripe(site: Site, middle: np.ndarray, heading: float, size: np.ndarray, colour: Colour) -> None:
    """Follows the deck, and stops where the deck does."""
    along, across = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
    steps = np.linspace(-0.5, 0.5, 2 + int(size[0] / (0.025 * site.ship.length)))
    places = middle[:2] + steps[:, None, None] * size[0] * along + np.outer([-0.5, 0.5], size[1] * across)
    rungs = site.decks_under(places.reshape(-1, 2), middle[2] + 2)[0].reshape(-1, 2, 3) + _lift(site) * UP
    for one, other in pairwise(rungs):
        corners = np.concatenate([one, other[::-1]])
        if np.ptp(corners[:, 2]) < 0.05 + 0.002 * site.ship.length:
            site.yard.quad(corners.tolist(), colour)


def _deck_colour(site: Site) -> np.ndarray:
    points, faces = site.decks_under(site.rng.normal(0, spot_radius(site.ship.length), (200, 2)))
    faces = faces[np.isfinite(points[:, 2])]
    return np.median(site.ship.mesh.colours[faces], axis=0) if len(faces) else np.full(3, 90.0)


def _wear(site: Site, count: int) -> None:
    """Patches where the deck shows through its markings."""
    deck = _deck_colour(site)
    points, faces = site.decks_under(site.deck_points())
    paints = site.ship.mesh.colours[faces]
    marked = site.in_landing_area(points) & (np.abs(paints - deck).max(axis=1) > PAINT_STEP)
    for i in np.flatnonzero(marked)[: 2 * count]:
        size = site.rng.uniform([0.4, 0.15], [1.6, 0.5]) * (0.3 + 0.008 * site.ship.length)
        colour = rgb(deck + site.rng.uniform(0, 0.5) * (paints[i] - deck))
        _stripe(site, points[i], site.rng.normal(0, 0.3), size, colour)


def _tyre_marks(site: Site, count: int) -> None:
    deck, radius = _deck_colour(site), spot_radius(site.ship.length)
    for _ in range(count):
        middle = site.rng.normal([0.3 * radius, 0, 0], [1.2 * radius, 0.35 * radius, 0])
        size = site.rng.uniform([0.3 * radius, 0.12], [1.5 * radius, 0.35])
        colour = rgb(deck + site.rng.uniform(0.2, 0.6) * (RUBBER - deck))
        _stripe(site, middle, site.rng.normal(0, 0.08), size, colour)


def _lines(site: Site, count: int) -> None:
    for middle in site.deck_points()[: count // 2]:
        size = site.rng.uniform([0.03, 0.1], [0.15, 0.15 + 0.0015 * site.ship.length]) * (site.ship.length, 1)
        heading = float(site.rng.choice([0, 0, np.pi / 2, site.rng.uniform(0, np.pi)]))
        _stripe(site, middle, heading, size, site.colour((WHITE, YELLOW, RED)))


def _rust(site: Site, count: int) -> None:
    longest = 0.7 + 0.008 * site.ship.length
    for middle, normal in site.walls(2 * count, 0.4, longest):
        wall = site.ship.mesh.colours[site.ship.rays.cast(middle + 0.1 * normal, -normal[None])[1][0]]
        streak = SQUARE * site.rng.uniform([0.05, 0.4], [0.2, 1.0]) * longest
        streak[:2, 0] *= 0.2
        colour = rgb(wall + site.rng.uniform(0.3, 0.8) * (RUST - wall))
        site.yard.quad((middle + _lift(site) * normal + streak @ wall_axes(normal)).tolist(), colour)


def _hull_numbers(site: Site) -> None:
    height = 0.4 + 0.012 * site.ship.length
    number, colour = site.rng.integers(0, 10, 2), site.colour((WHITE, WHITE, (30, 30, 34)))
    for middle, normal in site.walls(3, 1.4 * height, height):
        for place, digit in zip((-0.38, 0.38), number, strict=True):
            for centre, size in (STROKES[int(stroke)] for stroke in DIGITS[digit]):
                flat = height * (SQUARE * size + centre + (place, 0))
                site.yard.quad(
                    (middle + 2 * _lift(site) * normal + flat @ wall_axes(normal)).tolist(), colour
                )
