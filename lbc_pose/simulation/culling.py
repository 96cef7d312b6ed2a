"""Which tiles of a band of rows a triangle can reach.

Close to the deck, hundreds of triangles have a corner behind the camera, and so no bounds in the image.
"""

import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.geometry.vectors import Vector, cross, dot, norm, plus, scaled, vector_at
from lbc_pose.simulation.sightlines import Sightlines, ray_of

RADIUS, LONGEST, MARGIN = 3, 4, 5  # rows of `bundles` after the middle ray's x, y and z; the last is scratch
BUNDLE_ROWS = 6


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def bundle_rays(lines: Sightlines, top: int, rows: int, bundles: np.ndarray) -> float:
    """For each tile, a ball that holds all its rays in these rows. Gives how far the eye strays in them."""
    rays, width, stray = lines.rays, 1 << lines.tile_bits, 0.0
    for tile in range(rays.shape[1]):
        middle, squared = ray_of(rays, top + rows // 2, tile, (tile + 0.5) * width - 0.5, 0.0), 0.0
        for row in range(top, top + rows):
            for corner in range(4):
                ray = ray_of(rays, row, tile, (tile + (corner & 1)) * width - 0.5, (corner >> 1) - 0.5)
                away = plus(ray, middle, -1.0)
                squared = max(squared, dot(away, away))
        bundles[0, tile], bundles[1, tile], bundles[2, tile] = middle
        bundles[RADIUS, tile] = 1.01 * np.sqrt(squared)
        bundles[LONGEST, tile] = norm(middle) + bundles[RADIUS, tile]
    for row in range(top, top + rows):
        stray = max(stray, norm(plus(vector_at(lines.eyes[row], 0), vector_at(lines.eyes[top], 0), -1.0)))
    return stray


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def tiles_reached(
    corners: np.ndarray, eye: Vector, stray: float, bundles: np.ndarray, first: int, last: int
) -> tuple[int, int]:
    """Narrows the tiles from `first` to `last` to those whose ball is outside no side of the triangle."""
    a, b = plus(vector_at(corners[0], 0), eye, -1.0), plus(vector_at(corners[1], 0), eye, -1.0)
    c = plus(vector_at(corners[2], 0), eye, -1.0)
    normal = cross(plus(b, a, -1.0), plus(c, a, -1.0))
    volume = dot(a, normal)
    if volume**2 <= stray**2 * dot(normal, normal):  # the eye may cross the triangle's plane
        return first, last
    margins = bundles[MARGIN]
    margins[:] = 0
    for start, stop in ((a, b), (b, c), (c, a)):
        inward = scaled(cross(start, stop), np.sign(volume))
        x, y, z = np.float32(inward[0]), np.float32(inward[1]), np.float32(inward[2])
        size, sway = np.float32(norm(inward)), np.float32(stray * norm(plus(stop, start, -1.0)))
        for tile in range(len(margins)):
            inside = x * bundles[0, tile] + y * bundles[1, tile] + z * bundles[2, tile]
            slack = size * bundles[RADIUS, tile] + sway * bundles[LONGEST, tile]
            margins[tile] = min(margins[tile], inside + slack)
    while first <= last and margins[first] < 0:
        first += 1
    while first < last and margins[last] < 0:
        last -= 1
    return first, last
