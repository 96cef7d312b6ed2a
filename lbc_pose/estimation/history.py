"""The last few tracked poses, for evidence that arrives late or falls between frames."""

import math
from collections import deque
from itertools import islice

import numpy as np

from lbc_pose.compiled import kernel_for
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S

LENGTH, RECENT = 128, 12
SAME_INSTANT_NS = 200_000
MAX_GAP_NS = NS_PER_S // 4


class PoseHistory:
    def __init__(self) -> None:
        self._stamps: deque[int] = deque(maxlen=LENGTH)
        self._poses: deque[Pose] = deque(maxlen=LENGTH)

    @property
    def newest_ns(self) -> int:
        return self._stamps[-1]

    def clear(self) -> None:
        self._stamps.clear()
        self._poses.clear()

    def add(self, stamp_ns: int, pose: Pose) -> None:
        while self._stamps and self._stamps[-1] >= stamp_ns:
            self._stamps.pop()
            self._poses.pop()
        if self._stamps and stamp_ns - self._stamps[-1] > MAX_GAP_NS:
            self.clear()
        self._stamps.append(stamp_ns)
        self._poses.append(pose)

    def at(self, stamp_ns: int) -> Pose | None:
        found = self.between_frames(stamp_ns)
        return found[0] if found else None

    def between_frames(self, stamp_ns: int) -> tuple[Pose, float] | None:
        """The pose at a stamp, and how far off, in radians, interpolation may leave the camera's pointing."""
        for index in range(len(self._stamps) - 1, -1, -1):
            later = self._stamps[index]
            if abs(later - stamp_ns) <= SAME_INSTANT_NS:
                return self._poses[index], 0.0
            if later < stamp_ns or not index:
                break
            earlier = self._stamps[index - 1]
            if earlier + SAME_INSTANT_NS < stamp_ns:
                back = (later - stamp_ns) / (later - earlier)
                recent = np.array([pose.translation for pose in islice(reversed(self._poses), RECENT)])
                pose = self._poses[index].interpolate(self._poses[index - 1], back)
                return pose, 2 * back * (1 - back) * _unsteadiness(recent)
        return None


@kernel_for(["float64(float64[:, ::1])"])
def _unsteadiness(translations: np.ndarray) -> float:
    """Twice the error, midway between two frames, of taking the camera to turn evenly."""
    turns, turn_power, bend_power = len(translations) - 1, 0.0, 0.0
    for axis in range(2):
        last_turn = 0.0
        for i in range(turns):
            one, other = translations[i], translations[i + 1]
            turn = other[axis] / other[2] - one[axis] / one[2]
            turn_power += turn**2 / (2 * turns)
            if i:
                bend_power += (turn - last_turn) ** 2 / (2 * (turns - 1))
            last_turn = turn
    if turns < 2:
        return 0.5 * math.sqrt(turn_power)
    # Shake that is new in each frame bends sqrt(3) times as much as it turns, and cannot be interpolated.
    roughness = min(max(bend_power / (turn_power + 1e-20) / 2.5, 0.25), 1.0)
    return roughness * math.sqrt(bend_power)
