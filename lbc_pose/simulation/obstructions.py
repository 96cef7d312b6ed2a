"""What comes between the lens and the scene: a rotor blade, and drops of water."""

import cv2
import numpy as np

from lbc_pose.compiled import compiled
from lbc_pose.simulation.scenario import Scenario

BLADE_SHADE = 0.04
BLADE_WIDTHS = (0.08, 0.2)  # of the image's width
BLADE_SOFTNESS = 0.3  # of its half width, since it is fast and out of focus
DROP_RADII = (0.02, 0.06)  # of the image's width


class Obstructions:
    def __init__(self, scenario: Scenario) -> None:
        rng = scenario.camera_rng(13)
        self._seed, self._blade_frames, self._phase = scenario.seed, scenario.world.blade_frames, rng.random()
        self._size = np.array([scenario.camera.width, scenario.camera.height])
        count = rng.integers(6, 16) * (rng.random() < scenario.world.drops_share)
        radii = np.minimum(rng.uniform(*DROP_RADII, count) * self._size[0], self._size[1] / 4).astype(int) + 2
        self._drops = [(rng.integers(0, self._size - 2 * radius), _drop_cover(radius)) for radius in radii]

    def has_blade(self, index: int) -> bool:
        return (self._phase + index * self._blade_frames) % 1 < self._blade_frames

    def draw(self, rendering: np.ndarray, index: int) -> None:
        if self.has_blade(index):
            rng = np.random.default_rng([self._seed, 14, index])
            heading, half_width = rng.uniform(0, np.pi), rng.uniform(*BLADE_WIDTHS) * self._size[0] / 2
            across = np.array([np.cos(heading), np.sin(heading)]) / half_width
            _draw_blade(rendering, *across, -across @ (rng.uniform(0.1, 0.9, 2) * self._size))
        for (left, top), cover in self._drops:
            patch = rendering[top : top + len(cover), left : left + len(cover)]
            inverted = cv2.resize(patch, (4, 4), interpolation=cv2.INTER_AREA)[::-1, ::-1]
            patch += cover * (cv2.resize(inverted, cover.shape[:2]) - patch)


def _drop_cover(radius: int) -> np.ndarray:
    steps = np.linspace(-1, 1, 2 * radius, dtype=np.float32)
    return np.clip(4 - 4 * np.hypot(steps, steps[:, None]), 0, 0.9)[..., None].repeat(3, axis=2)


# Compiled now, as a live flight cannot wait for it at its first blade.
@compiled(["void(f4[:, :, ::1], f8, f8, f8)"], fastmath=True)
def _draw_blade(image: np.ndarray, per_column: float, per_row: float, at_origin: float) -> None:
    """The three numbers give the distance from the blade's middle, in half widths."""
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            inside = 1 - abs(per_column * column + per_row * row + at_origin)
            cover = min(0.5 + inside / BLADE_SOFTNESS, 1.0)
            if cover > 0:
                for c in range(3):
                    image[row, column, c] += cover * (BLADE_SHADE - image[row, column, c])
