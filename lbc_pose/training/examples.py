"""Labelled batches for the two networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.perception.detector import quarter_turns
from lbc_pose.perception.patches import OVERVIEW_SIDE, Window, normalise
from lbc_pose.ship.model import Ship
from lbc_pose.training.envelope import Envelope
from lbc_pose.training.flaws import degrade
from lbc_pose.training.fleet import Fleet, Vessel
from lbc_pose.training.optics import Skew, through_optics
from lbc_pose.training.renderings import RandomRenderer, Rng

REAL_SHARE = 0.15
ASIDE_SHARE = 0.15  # of a photo's crops, or whatever looks like a photo would pass for our ship
HIDDEN_WEIGHT = 0.4  # a hidden landmark is still placed, from the shape around it, but counts for less
MIN_VISIBLE = 3  # landmarks, for a view to be worth learning from
SKEWED_SHARE, SKEW_SIGMA = 0.3, 0.025

Batch = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    camera_from_ship: Pose
    pixels: np.ndarray
    visible: np.ndarray
    crop: Window
    world_from_ship: Pose = field(default_factory=Pose.identity)
    ours: Vessel | None = None
    photo: np.ndarray | None = None

    @property
    def shows_ship(self) -> bool:
        return self.ours is not None or self.photo is not None


class Examples:
    def __init__(
        self,
        ship: Ship,
        envelope: Envelope,
        world: str = "ordinary",
        photos: Sequence[np.ndarray] = (),
        real: Sequence[tuple[Frame, Pose]] = (),
        real_share: float = REAL_SHARE,
    ) -> None:
        self._ship, self._envelope, self._exact = ship, envelope, world == "exact"
        self._fleet = Fleet(ship, world)
        self._renderer = RandomRenderer(ship, self._fleet, list(photos), harsh_light=not self._exact)
        views = ((_view(ship, frame.camera, pose), frame.image) for frame, pose in real)
        self._real, self._real_share = [_upright(view, photo) for view, photo in views if view], real_share

    def overviews(self, rng: Rng, count: int) -> Batch:
        """Patches, each one's crop centre (NaN without a ship) and the log of the crop's cell size."""
        examples = []
        for _ in range(count):
            view = self._draw(rng, empty_share=0.15)
            whole = Window.overview(view.camera)
            window = replace(whole, width=OVERVIEW_SIDE, height=OVERVIEW_SIDE * 4 // 5)
            patch, centre = self._patch(rng, view, window, np.array([[view.crop.x, view.crop.y]]))
            examples.append((patch, centre, np.log(view.crop.cell / window.cell)))
        return _stack(examples)

    def crops(self, rng: Rng, count: int) -> Batch:
        """Patches, their landmarks (NaN where absent) and each landmark's weight."""
        examples = []
        for _ in range(count):
            view = self._draw(rng, empty_share=0.18)
            # The detector frames other vessels less well than ours.
            crop, slack = view.crop, rng.choice([0.5, 1.0, 1.0, 2.0 if view.shows_ship else 4.0])
            x, y = rng.normal((crop.x, crop.y), 0.035 * slack * crop.cell * crop.width)
            if view.photo is not None and rng.uniform() < ASIDE_SHARE:
                x, y = rng.uniform(0, (view.camera.width - 1, view.camera.height - 1))
            window = Window(x, y, crop.cell * np.exp(rng.normal(0.02 * slack, 0.08 * slack)))
            patch, points = self._patch(rng, view, window, view.pixels)
            examples.append((patch, points, np.where(view.visible, 1.0, HIDDEN_WEIGHT)))
        return _stack(examples)

    def _draw(self, rng: Rng, empty_share: float) -> View:
        if self._real and rng.uniform() < self._real_share:
            return self._real[rng.integers(len(self._real))]
        for _ in range(1000):
            vessel = self._fleet.ours(rng)
            camera, camera_from_world, world_from_ship = self._envelope.draw(rng, self._ship)
            if view := _view(vessel.ship, camera, camera_from_world @ world_from_ship):
                ours = vessel if rng.uniform() > empty_share else None
                return replace(view, world_from_ship=world_from_ship, ours=ours)
        raise InputError("the ship's landmarks are out of view all over this envelope: check its ranges")

    def _patch(
        self, rng: Rng, view: View, window: Window, pixels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's input, and where `pixels` lie in it: NaN if outside it, or if the ship is absent."""
        # The part of the window that lies in the frame. Beyond it the last pixel repeats, as in `Window.cut`.
        corners = window.from_image(np.array([[0, 0], [view.camera.width - 1, view.camera.height - 1]]))
        low, high = np.clip(np.rint(corners), 0, (window.width - 1, window.height - 1)).astype(int)
        (left, top), (width, height) = low.tolist(), (high - low + 1).tolist()
        points = window.from_image(pixels)
        if view.photo is not None:
            patch = window.cut(view.photo)[top : top + height, left : left + width]
            patch /= patch.max() + 1
        else:
            skew = Skew()
            if not self._exact and rng.uniform() < SKEWED_SHARE:
                skew = Skew(rng.normal(0, SKEW_SIGMA), rng.normal(0, SKEW_SIGMA), height / 2)
            camera_from_world = view.camera_from_ship @ view.world_from_ship.inverse()
            patch = through_optics(
                lambda pinhole: self._renderer.render(
                    rng, pinhole, camera_from_world, view.world_from_ship, view.ours
                ),
                window.camera(view.camera).view(left, top, width, height),
                skew,
            )
            points = skew.apply(points - low) + low
        points[~(((points > low - 0.5) & (points < high + 0.5)).all(axis=1) & view.shows_ship)] = np.nan
        borders = top, window.height - top - height, left, window.width - left - width
        patch = cv2.copyMakeBorder(degrade(rng, patch, window.cell), *borders, cv2.BORDER_REPLICATE)
        return normalise(patch)[None], points


def _view(ship: Ship, camera: Camera, camera_from_ship: Pose) -> View | None:
    pixels = camera.project(camera_from_ship.apply(ship.landmarks))
    visible = ship.visible(ship.landmarks, camera_from_ship.viewpoint)
    crop = Window.around(pixels, camera)
    if not crop or (visible & camera.contains(pixels)).sum() < MIN_VISIBLE:
        return None
    return View(camera, camera_from_ship, pixels, visible, crop)


def _upright(view: View, photo: np.ndarray) -> View:
    """Turned as the detector would turn it. Of a photo's camera, only the size counts."""
    points = np.vstack([view.pixels, (view.crop.x, view.crop.y)])
    for _ in range(quarter_turns(view.camera_from_ship.rotation.T, all_round=False)[0]):
        points, photo = np.c_[points[:, 1], photo.shape[1] - 1 - points[:, 0]], np.rot90(photo)
    height, width = photo.shape[:2]
    x, y = points[-1]
    camera, crop = Camera.pinhole(width, height, view.camera.fx), Window(x, y, view.crop.cell)
    return replace(view, camera=camera, pixels=points[:-1], crop=crop, photo=np.ascontiguousarray(photo))


def _stack(examples: list) -> Batch:
    return tuple(np.array(column, np.float32) for column in zip(*examples, strict=True))
