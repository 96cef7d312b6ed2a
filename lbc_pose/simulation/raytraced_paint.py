"""The second renderer's ship surface: camouflage, rust, worn markings, shadows and gloss. Linear light."""

from typing import NamedTuple

import numpy as np
from numba import njit

from lbc_pose.compiled import compiled
from lbc_pose.ship.mesh import Mesh
from lbc_pose.simulation.raytraced_sea import Daylight

RUST = (0.015, 0.04, 0.11)
GRAIN = 64


class Livery(NamedTuple):
    albedo: np.ndarray  # (faces, 3) BGR
    grain: np.ndarray  # a tile of values from 0 to 1
    band_direction: np.ndarray  # camouflage bands are one unit apart along it
    band_contrast: float
    wear: float
    gloss: float
    unit: float  # a hundredth of the ship's length

    @staticmethod
    def draw(rng: np.random.Generator, mesh: Mesh, length: float) -> "Livery":
        """Decks and walls get their own tint and brightness; the markings stay where the mesh has them."""
        wall, deck = rng.uniform(0.55, 1.3, (2, 1)) * rng.uniform(0.8, 1.2, (2, 3))
        level = np.abs(mesh.normals[:, 2:]) > 0.9
        albedo = np.minimum((mesh.colours[:, ::-1] / 255.0) ** 2.2 * np.where(level, deck, wall), 0.85)
        bands = rng.uniform(0.5, 1, 3) * rng.choice([-1, 1], 3) * (6, 12, 12) / length
        contrast, wear, gloss = rng.uniform([0, 0.3, 0.1], [0.45, 0.8, 0.6])
        return Livery(albedo, rng.random((GRAIN, GRAIN)), bands, contrast, wear, gloss, length / 100)


class Shadows(NamedTuple):
    """How far sunlight travels before it meets the ship, on a grid that faces the sun."""

    sun: np.ndarray  # in the ship frame
    grid_from_ship: np.ndarray  # 3x4, to column, row and depth in cells
    depths: np.ndarray
    cell: float


class View(NamedTuple):
    """In the ship frame."""

    eye: np.ndarray
    ray_from_pixel: np.ndarray
    sea_plane: np.ndarray  # the height above the calm sea is its dot product with (x, y, z, 1)
    time: float


