"""Matches laser readings, which come at their own rate, to tracked frames, and compares the two sensors."""

from collections import deque
from statistics import median

import numpy as np

from lbc_pose.estimation.history import PoseHistory
from lbc_pose.estimation.laser import fix_range, is_return
from lbc_pose.estimation.results import RangeFix
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Laser, RangeReading
from lbc_pose.ship.model import Ship

# As shares of the distance: the difference at which camera and laser disagree; the error that a reading must
# rule out to vouch for the camera; and the difference that, once one has, can only be sea or spray.
DISAGREEMENT, VOUCHING, OTHER_ECHO = 0.008, 0.016, 0.06
MIN_COMPARISONS, COMPARISONS = 3, 9
PATIENCE_NS = NS_PER_S * 2 // 5  # with a laser that gives nothing to compare; five times this if it objects
# An error of the pose lasts over many readings and does not average out as their own noise does.
LASTING_ERROR = 4.0


class Ranging:
    """A wrong focal length, or a smaller ship of the same shape, looks right to the camera. The laser tells."""

    def __init__(self, ship: Ship, laser: Laser) -> None:
        self._ship, self._laser = ship, laser
        self._waiting: deque[RangeReading] = deque(maxlen=256)
        self._last_ranges: deque[float] = deque(maxlen=3)
        self._excesses: deque[float] = deque(maxlen=COMPARISONS)
        self.doubt_camera()
        fix_range(ship, laser, RangeReading(0, 1.0), Pose.identity(), np.eye(6), 0.0)  # compiles it

    def doubt_camera(self) -> None:
        self._excesses.clear()
        self._doubted_ns: int | None = None
        self._vouched = False
        self._disagreement = 0.0

    def add(self, reading: RangeReading) -> None:
        stuck = self._last_ranges.count(reading.range) == self._last_ranges.maxlen
        if is_return(reading) and not stuck:
            self._last_ranges.append(reading.range)
            self._waiting.append(reading)

    def fix(self, history: PoseHistory, covariance: np.ndarray) -> RangeFix | None:
        """From the newest usable reading up to the newest frame in `history`; None unless the camera agrees."""
        if not self._waiting:
            return None
        now_ns = history.newest_ns
        due = [reading for reading in self._waiting if reading.stamp_ns <= now_ns]
        ahead = [reading for reading in self._waiting if 0 < reading.stamp_ns - now_ns < NS_PER_S]
        self._waiting.clear()
        self._waiting.extend(ahead)
        for reading in due[:-4:-1]:
            if found := history.between_frames(reading.stamp_ns):
                pose, pointing_sigma = found
                fix = fix_range(
                    self._ship, self._laser, reading, pose, LASTING_ERROR * covariance, pointing_sigma
                )
                if fix:
                    return fix if self._compare(fix, pose.distance, covariance[2, 2] ** 0.5) else None
        return None

    def objection(self, stamp_ns: int) -> str:
        if self._disagreement:
            return f"laser and camera disagree on range by {self._disagreement:+.1%}: check both calibrations"
        if self._vouched:
            return ""
        if self._doubted_ns is None:
            self._doubted_ns = stamp_ns
        undecided = len(self._excesses) < COMPARISONS and any(
            abs(excess) > DISAGREEMENT for excess in self._excesses
        )
        if abs(stamp_ns - self._doubted_ns) < PATIENCE_NS * (5 if undecided else 1):
            return "waiting for the laser to confirm the camera's range"
        return ""

    def _compare(self, fix: RangeFix, distance: float, camera_sigma: float) -> bool:
        excess, sigma = fix.distance / distance - 1, fix.sigma / distance
        tolerance = min(max(DISAGREEMENT, 2.5 * camera_sigma / distance), VOUCHING)
        if sigma < max(DISAGREEMENT, abs(excess) / 4):
            self._excesses.append(excess)
            typical = median(self._excesses)
            # A wrong scale repeats itself from reading to reading; spray does not.
            steady = median(abs(each - typical) for each in self._excesses) < 0.25 * abs(typical)
            explained = self._vouched and abs(typical) > OTHER_ECHO
            settled = len(self._excesses) >= MIN_COMPARISONS and (steady or bool(self._disagreement))
            self._disagreement = typical if settled and abs(typical) > tolerance and not explained else 0.0
            self._vouched |= abs(excess) + 2 * sigma < VOUCHING and abs(excess) < tolerance
        return abs(excess) < max(tolerance, 3 * sigma)
