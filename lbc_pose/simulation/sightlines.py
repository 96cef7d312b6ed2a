"""The ray of every pixel, through any lens and a rolling shutter.

Each row has its own camera pose, and is cut into tiles so short that the lens is linear within one.
The renderers draw along these rays, so no image is ever resampled.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from lbc_pose.compiled import compiled, helper
from lbc_pose.geometry.camera import KIND, PINHOLE, Camera, project_point
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import matrix_of_turn
from lbc_pose.geometry.vectors import (
    Vector,
    matrix_of,
    plus,
    product,
    put,
    put_block,
    turned,
    turned_back,
    vector_at,
)

LENS_TOLERANCE = 0.06  # pixels
WIDEST = 20.0  # on the plane z = 1
FIELD_MARGIN = 1.25
START, ACROSS, DOWN = range(3)


class Sweep(NamedTuple):
    """How the camera moves while its rows are read, in the world, from its pose at the frame's stamp."""

    turns: np.ndarray  # (n, 3) rotation vectors, evenly spaced from the first row to the last
    shifts: np.ndarray


STILL = Sweep(np.zeros((1, 3)), np.zeros((1, 3)))


class Sightlines(NamedTuple):
    """The ray of column u, a fraction v below a row's middle, is START + u ACROSS + v DOWN, at depth 1."""

    rays: np.ndarray  # (rows, tiles, 3, 3)
    tile_bits: int  # a tile is 2 to this power of columns wide
    eyes: np.ndarray  # (rows, 3)
    rotations: np.ndarray  # (rows, 3, 3) from the camera's frame
    lens: np.ndarray
    reach: np.ndarray  # left, top, right and bottom of a field safely wider than the image, at depth 1
    rolling: bool
    straight: bool  # whether straight lines stay straight


def sightlines(camera: Camera, camera_from_world: Pose, sweep: Sweep, world_from_frame: Pose) -> Sightlines:
    """In any frame."""
    table, tile_bits, reach = _lens_table(camera)
    rays, eyes = np.empty(table.shape), np.empty((camera.height, 3))
    rotations = np.empty((camera.height, 3, 3))
    frame_from_camera = (camera_from_world @ world_from_frame).inverse()
    turns, shifts = (rows @ world_from_frame.rotation for rows in sweep)
    _place(
        table, frame_from_camera.rotation, frame_from_camera.translation, turns, shifts, rays, eyes, rotations
    )
    rolling = len(turns) > 1
    straight = not rolling and table.shape[1] == 1
    return Sightlines(rays, tile_bits, eyes, rotations, camera.lens, reach, rolling, straight)


@lru_cache(maxsize=4)
def _lens_table(camera: Camera) -> tuple[np.ndarray, int, np.ndarray]:
    table, tile_bits = _pinhole_table(camera) if camera.lens[KIND] == PINHOLE else _tiled_table(camera)
    starts = table[:, 0, START, :2]
    stops = table[:, -1, START, :2] + camera.width * table[:, -1, ACROSS, :2]
    ends = np.concatenate([starts, stops])
    low, high = ends.min(axis=0), ends.max(axis=0)
    spare = (FIELD_MARGIN - 1) / 2 * (high - low) + 8 / camera.fx
    return table, tile_bits, np.append(low - spare, high + spare)


def _pinhole_table(camera: Camera) -> tuple[np.ndarray, int]:
    table = np.empty((camera.height, 1, 3, 3))
    table[:] = (-camera.cx / camera.fx, 0, 1), (1 / camera.fx, 0, 0), (0, 1 / camera.fy, 0)
    table[:, 0, START, 1] = (np.arange(camera.height) - camera.cy) / camera.fy
    return table, camera.width.bit_length()


