"""A multisampling rasteriser that draws a ship, cut by the waves, over an image."""

from dataclasses import dataclass

import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.ship.mesh import Mesh
from lbc_pose.simulation.backdrop import Weather
from lbc_pose.simulation.texture import lookup

ROOK_STEPS = {3: 2, 5: 2, 8: 3}  # for each supported number of samples a pixel
BAND_ROWS = 64  # drawn at a time, so that the sample buffers stay in the cache


@dataclass(frozen=True, eq=False)
class Paint:
    colours: np.ndarray  # (faces, 3) BGR
    sun: np.ndarray  # in the world; its length is its strength
    ambient: float
    stains: float = 0.05
    patches: float = 0.0  # hard-edged, like shadows and camouflage
    texels_per_metre: float = 0.5
    wave_height: float = 0.5


def draw_ship(
    image: np.ndarray,
    camera: Camera,
    camera_from_world: Pose,
    world_from_ship: Pose,
    mesh: Mesh,
    paint: Paint,
    weather: Weather,
    samples: int = 8,
) -> tuple[slice, slice]:
    """Draw through a pinhole `camera`, and return the rows and columns that were touched."""
    camera_from_ship = camera_from_world @ world_from_ship
    pixel_from_ship = camera.matrix @ camera_from_ship.rotation
    projected = mesh.vertices @ pixel_from_ship.T + camera.matrix @ camera_from_ship.translation
    planes, bounds, drawn = _set_up(projected, mesh.faces, camera.width, camera.height)
    if not len(drawn):
        return slice(0, 0), slice(0, 0)
    eye, up = camera_from_ship.viewpoint, world_from_ship.rotation[2]
    lit = _light(
        mesh.vertices,
        mesh.faces,
        mesh.normals,
        paint.colours,
        drawn,
        eye,
        up,
        paint.sun @ world_from_ship.rotation,
        paint.ambient,
    )
    left, top = bounds[:, :2].min(axis=0)
    right, bottom = bounds[:, 2:].max(axis=0) + 1
    # Every sample has its own row and column, so that level and upright edges get all the grey levels.
    index = np.arange(samples)
    offsets = (np.stack([index, index * ROOK_STEPS[samples] % samples], axis=1) + 0.5) / samples - 0.5
    for first in range(top, bottom, BAND_ROWS):
        band = image[first : min(first + BAND_ROWS, bottom), left:right]
        nearness, owner = _rasterise(planes, bounds, offsets, left, first, *band.shape[:2])
        _resolve(
            image,
            (left, first),
            nearness,
            owner,
            lit,
            np.linalg.inv(pixel_from_ship),
            eye,
            np.append(up, world_from_ship.translation[2]),
            weather.texture,
            weather.haze,
            (
                weather.extinction,
                weather.offset,
                paint.stains,
                paint.patches,
                paint.texels_per_metre,
                paint.wave_height,
            ),
        )
    return slice(top, bottom), slice(left, right)


