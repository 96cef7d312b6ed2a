"""Finds the ship in a frame, crops it, and locates its landmarks."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.perception.network import Network, decode_peaks
from lbc_pose.perception.patches import CROP_STRIDE, OVERVIEW_SIDE, OVERVIEW_STRIDE, PEAK_SIGMA, Window
from lbc_pose.ship.model import Ship

MIN_CONFIDENCE = 0.5
MIN_LANDMARKS = 6
MIN_SHIP_PROBABILITY, RIVAL_PROBABILITY = 0.03, 0.2
CENTRE_BONUS = 0.6
PEAKS_PER_OVERVIEW = 2  # the best may be another ship
# After so many searches in vain, frames that come this close together share one search between them.
SEARCHES_IN_VAIN, HURRIED_NS = 3, NS_PER_S // 7
MISSED_NS = 5 * NS_PER_S  # but not so soon after the ship was seen, when a landing may hang on finding it
QUARTER_MARGIN = 16  # of an overview's pixels
# Following a ship ends in a search this often, or it could hide a better rival for good, and at once when
# less than this share of the last search's landmarks are left.
FOLLOWS_A_SEARCH, KEPT_SCORE = 7, 0.85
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


class _Find(NamedTuple):
    """Landmarks, with what ranks them against others."""

    sharp: bool = False
    merit: float = 0.0
    points: np.ndarray = np.empty((0, 4))


class LandmarkDetector:
    """`detect` is for one camera's frames in their order, and `search` for a picture on its own."""

    def __init__(self, ship: Ship, threads: int = 2, body_from_camera: Pose = FORWARD_CAMERA) -> None:
        self._turns = quarter_turns(body_from_camera.rotation, ship.sector.all_round)
        self._detector, self._landmarks = (
            Network(ship, "detector", threads),
            Network(ship, "landmarks", threads),
        )
        self.provider = self._detector.provider
        logging.getLogger(__name__).info("the networks run on %s", self.provider)
        self._last = self._searched = _Find()
        self._follows_left = self._empty_searches = self._stamp_ns = 0
        self._seen_ns: int | None = None
        self._overviews = _overviews_in_turn(list(self._turns))
        self._leads: list[tuple[Window, int]] = []  # crops and their turns, for the next glances
        blank = Frame(0, np.zeros((16, 16), np.uint8), Camera.pinhole(16, 16, 16.0))
        self._locate(blank, Window(8.0, 8.0, 1.0), 0)

    def detect(self, frame: Frame) -> Landmarks:
        """Searches only when a cheaper look, where the ship last was or over the sea, shows a change."""
        hurried, self._stamp_ns = abs(frame.stamp_ns - self._stamp_ns) < HURRIED_NS, frame.stamp_ns
        is_missed = self._seen_ns is not None and abs(frame.stamp_ns - self._seen_ns) < MISSED_NS
        if hurried and self._empty_searches >= SEARCHES_IN_VAIN and not (is_missed or self._glance(frame)):
            return Landmarks(frame.stamp_ns, frame.camera, _Find().points)
        if self._follow(frame):
            self._seen_ns = frame.stamp_ns
            return Landmarks(frame.stamp_ns, frame.camera, self._last.points)
        return self.search(frame)

    def search(self, frame: Frame) -> Landmarks:
        """Looks at the whole frame, each way up that it may be, until it finds a ship."""
        best = _Find()
        for turns in self._turns:
            for side in (OVERVIEW_SIDE, 2 * OVERVIEW_SIDE):  # the finer one is for a very small ship
                if not best.sharp:
                    best = _better(best, self._look(frame, Window.overview(frame.camera, side), turns))
            if best.sharp:
                self._turns.remove(turns)
                self._turns.insert(0, turns)
                break
        self._last = self._searched = best
        self._seen_ns = frame.stamp_ns if best.sharp else self._seen_ns
        self._follows_left = FOLLOWS_A_SEARCH if best.sharp else 0
        self._empty_searches = 0 if best.merit else self._empty_searches + 1
        return Landmarks(frame.stamp_ns, frame.camera, best.points)

    def _follow(self, frame: Frame) -> bool:
        """Whether the ship still shows well around its last landmarks."""
        window = self._follows_left and _crop_for(self._last.points, frame.camera)
        if not window:
            return False
        self._follows_left -= 1
        self._last = self._examine(frame, window, self._turns[0])
        return self._last.sharp and _score(self._last.points) > KEPT_SCORE * _score(self._searched.points)

    def _glance(self, frame: Frame) -> bool:
        """Takes a search one overview or one crop further. Whether that has shown a ship."""
        if not self._leads:
            quarter, turns = next(self._overviews)
            overview = Window.overview(frame.camera) if quarter is None else _quarters(frame.camera)[quarter]
            for window, probability in self._proposals(frame, overview, turns):
                if probability >= (RIVAL_PROBABILITY if self._leads else MIN_SHIP_PROBABILITY):
                    self._leads.append((window, turns))
            return False
        return self._examine(frame, *self._leads.pop(0)).merit > 0

    def _look(self, frame: Frame, overview: Window, turns: int) -> _Find:
        best = _Find()
        for window, probability in self._proposals(frame, overview, turns):
            if probability < (RIVAL_PROBABILITY if best.sharp else MIN_SHIP_PROBABILITY):
                break
            best = _better(best, self._examine(frame, window, turns))
        return best

    def _examine(self, frame: Frame, window: Window, turns: int) -> _Find:
        points = self._locate(frame, window, turns)
        recentred = _crop_for(points, frame.camera)
        if recentred and not _frames_alike(window, recentred):
            # Our ship looks more like itself when it is framed well; a chance likeness does not.
            window, points = recentred, self._locate(frame, recentred, turns)
        if confident(points).sum() < MIN_LANDMARKS:
            return _Find()
        sharp = bool(np.median(points[confident(points), 3]) < 3 * SHARP_SIGMA * window.cell)
        aside = float(np.hypot(window.x - frame.camera.cx, window.y - frame.camera.cy))
        # Of two ships that look like ours nearly as well, the one that the camera is pointed at wins.
        merit = _score(points) * (1 + CENTRE_BONUS / (1 + aside / (window.cell * window.width)))
        return _Find(sharp, merit, points)

    def _proposals(self, frame: Frame, overview: Window, turns: int) -> Iterator[tuple[Window, float]]:
        """Crops worth a look, likeliest first, with the probability of a ship in each."""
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


