"""Finds what has come between the lens and the whole scene since the last frame, as a rotor blade does."""

import cv2
import numpy as np

from lbc_pose.measurements import Frame
from lbc_pose.perception.patches import Window

SIDE = 64  # cells across the image
DARKER = 0.8
LEAST_AREA = 0.02  # of the image


def newly_covered(before: Frame, now: Frame, pixels: np.ndarray) -> np.ndarray:
    """Which pixels lie in a new dark patch that reaches in from the border. A ship's own parts do not."""
    window = Window.overview(now.camera, SIDE)
    ratios = (window.cut(now.image) + 1) / (window.cut(before.image) + 1)
    dark = (ratios < DARKER * np.median(ratios)).astype(np.uint8)
    _, labels, shapes, _ = cv2.connectedComponentsWithStats(dark)
    outer = np.unique(np.r_[labels[[0, -1]].ravel(), labels[:, [0, -1]].ravel()])
    large = outer[(outer > 0) & (shapes[outer, cv2.CC_STAT_AREA] > LEAST_AREA * dark.size)]
    covered = cv2.dilate(np.isin(labels, large).astype(np.uint8), np.ones((3, 3), np.uint8))
    cells = np.rint(np.nan_to_num(window.from_image(pixels))).clip(0, (window.width - 1, window.height - 1))
    return covered[tuple(cells.astype(int).T[::-1])] > 0
