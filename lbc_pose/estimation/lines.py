"""Correspondence lines: where a view's points fall in the image, and the residual rows made from matches."""

import numpy as np
from numba import njit

from lbc_pose.estimation.residuals import NORMAL, OFFSET, POINT, SIGMA
from lbc_pose.geometry.camera import FX, project_point, unproject_pixel
from lbc_pose.geometry.rotation import rotate
from lbc_pose.ship.views import POSITION, TANGENT

# Columns of a line: its pixel (NaN if there is none), the edge's unit normal there, and the point's depth.
U, V, NORMAL_U, NORMAL_V, DEPTH, LINE_SIZE = range(6)


@njit(cache=True, error_model="numpy")
def project_lines(
    points: np.ndarray, lens: np.ndarray, rotation: np.ndarray, translation: np.ndarray
) -> np.ndarray:
    lines = np.empty((len(points), LINE_SIZE))
    for i in range(len(points)):
        x, y, z = rotate(rotation, points[i, POSITION], points[i, POSITION + 1], points[i, POSITION + 2])
        x, y, z = x + translation[0], y + translation[1], z + translation[2]
        tx, ty, tz = rotate(rotation, points[i, TANGENT], points[i, TANGENT + 1], points[i, TANGENT + 2])
        u, v = project_point(lens, x, y, z)
        next_u, next_v = project_point(lens, x + 1e-5 * z * tx, y + 1e-5 * z * ty, z + 1e-5 * z * tz)
        length = np.sqrt((next_u - u) ** 2 + (next_v - v) ** 2)
        lines[i, U], lines[i, V], lines[i, DEPTH] = u if length > 0 else np.nan, v, z
        lines[i, NORMAL_U], lines[i, NORMAL_V] = (next_v - v) / length, (u - next_u) / length
    return lines


@njit(cache=True, inline="always", error_model="numpy")
def write_row(
    rows: np.ndarray,
    i: int,
    points: np.ndarray,
    lines: np.ndarray,
    lens: np.ndarray,
    u: float,
    v: float,
    sigma: float,
) -> None:
    """Say that point `i` lies on an edge through pixel (u, v)."""
    x, y = unproject_pixel(lens, u, v)
    next_x, next_y = unproject_pixel(lens, u - lines[i, NORMAL_V], v + lines[i, NORMAL_U])
    scale = lens[FX] / np.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)
    for axis in range(3):
        rows[i, POINT + axis] = points[i, POSITION + axis]
    rows[i, NORMAL], rows[i, NORMAL + 1] = (next_y - y) * scale, (x - next_x) * scale
    rows[i, OFFSET], rows[i, SIGMA] = rows[i, NORMAL] * x + rows[i, NORMAL + 1] * y, sigma
