"""Finds room on a ship's decks and walls by ray casting, and collects what is built there."""

from collections.abc import Iterator

import numpy as np

from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.ship.model import Ship
from lbc_pose.ship.shipyard import Colour, Shipyard
from lbc_pose.simulation.shape_errors import spot_radius

UP = np.array([0.0, 0.0, 1.0])
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
TRIANGLE = np.array([(0.58, 0.0), (-0.29, 0.5), (-0.29, -0.5)])
CANDIDATES = 1500


class Site:
    def __init__(self, ship: Ship, rng: np.random.Generator) -> None:
        self.ship, self.rng, self.yard = ship, rng, Shipyard()
        self.low, self.high = ship.mesh.vertices.min(axis=0), ship.mesh.vertices.max(axis=0)
        self.clear_half_width = max(2.5, 1.1 * spot_radius(ship.length))
        ahead = np.linspace(0, self.high[0], 100)
        on_runway = np.abs(self.decks_under(np.outer(ahead, (1, 0)))[0][:, 2]) < 0.3 + 0.004 * ship.length
        self.clear_ahead = max(
            ahead[np.argmin(np.append(on_runway[:-1], False))] * 0.75, self.clear_half_width
        )

    def in_landing_area(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """The strip that the aircraft crosses, from astern to most of the flat deck ahead of the spot."""
        abeam = np.abs(points[..., 1]) < self.clear_half_width + margin
        return abeam & (points[..., 0] < self.clear_ahead + margin)

    def decks_under(self, places: np.ndarray, height: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The points and faces below (n, 2+) `places`; z is NaN where that is no dry, level surface."""
        points = np.column_stack([places[:, :2], np.full(len(places), height or self.high[2] + 1)])
        drops, faces = self.ship.rays.cast(points, np.broadcast_to(-UP, points.shape))
        points[:, 2] -= drops
        level = (np.abs(self.ship.mesh.normals[faces, 2]) > 0.95) & (points[:, 2] > self.ship.waterline_z)
        points[~level, 2] = np.nan
        return points, faces

    def deck_points(self) -> np.ndarray:
        points = self.decks_under(self.rng.uniform(self.low, self.high, (CANDIDATES, 3)))[0]
        return points[np.isfinite(points[:, 2])]

    def standing_room(self, count: int, width: float, above: float = -np.inf) -> np.ndarray:
        """Up to `count` places outside the landing area with a square of flat deck around them."""
        points = self.deck_points()
        points = points[~self.in_landing_area(points, width / 2) & (points[:, 2] > above)][: 8 * count + 50]
        corners = self.decks_under((points[:, None, :2] + width * SQUARE).reshape(-1, 2))[0]
        steps = np.abs(corners[:, 2].reshape(-1, 4) - points[:, 2:])
        return points[(steps < 0.1 + 0.03 * width).all(axis=1)][:count]

    def walls(self, count: int, width: float, height: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Up to `count` middles and outward normals of flat walls of that size, most of them facing aft."""
        targets = self.rng.uniform([*self.low[:2], self.ship.waterline_z], self.high, (CANDIDATES, 3))
        outward = approach_direction(np.zeros(CANDIDATES), self.rng.normal(0, 0.9, CANDIDATES))
        yield from self.walls_met(targets + 2 * self.ship.length * outward, -outward, count, width, height)

    def walls_met(
        self, origins: np.ndarray, directions: np.ndarray, count: int, width: float, height: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        distances, faces = self.ship.rays.cast(origins, directions)
        upright = (faces >= 0) & (np.abs(self.ship.mesh.normals[faces, 2]) < 0.5)
        for i in np.flatnonzero(upright)[: 20 * count + 40]:
            normal = self.ship.mesh.normals[faces[i]]
            normal = -np.sign(normal @ directions[i]) * normal
            middle = origins[i] + distances[i] * directions[i]
            corners = middle + 0.5 * normal + (SQUARE * (width, height)) @ wall_axes(normal)
            gaps = self.ship.rays.cast(corners, np.broadcast_to(-normal, corners.shape))[0]
            if count and (np.abs(gaps - 0.5) < 0.05).all():
                count -= 1
                yield middle, normal

    def colour(self, palette: tuple[Colour, ...]) -> Colour:
        return rgb(np.array(palette[self.rng.integers(len(palette))]) * self.rng.uniform(0.75, 1.1))

    def box(self, foot: np.ndarray, size: tuple[float, ...], heading: float, colour: Colour) -> None:
        axes = np.array([[np.cos(heading), np.sin(heading), 0], [-np.sin(heading), np.cos(heading), 0]])
        base = foot + (SQUARE * size[:2]) @ axes
        self.yard.loft([base.tolist(), (base + size[2] * UP).tolist()], colour)

    def rod(self, start: np.ndarray, stop: np.ndarray, thickness: float, colour: Colour) -> None:
        along = (stop - start) / np.linalg.norm(stop - start)
        section = thickness * TRIANGLE @ (np.eye(3)[:2] if abs(along[2]) > 0.9 else wall_axes(along))
        self.yard.loft([(start + section).tolist(), (stop + section).tolist()], colour, capped=False)


def wall_axes(normal: np.ndarray) -> np.ndarray:
    """To the right and up, for someone who faces the wall."""
    x, y, z = normal
    flat = np.hypot(x, y)
    return np.array([[-y, x, 0.0], [-x * z, -y * z, flat * flat]]) / flat


def rgb(levels: np.ndarray) -> Colour:
    red, green, blue = np.clip(levels, 0, 255).astype(int).tolist()
    return red, green, blue
