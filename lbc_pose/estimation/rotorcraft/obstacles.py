"""What stands above the landing deck, as upright columns. Places are x and y in the ship frame."""

import math

import numpy as np

from lbc_pose.ship.model import Ship

FINEST_CELL, CELLS_ALONG = 0.25, 200
FLUSH, CAMBER = 0.15, 0.02  # what is lower than this, in metres and as a slope from the spot, is deck
ROLL, PITCH = 0.15, 0.05  # radians: room for the ship to rock about the spot


class Obstacles:
    def __init__(self, ship: Ship) -> None:
        cell = max(FINEST_CELL, ship.length / CELLS_ALONG)
        places, tops = _height_map(ship, cell)
        distances = np.linalg.norm(places, axis=1)
        standing = tops > FLUSH + CAMBER * distances
        self._places, tops, distances = places[standing], tops[standing], distances[standing]
        self._radii = cell / math.sqrt(2) + ROLL * tops
        self._tops = tops + np.abs(self._places) @ (PITCH, ROLL)
        self.highest = float(self._tops.max(initial=0.0))
        self.room = float((distances - self._radii).min(initial=math.inf))  # the free radius about the spot

    def top_along(self, start: np.ndarray, step: np.ndarray, reach: float) -> float:
        """The highest within `reach` of the line from `start` to `start + step`; -inf if there is none."""
        apart = self._places - start
        apart -= np.outer(np.clip(apart @ step / max(step @ step, 1e-9), 0.0, 1.0), step)
        return float(self._tops[np.hypot(*apart.T) < reach + self._radii].max(initial=-math.inf))

    def away(self, place: np.ndarray) -> np.ndarray:
        """A unit vector from the columns, the near and tall ones most; zero if there are none."""
        apart = place - self._places
        push = self._tops / (np.hypot(*apart.T) + self._radii) ** 4 @ apart
        return push / max(math.hypot(*push), 1e-30)


def _height_map(ship: Ship, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's centre, and the mesh's top there. Rays find the roofs, and edges what is too thin."""
    vertices, faces = ship.mesh.vertices, ship.mesh.faces
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    shape = np.rint((high - low)[:2] / cell).astype(int) + 1
    places = low[:2] + cell * np.indices(shape).reshape(2, -1).T
    above = np.column_stack([places, np.full(len(places), high[2] + 1)])
    tops = high[2] + 1 - ship.rays.cast(above, np.tile([0.0, 0.0, -1.0], (len(above), 1)))[0]
    for corner in range(3):
        starts, ends = vertices[faces[:, corner]], vertices[faces[:, corner - 1]]
        steps = np.hypot(*(ends - starts).T[:2]) // cell + 1
        for step in range(int(steps.max())):
            longer = steps > step
            starts, ends, steps = starts[longer], ends[longer], steps[longer]
            points = starts + (ends - starts) * (step / steps)[:, None]
            cells = np.rint((points - low)[:, :2] / cell).astype(int)
            np.maximum.at(tops, np.ravel_multi_index(tuple(cells.T), shape, mode="clip"), points[:, 2])
    return places, tops
