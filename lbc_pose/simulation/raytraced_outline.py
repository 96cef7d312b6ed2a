"""Where a ship's edges fall in the image, so that the second renderer knows where to look closely."""

import numpy as np

from lbc_pose.compiled import compiled, helper
from lbc_pose.geometry.camera import FX
from lbc_pose.geometry.vectors import Vector, dot, plus, vector_at
from lbc_pose.simulation.sightlines import Sightlines, pixel_of, seen_from

NEAR = 0.05  # metres; nearer parts of an edge are cut off before it is projected
BURIED = 0.3  # metres behind a face, which is more than its plating bends
PIECE = 16.0  # pixels of an edge that count as straight


@compiled(error_model="numpy", _nrt=False)
def mark_edges(
    mask: np.ndarray,
    left: int,
    top: int,
    ends: np.ndarray,
    lines: Sightlines,
    faces: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Sets the pixels that the (n, 2, 3) edges cross, unless the face that a pixel sees hides them.

    The corner of `mask` and `faces` is at `left` and `top`.
    """
    middle = len(lines.eyes) // 2
    eye = vector_at(lines.eyes[middle], 0)
    for edge in range(len(ends)):
        start, stop = vector_at(ends[edge, 0], 0), vector_at(ends[edge, 1], 0)
        a, b = seen_from(lines, middle, start), seen_from(lines, middle, stop)
        first, last = _in_field(a, b, lines.reach)
        if first >= last:
            continue
        near, far = plus(a, plus(b, a, -1.0), first), plus(a, plus(b, a, -1.0), last)
        span = abs(far[0] / far[2] - near[0] / near[2]) + abs(far[1] / far[2] - near[1] / near[2])
        pieces = 1 + int(span * lines.lens[FX] / PIECE)
        u, v, point = np.nan, np.nan, start
        for piece in range(pieces + 1):
            share = piece * near[2] / (piece * near[2] + (pieces - piece) * far[2])  # even in the image
            from_u, from_v, before = u, v, point
            point = plus(start, plus(stop, start, -1.0), first + share * (last - first))
            u, v = pixel_of(lines, point)
            length = max(abs(u - from_u), abs(v - from_v))
            if not np.isnan(u + from_u) and length < 1e5:
                steps = int(2 * length) + 1  # finely enough to catch the pixels that are only grazed
                for step in range(steps + 1):
                    column = int(np.floor(from_u + (u - from_u) * step / steps + 0.5)) - left
                    row = int(np.floor(from_v + (v - from_v) * step / steps + 0.5)) - top
                    if 0 <= row < faces.shape[0] and 0 <= column < faces.shape[1]:
                        face = faces[row, column]
                        if face < 0 or not _hides(planes[face], eye, before, point):
                            mask[row, column] = 255


@helper
def _hides(plane: np.ndarray, eye: Vector, a: Vector, b: Vector) -> bool:
    normal = vector_at(plane, 0)
    side = np.sign(dot(normal, eye) - plane[3])
    return max(side * (dot(normal, a) - plane[3]), side * (dot(normal, b) - plane[3])) < -BURIED


@helper
def _in_field(a: Vector, b: Vector, reach: np.ndarray) -> tuple[float, float]:
    """The stretch of the way from `a` to `b`, in the camera's frame, that lies inside the field."""
    first, last = 0.0, 1.0
    at_a, at_b = _clearances(a, reach), _clearances(b, reach)
    for side in range(5):
        if at_a[side] < 0:
            first = max(first, at_a[side] / (at_a[side] - at_b[side]) if at_b[side] > 0 else 1.0)
        elif at_b[side] < 0:
            last = min(last, at_a[side] / (at_a[side] - at_b[side]))
    return first, last


@helper
def _clearances(point: Vector, reach: np.ndarray) -> tuple[float, ...]:
    x, y, z = point
    return z - NEAR, x - reach[0] * z, y - reach[1] * z, reach[2] * z - x, reach[3] * z - y
