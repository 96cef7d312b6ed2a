"""The second renderer's ship surface: camouflage, rust, worn markings, shadows and gloss. Linear light."""

from typing import NamedTuple

import numpy as np
from numba import njit

from lbc_pose.compiled import compiled
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.deck_texture import SMOOTH, deck_tone
from lbc_pose.simulation.lighting import Lighting, floodlit_radius
from lbc_pose.simulation.raytraced_sea import Daylight
from lbc_pose.simulation.shadows import LIFT, Shadows, sunlit
from lbc_pose.simulation.sightlines import Sightlines, ray_of
from lbc_pose.simulation.silhouette import Silhouette, unshaded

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
    boot_top: float = 0.2  # the tone of the dark band above the waterline
    wet: float = 0.0
    lamp_reach: float = 0.0  # of the floodlights, if they are on
    deck: np.ndarray = SMOOTH  # from `deck_texture`

    @staticmethod
    def draw(rng: np.random.Generator, ship: Ship, lighting: Lighting) -> "Livery":
        """Decks and walls get their own tint and brightness; the markings stay where the mesh has them."""
        mesh, length = ship.mesh, ship.length
        wall, deck = rng.uniform(0.55, 1.3, (2, 1)) * rng.uniform(0.8, 1.2, (2, 3))
        level = np.abs(mesh.normals[:, 2:]) > 0.9
        albedo = np.minimum((mesh.colours[:, ::-1] / 255.0) ** 2.2 * np.where(level, deck, wall), 0.85)
        bands = rng.uniform(0.5, 1, 3) * rng.choice([-1, 1], 3) * (6, 12, 12) / length
        contrast, wear, gloss = rng.uniform([0, 0.3, 0.1], [0.45, 0.8, 0.6])
        livery = Livery(albedo, rng.random((GRAIN, GRAIN)), bands, contrast, wear, gloss, length / 100)
        if lighting is Lighting.BACKLIT:
            return livery._replace(albedo=albedo * np.where(level, 0.7, 0.2))
        if lighting is Lighting.WET:
            return livery._replace(albedo=0.7 * albedo, gloss=1.0, wet=1.0)
        if lighting is Lighting.NIGHT:
            return livery._replace(lamp_reach=floodlit_radius(length))
        if lighting is Lighting.THERMAL:
            warmth = np.where(level, deck.mean(), np.full(3, wall.mean())) * 0.5
            return livery._replace(albedo=warmth, band_contrast=0.0, wear=0.0, boot_top=1.0)
        return livery


class View(NamedTuple):
    """Of a patch of the image, in the ship frame."""

    lines: Sightlines
    left: int
    top: int
    sea_plane: np.ndarray  # the height above the calm sea is its dot product with (x, y, z, 1)
    time: float
    aircraft: Silhouette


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
    eyes, rays, sea, sun = view.lines.eyes, view.lines.rays, view.sea_plane, shadows.sun
    grain, bands, albedo, per_unit = livery.grain, livery.band_direction, livery.albedo, 1 / livery.unit
    grid, depths, lift = shadows.grid_from_ship, shadows.depths, LIFT * shadows.cell
    sunlight, zenith, horizon = day.sun, day.zenith, day.horizon
    deck, (silhouette_grid, silhouette) = livery.deck, view.aircraft
    colour, total = np.empty(3), np.empty(3)
    for i in range(len(pixels)):
        column, row = pixels[i, 0], pixels[i, 1]
        u, v = np.uint32(view.left + column), np.uint32(view.top + row)
        eye, tile = (eyes[v, 0], eyes[v, 1], eyes[v, 2]), np.uint32(u >> view.lines.tile_bits)
        total[0] = total[1] = total[2] = 0.0
        shaded, dry, covered = -1, 0.0, 0.0
        for sample in range(len(offsets)):
            face = faces[i, sample]
            if face < 0:
                continue
            if face != shaded:
                shaded = face
                dx, dy, dz = ray_of(rays, v, tile, u + offsets[sample, 0], offsets[sample, 1])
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
                    if len(deck):
                        # Squared, to linear light.
                        tone *= deck_tone(deck, rays, v, tile, (dx, dy, dz), depth, x, y) ** 2
                else:  # rust runs down
                    dirt = _noise(grain, 2 * (y + 0.4 * x) * per_unit, 0.3 * z * per_unit)
                    rust = livery.wear * max(2.5 * dirt - 1.5, 0.0)
                    band = abs((bands[0] * x + bands[1] * y + bands[2] * z) % 1 - 0.5)
                    tone = 1 - livery.band_contrast * min(max(40 * band - 9.5, 0.0), 1.0)
                    tone *= min(max(6 * height - 3.5, livery.boot_top), 1.0)

                direct = nx * sun[0] + ny * sun[1] + nz * sun[2]
                highlight = 0.0
                if direct > 0:
                    lit = sunlit(grid, depths, x + lift * nx, y + lift * ny, z + lift * nz)
                    if len(silhouette):
                        lit *= unshaded(silhouette_grid, silhouette, x, y, z)
                    mirrored = dx * sun[0] + dy * sun[1] + dz * sun[2] - 2 * facing * direct
                    highlight = lit * max(mirrored / np.sqrt(dx * dx + dy * dy + dz * dz), 0.0) ** 24
                    direct *= lit
                sheen = 0.15 * livery.gloss * max(1 + facing, 0.0) ** 5
                if livery.wet and nz > 0.9:
                    puddle = min(max(5 * _noise(grain, 0.3 * x * per_unit, 0.6 * y * per_unit) - 2, 0.1), 1.0)
                    sheen += livery.wet * puddle * max(1 + facing, 0.0) ** 3
                    highlight *= 1 + 3 * puddle
                fill = day.fill
                if livery.lamp_reach:
                    fill += _floodlight(livery.lamp_reach, x, y, z, nx, ny, nz)
                skyward = 0.5 + 0.5 * (nx * sea[0] + ny * sea[1] + nz * sea[2])
                clear = 1 / (1 + 0.125 * depth * day.extinction) ** 8
                for c in range(3):
                    paint = albedo[face, c] * tone * (1 - rust) + RUST[c] * rust
                    light = max(direct, 0.0) * sunlight[c] + skyward * (zenith[c] + horizon[c]) * 0.6 + fill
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
    i, j = int(np.floor(u)), int(np.floor(v))
    a, b = u - i, v - j
    a, b = a * a * (3 - 2 * a), b * b * (3 - 2 * b)
    low, high = np.uint64(i & (GRAIN - 1)), np.uint64((i + 1) & (GRAIN - 1))
    left, right = np.uint64(j & (GRAIN - 1)), np.uint64((j + 1) & (GRAIN - 1))
    near = grain[low, left] + b * (grain[low, right] - grain[low, left])
    far = grain[high, left] + b * (grain[high, right] - grain[high, left])
    return near + a * (far - near)


@njit(fastmath=True, inline="always")
def _floodlight(reach: float, x: float, y: float, z: float, nx: float, ny: float, nz: float) -> float:
    """From three lamps above the centreline, which leave the hull's sides dark."""
    light = 0.0
    for lamp in range(-1, 2):
        dx, dy, dz = lamp - x / reach, -y / reach, 0.6 - z / reach
        squared = dx * dx + dy * dy + dz * dz + 0.05
        light += max(nx * dx + ny * dy + nz * dz, 0.0) / (squared * np.sqrt(squared))
    return 0.3 * light