def _quarters(camera: Camera) -> list[Window]:
    """The finer overview in parts. They overlap, so that one holds it whole."""
    whole = Window.overview(camera)
    width, height = whole.width + QUARTER_MARGIN, whole.height + QUARTER_MARGIN
    across, down = (np.array([camera.width, camera.height]) - QUARTER_MARGIN * whole.cell) / 4
    return [
        Window(whole.x + right * across, whole.y + below * down, whole.cell / 2, width, height)
        for below, right in product((-1, 1), repeat=2)
    ]


def _overviews_in_turn(turns: list[int]) -> Iterator[tuple[int | None, int]]:
    """Without end: the whole frame each way up, and then the next of its quarters."""
    for turn, quarter in cycle(product(turns, range(4))):
        yield from ((None, each) for each in turns)
        yield quarter, turn


def _crop_for(points: np.ndarray, camera: Camera) -> Window | None:
    return Window.around(points[confident(points), :2], camera)


def _better(one: _Find, other: _Find) -> _Find:
    return max(one, other, key=lambda find: (find.sharp, find.merit))


def _score(points: np.ndarray) -> float:
    return float(points[:, 2].sum())


def _frames_alike(one: Window, other: Window) -> bool:
    apart = np.hypot(one.x - other.x, one.y - other.y) / (one.cell * one.width)
    return apart < 0.1 and abs(np.log(one.cell / other.cell)) < 0.2
