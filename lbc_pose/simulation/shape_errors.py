"""Bends a ship, shifts its parts and leaves some out."""

from dataclasses import replace

import numpy as np

from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.parts import TOUCHING, Parts
from lbc_pose.simulation.world import World

WAVES = 8
WAVELENGTHS = (0.4, 1.5)  # of the ship's length
LONGEST_SIDE = 1 / 8  # likewise
FADED_IN = 3.0  # radii of the spot


def spot_radius(length: float) -> float:
    """Within it, the ship is built as drawn."""
    return max(2.0, 0.05 * length)


def misshapen(ship: Ship, world: World, rng: np.random.Generator, fault: str | None = None) -> Ship:
    """`fault` is what befalls one large part, and what stands on it: "off" or "missing"."""
    parts = Parts.of(ship.mesh)
    mesh, part_of = _subdivided(ship.mesh, parts.of_vertex, ship.length)
    sigma = world.shape_sigma_for(ship.length) / np.sqrt(2)  # half the variance is smooth
    shifts = _part_shifts(parts, part_of, mesh.vertices, sigma, ship.length, rng)
    absent = _is_small(parts, ship.length) & (rng.random(len(parts.areas)) < world.detail_absent)
    candidates = large_fixtures(parts, ship)
    if fault == "missing":  # without one that carries others, the whole superstructure would go
        candidates = np.setdiff1d(candidates, parts.carriers()[candidates])
    if fault and len(candidates):
        weights = np.sqrt(parts.areas[candidates])
        wrong = parts.with_load(rng.choice(candidates, p=weights / weights.sum()))
        heading = rng.uniform(0, 2 * np.pi)
        shifts[wrong[part_of], :2] += world.wrong_part * np.array([np.cos(heading), np.sin(heading)])
        absent |= wrong & (fault == "missing")

    nearest = [np.argmin(np.sum((mesh.vertices - point) ** 2, axis=1)) for point in ship.landmarks]
    points = np.concatenate([mesh.vertices, ship.landmarks])
    errors = np.concatenate([shifts, shifts[nearest]]) + sigma * _smooth_field(points / ship.length, rng)
    beyond = np.clip((np.linalg.norm(points, axis=1) / spot_radius(ship.length) - 1) / (FADED_IN - 1), 0, 1)
    points = points + errors * (beyond**2 * (3 - 2 * beyond))[:, None]
    points[:, 0] /= 1 + world.mesh_too_long
    vertices, landmarks = np.split(points, [len(mesh.vertices)])
    kept = ~absent[part_of[mesh.faces[:, 0]]]
    return replace(ship, mesh=Mesh(vertices, mesh.faces[kept], mesh.colours[kept]), landmarks=landmarks)


def large_fixtures(parts: Parts, ship: Ship) -> np.ndarray:
    """The parts that stand above the deck, such as deckhouses, funnels and masts."""
    raised = (parts.low[:, 2] > 0.5 * ship.waterline_z) & (parts.high[:, 2] > 1.0)
    solid = (parts.extents.min(axis=1) > 0.01 * ship.length) & ~_is_small(parts, ship.length)
    return np.flatnonzero(raised & solid & ~_at_spot(parts, ship.length))


def _at_spot(parts: Parts, length: float) -> np.ndarray:
    return np.linalg.norm(np.clip(0, parts.low, parts.high), axis=1) < spot_radius(length)


def _is_small(parts: Parts, length: float) -> np.ndarray:
    """Thin rods and small boxes, but not markings."""
    girths = parts.areas / np.maximum(np.linalg.norm(parts.extents, axis=1), 1e-9)
    rods = girths < 4 * max(0.15, 0.0045 * length)
    boxes = parts.extents.max(axis=1) < max(1.2, 0.012 * length)
    return (rods | boxes) & (parts.extents.min(axis=1) > 0.015) & ~_at_spot(parts, length)


def _part_shifts(
    parts: Parts,
    part_of: np.ndarray,
    vertices: np.ndarray,
    sigma: float,
    length: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Of each vertex. Parts stay in touch with their neighbours, as no daylight shows under a deckhouse."""
    offsets = rng.normal(0, sigma, parts.low.shape)
    thinnest, middling, _ = np.sort(parts.extents, axis=1).T
    panels = np.flatnonzero((thinnest < 0.1 + 0.005 * length) & (middling > 2.5 * thinnest))
    hosts = parts.holding((parts.low + parts.high) / 2)[panels]
    across = parts.extents[panels].argmin(axis=1)
    offsets[panels, across] = offsets[hosts, across]
    shifts = offsets[part_of]
    stands = (parts.extents[:, 2] > 2 * TOUCHING)[part_of]
    feet = stands & (vertices[:, 2] < parts.low[part_of, 2] + TOUCHING)
    shifts[feet, 2] = offsets[parts.carriers()[part_of[feet]], 2]
    return shifts


def _smooth_field(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaussian with unit variance on each axis, at points given in ship lengths."""
    directions = rng.standard_normal((WAVES, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    phases = points @ (2 * np.pi * directions.T / rng.uniform(*WAVELENGTHS, WAVES))
    return np.hstack([np.sin(phases), np.cos(phases)]) @ rng.standard_normal((2 * WAVES, 3)) / np.sqrt(WAVES)


def _subdivided(mesh: Mesh, part_of: np.ndarray, length: float) -> tuple[Mesh, np.ndarray]:
    """Halves long sides until the mesh can bend. The test is of the side alone, so no cracks open."""
    vertices, faces, colours = mesh.vertices, mesh.faces, mesh.colours
    done = []
    while len(faces):
        starts, stops = vertices[faces], vertices[np.roll(faces, -1, axis=1)]
        middles, sides = (starts + stops) / 2, np.linalg.norm(stops - starts, axis=2)
        limits = np.clip(0.7 * np.linalg.norm(middles, axis=2), spot_radius(length), LONGEST_SIDE * length)
        too_long = np.where(sides > limits, sides, 0)
        split = too_long.any(axis=1)
        done.append((faces[~split], colours[~split]))
        rows, side = np.flatnonzero(split), too_long[split].argmax(axis=1)
        a, b, c = (faces[rows, (side + turn) % 3] for turn in range(3))
        new = len(vertices) + np.arange(len(rows), dtype=np.int32)
        vertices, part_of = np.concatenate([vertices, middles[rows, side]]), np.append(part_of, part_of[a])
        faces = np.concatenate([np.column_stack([a, new, c]), np.column_stack([new, b, c])])
        colours = np.tile(colours[rows], (2, 1))
    return Mesh(vertices, *(np.concatenate(column) for column in zip(*done, strict=True))), part_of
