"""Lens distortion for renderers that draw through a pinhole."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera


def through_lens(draw: Callable[[Camera], np.ndarray], camera: Camera) -> np.ndarray:
    """What `camera` sees, given a function that draws the view of any pinhole camera."""
    if camera.model != "equidistant" and not any(camera.distortion):
        return draw(camera)
    pinhole, source_pixels = _lens_map(camera)
    return cv2.remap(draw(pinhole), source_pixels, None, cv2.INTER_CUBIC)  # type: ignore[call-overload]


@lru_cache(maxsize=2)
def _lens_map(camera: Camera) -> tuple[Camera, np.ndarray]:
    """A pinhole camera that covers the lens's view, and where each of the lens's pixels lies in it."""
    pixels = np.indices((camera.height, camera.width))[::-1].reshape(2, -1).T
    source = np.clip(camera.unproject(pixels)[:, :2], -1.5, 1.5) * (camera.fx, camera.fy)
    low, size = source.min(axis=0) - 2, np.ptp(source, axis=0).astype(int) + 6
    pinhole = Camera(int(size[0]), int(size[1]), camera.fx, camera.fy, -low[0], -low[1])
    return pinhole, (source - low).reshape(camera.height, -1, 2).astype(np.float32)
