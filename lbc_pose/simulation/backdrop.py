"""Sea, wake, sky and haze."""

from dataclasses import dataclass

import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.geometry.camera import FX, Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.simulation.scene import Scene
from lbc_pose.simulation.sightlines import Sightlines, fill_row, sightlines
from lbc_pose.simulation.texture import lookup

SHIP_SPEED = 0.04  # ship lengths a second, which is how fast the sea slides past


@dataclass(frozen=True, eq=False)
class Weather:
    """Colours are BGR, with 1 as full scale."""

    sea: np.ndarray
    sky: np.ndarray
    haze: np.ndarray
    foam: np.ndarray
    texture: np.ndarray
    extinction: float  # per metre
    scale: float  # a ship's length, which sizes the waves
    wave_size: float  # of `scale`
    wave_contrast: float
    whitecaps: float
    wake: float
    clouds: float
    offset: float = 0.0  # picks another part of the texture
    broken: float = 0.0  # how much of the sky is bright clouds with dark undersides


def draw_backdrop(scene: Scene, camera: Camera, weather: Weather) -> np.ndarray:
    wakes = np.zeros((len(scene.ships), 3))  # x of the stern, y of the keel, half the beam
    for wake, (ship, world_from_ship) in zip(wakes, scene.ships, strict=True):
        stern, half_beam = ship.stern
        wake[:] = *world_from_ship.apply(stern)[:2], half_beam
    image = np.empty((camera.height, camera.width, 3), np.float32)
    _shade(
        image,
        sightlines(camera, scene.camera_from_world, scene.sweep, Pose.identity()),
        np.stack([weather.sea, weather.sky, weather.haze, weather.foam]),
        weather.texture,
        wakes,
        (weather.extinction, weather.scale, weather.wave_size * weather.scale, weather.wave_contrast),
        (
            weather.whitecaps,
            weather.wake,
            weather.clouds,
            weather.broken,
            weather.offset,
            SHIP_SPEED * weather.scale * scene.time if scene.sailed is None else scene.sailed,
        ),
    )
    return image


@compiled(fastmath=True, error_model="numpy")
def _shade(
    image: np.ndarray,
    lines: Sightlines,
    colours: np.ndarray,
    texture: np.ndarray,
    wakes: np.ndarray,
    water: tuple[float, float, float, float],
    extras: tuple[float, float, float, float, float, float],
) -> None:
    extinction, scale, wave_size, wave_contrast = water
    whitecaps, wake_strength, clouds, broken, offset, travelled = extras
    pixel_angle, directions = 1 / lines.lens[FX], np.empty((3, image.shape[1]))
    for row in range(image.shape[0]):
        fill_row(lines.rays, lines.tile_bits, row, directions)
        eye = lines.eyes[row, 0], lines.eyes[row, 1], lines.eyes[row, 2]
        for column in range(image.shape[1]):
            dx, dy, dz = directions[0, column], directions[1, column], directions[2, column]
            if dz > -1e-4:
                cloud = 1 + clouds * lookup(texture, offset + 60 * dy, 260 * dz)
                clear = dz / (dz + 0.06) if dz > 0 else 0.0
                cover, white = 0.0, 0.0
                if broken:
                    thickness = lookup(texture, offset + 14 * dy / (dz + 0.15), 14 * dx / (dz + 0.15))
                    cover = broken * min(max(2.5 * thickness + 1.2, 0.0), 1.0) * min(8 * clear, 1.0)
                    white = 1.05 - 0.17 * max(thickness, 0.0)
                for c in range(3):
                    sky = colours[2, c] + clear * (colours[1, c] * cloud - colours[2, c])
                    image[row, column, c] = sky + cover * (white - sky)
                continue
            distance = -eye[2] / dz
            x, y = eye[0] + distance * dx, eye[1] + distance * dy
            # Waves stand up from the sea, so they look less foreshortened than a flat pattern would.
            u, v = y / wave_size + offset, 0.22 * (x + travelled) / wave_size
            texels_per_pixel = distance * pixel_angle * max(1.0, -0.22 / dz) / wave_size
            fine = lookup(texture, u, v) / (1 + 0.3 * texels_per_pixel**2)
            coarse = lookup(texture, 0.17 * u + 91, 0.17 * v) / (1 + 0.01 * texels_per_pixel**2)
            waves = 0.8 * fine + 0.6 * coarse
            foam = whitecaps * max(waves - 1.5, 0.0)
            for i in range(len(wakes)):
                astern = (wakes[i, 0] - x) / scale
                if astern > -0.15:
                    across = abs(y - wakes[i, 1]) / (wakes[i, 2] * (1.25 + 0.7 * max(astern, 0.0)))
                    churn = max(1.1 - across**2 + 0.3 * waves, 0.0) if across < 1.5 else 0.0
                    foam += wake_strength * churn / (1 + astern * astern)
            foam = min(foam, 1.0)
            depth = distance * extinction
            clear = 1 / (1 + depth * (1 + depth * (0.5 + depth / 6)))  # exp(-depth), cheaply
            for c in range(3):
                lit = colours[0, c] * (1 + wave_contrast * waves) * (1 - foam) + colours[3, c] * foam
                image[row, column, c] = colours[2, c] + clear * (lit - colours[2, c])
