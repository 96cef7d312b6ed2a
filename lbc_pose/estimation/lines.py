"""Correspondence lines: where a view's points fall in the image, and the residual rows made from matches."""

import math

import numpy as np

from lbc_pose.compiled import helper
from lbc_pose.estimation.residuals import NORMAL, OFFSET, POINT, SIGMA
from lbc_pose.geometry.camera import FX, project_point, unproject_pixel
from lbc_pose.geometry.pose import Rigid, placed
from lbc_pose.geometry.vectors import plus, put, turned, vector_at
from lbc_pose.ship.views import POSITION, TANGENT

# Columns of a line: its pixel (NaN if there is none) and the edge's unit normal there.
U, V, NORMAL_U, NORMAL_V, LINE_SIZE = range(5)


@helper
def project_lines(points: np.ndarray, lens: np.ndarray, pose: Rigid, lines: np.ndarray) -> None:
    """Fill `lines` from as many of the first points."""
    for i in range(len(lines)):
        point = placed(pose, vector_at(points[i], POSITION))
        tangent = turned(pose[0], vector_at(points[i], TANGENT))
        u, v = project_point(lens, point)
        next_u, next_v = project_point(lens, plus(point, tangent, 1e-5 * point[2]))
        length = math.sqrt((next_u - u) ** 2 + (next_v - v) ** 2)
        lines[i, U], lines[i, V] = u if length > 0 else math.nan, v
        lines[i, NORMAL_U], lines[i, NORMAL_V] = (next_v - v) / length, (u - next_u) / length


@helper
def write_row(
    row: np.ndarray, point: np.ndarray, line: np.ndarray, lens: np.ndarray, u: float, v: float, sigma: float
) -> None:
    """Say that a view's point lies on an edge through pixel (u, v)."""
    x, y = unproject_pixel(lens, u, v)
    next_x, next_y = unproject_pixel(lens, u - line[NORMAL_V], v + line[NORMAL_U])
    scale = lens[FX] / math.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)
    put(row, POINT, vector_at(point, POSITION))
    row[NORMAL], row[NORMAL + 1] = (next_y - y) * scale, (x - next_x) * scale
    row[OFFSET], row[SIGMA] = row[NORMAL] * x + row[NORMAL + 1] * y, sigma


@helper
def clear_row(row: np.ndarray) -> None:
    for column in range(SIGMA):
        row[column] = 0.0
    row[SIGMA] = math.inf
