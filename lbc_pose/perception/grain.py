"""Matches the grain of a flat deck between two frames whose poses are roughly known."""

import math
from functools import cached_property, lru_cache

import cv2
import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.perception.patches import MOST_TAPS, Window, normalise

SIDE, NODE_CELLS = 320, 16  # cells across the image, and between the nodes at which the warp is exact
PATCH, LEVELS = (15, 15), 3
LEAST_DEPRESSION = math.sin(math.radians(12.0))  # flatter, the grain is smeared beyond use
GREY_LEVELS = 48  # for one sigma of local contrast
STRAY = 1.5  # cells
LEAST_FOUND = 0.4  # of the patches; fewer may all be of the airframe, over a deck that shows nothing
LIKENESS = 0.4  # the least correlation of a match; patches of unrelated grain reach 0.2


class Grain:
    """A frame's local contrast, in which faint grit counts as much as paint and shadow."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self.window = frame, Window.overview(frame.camera, SIDE)

    @cached_property
    def image(self) -> np.ndarray:
        patch = self.window.cut(self._frame.image, min(math.ceil(self.window.cell), MOST_TAPS))
        return cv2.convertScaleAbs(normalise(patch), None, GREY_LEVELS, 128)


def deck_points(camera: Camera, pose: Pose) -> np.ndarray:
    """Where a grid over the image meets the plane z = 0, as (rows, columns, 3). NaN where it does not."""
    rays, eye = _grid_rays(camera) @ pose.rotation, pose.viewpoint
    steep = np.where((rays[..., 2] < -LEAST_DEPRESSION) & (eye[2] > 0), rays[..., 2], np.nan)
    return eye - rays * (eye[2] / steep)[..., None]


def find_again(
    old: Grain, new: Grain, camera: Camera, old_pose: Pose, grid: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the `wanted` nodes of `deck_points` that were found, and their pixels in the new frame."""
    window, shape = new.window, (*grid.shape[:2], 2)
    cells = window.from_image(camera.project(old_pose.apply(grid.reshape(-1, 3)))).reshape(shape)
    inside = ((cells > PATCH[0] / 2) & (cells < np.subtract(old.image.shape[::-1], PATCH[0] / 2))).all(axis=2)
    chosen = np.pad((wanted & inside)[1:-1, 1:-1], 1)  # beyond the outer nodes the warp is not known
    chosen[1::2, ::2] = chosen[::2, 1::2] = False  # so that no two patches overlap, however they are scaled
    if not chosen.any():
        return np.empty((0, 3)), np.empty((0, 2))
    sources = cv2.resize(np.nan_to_num(cells, nan=-1e4).astype(np.float32), new.image.shape[::-1])
    expected = cv2.remap(old.image, sources, None, cv2.INTER_LINEAR, borderValue=(128,))  # type: ignore[call-overload]
    starts = _nodes(window)[chosen].astype(np.float32)
    ends, found, _ = cv2.calcOpticalFlowPyrLK(expected, new.image, starts, None, None, None, PATCH, LEVELS)  # type: ignore[call-overload]
    kept = (found[:, 0] > 0) & (_likeness(expected, starts, new.image, ends) > LIKENESS)
    if kept.sum() >= 4:  # legs and the aircraft's shadow move otherwise than the deck
        rays = [camera.unproject(window.to_image(each[kept]))[:, :2] for each in (starts, ends)]
        kept[kept] = (
            cv2.findHomography(rays[0], rays[1], cv2.RANSAC, STRAY * window.cell / camera.fx)[1][:, 0] > 0
        )
    kept &= kept.mean() > LEAST_FOUND
    return grid[chosen][kept], window.to_image(ends[kept].astype(float))


def _likeness(one: np.ndarray, ones: np.ndarray, other: np.ndarray, others: np.ndarray) -> np.ndarray:
    offsets = (np.indices(PATCH).reshape(2, -1).T - PATCH[0] // 2).astype(np.float32)
    a, b = (
        cv2.remap(image, centres[:, None] + offsets, None, cv2.INTER_LINEAR, borderValue=(128,)) - 128.0  # type: ignore[call-overload]
        for image, centres in ((one, ones), (other, others))
    )
    return np.einsum("ij,ij->i", a, b) / np.sqrt(
        np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b) + 1
    )


def _nodes(window: Window) -> np.ndarray:
    shape = window.height // NODE_CELLS, window.width // NODE_CELLS
    return (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5) * NODE_CELLS - 0.5


@lru_cache(maxsize=8)
def _grid_rays(camera: Camera) -> np.ndarray:
    window = Window.overview(camera, SIDE)
    nodes = _nodes(window)
    pixels = window.to_image(nodes.reshape(-1, 2))
    rays = camera.unproject(pixels)
    rays[~camera.describes(pixels)] = np.nan
    return (rays / np.linalg.norm(rays, axis=1, keepdims=True)).reshape(*nodes.shape[:2], 3)
