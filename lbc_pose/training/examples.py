"""Labelled batches for the two networks."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.perception.patches import OVERVIEW_SIDE, Window, normalise
from lbc_pose.ship.model import Ship
from lbc_pose.training.envelope import Envelope
from lbc_pose.training.renderings import RandomRenderer, Rng, degrade

REAL_SHARE = 0.15
HIDDEN_WEIGHT = 0.4  # a hidden landmark is still placed, from the shape around it, but counts for less

Batch = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    camera_from_ship: Pose
    pixels: np.ndarray
    crop: Window
    world_from_ship: Pose
    photo: np.ndarray | None = None


class Examples:
    def __init__(
        self, ship: Ship, envelope: Envelope, photos: list[np.ndarray], real: list[tuple[Frame, Pose]]
    ) -> None:
        self._ship, self._envelope = ship, envelope
        self._renderer = RandomRenderer(ship, photos)
        views = (self._view(frame.camera, pose, Pose.identity(), frame.image) for frame, pose in real)
        self._real = [view for view in views if view]

    def overviews(self, rng: Rng, count: int) -> Batch:
        """Patches, each one's crop centre (NaN without a ship) and the log of the crop's cell size."""
        examples = []
        for _ in range(count):
            view, shown = self._draw(rng, empty_share=0.15)
            whole = Window.overview(view.camera)
            window = replace(whole, width=OVERVIEW_SIDE, height=OVERVIEW_SIDE * 4 // 5)
            centre = window.from_image(np.array([[view.crop.x, view.crop.y]]))
            shown &= bool(_inside(centre, window).all())
            label = centre if shown else centre * np.nan
            examples.append(
                (self._patch(rng, view, window, shown), label, np.log(view.crop.cell / window.cell))
            )
        return _stack(examples)

    def crops(self, rng: Rng, count: int) -> Batch:
        """Patches, their landmarks (NaN where absent) and each landmark's weight."""
        examples = []
        for _ in range(count):
            view, shown = self._draw(rng, empty_share=0.08)
            crop, slack = view.crop, rng.choice([0.5, 1.0, 1.0, 2.0])
            x, y = rng.normal((crop.x, crop.y), 0.035 * slack * crop.cell * crop.width)
            window = Window(x, y, crop.cell * np.exp(rng.normal(0.02 * slack, 0.08 * slack)))
            points = window.from_image(view.pixels)
            points[~(_inside(points, window) & view.camera.contains(view.pixels) & shown)] = np.nan
            visible = self._ship.visible(self._ship.landmarks, view.camera_from_ship.viewpoint)
            examples.append(
                (self._patch(rng, view, window, shown), points, np.where(visible, 1.0, HIDDEN_WEIGHT))
            )
        return _stack(examples)

    def _draw(self, rng: Rng, empty_share: float) -> tuple[View, bool]:
        if self._real and rng.uniform() < REAL_SHARE:
            return self._real[rng.integers(len(self._real))], True
        for _ in range(1000):
            camera, camera_from_world, world_from_ship = self._envelope.draw(rng, self._ship)
            if view := self._view(camera, camera_from_world @ world_from_ship, world_from_ship):
                return view, rng.uniform() > empty_share
        raise InputError("the ship's landmarks are out of view all over this envelope: check its ranges")

    def _view(
        self, camera: Camera, pose: Pose, world_from_ship: Pose, photo: np.ndarray | None = None
    ) -> View | None:
        pixels = camera.project(pose.apply(self._ship.landmarks))
        crop = Window.around(pixels, camera)
        return View(camera, pose, pixels, crop, world_from_ship, photo) if crop else None

    def _patch(self, rng: Rng, view: View, window: Window, shown: bool) -> np.ndarray:
        if view.photo is not None:
            patch = window.cut(view.photo)
            return normalise(degrade(rng, patch / (patch.max() + 1)))[None]
        camera_from_world = view.camera_from_ship @ view.world_from_ship.inverse()
        patch = self._renderer.render(
            rng, window.camera(view.camera), camera_from_world, view.world_from_ship, shown
        )
        # Beyond the frame's border the last pixel repeats, as in `Window.cut`.
        corners = window.from_image(np.array([[0, 0], [view.camera.width - 1, view.camera.height - 1]]))
        (left, top), (right, bottom) = np.clip(
            np.rint(corners), 0, (window.width - 1, window.height - 1)
        ).astype(int)
        borders = top, window.height - 1 - bottom, left, window.width - 1 - right
        return normalise(
            cv2.copyMakeBorder(patch[top : bottom + 1, left : right + 1], *borders, cv2.BORDER_REPLICATE)
        )[None]


def _inside(points: np.ndarray, window: Window) -> np.ndarray:
    return np.all((points > -0.5) & (points < (window.width - 0.5, window.height - 0.5)), axis=1)


def _stack(examples: list) -> Batch:
    return tuple(np.array(column, np.float32) for column in zip(*examples, strict=True))