@compiled(error_model="numpy")
def _set_up(
    projected: np.ndarray, faces: np.ndarray, width: int, height: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Homogeneous edge functions (Olano and Greer 1997): all positive inside, summing to 1 / depth."""
    planes, bounds = np.empty((len(faces), 3, 3)), np.empty((len(faces), 4), np.int64)
    drawn, count = np.empty(len(faces), np.int64), 0
    for face in range(len(faces)):
        left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
        for corner in range(3):
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            ax, ay, az = projected[a, 0], projected[a, 1], projected[a, 2]
            bx, by, bz = projected[b, 0], projected[b, 1], projected[b, 2]
            planes[count, corner, 0] = ay * bz - az * by
            planes[count, corner, 1] = az * bx - ax * bz
            planes[count, corner, 2] = ax * by - ay * bx
            if az > 0:
                left, right = min(left, ax / az), max(right, ax / az)
                top, bottom = min(top, ay / az), max(bottom, ay / az)
            if (az > 0) != (bz > 0):  # the side runs off to infinity where it passes the camera
                share = az / (az - bz)
                x, y = 1e12 * (ax + share * (bx - ax)), 1e12 * (ay + share * (by - ay))
                left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        a = faces[face, 0]
        volume = 0.0
        for axis in range(3):
            volume += planes[count, 1, axis] * projected[a, axis]
        if volume == 0 or right < -0.5 or bottom < -0.5 or left > width - 0.5 or top > height - 0.5:
            continue
        for corner in range(3):
            for axis in range(3):
                planes[count, corner, axis] /= volume
        bounds[count, 0], bounds[count, 1] = int(max(left + 0.5, 0)), int(max(top + 0.5, 0))
        bounds[count, 2], bounds[count, 3] = (
            int(min(right + 0.5, width - 1)),
            int(min(bottom + 0.5, height - 1)),
        )
        drawn[count] = face
        count += 1
    return planes[:count], bounds[:count], drawn[:count]


@compiled(fastmath=True)
def _light(
    vertices: np.ndarray,
    faces: np.ndarray,
    normals: np.ndarray,
    colours: np.ndarray,
    drawn: np.ndarray,
    eye: np.ndarray,
    up: np.ndarray,
    sun: np.ndarray,
    ambient: float,
) -> np.ndarray:
    lit = np.empty((len(drawn), 3), np.float32)
    for i, face in enumerate(drawn):
        facing, sunward, skyward = 0.0, 0.0, 0.0
        for axis in range(3):
            facing += normals[face, axis] * (eye[axis] - vertices[faces[face, 0], axis])
            sunward += normals[face, axis] * sun[axis]
            skyward += normals[face, axis] * up[axis]
        side = 1.0 if facing > 0 else -1.0
        for c in range(3):
            lit[i, c] = colours[face, c] * (ambient * (1 + 0.35 * side * skyward) + max(side * sunward, 0.0))
    return lit


@compiled(fastmath=True, error_model="numpy")
def _rasterise(
    planes: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, left: int, top: int, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    nearness = np.zeros((rows, len(offsets), columns), np.float32)
    owner = np.full((rows, len(offsets), columns), -1, np.int32)
    for i in range(len(planes)):
        if bounds[i, 3] < top or bounds[i, 1] >= top + rows:
            continue
        slope = planes[i, 0, 0] + planes[i, 1, 0] + planes[i, 2, 0]
        for row in range(max(bounds[i, 1], top), min(bounds[i, 3] + 1, top + rows)):
            for sample in range(len(offsets)):
                first, last, base = float(bounds[i, 0] - left), float(bounds[i, 2] - left), 0.0
                for side in range(3):
                    a = planes[i, side, 0]
                    value = a * (left + offsets[sample, 0]) + planes[i, side, 1] * (row + offsets[sample, 1])
                    value += planes[i, side, 2]
                    base += value
                    if a > 0:
                        first = max(first, -value / a)
                    elif a < 0:
                        last = min(last, -value / a)
                    elif value < 0:
                        last = -1.0
                if first > last:
                    continue
                for column in range(np.uint64(np.ceil(first)), np.uint64(last) + np.uint64(1)):
                    here = np.float32(base + slope * column)
                    if here > nearness[row - top, sample, column]:
                        nearness[row - top, sample, column], owner[row - top, sample, column] = here, i
    return nearness, owner


@compiled(fastmath=True, error_model="numpy")
def _resolve(
    image: np.ndarray,
    corner: tuple[int, int],
    nearness: np.ndarray,
    owner: np.ndarray,
    lit: np.ndarray,
    ray_from_pixel: np.ndarray,
    eye: np.ndarray,
    height_plane: np.ndarray,
    texture: np.ndarray,
    haze: np.ndarray,
    finish: tuple[float, float, float, float, float, float],
) -> None:
    extinction, offset, stains, patches, texels_per_metre, wave_height = finish
    rows, samples, columns = owner.shape
    for row in range(rows):
        for column in range(columns):
            u, v = corner[0] + column, corner[1] + row
            blue, green, red, cover = 0.0, 0.0, 0.0, 0.0
            shaded, dry, gain, clear = -1, False, 0.0, 0.0
            for sample in range(samples):
                face = owner[row, sample, column]
                if face < 0:
                    continue
                if face != shaded:
                    shaded, depth = face, 1 / nearness[row, sample, column]
                    x = eye[0] + depth * (
                        ray_from_pixel[0, 0] * u + ray_from_pixel[0, 1] * v + ray_from_pixel[0, 2]
                    )
                    y = eye[1] + depth * (
                        ray_from_pixel[1, 0] * u + ray_from_pixel[1, 1] * v + ray_from_pixel[1, 2]
                    )
                    z = eye[2] + depth * (
                        ray_from_pixel[2, 0] * u + ray_from_pixel[2, 1] * v + ray_from_pixel[2, 2]
                    )
                    stain = lookup(
                        texture, texels_per_metre * (y + 0.1 * x) + offset, texels_per_metre * (z + 0.25 * x)
                    )
                    height = height_plane[0] * x + height_plane[1] * y + height_plane[2] * z + height_plane[3]
                    dry = height > wave_height * stain
                    optical = depth * extinction
                    clear = 1 / (1 + optical * (1 + optical * (0.5 + optical / 6)))
                    gain = clear * (1 + stains * stain - (patches if stain > 0.6 else 0.0))
                if dry:
                    blue += gain * lit[face, 0] + (1 - clear) * haze[0]
                    green += gain * lit[face, 1] + (1 - clear) * haze[1]
                    red += gain * lit[face, 2] + (1 - clear) * haze[2]
                    cover += 1
            if cover:
                for c, total in enumerate((blue, green, red)):
                    image[v, u, c] += (total - cover * image[v, u, c]) / samples
