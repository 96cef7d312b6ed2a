"""Matches laser readings, which come at their own rate, to tracked frames."""

from collections import deque

import numpy as np

from lbc_pose.estimation.history import PoseHistory
from lbc_pose.estimation.laser import fix_range
from lbc_pose.estimation.results import RangeFix
from lbc_pose.estimation.scale_check import ScaleCheck
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Laser, RangeReading
from lbc_pose.ship.model import Ship

# An error of the pose lasts over many readings and does not average out as their own noise does.
LASTING_ERROR = 4.0
TRIES = 3  # readings a frame


class Ranging:
    def __init__(self, ship: Ship, laser: Laser) -> None:
        self._ship, self._laser = ship, laser
        self._waiting: deque[RangeReading] = deque(maxlen=256)
        self._last_ranges: deque[float] = deque(maxlen=3)
        self._check = self._believed = ScaleCheck()

        fix_range(ship, laser, RangeReading(0, 1.0), Pose.identity(), np.eye(6), 0.0)  # compiles it

    def change_camera(self) -> None:
        self._check = ScaleCheck(witnesses=2)

    def doubt_ship(self) -> None:
        """This may be another ship, or the same one seen through the same wrong calibration."""
        self._check = ScaleCheck(witnesses=2, suspected=self._check.suspected)

    def lift_doubt(self) -> None:
        """Go back to the last check that raised no objection."""
        self._check = self._believed

    def objection(self, stamp_ns: int) -> str:
        objection = self._check.objection(stamp_ns)
        if not objection:
            self._believed = self._check
        return objection

    def add(self, reading: RangeReading) -> None:
        stuck = self._last_ranges.count(reading.range) == self._last_ranges.maxlen
        if reading.is_return and not stuck:
            self._last_ranges.append(reading.range)
            self._waiting.append(reading)

    def fix(self, history: PoseHistory, covariance: np.ndarray) -> RangeFix | None:
        """From the newest usable reading up to the newest frame in `history`, if the camera agrees."""
        if not self._waiting:
            return None
        now_ns = history.newest_ns
        due = [reading for reading in self._waiting if reading.stamp_ns <= now_ns]
        ahead = [reading for reading in self._waiting if 0 < reading.stamp_ns - now_ns < NS_PER_S]
        self._waiting.clear()
        self._waiting.extend(ahead)
        for reading in reversed(due[-TRIES:]):
            if not (found := history.between_frames(reading.stamp_ns)):
                continue
            pose, pointing = found
            if fix := fix_range(self._ship, self._laser, reading, pose, LASTING_ERROR * covariance, pointing):
                distance = pose.distance
                sigmas = fix.sigma / distance, float(covariance[2, 2]) ** 0.5 / distance
                return fix if self._check.compare(fix.distance / distance - 1, *sigmas, pointing) else None
        return None
