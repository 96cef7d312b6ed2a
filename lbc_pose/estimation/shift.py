"""Finds how far the ship has jumped across the image since it was predicted."""

import numpy as np
from numba import njit

from lbc_pose.estimation.lines import NORMAL_U, NORMAL_V, U, V
from lbc_pose.perception.pixels import sample_brightness

REACH = 8  # cells each way
SPAN = 2 * REACH
MAX_CELLS = 96


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
def find_shift(image: np.ndarray, lines: np.ndarray, cell: float) -> tuple[float, float]:
    """The shift, in pixels, at which a coarse image's gradients line up best with the model's normals.

    Only directions count, not sign or strength, so paint and light do not matter.
    """
    height, width = image.shape[:2]
    inside = np.flatnonzero(
        (lines[:, U] >= 0) & (lines[:, U] < width) & (lines[:, V] >= 0) & (lines[:, V] < height)
    )
    if not len(inside):
        return 0.0, 0.0
    us, vs = lines[:, U][inside], lines[:, V][inside]
    left, top = us.min(), vs.min()
    cell = max(cell, (us.max() - left) / MAX_CELLS, (vs.max() - top) / MAX_CELLS)
    rows, columns = int((vs.max() - top) / cell) + SPAN + 2, int((us.max() - left) / cell) + SPAN + 2
    patch = np.empty((rows + 1, columns + 1), np.float32)
    sample_brightness(image, left - (REACH + 0.5) * cell, top - (REACH + 0.5) * cell, cell, 2, patch)

    # Gradients as doubled angles, which makes opposite ones equal.
    cosines, sines, powers = np.empty((3, rows, columns), np.float32)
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
    for i in inside:
        nu, nv = lines[i, NORMAL_U], lines[i, NORMAL_V]
        a, b = np.float32(nu * nu - nv * nv), np.float32(2 * nu * nv)
        x0, y0 = np.uint64((lines[i, U] - left) / cell + 0.5), np.uint64((lines[i, V] - top) / cell + 0.5)
        for dy in range(np.uint64(SPAN)):
            for dx in range(np.uint64(SPAN)):
                votes[dy, dx] += a * cosines[y0 + dy, x0 + dx] + b * sines[y0 + dy, x0 + dx]
    row, column = divmod(np.argmax(votes[1:-1, 1:-1]), SPAN - 2)
    across, down = _summit(votes[row + 1, column : column + 3]), _summit(votes[row : row + 3, column + 1])
    return (column + 1 + across - REACH) * cell, (row + 1 + down - REACH) * cell


@njit(cache=True, inline="always")
def _summit(three: np.ndarray) -> float:
    bend = max(2 * three[1] - three[0] - three[2], 1e-6)
    return min(max(0.5 * (three[2] - three[0]) / bend, -0.5), 0.5)
