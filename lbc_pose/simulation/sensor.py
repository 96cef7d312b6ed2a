"""Turns a rendering into what a camera delivers: motion blur, exposure, noise, hot pixels and compression."""

from typing import Any

import cv2
import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.simulation.lighting import Lighting
from lbc_pose.simulation.obstructions import Obstructions
from lbc_pose.simulation.scenario import Scenario

NOISE_SPARE = 1 << 18
NIGHT_GAIN = 2.5
SMEAR_POINTS = 5


class Sensor:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        rng = scenario.camera_rng(3)
        self._channels = 1 if scenario.grey else 3
        noise = scenario.noise * (NIGHT_GAIN if Lighting.of(scenario) is Lighting.NIGHT else 1)
        # Drawing fresh noise costs more than rendering; each row reads this bank from a random place instead.
        self._noise = noise * rng.standard_normal(
            scenario.camera.width * self._channels + NOISE_SPARE, np.float32
        )
        pixels = scenario.camera.width * scenario.camera.height
        self._hot = rng.integers(0, pixels, round(scenario.hot_pixels * pixels))
        qualities = scenario.world.jpeg_quality if scenario.bits == 8 else None  # deeper video is raw
        self._quality = qualities and int(rng.integers(*qualities, endpoint=True))
        self._obstructions = Obstructions(scenario)

    def expose(
        self, rendering: np.ndarray, index: int, time: float, smear: tuple[float, float] = (0.0, 0.0)
    ) -> np.ndarray:
        """`smear` is how far the image moves, in pixels, while it is exposed. Draws on `rendering`."""
        scenario = self._scenario
        self._obstructions.draw(rendering, index)
        if scenario.grey:
            rendering = cv2.cvtColor(rendering, cv2.COLOR_BGR2GRAY)
        gain = 1 + scenario.exposure_step * np.random.default_rng([scenario.seed, 4, int(time / 2)]).uniform(
            -1, 1
        )
        starts = np.random.default_rng([scenario.seed, 5, index]).integers(0, NOISE_SPARE, len(rendering))
        image: Any = np.empty(rendering.shape, np.uint8 if scenario.bits == 8 else np.uint16)
        full_scale = 2**scenario.bits - 1
        rows, (taps, weights) = len(image), _smear_taps(smear)
        _quantise(
            rendering.reshape(rows, -1),
            taps * (1, self._channels),
            np.float32(gain * weights),
            self._noise,
            starts,
            np.float32(full_scale),
            image.reshape(rows, -1),
        )
        image[np.unravel_index(self._hot, image.shape[:2])] = full_scale
        if self._quality:
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1]
            image = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
        return image


def _smear_taps(smear: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """The rows, columns and weights of a line through the origin, so that the blur moves no edge."""
    points = np.outer((np.arange(SMEAR_POINTS) + 0.5) / SMEAR_POINTS - 0.5, smear)
    reach = int(np.ceil(np.abs(points).max()))
    across, down = np.maximum(1 - np.abs(points.T[..., None] - np.arange(-reach, reach + 1)), 0)
    kernel = down.T @ across
    taps = np.argwhere(kernel > 0.005 * SMEAR_POINTS)
    weights = kernel[taps[:, 0], taps[:, 1]]
    return np.ascontiguousarray(taps) - reach, weights / weights.sum()


@compiled(fastmath=True)
def _quantise(
    rendering: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    starts: np.ndarray,
    full_scale: np.float32,
    image: np.ndarray,
) -> None:
    rows, length = image.shape
    light = np.empty(length, np.float32)
    for row in range(rows):
        grain, target = noise[starts[row] :], image[row]
        for i in range(length):
            light[i] = grain[i]
        for tap in range(len(taps)):
            source, shift, weight = (
                rendering[min(max(row + taps[tap, 0], 0), rows - 1)],
                taps[tap, 1],
                weights[tap],
            )
            first, last = max(-shift, 0), length - max(shift, 0)
            inner, shifted = light[first:last], source[first + shift :]
            for i in range(len(inner)):
                inner[i] += weight * shifted[i]
            for i in range(abs(shift)):  # at the border, a pixel stands in for its missing neighbour
                border = i if shift < 0 else last + i
                light[border] += weight * source[border]
        for i in range(length):
            target[i] = np.int32(min(max(light[i] * full_scale + np.float32(0.5), np.float32(0)), full_scale))
