"""Turns a rendering into what a camera delivers: exposure, noise, hot pixels and quantisation."""

import cv2
import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.simulation.scenario import Scenario

NOISE_SPARE = 1 << 18


class Sensor:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        rng = np.random.default_rng([scenario.seed, 3])
        self._row_length = scenario.camera.width * (1 if scenario.grey else 3)
        # Drawing fresh noise costs more than rendering; each row reads this bank from a random place instead.
        self._noise = scenario.noise * rng.standard_normal(self._row_length + NOISE_SPARE, np.float32)
        pixels = scenario.camera.width * scenario.camera.height
        self._hot = rng.integers(0, pixels, round(scenario.hot_pixels * pixels))

    def expose(self, rendering: np.ndarray, index: int, time: float) -> np.ndarray:
        scenario = self._scenario
        if scenario.grey:
            rendering = cv2.cvtColor(rendering, cv2.COLOR_BGR2GRAY)
        gain = 1 + scenario.exposure_step * np.random.default_rng([scenario.seed, 4, int(time / 2)]).uniform(
            -1, 1
        )
        starts = np.random.default_rng([scenario.seed, 5, index]).integers(0, NOISE_SPARE, len(rendering))
        image = np.empty(rendering.shape, np.uint8 if scenario.bits == 8 else np.uint16)
        full_scale = 2**scenario.bits - 1
        rows = len(image)
        _quantise(
            rendering.reshape(rows, -1),
            np.float32(gain),
            self._noise,
            starts,
            np.float32(full_scale),
            image.reshape(rows, -1),
        )
        image[np.unravel_index(self._hot, image.shape[:2])] = full_scale
        return image


@compiled(fastmath=True)
def _quantise(
    rendering: np.ndarray,
    gain: np.float32,
    noise: np.ndarray,
    starts: np.ndarray,
    full_scale: np.float32,
    image: np.ndarray,
) -> None:
    for row in range(len(image)):
        source, grain, target = rendering[row], noise[starts[row] :], image[row]
        for i in range(len(target)):
            level = (source[i] * gain + grain[i]) * full_scale + np.float32(0.5)
            target[i] = np.int32(min(max(level, np.float32(0)), full_scale))
