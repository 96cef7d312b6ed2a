"""Whether the landing spot is flat and clear."""

from collections.abc import Callable

import numpy as np

from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import RayCaster

USUAL_RADIUS = 2.0  # metres
STEP, CAMBER = 0.1, 0.025  # the deck may be off the spot's height by a step, plus this share of the radius
PROBES = 2000
MAX_GAPS = 0.02  # of the area, for the seams between plates
MOST_NAMED = 3


def usual_radius(mesh: Mesh) -> float:
    return min(USUAL_RADIUS, float(np.ptp(mesh.vertices[:, 1])) / 4)


def spot_fault(ship: Ship, radius: float, names: Callable[[], np.ndarray] | None = None) -> str | None:
    """What is wrong within `radius` of the spot, if anything. `names` gives each face's part."""
    near = _faces_near(ship.mesh, radius)
    if not len(near):
        return "the landing spot is not over the ship"
    patch, tolerance = ship.mesh.selection(near), STEP + CAMBER * radius
    rays, starts = RayCaster(patch), _probes(radius, tolerance)
    up = np.tile([0.0, 0.0, 1.0], (PROBES, 1))
    (headroom, roofs), (depths, floors) = rays.cast(starts, up), rays.cast(starts, -up)
    covered = roofs >= 0
    heights = _highest_side_within(patch, radius)  # a stay or an aerial would slip between the rays
    np.maximum.at(heights, roofs[covered], tolerance + headroom[covered])
    falls = np.where(covered, 0.0, depths - tolerance)
    obstacles, falls_away = np.flatnonzero(heights > tolerance), np.mean(falls > tolerance) > MAX_GAPS
    if not len(obstacles) and not falls_away:
        return None

    parts = names() if names else np.array([])

    def named(faces: np.ndarray, wording: str) -> str:
        """Empty if the file does not tell its parts apart."""
        if len(set(parts)) < 2 or (faces < 0).any():
            return ""
        own = list(dict.fromkeys(parts[near[faces]]))
        more = f" and {len(own) - MOST_NAMED} more" if len(own) > MOST_NAMED else ""
        return wording.format(", ".join(map(repr, own[:MOST_NAMED])) + more)

    faults = []
    if len(obstacles):
        tallest_first = obstacles[np.argsort(-heights[obstacles])]
        faults.append(f"structure{named(tallest_first, ' ({})')} reaches {heights.max():.1f} m above it")
    if falls_away and np.isinf(falls.max()):
        faults.append("the deck ends")
    elif falls_away:
        faults.append(f"the surface falls {falls.max():.1f} m{named(floors[[falls.argmax()]], ' to {}')}")
    return (
        f"the landing spot{named(floors[:1], ' on {}')}, {-ship.waterline_z:.1f} m above the waterline, "
        f"is not flat and clear: within {radius:.2g} m, {' and '.join(faults)}"
    )


def _faces_near(mesh: Mesh, radius: float) -> np.ndarray:
    plan = mesh.vertices[:, :2]
    beyond = np.hstack([plan > radius, plan < -radius])
    return np.flatnonzero(~beyond[mesh.faces].all(axis=1).any(axis=1))


def _probes(radius: float, height: float) -> np.ndarray:
    """Points spread evenly over a disc, from its centre outward, and in no rows that a seam could follow."""
    numbers = np.arange(PROBES)
    spiral = radius * np.sqrt(numbers / PROBES) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * numbers)
    return np.column_stack([spiral.real, spiral.imag, np.full(PROBES, height)])


def _highest_side_within(mesh: Mesh, radius: float) -> np.ndarray:
    """For each face, the greatest height of its sides within `radius` of the z axis; -inf if none is."""
    starts = mesh.vertices[mesh.faces]
    along = np.roll(starts, 1, axis=1) - starts
    squared = (along[..., :2] ** 2).sum(axis=2) + 1e-18
    closest = -(starts * along)[..., :2].sum(axis=2) / squared
    room = radius**2 - ((starts + closest[..., None] * along)[..., :2] ** 2).sum(axis=2)
    half = np.sqrt(room.clip(0) / squared)
    first, last = np.maximum(closest - half, 0), np.minimum(closest + half, 1)
    heights = starts[..., 2] + along[..., 2] * np.where(along[..., 2] > 0, last, first)
    return np.where((room > 0) & (first <= last), heights, -np.inf).max(axis=1)
