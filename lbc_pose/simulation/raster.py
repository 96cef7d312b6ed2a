"""A multisampling rasteriser that draws a ship, cut by the waves, over an image."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.mesh import Mesh
from lbc_pose.simulation.backdrop import Weather
from lbc_pose.simulation.culling import BUNDLE_ROWS
from lbc_pose.simulation.deck_texture import SMOOTH, deck_tone
from lbc_pose.simulation.multisampling import faces_in_view, rasterise, sample_offsets
from lbc_pose.simulation.shadows import LIFT, NO_SHADOWS, Shadows, sunlit
from lbc_pose.simulation.sightlines import STILL, Sightlines, Sweep, ray_of, sightlines
from lbc_pose.simulation.silhouette import NO_SILHOUETTE, Silhouette, unshaded
from lbc_pose.simulation.texture import lookup

BAND_ROWS = 8  # drawn at a time, so that the sample buffers stay in the cache
# Columns of a lit face: its colour, the normal on the side that shows, and the light from sky and sun.
COLOUR, NORMAL, SKYLIGHT, SUNLIGHT = 0, 3, 6, 7
GLARE = 1.05


@dataclass(frozen=True, eq=False)
class Paint:
    colours: np.ndarray  # (faces, 3) BGR
    sun: np.ndarray  # in the world; its length is its strength
    ambient: float
    stains: float = 0.05
    patches: float = 0.0  # hard-edged, like shadows and camouflage
    texels_per_metre: float = 0.5
    wave_height: float = 0.5
    shadows: Shadows = NO_SHADOWS
    wet: float = 0.0  # how much of the glare a puddle mirrors
    floodlit: float = 0.0  # the radius of the pool of light around the spot; 0 lights the whole ship
    deck: np.ndarray = field(default_factory=lambda: SMOOTH)  # from `deck_texture`
    aircraft: Silhouette = NO_SILHOUETTE


class _Finish(NamedTuple):
    extinction: float
    offset: float
    stains: float
    patches: float
    texels_per_metre: float
    wave_height: float
    wet: float
    floodlit: float


def draw_ship(
    image: np.ndarray,
    camera: Camera,
    camera_from_world: Pose,
    world_from_ship: Pose,
    mesh: Mesh,
    paint: Paint,
    weather: Weather,
    samples: int = 8,
    sweep: Sweep = STILL,
) -> tuple[slice, slice]:
    """Returns the rows and columns that were touched."""
    lines = sightlines(camera, camera_from_world, sweep, world_from_ship)
    drawn, bounds = faces_in_view(mesh.vertices, mesh.faces, lines, camera.width)
    if not len(drawn):
        return slice(0, 0), slice(0, 0)
    corners, up = mesh.vertices.take(mesh.faces.take(drawn, axis=0), axis=0), world_from_ship.rotation[2]
    eye, sun = lines.eyes[camera.height // 2], paint.sun @ world_from_ship.rotation
    lit = _light(corners, mesh.normals, paint.colours, drawn, eye, up, sun, paint.ambient)
    left, top = bounds[:, :2].min(axis=0)
    right, bottom = bounds[:, 2:].max(axis=0) + 1
    surface = (
        paint.stains,
        paint.patches,
        paint.texels_per_metre,
        paint.wave_height,
        paint.wet,
        paint.floodlit,
    )
    _draw(
        image,
        (left, top, right, bottom),
        corners,
        bounds,
        lines,
        sample_offsets(samples),
        lit,
        np.append(up, world_from_ship.translation[2]),
        weather.texture,
        weather.haze,
        paint.shadows,
        (paint.deck, paint.aircraft),
        _Finish(*map(float, (weather.extinction, weather.offset, *surface))),
    )
    return slice(top, bottom), slice(left, right)


@compiled(fastmath=True)
def _light(
    corners: np.ndarray,
    normals: np.ndarray,
    colours: np.ndarray,
    drawn: np.ndarray,
    eye: np.ndarray,
    up: np.ndarray,
    sun: np.ndarray,
    ambient: float,
) -> np.ndarray:
    lit = np.empty((len(drawn), 8))
    for i, face in enumerate(drawn):
        facing, sunward, skyward = 0.0, 0.0, 0.0
        for axis in range(3):
            facing += normals[face, axis] * (eye[axis] - corners[i, 0, axis])
            sunward += normals[face, axis] * sun[axis]
            skyward += normals[face, axis] * up[axis]
        side = 1.0 if facing > 0 else -1.0
        lit[i, SKYLIGHT], lit[i, SUNLIGHT] = ambient * (1 + 0.35 * side * skyward), max(side * sunward, 0.0)
        for axis in range(3):
            lit[i, COLOUR + axis], lit[i, NORMAL + axis] = colours[face, axis], side * normals[face, axis]
    return lit


@compiled(fastmath=True, error_model="numpy")
def _draw(
    image: np.ndarray,
    box: tuple[int, int, int, int],
    corners: np.ndarray,
    bounds: np.ndarray,
    lines: Sightlines,
    offsets: np.ndarray,
    lit: np.ndarray,
    height_plane: np.ndarray,
    texture: np.ndarray,
    haze: np.ndarray,
    shadows: Shadows,
    close_up: tuple[np.ndarray, Silhouette],
    finish: _Finish,
) -> None:
    left, top, right, bottom = box
    shape = BAND_ROWS, len(offsets), image.shape[1]
    nearness, owner = np.empty(shape, np.float32), np.empty(shape, np.int32)
    mixed = np.empty(image.shape[1], np.int32)
    bundles = np.empty((BUNDLE_ROWS, lines.rays.shape[1]), np.float32)
    extremes = np.empty((BAND_ROWS, lines.rays.shape[1], 2))
    for first in range(top, bottom, BAND_ROWS):
        rows = min(BAND_ROWS, bottom - first)
        for row in range(rows):
            for sample in range(len(offsets)):
                nearness[row, sample][left:right], owner[row, sample][left:right] = 0, -1
        rasterise(corners, bounds, lines, offsets, first, nearness[:rows], owner[:rows], bundles, extremes)
        for row in range(rows):
            mixed[left:right] = 0
            for sample in range(1, len(offsets)):
                for column in range(np.uint64(left), np.uint64(right)):
                    mixed[column] |= owner[row, sample, column] ^ owner[row, 0, column]
            samples = nearness[row], owner[row], mixed
            _resolve(
                image,
                first + row,
                left,
                right,
                samples,
                lines,
                lit,
                height_plane,
                texture,
                haze,
                shadows,
                close_up,
                finish,
            )


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _resolve(
    image: np.ndarray,
    row: int,
    left: int,
    right: int,
    samples: tuple[np.ndarray, np.ndarray, np.ndarray],
    lines: Sightlines,
    lit: np.ndarray,
    height_plane: np.ndarray,
    texture: np.ndarray,
    haze: np.ndarray,
    shadows: Shadows,
    close_up: tuple[np.ndarray, Silhouette],
    finish: _Finish,
) -> None:
    """Shades one row. A pixel whose samples are not `mixed` needs only its first."""
    nearness, owner, mixed = samples
    extinction, offset, stains, patches, texels_per_metre, wave_height, wet, floodlit = finish
    deck, (silhouette_grid, silhouette) = close_up
    eye, lift, pixels = lines.eyes[row], LIFT * shadows.cell, image[row]
    for column in range(np.uint64(left), np.uint64(right)):
        count = len(owner) if mixed[column] else 1
        blue, green, red, cover = 0.0, 0.0, 0.0, 0.0
        shaded, dry, gain, veil, glare = -1, False, 0.0, 0.0, 0.0
        for sample in range(count):
            if owner[sample, column] < 0:
                continue
            face = np.uint32(owner[sample, column])
            if face != shaded:
                shaded, depth = int(face), 1 / nearness[sample, column]
                line, tile = np.uint64(row), column >> np.uint64(lines.tile_bits)
                dx, dy, dz = ray_of(lines.rays, line, tile, float(column), 0.0)
                x, y, z = eye[0] + depth * dx, eye[1] + depth * dy, eye[2] + depth * dz
                stain = lookup(
                    texture, texels_per_metre * (y + 0.1 * x) + offset, texels_per_metre * (z + 0.25 * x)
                )
                height = height_plane[0] * x + height_plane[1] * y + height_plane[2] * z + height_plane[3]
                dry = height > wave_height * stain
                nx, ny, nz = lit[face, NORMAL], lit[face, NORMAL + 1], lit[face, NORMAL + 2]
                light = lit[face, SUNLIGHT]
                if lift and light:
                    light *= sunlit(
                        shadows.grid_from_ship, shadows.depths, x + lift * nx, y + lift * ny, z + lift * nz
                    )
                if len(silhouette) and light:
                    light *= unshaded(silhouette_grid, silhouette, x, y, z)
                light += lit[face, SKYLIGHT]
                if len(deck) and nz > 0.9:
                    light *= deck_tone(deck, lines.rays, line, tile, (dx, dy, dz), depth, x, y)
                if floodlit:
                    away = (0.3 * x * x + y * y + z * z * (1 if z > 0 else 200)) / floodlit**2
                    light *= 0.06 + 1 / (1 + away * away)
                optical = depth * extinction
                clear = 1 / (1 + optical * (1 + optical * (0.5 + optical / 6)))
                mirror = (
                    wet * min(max(stain + 0.4, 0.15), 1.0) * max(1 + dz, 0.0) ** 2
                    if wet and nz > 0.9
                    else 0.0
                )
                gain = clear * light * (1 + stains * stain - (patches if stain > 0.6 else 0.0)) * (1 - mirror)
                veil, glare = 1 - clear, clear * mirror * GLARE
            if dry:
                blue += gain * lit[face, COLOUR] + veil * haze[0] + glare
                green += gain * lit[face, COLOUR + 1] + veil * haze[1] + glare
                red += gain * lit[face, COLOUR + 2] + veil * haze[2] + glare
                cover += 1
        if cover:
            share = 1 / count
            pixels[column, 0] += (blue - cover * pixels[column, 0]) * share
            pixels[column, 1] += (green - cover * pixels[column, 1]) * share
            pixels[column, 2] += (red - cover * pixels[column, 2]) * share
