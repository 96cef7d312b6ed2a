"""A deck from close by: non-skid grain, stains and tyre marks, as a mipmap that is fixed to the ship."""

import cv2
import numpy as np
from numba import njit
from scipy import fft

from lbc_pose.geometry.vectors import Vector
from lbc_pose.simulation.lighting import Lighting
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.sightlines import ACROSS

LEVELS = 11
SIZE = 1 << LEVELS
TEXEL = 0.004  # metres, so the pattern repeats after 8.2 m
PLAIN = 128  # the value that leaves the paint as it is
GRAIN, MOTTLE = 0.09, 0.05  # sigmas, of the paint's brightness
THERMAL_CONTRAST = 0.25
SMOOTH = np.empty((0, 0), np.uint8)


def deck_texture(scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    """The levels side by side, each half the size of the one before. The spot is in the middle of each."""
    if not scenario.deck_texture:
        return SMOOTH
    tone = (1 + _grain(rng)) * _marks(rng)
    contrast = THERMAL_CONTRAST if Lighting.of(scenario) is Lighting.THERMAL else 1.0
    tone = PLAIN * (1 + contrast * (tone / tone.mean() - 1))
    levels = np.empty((SIZE, 2 * SIZE), np.uint8)
    for size in SIZE >> np.arange(LEVELS + 1):
        tone = cv2.resize(tone, (size, size), interpolation=cv2.INTER_AREA)
        levels[:size, 2 * (SIZE - size) :][:, :size] = np.clip(tone + 0.5, 0, 255)
    return levels


def _grain(rng: np.random.Generator) -> np.ndarray:
    """Grit about a centimetre across, on mottling of every size up to a metre."""
    frequency = np.hypot(fft.rfftfreq(SIZE).astype(np.float32), fft.fftfreq(SIZE).astype(np.float32)[:, None])
    grit, mottle = np.exp(-((frequency / 0.3) ** 2)), 1 / (frequency + TEXEL)
    spectrum = np.hypot(
        GRAIN * grit / np.sqrt(np.mean(grit**2)), MOTTLE * mottle / np.sqrt(np.mean(mottle**2))
    )
    return np.asarray(fft.irfft2(fft.rfft2(rng.standard_normal((SIZE, SIZE), np.float32)) * spectrum))


def _marks(rng: np.random.Generator) -> np.ndarray:
    marks = np.full((SIZE, SIZE), PLAIN, np.uint8)
    for _ in range(30):  # tyres leave arcs, with the lines of their tread
        radius, heading, length = rng.uniform([1.0, 0, 0.3], [6.0, 2 * np.pi, 1.5])
        angles = heading + np.linspace(0, length / radius, 12)
        arc, start = np.column_stack([np.cos(angles), np.sin(angles)]), rng.uniform(0, SIZE, 2)
        for rib in range(rng.integers(2, 6)):
            line = start + ((radius + 0.02 * rib) * arc - radius * arc[0]) / TEXEL
            cv2.polylines(marks, [line.astype(np.int32)], False, PLAIN * rng.uniform(0.65, 0.85), 3)
    for radius in np.exp(rng.uniform(np.log(0.008), np.log(0.09), 400)) / TEXEL:  # oil, salt and chips
        middle, tone = rng.uniform(0, SIZE, 2), PLAIN * rng.uniform(0.65, 1.2)
        for centre in rng.normal(middle, 0.5 * radius, (4, 2)).astype(int).tolist():
            cv2.circle(marks, centre, round(radius * rng.uniform(0.4, 1)), tone, cv2.FILLED)
    return cv2.blur(marks, (3, 3)).astype(np.float32)


@njit(fastmath=True, inline="always")
def deck_tone(
    levels: np.ndarray,
    rays: np.ndarray,
    row: np.integer,
    tile: np.integer,
    ray: Vector,
    depth: float,
    x: float,
    y: float,
) -> float:
    """The factor on the paint at (x, y), averaged over the longer side of the pixel that sees it."""
    pixel = (
        rays[row, tile, ACROSS, 0] ** 2 + rays[row, tile, ACROSS, 1] ** 2 + rays[row, tile, ACROSS, 2] ** 2
    )
    slant = (ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2) / (ray[2] ** 2 + 1e-12)
    squared = np.float32(pixel * slant * (depth / TEXEL) ** 2)
    # A float's bits are its logarithm, nearly.
    level = min(max(squared.view(np.int32) / (2 << 23) - 63.5, 0.0), LEVELS - 1.0)
    finer = int(level)
    tone = _bilinear(levels, finer, x, y)
    if level:
        tone += (level - finer) * (_bilinear(levels, finer + 1, x, y) - tone)
    return tone / PLAIN


@njit(fastmath=True, inline="always")
def _bilinear(levels: np.ndarray, level: int, x: float, y: float) -> float:
    size = SIZE >> level
    u, v = (x / (SIZE * TEXEL) + 0.5) * size - 0.5, (y / (SIZE * TEXEL) + 0.5) * size - 0.5
    column, row, first = int(np.floor(u)), int(np.floor(v)), 2 * (SIZE - size)
    a, b = u - column, v - row
    left, right = np.uint64(first + (column & (size - 1))), np.uint64(first + ((column + 1) & (size - 1)))
    top, bottom = np.uint64(row & (size - 1)), np.uint64((row + 1) & (size - 1))
    upper = (1 - a) * levels[top, left] + a * levels[top, right]
    lower = (1 - a) * levels[bottom, left] + a * levels[bottom, right]
    return upper + b * (lower - upper)
