"""The IMU's samples as the camera's motion over an interval, and the faults that show without the camera."""

import math
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lbc_pose.measurements import GRAVITY, NS_PER_S, ImuSample

KEPT_SAMPLES = 2048
MAX_GAP_NS = 3 * NS_PER_S // 100
SILENCE_NS, ATTITUDE_LASTS_NS = NS_PER_S, NS_PER_S // 5
FORCES = (0.3 * GRAVITY, 4 * GRAVITY)  # that an approach keeps within
MAX_TILT = math.radians(60.0)  # of the specific force from the attitude's vertical
FROZEN_SAMPLES = 8
TOO_SLOW = "the IMU's samples are too slow, late or full of gaps"  # its attitude may still be right
NO_GYRO = "the IMU gives no angular velocity"  # and so may this one's


class Inertia(NamedTuple):
    """Means over an interval, in optical axes as mounted. Acceleration needs the IMU's attitude."""

    rate: np.ndarray
    rate_change: np.ndarray  # a second
    acceleration: np.ndarray | None


class Inertial:
    def __init__(self, body_from_camera: np.ndarray) -> None:
        self._body_from_camera = body_from_camera
        self._stamps: list[int] = []
        self._samples: list[ImuSample] = []
        self._last_values: list[float] = []
        self._repeats = 0

    @property
    def is_fitted(self) -> bool:
        return bool(self._samples)

    def add(self, sample: ImuSample) -> None:
        values = sample.angular_velocity.tolist() + sample.specific_force.tolist()
        values = [value for value in values if not math.isnan(value)]
        if not math.isfinite(sum(values)):
            return
        if self._stamps and sample.stamp_ns <= self._stamps[-1]:
            self._stamps, self._samples = [], []
        if len(self._stamps) == 2 * KEPT_SAMPLES:
            del self._stamps[:KEPT_SAMPLES], self._samples[:KEPT_SAMPLES]
        self._repeats = self._repeats + 1 if values and values == self._last_values else 0
        self._last_values = values
        self._stamps.append(sample.stamp_ns)
        self._samples.append(sample)

    def count(self, start_ns: int, stop_ns: int) -> int:
        return max(bisect_right(self._stamps, stop_ns) - bisect_right(self._stamps, start_ns), 0)

    def attitude(self, stamp_ns: int) -> np.ndarray | None:
        """world_from_body, if the IMU has a sound one then. No aircraft lands upside down."""
        if not self._samples:
            return None
        sample = self._samples[min(bisect_left(self._stamps, stamp_ns), len(self._samples) - 1)]
        attitude = sample.world_from_body
        if attitude is None or attitude[2, 2] < 0 or abs(sample.stamp_ns - stamp_ns) > ATTITUDE_LASTS_NS:
            return None
        motion = self.between(sample.stamp_ns, sample.stamp_ns)
        return None if isinstance(motion, str) and motion not in (TOO_SLOW, NO_GYRO) else attitude

    def between(self, start_ns: int, stop_ns: int) -> Inertia | str:
        """The motion, or why the IMU cannot give it."""
        first = max(bisect_right(self._stamps, start_ns) - 1, 0)
        samples = self._samples[first : bisect_left(self._stamps, stop_ns) + 1]
        if abs(behind_ns := stop_ns - samples[-1].stamp_ns) > SILENCE_NS:
            return f"the IMU is silent, or its clock is {abs(behind_ns) / NS_PER_S:.1f} s from the frames'"
        if self._repeats >= FROZEN_SAMPLES:
            return "the IMU is frozen"
        offsets, span_ns = [sample.stamp_ns - start_ns for sample in samples], max(stop_ns - start_ns, 1)
        # Each sample stands for the time that is nearer to it than to any other.
        borders = [min(max((a + b) / 2, 0), span_ns) for a, b in pairwise(offsets)]
        weights = np.diff([0, *borders, span_ns]) / span_ns
        rates = np.array([sample.angular_velocity for sample in samples]) @ self._body_from_camera
        force = weights @ [sample.specific_force for sample in samples]
        size, attitude = math.hypot(*force.tolist()), samples[len(samples) // 2].world_from_body
        if size <= FORCES[0] or size >= FORCES[1]:  # NaN, from an IMU that gives none, passes
            return f"the IMU's specific force is {size:.2f}: it must be in m/s², with gravity"
        if attitude is not None and force @ attitude[2] < size * math.cos(MAX_TILT):
            return "the IMU's attitude contradicts its gravity: check its axes, and that w comes last"
        if np.isnan(rates).any():
            return NO_GYRO
        if max(offsets[0], behind_ns, *(b - a for a, b in pairwise(offsets))) > MAX_GAP_NS:
            return TOO_SLOW
        return Inertia(
            weights @ rates,
            (rates[-1] - rates[0]) * (NS_PER_S / max(offsets[-1] - offsets[0], 1)),
            None
            if attitude is None or math.isnan(size)
            else (force - GRAVITY * attitude[2]) @ self._body_from_camera,
        )
