"""Where an aircraft's cameras see enough of a ship to find it. Geometry alone, so it needs no networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from lbc_pose.estimation.tracking.pursuit import MIN_SIZE_PX
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.perception.patches import OVERVIEW_SIDE
from lbc_pose.ship.model import Ship

FACINGS = ("along the ship", "towards the spot")
TILT_DIRECTIONS = 8
MIN_OVERVIEW_CELLS = 12  # the landmarks' span in the detector's overview; at 8 it misses most frames


class Sight(IntEnum):
    """From worst to best."""

    TOO_FEW = 0
    TOO_SMALL = 1
    WHEN_LEVEL = 2
    ENOUGH = 3  # at every tilt


@dataclass(frozen=True)
class MountedCamera:
    camera: Camera
    body_from_camera: Pose

    @property
    def least_span(self) -> float:
        """In pixels. The detector shrinks the frame, so more pixels across it do not help it."""
        cell = max(self.camera.width, self.camera.height) / OVERVIEW_SIDE
        return max(MIN_SIZE_PX, MIN_OVERVIEW_CELLS * cell)


@dataclass(frozen=True)
class Coverage:
    ship: Ship
    cameras: Sequence[MountedCamera]
    tilt: float  # radians from level, in any direction

    def at(self, places: np.ndarray, facing: str) -> np.ndarray:
        """The `Sight` from each of the aircraft's (n, 3) places in the ship frame, by its best camera."""
        plan = places[:, 0] + 1j * places[:, 1]
        ahead = np.where((facing == FACINGS[1]) & (plan != 0), -np.exp(1j * np.angle(plan)), 1.0)
        ways = np.linspace(0, 2 * np.pi, TILT_DIRECTIONS, endpoint=False)
        tilts = [np.eye(3), *(exp_rotation(self.tilt * np.array([np.cos(a), np.sin(a), 0.0])) for a in ways)]
        sights = np.max([self._through(mounted, places, ahead, tilts) for mounted in self.cameras], axis=0)
        level, worst = sights[0], sights.min(axis=0)
        return np.where((level == Sight.ENOUGH) & (worst < level), Sight.WHEN_LEVEL, level)

    def _through(
        self, mounted: MountedCamera, places: np.ndarray, ahead: np.ndarray, tilts: list[np.ndarray]
    ) -> np.ndarray:
        """(tilts, places). A tilt hardly moves the camera, so what is hidden is found once."""
        landmarks, shape = self.ship.landmarks, (len(places), len(self.ship.landmarks))
        eyes = places + _turned(mounted.body_from_camera.translation, ahead)
        unhidden = self.ship.visible(np.tile(landmarks, (shape[0], 1)), eyes.repeat(shape[1], axis=0))
        in_level_body = _turned(landmarks - places[:, None], ahead.conj()[:, None]).reshape(-1, 3)
        sights = []
        for tilt in tilts:
            camera_from_level = (Pose(tilt, np.zeros(3)) @ mounted.body_from_camera).inverse()
            pixels = mounted.camera.project(camera_from_level.apply(in_level_body))
            seen = (unhidden & mounted.camera.contains(pixels)).reshape(shape)
            across = np.ascontiguousarray(pixels.T).reshape(2, *shape)
            spans = across.max(2, where=seen, initial=-np.inf) - across.min(2, where=seen, initial=np.inf)
            sized = np.where(spans.max(axis=0) < mounted.least_span, Sight.TOO_SMALL, Sight.ENOUGH)
            sights.append(np.where(seen.sum(axis=1) < MIN_LANDMARKS, Sight.TOO_FEW, sized))
        return np.array(sights)


def _turned(points: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """About z, by complex numbers of unit length."""
    plan = (points[..., 0] + 1j * points[..., 1]) * turns
    return np.stack([plan.real, plan.imag, np.broadcast_to(points[..., 2], plan.shape)], axis=-1)
