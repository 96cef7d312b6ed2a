"""Exposure and focus, from one image of anything."""

import cv2
import numpy as np

from lbc_pose.preflight.findings import Status, Verdict

SMALL_WIDTH = 320
LEAST_LEVELS, LEAST_NOISES = 12.0, 4.0  # from the darkest of the picture to its brightest
MUCH_CLIPPED, MOST_CLIPPED = 0.2, 0.6
USUAL_WIDTH, SOFT_PX, BLURRED_PX = 1280, 2.0, 3.0  # sigmas; a wider image may have as much more
EDGE_SCALES = (1.5, 3.0)  # pixels
EDGE_NOISES, FEWEST_EDGE_PIXELS = 10.0, 100


def brightness(image: np.ndarray) -> np.ndarray:
    return image.astype(np.float32) if image.ndim == 2 else image.mean(axis=2, dtype=np.float32)


def shrunk(grey: np.ndarray, width: int = SMALL_WIDTH) -> np.ndarray:
    scale = min(width / grey.shape[1], 1.0)
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def noise_of(grey: np.ndarray) -> float:
    """From the checkerboard in each 2x2 block, which no level or upright edge holds. At least rounding's."""
    return max(0.74 * float(np.median(np.abs(np.diff(np.diff(grey, axis=0), axis=1)))), 0.3)


def judge_exposure(image: np.ndarray) -> Verdict:
    """A 16-bit image does not say how many bits it uses, so clipping shows as a pile at its top value."""
    grey = brightness(image)
    top = 255 if image.dtype == np.uint8 else max(int(image.max()), 255)
    clipped = float((grey >= top).mean())
    low, high = np.percentile(shrunk(grey), (0.5, 99.5))
    text = f"levels {low:.0f} to {high:.0f}, {clipped:.0%} burnt out"
    if clipped > MUCH_CLIPPED:
        status = Status.FAILED if clipped > MOST_CLIPPED else Status.CAUTION
        return Verdict(status, text, "lower exposure_ms or gain, or close the aperture")
    if high - low < max(LEAST_LEVELS, LEAST_NOISES * noise_of(grey)):
        remedy = "take off the lens cap, point it at something, or raise exposure_ms"
        return Verdict(Status.FAILED, f"the picture is blank: {text}", remedy)
    return Verdict(Status.OK, text)


def judge_focus(image: np.ndarray) -> Verdict:
    grey = brightness(image)
    scale = max(grey.shape[1] / USUAL_WIDTH, 1.0)
    blur = sharpest_blur(shrunk(grey, USUAL_WIDTH))
    if blur is None:
        return Verdict(Status.UNCHECKED, "no clear edge is in view", "point it at the ship's structure")
    text = f"the sharpest edges are blurred by {scale * blur:.1f} px"
    if blur < SOFT_PX:
        return Verdict(Status.OK, text)
    remedy = "wipe the lens and point it at something far; if that is soft too, focus and calibrate again"
    return Verdict(Status.FAILED if blur > BLURRED_PX else Status.CAUTION, text, remedy)


def sharpest_blur(grey: np.ndarray) -> float | None:
    """The Gaussian sigma of the sharpest quarter of the edges.

    Under a further blur b, the slope across a step of sigma s falls as 1 / hypot(s, b).
    """
    (fine, right, down), (coarse, _, _) = (slopes(grey, sigma) for sigma in EDGE_SCALES)
    floor = EDGE_NOISES * noise_of(grey) / (np.sqrt(8 * np.pi) * EDGE_SCALES[0] ** 2)
    edges = ridges(right, down, max(floor, 0.2 * float(np.percentile(fine, 99.9))))
    if edges.sum() < FEWEST_EDGE_PIXELS:
        return None
    squared = np.percentile(fine[edges] / np.maximum(coarse[edges], 1e-6), 75) ** 2
    near, far = np.square(EDGE_SCALES)
    return float(np.sqrt(max((far - squared * near) / max(squared - 1, 0.01), 0.0)))


def slopes(grey: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient's size, and its parts to the right and down."""
    down, right = np.gradient(cv2.GaussianBlur(grey, (0, 0), sigma))
    return np.hypot(right, down), right, down


def ridges(right: np.ndarray, down: np.ndarray, floor: float) -> np.ndarray:
    """The pixels at which a slope of over `floor` is steepest."""
    unit = 1e4 / max(float(np.hypot(right, down).max()), floor)
    parts = ((unit * part).astype(np.int16) for part in (right, down))
    return cv2.Canny(*parts, unit * floor, unit * floor, L2gradient=True) > 0  # type: ignore[call-overload]
