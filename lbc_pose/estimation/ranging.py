"""Matches laser readings, which come at their own rate, to tracked frames, and compares the two sensors."""

from collections import deque
from statistics import median

import numpy as np

from lbc_pose.estimation.history import PoseHistory
from lbc_pose.estimation.laser import fix_range, is_return
from lbc_pose.estimation.results import RangeFix
from lbc_pose.measurements import NS_PER_S, Laser, RangeReading
from lbc_pose.ship.model import Ship

# As shares of the distance. Past the first, camera and laser disagree. Past the second, no camera fault can
# explain it: the echo is from sea or spray, or in the wrong unit.
DISAGREEMENT, OTHER_ECHO = 0.008, 0.06
COMPARISONS = 9
FIRST_CHECK_NS = NS_PER_S // 2  # the longest that a first pose waits for the laser to vouch for the camera
# An error of the pose lasts over many readings and does not average out as their own noise does.
LASTING_ERROR = 4.0


class Ranging:
    def __init__(self, ship: Ship, laser: Laser) -> None:
        self._ship, self._laser = ship, laser
        self._waiting: deque[RangeReading] = deque(maxlen=256)
        self._last_ranges: deque[float] = deque(maxlen=3)
        self._excesses: deque[float] = deque(maxlen=COMPARISONS)
        self._first_frame_ns: int | None = None
        self._vouched = False
        self._disagreement = 0.0

    def add(self, reading: RangeReading) -> None:
        stuck = self._last_ranges.count(reading.range) == self._last_ranges.maxlen
        if is_return(reading) and not stuck:
            self._last_ranges.append(reading.range)
            self._waiting.append(reading)

    def fix(self, history: PoseHistory, covariance: np.ndarray) -> RangeFix | None:
        """From the newest usable reading up to the newest frame in `history`; None unless the camera agrees."""
        now_ns = history.newest_ns
        if self._first_frame_ns is None:
            self._first_frame_ns = now_ns
        self._vouched |= abs(now_ns - self._first_frame_ns) > FIRST_CHECK_NS
        if not self._waiting:
            return None
        due = [reading for reading in self._waiting if reading.stamp_ns <= now_ns]
        ahead = [reading for reading in self._waiting if 0 < reading.stamp_ns - now_ns < NS_PER_S]
        self._waiting.clear()
        self._waiting.extend(ahead)
        for reading in due[:-4:-1]:
            pose = history.at(reading.stamp_ns)
            if pose is None:
                continue
            pointing_sigma = history.pointing_sigma(reading.stamp_ns)
            if fix := fix_range(
                self._ship, self._laser, reading, pose, LASTING_ERROR * covariance, pointing_sigma
            ):
                return fix if self._compare(fix, pose.distance, covariance[:3, :3].trace()) else None
        return None

    def objection(self) -> str:
        if self._disagreement:
            return f"laser and camera disagree on range by {self._disagreement:+.1%}: check both calibrations"
        return "" if self._vouched else "waiting for the laser to confirm the camera's range"

    def _compare(self, fix: RangeFix, distance: float, variance: float) -> bool:
        excess, sigma = fix.distance / distance - 1, (fix.sigma**2 + variance) ** 0.5 / distance
        agrees = abs(excess) < max(DISAGREEMENT, 3 * sigma)
        if abs(excess) < OTHER_ECHO and sigma < DISAGREEMENT:
            self._excesses.append(0.0 if agrees else excess)
            typical = median(self._excesses)
            self._disagreement = typical if abs(typical) > DISAGREEMENT else 0.0
            self._vouched |= agrees
        return agrees
