"""The aircraft's recent path over the ground, from its own velocity. Only differences of place matter."""

from bisect import bisect
from collections import deque
from typing import NamedTuple

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, AircraftMotion

STALE_NS = NS_PER_S // 2
MAX_ATTITUDE_GAP_NS = NS_PER_S // 5


class Fix(NamedTuple):
    stamp_ns: int
    world_from_body: Pose
    velocity: np.ndarray

    def place(self, stamp_ns: int) -> np.ndarray:
        return self.world_from_body.translation + self.velocity * (stamp_ns - self.stamp_ns) / NS_PER_S


class Odometer:
    def __init__(self) -> None:
        self.latest: Fix | None = None  # measured or assumed
        self._measured: deque[Fix] = deque(maxlen=512)

    def add(self, motion: AircraftMotion) -> None:
        if not np.isfinite(motion.velocity.sum() + motion.world_from_body.sum()):
            return
        if self._measured and motion.stamp_ns <= self._measured[-1].stamp_ns:
            if motion.stamp_ns > self._measured[-1].stamp_ns - STALE_NS:
                return
            self._measured.clear()  # its clock has jumped back
        self._measured.append(self._advance(motion.stamp_ns, motion.world_from_body, motion.velocity))

    def assume(self, stamp_ns: int, velocity: np.ndarray) -> None:
        """Goes on without the aircraft's word."""
        assert self.latest
        self._advance(stamp_ns, self.latest.world_from_body.rotation, velocity)

    def is_live(self, now_ns: int) -> bool:
        return bool(self._measured) and abs(now_ns - self._measured[-1].stamp_ns) <= STALE_NS

    def world_from_body(self, stamp_ns: int) -> Pose | None:
        """None unless the attitude was measured near that time."""
        if not self._measured:
            return None
        index = bisect(self._measured, stamp_ns, key=lambda fix: fix.stamp_ns)
        before, after = self._measured[max(index - 1, 0)], self._measured[min(index, len(self._measured) - 1)]
        if min(abs(stamp_ns - before.stamp_ns), abs(after.stamp_ns - stamp_ns)) > MAX_ATTITUDE_GAP_NS:
            return None
        if before is after:
            return Pose(before.world_from_body.rotation, before.place(stamp_ns))
        share = (stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)
        return before.world_from_body.interpolate(after.world_from_body, share)

    def _advance(self, stamp_ns: int, attitude: np.ndarray, velocity: np.ndarray) -> Fix:
        place = np.zeros(3)
        if last := self.latest:
            step_ns = stamp_ns - last.stamp_ns
            seconds = step_ns / NS_PER_S if abs(step_ns) <= 2 * STALE_NS else 0.0  # or a clock has jumped
            place = last.world_from_body.translation + (last.velocity + velocity) / 2 * seconds
        self.latest = Fix(stamp_ns, Pose(attitude, place), velocity)
        return self.latest
