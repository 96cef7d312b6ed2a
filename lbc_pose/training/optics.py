"""Draws a patch as a distorting lens and a rolling shutter deliver it."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera

GRID = 8  # the warp is worked out at every eighth pixel
MAX_TANGENT = 3.0
MAX_ENLARGEMENT = 1.25  # of the pinhole drawing behind a patch, which bounds its cost


@dataclass(frozen=True)
class Skew:
    """Within a patch, a rolling shutter on a turning or shaking camera is a shear and a stretch."""

    shear: float = 0.0
    stretch: float = 0.0
    still_row: float = 0.0

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        return pixels + np.outer(pixels[:, 1] - self.still_row, (self.shear, self.stretch))

    def undo(self, pixels: np.ndarray) -> np.ndarray:
        rows = (pixels[:, 1] - self.still_row) / (1 + self.stretch)
        return pixels - np.outer(rows, (self.shear, self.stretch))


def through_optics(draw: Callable[[Camera], np.ndarray], camera: Camera, skew: Skew) -> np.ndarray:
    """What `camera` sees, given a function that draws the view of any pinhole camera."""
    if camera.is_pinhole and not (skew.shear or skew.stretch):
        return draw(camera)
    # One more node on every side, because resizing does not extrapolate.
    rows, columns = camera.height // GRID + 3, camera.width // GRID + 3
    nodes = (np.indices((rows, columns))[::-1].reshape(2, -1).T - 0.5) * GRID - 0.5
    rays = camera.unproject(skew.undo(nodes))[:, :2].clip(-MAX_TANGENT, MAX_TANGENT)
    coarse = (rays * (camera.fx, camera.fy)).reshape(rows, columns, 2).astype(np.float32)
    source = cv2.resize(coarse, None, fx=GRID, fy=GRID)[GRID:, GRID:][: camera.height, : camera.width]
    rim = np.vstack([source[0], source[-1], source[:, 0], source[:, -1]])
    low, span = rim.min(axis=0), np.ptp(rim, axis=0) + 1
    scale = np.minimum(MAX_ENLARGEMENT * np.array([camera.width, camera.height]) / span, 1.0)
    (width, height), (cx, cy) = (span * scale).astype(int) + 3, 1 - low * scale
    drawing = draw(Camera(int(width), int(height), camera.fx * scale[0], camera.fy * scale[1], cx, cy))
    source = cv2.transform(source, np.array([[scale[0], 0, cx], [0, scale[1], cy]]))
    return cv2.remap(drawing, source, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
