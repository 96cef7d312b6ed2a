"""The aircraft's attitude and place at a frame's stamp, from its own navigation."""

from bisect import bisect_left
from collections import deque
from typing import NamedTuple

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, log_rotation
from lbc_pose.measurements import NS_PER_S, AircraftMotion

MAX_GAP_NS = 3 * NS_PER_S // 2  # across which the velocity is integrated
REACH_NS = NS_PER_S // 8  # from a frame to the nearest sample
MIN_STEP_S, KEPT_SAMPLES = 0.008, 512  # closer samples would give a noisy rate of turn


class Reckoning(NamedTuple):
    world_from_body: Pose
    angular_velocity: np.ndarray  # in the world's axes
    origin_ns: int  # places count from where the aircraft was at this stamp


class DeadReckoner:
    """Places are integrated velocities, which do not jump as a satellite fix does."""

    def __init__(self) -> None:
        self._samples: deque[tuple[AircraftMotion, np.ndarray]] = deque(maxlen=KEPT_SAMPLES)
        self._origin_ns = 0

    def add(self, motion: AircraftMotion) -> None:
        if self._samples and abs(motion.stamp_ns - self._samples[-1][0].stamp_ns) <= MAX_GAP_NS:
            last, place = self._samples[-1]
            if (seconds := (motion.stamp_ns - last.stamp_ns) / NS_PER_S) >= MIN_STEP_S:
                self._samples.append((motion, place + (last.velocity + motion.velocity) * (seconds / 2)))
        else:
            self._samples.clear()
            self._samples.append((motion, np.zeros(3)))
            self._origin_ns = motion.stamp_ns

    def at(self, stamp_ns: int) -> Reckoning | None:
        if len(self._samples) < 2:
            return None
        index = bisect_left(
            self._samples, stamp_ns, 1, len(self._samples) - 1, key=lambda sample: sample[0].stamp_ns
        )
        (before, place), (after, next_place) = self._samples[index - 1], self._samples[index]
        if min(abs(stamp_ns - before.stamp_ns), abs(stamp_ns - after.stamp_ns)) > REACH_NS:
            return None
        span_ns = after.stamp_ns - before.stamp_ns
        fraction = (stamp_ns - before.stamp_ns) / span_ns
        turn = log_rotation(after.world_from_body @ before.world_from_body.T)
        rotation = exp_rotation(fraction * turn) @ before.world_from_body
        world_from_body = Pose(rotation, place + fraction * (next_place - place))
        return Reckoning(world_from_body, turn * (NS_PER_S / span_ns), self._origin_ns)
