"""The aircraft's recent path over the ground, from its own navigation. Only differences of place matter."""

from bisect import bisect_left
from collections import deque
from typing import NamedTuple

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, log_rotation
from lbc_pose.measurements import NS_PER_S, AircraftMotion

STALE_NS = NS_PER_S // 2
MAX_GAP_NS = 3 * NS_PER_S // 2  # across which the velocity is integrated
REACH_NS = NS_PER_S // 8  # from a frame to the nearest sample
MIN_STEP_NS, KEPT_SAMPLES = 8_000_000, 512  # closer samples would give a noisy rate of turn


class Fix(NamedTuple):
    stamp_ns: int
    world_from_body: Pose
    velocity: np.ndarray

    def place(self, stamp_ns: int) -> np.ndarray:
        return self.world_from_body.translation + self.velocity * (stamp_ns - self.stamp_ns) / NS_PER_S


class Viewpoint(NamedTuple):
    world_from_body: Pose
    angular_velocity: np.ndarray  # in the world's axes
    origin_ns: int  # the path has been measured without a break since this stamp


class Odometer:
    """Places are integrated velocities, which do not jump as a satellite fix does."""

    def __init__(self) -> None:
        self.latest: Fix | None = None  # measured or assumed
        self._measured: deque[Fix] = deque(maxlen=KEPT_SAMPLES)
        self._origin_ns = 0

    def add(self, motion: AircraftMotion) -> None:
        if not np.isfinite(motion.velocity.sum() + motion.world_from_body.sum()):
            return
        step_ns = motion.stamp_ns - self._measured[-1].stamp_ns if self._measured else None
        if step_ns is None or not -STALE_NS < step_ns <= MAX_GAP_NS:  # a gap, or its clock has jumped
            self._measured.clear()
            self._origin_ns = motion.stamp_ns
        elif step_ns < MIN_STEP_NS:
            return
        self._measured.append(self._advance(motion.stamp_ns, motion.world_from_body, motion.velocity))

    def assume(self, stamp_ns: int, velocity: np.ndarray) -> None:
        """Goes on without the aircraft's word."""
        assert self.latest
        self._advance(stamp_ns, self.latest.world_from_body.rotation, velocity)

    def is_live(self, now_ns: int) -> bool:
        return bool(self._measured) and abs(now_ns - self._measured[-1].stamp_ns) <= STALE_NS

    def at(self, stamp_ns: int) -> Viewpoint | None:
        """None unless the aircraft's motion was measured near that time."""
        fixes = self._measured
        if len(fixes) < 2:
            return None
        index = bisect_left(fixes, stamp_ns, 1, len(fixes) - 1, key=lambda fix: fix.stamp_ns)
        (before_ns, before, _), (after_ns, after, _) = fixes[index - 1], fixes[index]
        if min(abs(stamp_ns - before_ns), abs(stamp_ns - after_ns)) > REACH_NS:
            return None
        span_ns = after_ns - before_ns
        share, turn = (stamp_ns - before_ns) / span_ns, log_rotation(after.rotation @ before.rotation.T)
        place = before.translation + share * (after.translation - before.translation)
        world_from_body = Pose(exp_rotation(share * turn) @ before.rotation, place)
        return Viewpoint(world_from_body, turn * (NS_PER_S / span_ns), self._origin_ns)

    def _advance(self, stamp_ns: int, attitude: np.ndarray, velocity: np.ndarray) -> Fix:
        place = np.zeros(3)
        if last := self.latest:
            step_ns = stamp_ns - last.stamp_ns
            seconds = step_ns / NS_PER_S if abs(step_ns) <= MAX_GAP_NS else 0.0
            place = last.world_from_body.translation + (last.velocity + velocity) / 2 * seconds
        self.latest = Fix(stamp_ns, Pose(attitude, place), velocity)
        return self.latest
