"""Where the sun reaches a ship. Cast once, so shadows do not sway with the deck."""

from typing import NamedTuple

import numpy as np
from numba import njit

from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.model import Ship

CELLS = 1200  # along the ship
LIFT = 1.5  # cells by which to leave a surface before asking, so that it does not shade itself


class Shadows(NamedTuple):
    """How far sunlight travels before it meets the ship, on a grid that faces the sun."""

    sun: np.ndarray  # in the ship frame
    grid_from_ship: np.ndarray  # 3x4, to column, row and depth in cells
    depths: np.ndarray
    cell: float


NO_SHADOWS = Shadows(np.zeros(3), np.zeros((3, 4)), np.ones((2, 2), np.float32), 0.0)


def cast_shadows(ship: Ship, sun: np.ndarray) -> Shadows:
    cell = ship.length / CELLS
    axes = Pose.looking_at(sun, np.zeros(3)).rotation
    corners = ship.mesh.vertices @ axes.T / cell
    low = corners.min(axis=0) - 3
    columns, rows = np.ptp(corners, axis=0)[:2].astype(int) + 7
    starts = (np.indices((rows, columns))[::-1].reshape(2, -1).T @ axes[:2] + low @ axes) * cell
    depths = ship.rays.cast(starts, np.broadcast_to(axes[2], starts.shape))[0].reshape(rows, columns)
    grid_from_ship = np.ascontiguousarray(np.column_stack([axes / cell, -low]))
    return Shadows(sun, grid_from_ship, (np.minimum(depths, 1e9) / cell).astype(np.float32), cell)


@njit(fastmath=True, inline="always")
def sunlit(grid: np.ndarray, depths: np.ndarray, x: float, y: float, z: float) -> float:
    """The weighted share of the four nearest sun rays that reach the point."""
    u = min(max(grid[0, 0] * x + grid[0, 1] * y + grid[0, 2] * z + grid[0, 3], 0.0), depths.shape[1] - 2.0)
    v = min(max(grid[1, 0] * x + grid[1, 1] * y + grid[1, 2] * z + grid[1, 3], 0.0), depths.shape[0] - 2.0)
    depth = grid[2, 0] * x + grid[2, 1] * y + grid[2, 2] * z + grid[2, 3]
    left, top, one = np.uint32(u), np.uint32(v), np.uint32(1)
    a, b = u - left, v - top
    upper = (1 - a) * (depths[top, left] > depth) + a * (depths[top, left + one] > depth)
    lower = (1 - a) * (depths[top + one, left] > depth) + a * (depths[top + one, left + one] > depth)
    return upper + b * (lower - upper)
