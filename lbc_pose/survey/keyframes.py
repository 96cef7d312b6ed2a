"""Keeps the most distinct views of any number of flights, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from lbc_pose.estimation.results import Track
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.ship.model import Ship

MOST_KEYFRAMES, MOST_BYTES = 150, 400 << 20
GAPS_S = (0.18, 0.6)  # from one that is considered to the next; over that time the twist is measured
MARGIN = 0.15  # of the ship's size in the image, for the lines that search beside it
VIEW_WIDTH = 0.25  # in the log of the range and in radians: frames that are nearer repeat their errors


@dataclass(eq=False)
class Keyframe:
    take: int  # numbers one camera on one flight, which has its own calibration errors and light
    camera: Camera
    window: tuple[slice, ...]  # of the image
    pixels: np.ndarray  # in that window
    pose: Pose
    twist: np.ndarray

    @property
    def frame(self) -> Frame:
        image = np.zeros((self.camera.height, self.camera.width, *self.pixels.shape[2:]), self.pixels.dtype)
        image[self.window] = self.pixels
        return Frame(0, image, self.camera)

    @property
    def corner(self) -> list[int]:
        return [side.start for side in self.window[::-1]]

    def project(self, points: np.ndarray) -> np.ndarray:
        return self.camera.project(self.pose.apply(points))

    @property
    def place(self) -> np.ndarray:
        """Where distances tell how far two views differ. Those of different takes have nothing in common."""
        distance = self.pose.distance + 1e-9
        return np.array([np.log(distance), *self.pose.viewpoint / distance, 10.0 * self.take])


class Keyframes:
    def __init__(self, ship: Ship) -> None:
        self.kept: list[Keyframe] = []
        self._corners = ship.edges.ends.reshape(-1, 3)
        self._places = np.empty((0, 5))
        self._takes = 0

    def add_flight(self, tracked: Iterable[tuple[Frame, Track]]) -> int:
        """From the frames that have a valid pose. Gives the number that could serve."""
        takes: dict[tuple[str, Camera], int] = {}
        last: dict[int, tuple[int, Pose]] = {}
        served = 0
        for frame, track in tracked:
            if not (track.trusted and track.pose):
                continue
            take = takes.setdefault((frame.source, frame.camera), self._takes + len(takes))
            stamp_ns, pose = last.setdefault(take, (frame.stamp_ns, track.pose))
            gap = (frame.stamp_ns - stamp_ns) / NS_PER_S
            if 0 <= gap < GAPS_S[0]:
                continue
            last[take] = frame.stamp_ns, track.pose
            if 0 < gap <= GAPS_S[1]:
                window, twist = self._window(frame.camera, track.pose), track.pose.minus(pose) / gap
                self._add(Keyframe(take, frame.camera, window, frame.image[window].copy(), track.pose, twist))
                served += 1
        self._takes += len(takes)
        return served

    @property
    def shares(self) -> np.ndarray:
        """How much of a distinct view each is."""
        return 1 / np.exp(-0.5 * cdist(self._places, self._places, "sqeuclidean") / VIEW_WIDTH**2).sum(axis=1)

    def _add(self, keyframe: Keyframe) -> None:
        self.kept.append(keyframe)
        self._places = np.vstack([self._places, keyframe.place])
        while len(self.kept) > MOST_KEYFRAMES or sum(each.pixels.nbytes for each in self.kept) > MOST_BYTES:
            nearness = (cdist(self._places, self._places) + 0.02 * VIEW_WIDTH) ** -2
            crowded = int(nearness.sum(axis=1).argmax())
            del self.kept[crowded]
            self._places = np.delete(self._places, crowded, axis=0)

    def _window(self, camera: Camera, pose: Pose) -> tuple[slice, ...]:
        pixels = camera.project(pose.apply(self._corners))[:, ::-1]
        if not np.isfinite(pixels).all():
            return slice(0, None), slice(0, None)
        margin = 24 + MARGIN * np.ptp(pixels, axis=0).max()
        ends = np.clip([pixels.min(axis=0) - margin, pixels.max(axis=0) + margin], 0, 1e6).astype(int)
        return tuple(slice(*each) for each in ends.T)
