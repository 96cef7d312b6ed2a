"""Which triangle each sample of each pixel sees."""

import numpy as np
from numba import njit

from lbc_pose.compiled import compiled
from lbc_pose.geometry.vectors import cross, dot, plus, scaled, vector_at
from lbc_pose.simulation.culling import bundle_rays, tiles_reached
from lbc_pose.simulation.sightlines import ACROSS, DOWN, START, Sightlines, pixel_of, seen_from

ROOK_STEPS = {3: 2, 5: 2, 8: 3}  # for each supported number of samples a pixel
BULGE = 0.2  # of a triangle's size: the most that a lens or a shutter can bend its sides
TILE_BULGE = 0.25  # pixels, likewise, for the lens and a side one tile long
SHORTEST_TILE = 4  # pixels; every tile is a multiple of it
ROUNDING = 1e-4  # of a nearness; far more than single precision loses


def sample_offsets(samples: int) -> np.ndarray:
    """Every sample has its own row and column, so that level and upright edges get all the grey levels."""
    index = np.arange(samples)
    return (np.stack([index, index * ROOK_STEPS[samples] % samples], axis=1) + 0.5) / samples - 0.5


@compiled(error_model="numpy")
def faces_in_view(
    vertices: np.ndarray, faces: np.ndarray, lines: Sightlines, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Their numbers, and the left, top, right and bottom of the pixels that each can touch."""
    height, reach = len(lines.eyes), lines.reach
    pixels, outside = np.full((len(vertices), 2), np.nan), np.empty(len(vertices), np.int64)
    for i in range(len(vertices)):
        point, beyond = vector_at(vertices[i], 0), 15  # a bit for each side of the field
        for row in range(0, height, max(height - 1, 1) if lines.rolling else height):
            x, y, z = seen_from(lines, row, point)
            beyond &= (
                (x < reach[0] * z) + 2 * (y < reach[1] * z) + 4 * (x > reach[2] * z) + 8 * (y > reach[3] * z)
            )
        outside[i] = beyond
        if lines.straight or not beyond:  # a lens model means nothing far outside its image
            pixels[i, 0], pixels[i, 1] = pixel_of(lines, point)
    drawn, bounds, count = np.empty(len(faces), np.int64), np.empty((len(faces), 4), np.int64), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if outside[a] & outside[b] & outside[c]:
            continue
        left, top, right, bottom = 0.0, 0.0, float(width), float(height)
        if not np.isnan(pixels[a, 0] + pixels[b, 0] + pixels[c, 0]):
            us, vs = (pixels[a, 0], pixels[b, 0], pixels[c, 0]), (pixels[a, 1], pixels[b, 1], pixels[c, 1])
            left, top, right, bottom = min(us), min(vs), max(us), max(vs)
        if not lines.straight:
            size = max(right - left, bottom - top)
            bulge = min(BULGE * size, TILE_BULGE * (size / (1 << lines.tile_bits)) ** 2) + 0.1
            bulge += BULGE * (bottom - top + 1) * lines.rolling
            left, top, right, bottom = left - bulge, top - bulge, right + bulge, bottom + bulge
        if right < -0.5 or bottom < -0.5 or left > width - 0.5 or top > height - 0.5:
            continue
        bounds[count, 0], bounds[count, 1] = int(max(left + 0.5, 0)), int(max(top + 0.5, 0))
        bounds[count, 2] = int(min(right + 0.5, width - 1))
        bounds[count, 3] = int(min(bottom + 0.5, height - 1))
        drawn[count] = face
        count += 1
    return drawn[:count], bounds[:count]


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def rasterise(
    corners: np.ndarray,
    bounds: np.ndarray,
    lines: Sightlines,
    offsets: np.ndarray,
    top: int,
    nearness: np.ndarray,
    owner: np.ndarray,
    bundles: np.ndarray,
    extremes: np.ndarray,
) -> None:
    """Into cleared (rows, samples, columns) buffers for the rows from `top` on.

    `bundles` is scratch. So is `extremes`, (rows, tiles, 2): bounds on the nearness that each tile holds.

    With homogeneous edge functions (Olano and Greer 1997): all positive inside, summing to 1 / depth.
    """
    rays, eyes, bits = lines.rays, lines.eyes, lines.tile_bits
    extremes[:] = 0
    stray = bundle_rays(lines, top, len(owner), bundles)
    for i in range(len(corners)):
        if bounds[i, 3] < top or bounds[i, 1] >= top + len(owner):
            continue
        first, last = bounds[i, 0] >> bits, bounds[i, 2] >> bits
        if last > first + 1:
            first, last = tiles_reached(corners[i], vector_at(eyes[top], 0), stray, bundles, first, last)
        if first > last:
            continue
        for row in range(max(bounds[i, 1], top), min(bounds[i, 3] + 1, top + len(owner))):
            eye = vector_at(eyes[row], 0)
            a, b = plus(vector_at(corners[i, 0], 0), eye, -1.0), plus(vector_at(corners[i, 1], 0), eye, -1.0)
            c = plus(vector_at(corners[i, 2], 0), eye, -1.0)
            volume = dot(a, cross(b, c))
            if volume == 0:
                continue
            per_volume = 1 / volume
            one, two = scaled(cross(a, b), per_volume), scaled(cross(b, c), per_volume)
            three = scaled(cross(c, a), per_volume)
            for tile in range(first, last + 1):
                left, right = max(bounds[i, 0], tile << bits), min(bounds[i, 2], ((tile + 1) << bits) - 1)
                ray = rays[row, tile]
                start, across, down = (
                    vector_at(ray[START], 0),
                    vector_at(ray[ACROSS], 0),
                    vector_at(ray[DOWN], 0),
                )
                values = dot(one, start), dot(two, start), dot(three, start)
                slopes = dot(one, across), dot(two, across), dot(three, across)
                drops = dot(one, down), dot(two, down), dot(three, down)
                missed, covered = False, right - left + 1 == 1 << bits
                for side in range(3):
                    least, most = _range_of(values[side], slopes[side], drops[side], left, right)
                    missed, covered = missed | (most < 0), covered & (least > 0)
                least, most = _range_of(sum(values), sum(slopes), sum(drops), left, right)
                least, most, line = least * (1 - ROUNDING), most * (1 + ROUNDING), row - top
                if missed or most < extremes[line, tile, 0]:
                    continue
                if covered and least > extremes[line, tile, 1]:
                    _overwrite(values, slopes, drops, left, right, offsets, i, nearness[line], owner[line])
                else:
                    _fill(values, slopes, drops, left, right, offsets, i, nearness[line], owner[line])
                extremes[line, tile, 0] = max(extremes[line, tile, 0], least * covered)
                extremes[line, tile, 1] = max(extremes[line, tile, 1], most)


@njit(fastmath=True, inline="always")
def _range_of(value: float, slope: float, drop: float, left: int, right: int) -> tuple[float, float]:
    """Of a linear function over some pixels of a row."""
    middle, reach = value + slope * (left + right) / 2, (abs(slope) * (right - left + 1) + abs(drop)) / 2
    return middle - reach, middle + reach


@njit(fastmath=True, error_model="numpy", inline="always")
def _overwrite(
    values: tuple[float, ...],
    slopes: tuple[float, ...],
    drops: tuple[float, ...],
    left: int,
    right: int,
    offsets: np.ndarray,
    face: int,
    nearness: np.ndarray,
    owner: np.ndarray,
) -> None:
    """`_fill` for a face that covers the tile and is nearer than all in it."""
    slope = sum(slopes)
    for sample in range(len(offsets)):
        base = sum(values) + slope * offsets[sample, 0] + sum(drops) * offsets[sample, 1]
        near, rise = np.float32(base + slope * left), np.float32(slope)
        for start in range(0, right + 1 - left, SHORTEST_TILE):  # a fixed length becomes one instruction
            nearest, owners = nearness[sample, left + start :], owner[sample, left + start :]
            for step in range(SHORTEST_TILE):
                nearest[step] = near + rise * np.float32(np.int32(start + step))
            for step in range(SHORTEST_TILE):
                owners[step] = face


@njit(fastmath=True, error_model="numpy", inline="always")
def _fill(
    values: tuple[float, ...],
    slopes: tuple[float, ...],
    drops: tuple[float, ...],
    left: int,
    right: int,
    offsets: np.ndarray,
    face: int,
    nearness: np.ndarray,
    owner: np.ndarray,
) -> None:
    slope = slopes[0] + slopes[1] + slopes[2]
    runs = -1 / (slopes[0] or 1e-30), -1 / (slopes[1] or 1e-30), -1 / (slopes[2] or 1e-30)
    for sample in range(len(offsets)):
        first, last, base = float(left), float(right), 0.0
        for side in range(3):
            value = values[side] + slopes[side] * offsets[sample, 0] + drops[side] * offsets[sample, 1]
            base += value
            crossing = value * runs[side]
            first = max(first, crossing) if runs[side] < 0 else first
            last = last if runs[side] < 0 else min(last, crossing)
        if first > last:
            continue
        begin = np.uint32(np.ceil(first))
        near, rise = np.float32(base + slope * begin), np.float32(slope)
        nearest, owners = nearness[sample, begin:], owner[sample, begin:]
        for step in range(np.int32(last) + 1 - np.int32(begin)):
            here = near + rise * np.float32(np.int32(step))
            if here > nearest[np.uint64(step)]:
                nearest[np.uint64(step)], owners[np.uint64(step)] = here, face