@compiled(fastmath=True, error_model="numpy")
def shade(
    image: np.ndarray,
    pixels: np.ndarray,
    offsets: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    view: View,
    livery: Livery,
    shadows: Shadows,
    day: Daylight,
) -> None:
    """Blend into each of the (n, 2) `pixels` the (n, samples) `faces` seen at `offsets` from its centre."""
    eye, ray, sea, sun = view.eye, view.ray_from_pixel, view.sea_plane, shadows.sun
    grain, bands, albedo, per_unit = livery.grain, livery.band_direction, livery.albedo, 1 / livery.unit
    grid, depths, lift = shadows.grid_from_ship, shadows.depths, 1.5 * shadows.cell
    sunlight, zenith, horizon = day.sun, day.zenith, day.horizon
    colour, total = np.empty(3), np.empty(3)
    for i in range(len(pixels)):
        column, row = pixels[i, 0], pixels[i, 1]
        total[0] = total[1] = total[2] = 0.0
        shaded, dry, covered = -1, 0.0, 0.0
        for sample in range(len(offsets)):
            face = faces[i, sample]
            if face < 0:
                continue
            if face != shaded:
                shaded = face
                u, v = column + offsets[sample, 0], row + offsets[sample, 1]
                dx = ray[0, 0] * u + ray[0, 1] * v + ray[0, 2]
                dy = ray[1, 0] * u + ray[1, 1] * v + ray[1, 2]
                dz = ray[2, 0] * u + ray[2, 1] * v + ray[2, 2]
                nx, ny, nz = planes[face, 0], planes[face, 1], planes[face, 2]
                facing = nx * dx + ny * dy + nz * dz
                depth = min(abs((planes[face, 3] - nx * eye[0] - ny * eye[1] - nz * eye[2]) / facing), 1e6)
                x, y, z = eye[0] + depth * dx, eye[1] + depth * dy, eye[2] + depth * dz
                if facing > 0:
                    nx, ny, nz, facing = -nx, -ny, -nz, -facing

                height = (sea[0] * x + sea[1] * y + sea[2] * z + sea[3]) * per_unit
                if height < 1.5:
                    height += (
                        0.7 * _noise(grain, (x + y) * per_unit * 0.2 + view.time, 0.4 * view.time) - 0.35
                    )
                dry = min(max(height * 8 + 0.5, 0.0), 1.0)
                if abs(nz) > 0.9:  # tyre marks run fore and aft
                    dirt, rust = _noise(grain, 0.15 * x * per_unit, 2.5 * y * per_unit), 0.0
                    tone = 1 + livery.wear * (0.4 - dirt)
                else:  # rust runs down
                    dirt = _noise(grain, 2 * (y + 0.4 * x) * per_unit, 0.3 * z * per_unit)
                    rust = livery.wear * max(2.5 * dirt - 1.5, 0.0)
                    band = abs((bands[0] * x + bands[1] * y + bands[2] * z) % 1 - 0.5)
                    tone = 1 - livery.band_contrast * min(max(40 * band - 9.5, 0.0), 1.0)
                    tone *= min(max(6 * height - 3.5, 0.2), 1.0)  # the dark band above the waterline

                direct = nx * sun[0] + ny * sun[1] + nz * sun[2]
                highlight = 0.0
                if direct > 0:
                    lit = _sunlit(grid, depths, x + lift * nx, y + lift * ny, z + lift * nz)
                    mirrored = dx * sun[0] + dy * sun[1] + dz * sun[2] - 2 * facing * direct
                    highlight = lit * max(mirrored / np.sqrt(dx * dx + dy * dy + dz * dz), 0.0) ** 24
                    direct *= lit
                sheen = 0.15 * livery.gloss * max(1 + facing, 0.0) ** 5
                skyward = 0.5 + 0.5 * (nx * sea[0] + ny * sea[1] + nz * sea[2])
                clear = 1 / (1 + 0.125 * depth * day.extinction) ** 8
                for c in range(3):
                    paint = albedo[face, c] * tone * (1 - rust) + RUST[c] * rust
                    light = max(direct, 0.0) * sunlight[c] + skyward * (zenith[c] + horizon[c]) * 0.6 + 0.04
                    radiance = (
                        paint * light + sheen * horizon[c] + 0.4 * livery.gloss * highlight * sunlight[c]
                    )
                    colour[c] = dry * (horizon[c] + clear * (radiance - horizon[c]))
            covered += dry
            for c in range(3):
                total[c] += colour[c]
        for c in range(3):
            image[row, column, c] += (total[c] - covered * image[row, column, c]) / len(offsets)


@njit(fastmath=True, inline="always")
def _noise(grain: np.ndarray, u: float, v: float) -> float:
    """Value noise with smoothstep blending."""
    total, i, j = 0.0, int(np.floor(u)), int(np.floor(v))
    for di in range(2):
        for dj in range(2):
            a, b = 1 - abs(u - i - di), 1 - abs(v - j - dj)
            weight = a * a * (3 - 2 * a) * b * b * (3 - 2 * b)
            total += weight * grain[np.uint64((i + di) & (GRAIN - 1)), np.uint64((j + dj) & (GRAIN - 1))]
    return total


@njit(fastmath=True, inline="always")
def _sunlit(grid: np.ndarray, depths: np.ndarray, x: float, y: float, z: float) -> float:
    """The weighted share of the four nearest sun rays that reach the point."""
    u = min(max(grid[0, 0] * x + grid[0, 1] * y + grid[0, 2] * z + grid[0, 3], 0.0), depths.shape[1] - 2.0)
    v = min(max(grid[1, 0] * x + grid[1, 1] * y + grid[1, 2] * z + grid[1, 3], 0.0), depths.shape[0] - 2.0)
    depth = grid[2, 0] * x + grid[2, 1] * y + grid[2, 2] * z + grid[2, 3]
    share = 0.0
    for row in (int(v), int(v) + 1):
        for column in (int(u), int(u) + 1):
            if depths[row, column] > depth:
                share += (1 - abs(u - column)) * (1 - abs(v - row))
    return share