def _tiled_table(camera: Camera) -> tuple[np.ndarray, int]:
    def rays_at(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(rows), len(columns), 2))
        pixels[..., 0], pixels[..., 1] = columns, rows[:, None]
        rays = camera.unproject(pixels.reshape(-1, 2)).reshape(len(rows), -1, 3)
        return np.fmax(np.fmin(rays, WIDEST), -WIDEST)

    for tile_bits in range(max((camera.width - 1).bit_length(), 2), 1, -1):
        borders = np.append(np.arange(0, camera.width, 1 << tile_bits), camera.width) - 0.5
        middles, widths = (borders[1:] + borders[:-1]) / 2, np.diff(borders)[:, None]
        probes = np.linspace(0, camera.height - 1, 3)
        ends = rays_at(borders, probes)
        # A quarter of the way along, since a bend that is odd about the middle does not show there.
        bends = rays_at(middles - widths[:, 0] / 4, probes) - (0.75 * ends[:, :-1] + 0.25 * ends[:, 1:])
        pixel = np.linalg.norm(np.diff(ends, axis=1) / widths, axis=2, keepdims=True)
        if (np.abs(bends) / 1.5 <= LENS_TOLERANCE * pixel).all():
            break
    rows = np.arange(camera.height)
    ends, centres = rays_at(borders, rows), rays_at(middles, rows)
    across = np.diff(ends, axis=1) / widths
    start = (2 * centres + ends[:, 1:] + ends[:, :-1]) / 4 - middles[:, None] * across
    down = np.diff(rays_at(middles, np.arange(camera.height + 1) - 0.5), axis=0)
    return np.stack([start, across, down], axis=2), tile_bits


@compiled()
def _place(
    table: np.ndarray,
    rotation: np.ndarray,
    eye: np.ndarray,
    turns: np.ndarray,
    shifts: np.ndarray,
    rays: np.ndarray,
    eyes: np.ndarray,
    rotations: np.ndarray,
) -> None:
    for row in range(len(table)):
        moment = round(row * (len(turns) - 1) / max(len(table) - 1, 1))
        now = product(matrix_of_turn(vector_at(turns[moment], 0)), matrix_of(rotation))
        put_block(rotations[row], 0, 0, now, 1.0)
        put(eyes[row], 0, plus(vector_at(eye, 0), vector_at(shifts[moment], 0), 1.0))
        for tile in range(table.shape[1]):
            for part in range(3):
                put(rays[row, tile, part], 0, turned(now, vector_at(table[row, tile, part], 0)))


@njit(fastmath=True, inline="always")
def ray_of(rays: np.ndarray, row: int | np.integer, tile: int | np.integer, u: float, v: float) -> Vector:
    return (
        rays[row, tile, START, 0] + u * rays[row, tile, ACROSS, 0] + v * rays[row, tile, DOWN, 0],
        rays[row, tile, START, 1] + u * rays[row, tile, ACROSS, 1] + v * rays[row, tile, DOWN, 1],
        rays[row, tile, START, 2] + u * rays[row, tile, ACROSS, 2] + v * rays[row, tile, DOWN, 2],
    )


@njit(fastmath=True)
def fill_row(rays: np.ndarray, tile_bits: int, row: int, directions: np.ndarray) -> None:
    """Into (3, columns) `directions`."""
    for tile in range(rays.shape[1]):
        for axis in range(3):
            start, across = rays[row, tile, START, axis], rays[row, tile, ACROSS, axis]
            for column in range(tile << tile_bits, min((tile + 1) << tile_bits, directions.shape[1])):
                directions[axis, np.uint64(column)] = start + column * across


@helper
def seen_from(lines: Sightlines, row: int, point: Vector) -> Vector:
    """The point in the camera's frame while that row is read."""
    return turned_back(matrix_of(lines.rotations[row]), plus(point, vector_at(lines.eyes[row], 0), -1.0))


@helper
def pixel_of(lines: Sightlines, point: Vector) -> tuple[float, float]:
    """Where a point shows, in the row that is being read when it is there. NaN behind the camera."""
    last = len(lines.eyes) - 1
    row, u, v = last // 2, np.nan, np.nan
    for _ in range(4 if lines.rolling else 1):
        u, v = project_point(lines.lens, seen_from(lines, row, point))
        if np.isnan(v):
            break
        row = int(min(max(v + 0.5, 0.0), last))
    return u, v
