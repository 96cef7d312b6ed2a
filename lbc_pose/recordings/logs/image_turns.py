"""How the camera turns from frame to frame, by the flow of whatever is in view."""

import cv2
import numpy as np

from lbc_pose.geometry.rotation import log_rotation
from lbc_pose.measurements import Frame

WIDTH = 400  # about that of the copy in which corners are followed
CORNERS, MIN_CORNERS = 120, 6
MAX_RETURN_PX = 0.5  # of a corner that is followed there and back


class ImageTurns:
    """The camera's travel adds to the flow, but changes slowly."""

    def __init__(self) -> None:
        self._last = np.empty((0, 0), np.uint8)

    def since_last(self, frame: Frame) -> np.ndarray:
        """A rotation vector in optical axes; NaN if the two frames have too little in common."""
        full, shrink = frame.camera, max(round(max(frame.image.shape) / WIDTH), 1)
        camera = full.view(0, 0, full.width // shrink, full.height // shrink, shrink, shrink)
        image = frame.image[: camera.height * shrink, : camera.width * shrink]
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
        image = cv2.resize(image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        mean, spread = (value.item() for value in cv2.meanStdDev(image))  # so that exposure drops out
        gain = 40 / max(spread, 1.0)
        before, self._last = (
            self._last,
            np.clip((image - np.float32(mean)) * gain + 128, 0, 255).astype(np.uint8),
        )
        pixels = _followed(before, self._last) if before.shape == image.shape else ()
        if not len(pixels) or len(pixels[0]) < MIN_CORNERS:
            return np.full(3, np.nan)
        rays = (camera.unproject(each) for each in pixels)
        return _turn(*(each / np.linalg.norm(each, axis=1, keepdims=True) for each in rays))


def best_rotation(products: np.ndarray) -> np.ndarray:
    """The R that best gives a = R b, from the sum of a bᵀ."""
    left, _, right = np.linalg.svd(products)
    return (left * (1, 1, np.linalg.det(left @ right))) @ right


def _followed(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, ...]:
    corners = cv2.goodFeaturesToTrack(before, CORNERS, 0.003, 8)
    if corners is None:
        return ()
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(15, 15))
    back, returned, _ = cv2.calcOpticalFlowPyrLK(after, before, there, there.copy(), winSize=(15, 15))
    kept = np.logical_and(found, returned) & (np.linalg.norm(back - corners, axis=2) < MAX_RETURN_PX)
    return corners[kept], there[kept]


def _turn(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Robust, as the aircraft's legs and rotor are in view too."""
    weights = np.ones((len(before), 1))
    for _ in range(6):
        before_from_after = best_rotation((weights * before).T @ after)
        misses = np.sum((before - after @ before_from_after.T) ** 2, axis=1, keepdims=True)
        weights = 1 / (misses + np.median(misses) + 1e-14)
    return log_rotation(before_from_after)
