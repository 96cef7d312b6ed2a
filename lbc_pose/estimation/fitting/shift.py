"""Finds how far the ship has jumped across the image since it was predicted."""

import math

import numpy as np
from numba import float64

from lbc_pose.compiled import helper, kernel_for
from lbc_pose.estimation.fitting.lines import NORMAL_U, NORMAL_V, U, V
from lbc_pose.perception.pixels import IMAGE_TYPES, sample_brightness

REACH = 8  # cells each way
SPAN = 2 * REACH
MAX_CELLS = 96


@helper
def _summit(before: float, middle: float, after: float) -> float:
    return min(max(0.5 * (after - before) / max(2 * middle - before - after, 1e-6), -0.5), 0.5)


@kernel_for([(image, float64[:, ::1], float64) for image in IMAGE_TYPES])
def find_shift(image: np.ndarray, lines: np.ndarray, cell: float) -> tuple[float, float]:
    """The shift, in pixels, at which a coarse image's gradients line up best with the model's normals.

    Only directions count, not sign or strength, so paint and light do not matter.
    """
    height, width = image.shape[:2]
    inside = np.zeros(len(lines), np.bool_)
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for i in range(len(lines)):
        u, v = lines[i, U], lines[i, V]
        if 0 <= u < width and 0 <= v < height:
            inside[i] = True
            left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    if left > right:
        return 0.0, 0.0
    cell = max(cell, (right - left) / MAX_CELLS, (bottom - top) / MAX_CELLS)
    rows, columns = int((bottom - top) / cell) + SPAN + 2, int((right - left) / cell) + SPAN + 2
    patch = np.zeros((rows + 1, columns + 1), np.float32)
    sample_brightness(image, left - (REACH + 0.5) * cell, top - (REACH + 0.5) * cell, cell, 2, patch)

    # Gradients as doubled angles, which makes opposite ones equal.
    cosines, sines, powers = np.zeros((3, rows, columns), np.float32)
    typical = np.float32(0)
    for y in range(rows):
        upper, lower, cosine, sine, power = patch[y], patch[y + 1], cosines[y], sines[y], powers[y]
        for x in range(columns):
            falling, rising = lower[x + 1] - upper[x], upper[x + 1] - lower[x]
            gx, gy = falling + rising, falling - rising
            cosine[x], sine[x], power[x] = gx * gx - gy * gy, np.float32(2) * gx * gy, gx * gx + gy * gy
            typical += abs(gx) + abs(gy)
    floor = np.float32((typical / (rows * columns)) ** 2 + 1e-6)
    for y in range(rows):
        cosine, sine, power = cosines[y], sines[y], powers[y]
        for x in range(columns):
            scale = np.float32(1) / (power[x] + floor)
            cosine[x] *= scale
            sine[x] *= scale

    votes = np.zeros((SPAN, SPAN), np.float32)
    for i in range(len(lines)):
        if not inside[i]:
            continue
        nu, nv = lines[i, NORMAL_U], lines[i, NORMAL_V]
        a, b = np.float32(nu * nu - nv * nv), np.float32(2 * nu * nv)
        x0, y0 = np.uint64((lines[i, U] - left) / cell + 0.5), np.uint64((lines[i, V] - top) / cell + 0.5)
        for dy in range(np.uint64(SPAN)):
            for dx in range(np.uint64(SPAN)):
                votes[dy, dx] += a * cosines[y0 + dy, x0 + dx] + b * sines[y0 + dy, x0 + dx]
    row, column = 1, 1
    for y in range(1, SPAN - 1):
        for x in range(1, SPAN - 1):
            if votes[y, x] > votes[row, column]:
                row, column = y, x
    across = _summit(votes[row, column - 1], votes[row, column], votes[row, column + 1])
    down = _summit(votes[row - 1, column], votes[row, column], votes[row + 1, column])
    return (column + across - REACH) * cell, (row + down - REACH) * cell
