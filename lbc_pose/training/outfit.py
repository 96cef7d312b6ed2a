"""What a real ship carries and a plain mesh lacks: deck markings, windows, signs and stowed loads."""

from dataclasses import replace

import numpy as np

from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import DARK, WHITE, YELLOW, Colour, Shipyard
from lbc_pose.ship.sightings import ALL_ROUND
from lbc_pose.simulation.parts import joined

Rng = np.random.Generator
UP = np.array([0.0, 0.0, 1.0])
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
SNAP, LIFT = 2e-3, 1.5e-4  # ship lengths: how far paint may be moved to a surface, and how far it stands off


def fit_out(ship: Ship, rng: Rng) -> Ship:
    yard = Shipyard()
    if rng.uniform() < 0.6:
        _mark_deck(yard, ship, rng)
    points, normals = _seen_surface(ship, rng)
    level = normals[:, 2] > 0.7
    for point, normal in list(zip(points[~level], normals[~level], strict=True))[: rng.integers(0, 25)]:
        _mark_wall(yard, ship, rng, point, normal)
    for point in points[level][: rng.integers(-3, 5).clip(0)]:
        _stow(yard, rng, point, ship.stern[1])
    if rng.uniform() < 0.2:
        _stow(yard, rng, np.append(rng.normal(0, 0.3 * ship.stern[1], 2), 0.0), ship.stern[1])
    return replace(ship, mesh=joined(ship.mesh, yard.mesh()))


def _seen_surface(ship: Ship, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Random points that show from the approach, and their normals."""
    all_round = ship.sector.all_round
    eyes = ship.length * rng.choice(
        ALL_ROUND.directions(3, 12) if all_round else ship.sector.directions(3, 3), 300
    )
    low, high = (bound(ship.mesh.vertices, axis=0) * (all_round, 1, 1) for bound in (np.min, np.max))
    rays = rng.uniform((*low[:2], ship.waterline_z), high, eyes.shape) - eyes
    reach, faces = ship.rays.cast(eyes, rays)
    hit = faces >= 0
    normals = ship.mesh.normals[faces[hit]]
    normals *= -np.sign((normals * rays[hit]).sum(axis=1, keepdims=True))
    return eyes[hit] + reach[hit, None] * rays[hit], normals


def _paint(yard: Shipyard, ship: Ship, quads: np.ndarray, normal: np.ndarray, colour: Colour) -> None:
    """Lay on the ship those of the (n, 4, 3) quadrilaterals that have a surface behind every corner."""
    above = quads.reshape(-1, 3) + SNAP * ship.length * normal
    drop = ship.rays.cast(above, np.tile(-normal, (len(above), 1)))[0].reshape(-1, 4, 1) / ship.length
    supported = (drop < 2 * SNAP).all(axis=(1, 2))
    for corners in quads[supported] + (SNAP + LIFT - drop[supported]) * ship.length * normal:
        yard.quad(corners, colour)


def _mark_deck(yard: Shipyard, ship: Ship, rng: Rng) -> None:
    size = np.abs(ship.mesh.vertices[:, 1]).max()
    half_width = size * rng.uniform(0.008, 0.035)
    angles, along = np.linspace(0, 2 * np.pi, 21), np.linspace(-1, 1, 9)
    strokes = [size * rng.uniform(0.2, 0.7) * np.column_stack([np.cos(angles), np.sin(angles)])]
    for _ in range(rng.integers(0, 6)):
        heading = rng.choice([0, 0, np.pi / 2, rng.uniform(0, np.pi)])
        way = np.array([np.cos(heading), np.sin(heading)])
        aside = rng.choice([0, 1, 1]) * rng.uniform(-1, 1) * way[::-1]
        strokes.append(size * (aside + np.outer(along, way) * rng.uniform(0.2, 1.5)))
    colour = (WHITE, WHITE, YELLOW)[rng.integers(3)]
    for stroke in strokes[rng.uniform() < 0.3 :]:
        across = np.gradient(stroke, axis=0)[:, ::-1] * (1, -1)
        across *= half_width / np.linalg.norm(across, axis=1, keepdims=True)
        left, right = (np.pad(stroke + side * across, ((0, 0), (0, 1))) for side in (1, -1))
        _paint(yard, ship, np.stack([left[:-1], left[1:], right[1:], right[:-1]], axis=1), UP, colour)


def _mark_wall(yard: Shipyard, ship: Ship, rng: Rng, point: np.ndarray, normal: np.ndarray) -> None:
    """A door, a sign, a band of paint or a row of windows."""
    across = np.cross(UP, normal) + 1e-9
    across /= np.linalg.norm(across)
    axes = np.stack([across, np.cross(normal, across)])
    half = ship.stern[1] * np.exp(rng.uniform(np.log(0.02), np.log([0.35, 0.2])))
    places = np.outer(np.arange(rng.choice([1, 1, 3, 6])), (2.6 * half[0], 0))
    colour = (DARK, DARK, WHITE, (110, 70, 50))[rng.integers(4)]
    _paint(yard, ship, point + (places[:, None] + SQUARE * half) @ axes, normal, colour)


def _stow(yard: Shipyard, rng: Rng, foot: np.ndarray, half_beam: float) -> None:
    """A heap of boxes and spars."""
    size, shade = half_beam * rng.uniform(0.15, 0.6), int(rng.integers(30, 230))
    for _ in range(rng.integers(1, 6)):
        half = size * np.exp(rng.uniform(np.log(0.03), np.log([1.0, 0.7, 0.4])))
        centre = foot + size * rng.uniform((-0.5, -0.3, 0), (0.5, 0.3, 0.5)) + half * UP
        x, y, z = np.column_stack([centre - half, centre + half])
        yard.block(x, y, z, (shade, shade, shade), taper=rng.uniform(0, 0.6) * half[:2].min())
