"""Finds the ship in a frame, crops it, and locates its landmarks."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.measurements import Frame
from lbc_pose.perception.network import Network, decode_peaks
from lbc_pose.perception.patches import CROP_STRIDE, OVERVIEW_SIDE, OVERVIEW_STRIDE, PEAK_SIGMA, Window
from lbc_pose.ship.model import Ship

MIN_CONFIDENCE = 0.5
MIN_LANDMARKS = 6
MIN_SHIP_PROBABILITY, RIVAL_PROBABILITY = 0.03, 0.2
CENTRE_BONUS = 0.6
PEAKS_PER_OVERVIEW = 2  # the best may be another ship
STEEP = math.radians(30.0)  # a camera that looks down by more may see the ship any way up
SHARP_SIGMA = 0.5  # crop pixels, for a peak no wider than the ones the network was taught


@dataclass(frozen=True, slots=True, eq=False)
class Landmarks:
    """`points` has u, v, confidence and sigma in pixels for each of the ship's landmarks, or no rows."""

    stamp_ns: int
    camera: Camera
    points: np.ndarray


def confident(points: np.ndarray) -> np.ndarray:
    return (points[:, 2] >= MIN_CONFIDENCE) & np.isfinite(points).all(axis=1)


class LandmarkDetector:
    def __init__(self, ship: Ship, threads: int = 2, body_from_camera: Pose = FORWARD_CAMERA) -> None:
        self._turns = quarter_turns(body_from_camera.rotation, ship.sector.all_round)
        self._detector, self._landmarks = (
            Network(ship, "detector", threads),
            Network(ship, "landmarks", threads),
        )
        self.provider = self._detector.provider
        logging.getLogger(__name__).info("the networks run on %s", self.provider)
        blank = Frame(0, np.zeros((16, 16), np.uint8), Camera.pinhole(16, 16, 16.0))
        self._locate(blank, Window(8.0, 8.0, 1.0), 0)

    def detect(self, frame: Frame) -> Landmarks:
        best, best_rank = np.empty((0, 4)), (False, 0.0)
        for turns in self._turns:
            points, rank = self._search(frame, turns)
            if rank > best_rank:
                best, best_rank = points, rank
            if rank[0]:
                self._turns.remove(turns)
                self._turns.insert(0, turns)
                break
        return Landmarks(frame.stamp_ns, frame.camera, best)

    def _search(self, frame: Frame, turns: int) -> tuple[np.ndarray, tuple[bool, float]]:
        """Of two ships that both look like ours, this takes the one that the camera is pointed at."""
        best, best_rank = np.empty((0, 4)), (False, 0.0)
        for side in (OVERVIEW_SIDE, 2 * OVERVIEW_SIDE):  # the finer one is for a very small ship
            for window, probability in self._proposals(frame, side, turns):
                if probability < (RIVAL_PROBABILITY if best_rank[0] else MIN_SHIP_PROBABILITY):
                    break
                points = self._locate(frame, window, turns)
                recentred = Window.around(points[confident(points), :2], frame.camera)
                if recentred and not _frames_alike(window, recentred):
                    # Our ship looks more like itself when it is framed well; a chance likeness does not.
                    window, points = recentred, self._locate(frame, recentred, turns)
                if confident(points).sum() < MIN_LANDMARKS:
                    continue
                sharp = bool(np.median(points[confident(points), 3]) < 3 * SHARP_SIGMA * window.cell)
                aside = float(np.hypot(window.x - frame.camera.cx, window.y - frame.camera.cy))
                # A rival must match nearly as well to win by its place.
                rank = sharp, _score(points) * (1 + CENTRE_BONUS / (1 + aside / (window.cell * window.width)))
                if rank > best_rank:
                    best, best_rank = points, rank
            if best_rank[0]:
                break
        return best, best_rank

    def _proposals(self, frame: Frame, side: int, turns: int) -> Iterator[tuple[Window, float]]:
        """Crops worth a look, likeliest first, with the probability of a ship in each."""
        overview = Window.overview(frame.camera, side)
        maps = self._detector(overview.cut(frame.image), turns)
        for _ in range(PEAKS_PER_OVERVIEW):
            peak = decode_peaks(maps[:1], OVERVIEW_STRIDE)[0]
            column, row = ((peak[:2] + 0.5) // OVERVIEW_STRIDE).astype(int)
            x, y = overview.to_image(peak[:2])
            yield Window(x, y, overview.cell * float(np.exp(np.clip(maps[1, row, column], -4, 2)))), peak[2]
            maps[0, max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = -30.0

    def _locate(self, frame: Frame, window: Window, turns: int) -> np.ndarray:
        points = decode_peaks(self._landmarks(window.cut(frame.image), turns), CROP_STRIDE)
        points[:, :2] = window.to_image(points[:, :2])
        doubt = np.maximum(points[:, 3] ** 2 - (PEAK_SIGMA * CROP_STRIDE) ** 2, 0.0)
        points[:, 3] = window.cell * np.sqrt(SHARP_SIGMA**2 + doubt)
        return points


def quarter_turns(body_from_camera: np.ndarray, all_round: bool) -> list[int]:
    """Anticlockwise, that may set the image upright for the networks. The likeliest is first."""
    forward, _, up = body_from_camera
    right, down, _ = up if abs(up[2]) < 0.95 else forward
    upright = round(math.atan2(right, -down) / (math.pi / 2))
    others = (1, 3, 2) if all_round and -up[2] > math.sin(STEEP) else ()
    return [(upright + more) % 4 for more in (0, *others)]


def _score(points: np.ndarray) -> float:
    return float(points[:, 2].sum())


def _frames_alike(one: Window, other: Window) -> bool:
    apart = np.hypot(one.x - other.x, one.y - other.y) / (one.cell * one.width)
    return apart < 0.1 and abs(np.log(one.cell / other.cell)) < 0.2
