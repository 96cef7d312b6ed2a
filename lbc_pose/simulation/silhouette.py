"""The aircraft's own shadow on the ship: its outline as the sun sees it, drawn anew for every frame."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from lbc_pose.geometry.pose import Pose
from lbc_pose.simulation.scene import Solid

CELLS = 192
MARGIN = 1.3  # of the aircraft's size, for the penumbra
SUN_SIGMA = 0.0023  # radians, of a Gaussian as wide as the sun's disc
FRACTION_BITS = 4


class Silhouette(NamedTuple):
    grid_from_ship: np.ndarray  # 3x4, to column, row and depth behind the aircraft
    light: np.ndarray  # the share that passes


NO_SILHOUETTE = Silhouette(np.zeros((3, 4)), np.empty((0, 0), np.float32))


def silhouette_of(solids: tuple[Solid, ...], world_from_ship: Pose, sun: np.ndarray) -> Silhouette:
    """`sun` is in the ship frame. Later solids are drawn over earlier ones."""
    if not solids:
        return NO_SILHOUETTE
    ship_from_world = world_from_ship.inverse()
    corners = ship_from_world.apply(np.concatenate([points for points, _ in solids]))
    middle = corners.mean(axis=0)
    radius = np.linalg.norm(corners - middle, axis=1).max()
    cell = 2 * MARGIN * radius / CELLS
    # A lamp straight overhead has no bearing, so lean it by a hair.
    axes = Pose.looking_at(sun + np.array([1e-9, 0, 0]), np.zeros(3)).rotation / cell
    origin = np.array([CELLS / 2, CELLS / 2, radius / cell]) - axes @ middle
    places = np.rint((corners @ axes.T + origin)[:, :2] * (1 << FRACTION_BITS)).astype(np.int32)
    light, first = np.ones((CELLS, CELLS), np.float32), 0
    for points, opacity in solids:
        outline = cv2.convexHull(places[first : first + len(points)])
        cv2.fillConvexPoly(light, outline, 1 - opacity, shift=FRACTION_BITS)
        first += len(points)
    to_deck = abs(middle[2]) * np.linalg.norm(sun) / max(sun[2], 1e-3)
    penumbra = np.clip(SUN_SIGMA * to_deck / cell, 0.7, CELLS / 24)
    return Silhouette(np.column_stack([axes, origin]).copy(), cv2.GaussianBlur(light, (0, 0), penumbra))


@njit(fastmath=True, inline="always")
def unshaded(grid: np.ndarray, light: np.ndarray, x: float, y: float, z: float) -> float:
    u = grid[0, 0] * x + grid[0, 1] * y + grid[0, 2] * z + grid[0, 3]
    v = grid[1, 0] * x + grid[1, 1] * y + grid[1, 2] * z + grid[1, 3]
    share = 1.0
    if (
        0 < u < CELLS - 1
        and 0 < v < CELLS - 1
        and grid[2, 0] * x + grid[2, 1] * y + grid[2, 2] * z > -grid[2, 3]
    ):
        left, top, one = np.uint32(u), np.uint32(v), np.uint32(1)
        a, b = u - left, v - top
        upper = (1 - a) * light[top, left] + a * light[top, left + one]
        lower = (1 - a) * light[top + one, left] + a * light[top + one, left + one]
        share = upper + b * (lower - upper)
    return share
