"""What the networks are shown. Training and inference both go through here."""

from dataclasses import dataclass

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.perception.pixels import sample_brightness, with_channel_axis

OVERVIEW_SIDE, OVERVIEW_STRIDE = 160, 8  # the detector's input and the spacing of its heatmap
CROP_SIDE, CROP_STRIDE = 96, 4  # the same for the landmark network
CROP_MARGIN = 1.3
PEAK_SIGMA = 0.55  # of the heatmaps that the networks are taught, in heatmap cells
MOST_TAPS = 4  # pixels that are read across a cell
CONTRAST_WINDOW = (19, 19)


@dataclass(frozen=True)
class Window:
    """A grid of `width` x `height` squares, each `cell` pixels wide, centred on pixel (x, y)."""

    x: float
    y: float
    cell: float
    width: int = CROP_SIDE
    height: int = CROP_SIDE

    @staticmethod
    def overview(camera: Camera, side: int = OVERVIEW_SIDE) -> "Window":
        cell = max(camera.width, camera.height) / side
        width, height = (
            16 * int(np.ceil(extent / cell / 16 - 1e-6)) for extent in (camera.width, camera.height)
        )
        return Window((camera.width - 1) / 2, (camera.height - 1) / 2, cell, width, height)

    @staticmethod
    def around(pixels: np.ndarray, camera: Camera) -> "Window | None":
        """The crop for the landmarks that are in the frame; None if they are too few."""
        pixels = pixels[camera.contains(pixels)]
        if len(pixels) < 3:
            return None
        low, high = pixels.min(axis=0), pixels.max(axis=0)
        x, y = (low + high) / 2
        return Window(x, y, max((high - low).max(), 4.0) * CROP_MARGIN / CROP_SIDE)

    @property
    def first_centre(self) -> np.ndarray:
        return np.array(
            [self.x - (self.width - 1) / 2 * self.cell, self.y - (self.height - 1) / 2 * self.cell]
        )

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return self.first_centre + points * self.cell

    def from_image(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.first_centre) / self.cell

    def camera(self, camera: Camera) -> Camera:
        left, top = self.first_centre - (self.cell - 1) / 2
        return camera.view(left, top, self.width, self.height, self.cell, self.cell)

    def cut(self, image: np.ndarray, taps: int = MOST_TAPS) -> np.ndarray:
        patch = np.zeros((self.height, self.width), np.float32)
        left, top = self.first_centre
        sample_brightness(with_channel_axis(image), left, top, self.cell, taps, patch)
        return patch


def normalise(patch: np.ndarray) -> np.ndarray:
    """Local contrast only, so that bit depth, exposure and haze drop out."""
    detail = patch - cv2.blur(patch, CONTRAST_WINDOW)
    power = cv2.blur(detail * detail, CONTRAST_WINDOW)
    return detail / np.sqrt(np.abs(power) + np.float32(0.15 * power.mean() + 1e-12))
