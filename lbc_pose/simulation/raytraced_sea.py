"""The second renderer's day: a wind sea that mirrors the sky, sun glitter and a Kelvin wake. Linear light."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import float32 as f32
from numba import njit

from lbc_pose.compiled import compiled
from lbc_pose.geometry.camera import FX, Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.simulation.lighting import Lighting
from lbc_pose.simulation.scene import KOSCHMIEDER, Scene
from lbc_pose.simulation.sightlines import Sightlines, fill_row, sightlines

TILE = 512
KELVIN_SPREAD = 0.354  # the tangent of a wake's half angle
SEA_BIN = 2  # the sea is drawn at half size


class Daylight(NamedTuple):
    """Colours are BGR radiances."""

    sun_direction: np.ndarray
    sun: np.ndarray
    zenith: np.ndarray
    horizon: np.ndarray
    deep_water: np.ndarray
    extinction: float
    slopes: np.ndarray  # a tile of the sea's slope, with unit variance
    roughness: float
    texel: float  # metres
    foam: float = 0.75
    fill: float = 0.04  # light that reaches the ship from all sides
    cumulus: float = 0.0  # the radiance of broken cloud, if there is any

    @staticmethod
    def draw(
        rng: np.random.Generator, ship_length: float, visibility: float | None, lighting: Lighting
    ) -> "Daylight":
        bearing, height, overcast, far = rng.uniform([0, 0.2, 0, 12e3], [2 * np.pi, 1.1, 0.8, 40e3])
        if lighting.sun_ahead:
            bearing, height, overcast = (bearing - np.pi) / 12, 0.1 + 0.35 * height, 0.3 * overcast
        grey = np.full(3, 0.42)
        day = Daylight(
            np.array([np.cos(bearing), np.sin(bearing), np.tan(height)]) * np.cos(height),
            (1.15 - overcast) * np.array([0.55 + 0.3 * height, 0.9, 1.0]),
            np.array([0.55, 0.26, 0.12]) * (1 - overcast) + 0.7 * grey * overcast,
            np.array([0.60, 0.55, 0.50]) * (1 - overcast) + grey * overcast,
            rng.uniform([0.015, 0.02, 0.004], [0.06, 0.05, 0.015]),
            KOSCHMIEDER / (visibility or far),
            _wind_sea(rng),
            rng.uniform(0.04, 0.1),
            ship_length * rng.uniform(0.0012, 0.0025),
        )
        if lighting is Lighting.BACKLIT:
            return day._replace(horizon=1.3 * day.horizon, cumulus=1.15)
        if lighting is Lighting.NIGHT:
            dim = {name: 0.006 * getattr(day, name) for name in ("sun", "zenith", "horizon", "deep_water")}
            return day._replace(**dim, foam=0.006, fill=0.002)
        if lighting is Lighting.THERMAL:
            sun, zenith, horizon, deep = np.outer([0.3, 0.02, 0.12, 0.05], np.ones(3))
            return day._replace(sun=sun, zenith=zenith, horizon=horizon, deep_water=deep, foam=0.12, fill=0.5)
        return day


def _wind_sea(rng: np.random.Generator) -> np.ndarray:
    """Slopes along the wind, from the Phillips spectrum."""
    kx, ky = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(TILE)] * 2)
    wind = rng.uniform(-0.7, 0.7)
    k, along = np.hypot(kx, ky) + 1e-9, kx * np.cos(wind) + ky * np.sin(wind)
    amplitude = np.exp(-0.5 / (25 * k) ** 2 - k**2) * (0.5 + np.abs(along) / k) / k
    slopes = np.fft.ifft2(amplitude * np.exp(2j * np.pi * rng.random(k.shape))).real
    return (slopes / slopes.std()).astype(np.float32)


def draw_sea(scene: Scene, camera: Camera, day: Daylight) -> np.ndarray:
    width, height = camera.width // SEA_BIN, camera.height // SEA_BIN
    small = camera.view(0, 0, width, height, camera.width / width, camera.height / height)
    wakes = [
        (*world_from_ship.apply(ship.stern[0])[:2], ship.stern[1], ship.length)
        for ship, world_from_ship in scene.ships
    ]
    image = np.empty((height, width, 3), np.float32)
    _draw(
        image,
        sightlines(small, scene.camera_from_world, scene.sweep, Pose.identity()),
        np.array(wakes, np.float32).reshape(-1, 4),
        np.float32(22 * scene.time if scene.sailed is None else scene.sailed / day.texel),
        day,
    )
    return cv2.resize(image, (camera.width, camera.height))


@compiled(fastmath=True, error_model="numpy")
def _draw(image: np.ndarray, lines: Sightlines, wakes: np.ndarray, drift: np.float32, day: Daylight) -> None:
    """Row by row and in float32, as short loops that the compiler can vectorise."""
    width = image.shape[1]
    x, y, dip, reach, slope, foam, glint = np.empty((7, width), np.float32)
    one, zero, per_texel = f32(1), f32(0), f32(1 / day.texel)
    directions, cloud = np.empty((3, width), np.float32), np.zeros(width, np.float32)
    pixel, froth, cumulus = f32(1 / lines.lens[FX]) * per_texel, f32(day.foam), f32(day.cumulus)
    sun_x, sun_y = f32(day.sun_direction[0]), f32(day.sun_direction[1])
    zenith, horizon = day.zenith.astype(np.float32), day.horizon.astype(np.float32)
    deep, roughness, extinction = day.deep_water.astype(np.float32), f32(day.roughness), f32(day.extinction)
    for row in range(image.shape[0]):
        fill_row(lines.rays, lines.tile_bits, row, directions)
        eye = f32(lines.eyes[row, 0]), f32(lines.eyes[row, 1]), f32(lines.eyes[row, 2])
        for i in range(width):
            dx, dy, dz = directions[0, i], directions[1, i], directions[2, i]
            dip[i], reach[i] = -dz, eye[2] / max(-dz, f32(1e-4))
            x[i], y[i] = eye[0] + reach[i] * dx, eye[1] + reach[i] * dy
            glint[i], foam[i] = f32(2.9) - max(dx * sun_x + dy * sun_y, zero), zero
        for i in range(width):
            u, v = (x[i] * per_texel + drift) * f32(0.3), y[i] * per_texel
            blur = reach[i] * pixel * f32(0.25)
            close = f32(3) * reach[i] * pixel < dip[i]  # a texel then spans ten rows
            chop = _sample(day.slopes, u, v, close) / (one + blur**2)
            slope[i] = chop + _sample(day.slopes, u * f32(0.21) + f32(77), v * f32(0.13), close) * f32(0.7)
        for i in range(width if cumulus else 0):
            cloud[i] = zero
            if dip[i] < 0:
                far = one / (f32(0.15) - dip[i])
                u, v = f32(26) * far * directions[0, i], f32(26) * far * directions[1, i]
                cloud[i] = min(max(f32(1.5) * _sample(day.slopes, u, v, True), zero), one, f32(-90) * dip[i])
        for stern, keel, half_beam, length in wakes:
            for i in range(width):
                astern, across = stern - x[i], abs(y[i] - keel)
                trail = one - across / (half_beam + f32(0.03) * abs(astern)) + f32(0.35) * slope[i]
                trail = trail if astern > -half_beam else zero
                behind_bow = astern + f32(0.9) * length
                arm = abs(across - f32(KELVIN_SPREAD) * behind_bow) / (f32(0.6) * half_beam)
                arm = f32(0.25) * (one - arm) * max(slope[i], zero) if behind_bow > 0 else zero
                foam[i] += max(trail, arm, zero) * length / (length + f32(2) * abs(astern))
        for c in range(3):
            for i in range(width):
                facing = min(max(dip[i] + f32(0.2) + roughness * slope[i], zero), one)
                mirrored = f32(0.02) + (one - facing) ** 5
                water = deep[c] + mirrored * (horizon[c] + facing * (zenith[c] - horizon[c])) * f32(0.55)
                white = min(foam[i] + f32(0.5) * max(slope[i] - glint[i], zero), one)
                water += white * (froth - water)
                clear = one / (one + reach[i] * extinction * f32(0.125)) ** 8
                sky = -dip[i] / (f32(0.15) - dip[i]) * (zenith[c] - horizon[c])
                sky += cloud[i] * (cumulus - horizon[c] - sky)
                image[row, i, c] = horizon[c] + (clear * (water - horizon[c]) if dip[i] > 0 else sky)


@njit(fastmath=True, inline="always")
def _sample(tile: np.ndarray, u: float, v: float, close: bool) -> float:
    """Unless `close`, interpolated across the view only: along it, texels are too thin to show."""
    whole_u, whole_v = np.floor(u), np.floor(v)
    line, column = np.int32(whole_u), np.int32(whole_v)
    here = _across(tile, line, column, v - whole_v)
    return here + (u - whole_u) * (_across(tile, line + 1, column, v - whole_v) - here) if close else here


@njit(fastmath=True, inline="always")
def _across(tile: np.ndarray, line: np.int32, column: np.int32, share: float) -> float:
    row = np.uint32(line & (TILE - 1))
    near, far = tile[row, np.uint32(column & (TILE - 1))], tile[row, np.uint32((column + 1) & (TILE - 1))]
    return near + share * (far - near)
