"""The last few tracked poses, for evidence that arrives late or falls between frames."""

from collections import deque

import numpy as np
from numba import njit

from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S

LENGTH = 128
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
        found = self._locate(stamp_ns)
        if found is None:
            return None
        index, back = found
        return self._poses[index].interpolate(self._poses[index - 1], back) if back else self._poses[index]

    def between_frames(self, stamp_ns: int) -> tuple[Pose, float] | None:
        """The pose at a stamp, and how far off, in radians, interpolation may leave the camera's pointing."""
        pose, found = self.at(stamp_ns), self._locate(stamp_ns)
        if not (pose and found):
            return None
        back = found[1]
        if not back:
            return pose, 0.0
        recent = [self._poses[-age].translation for age in range(1, min(len(self._poses), 12) + 1)]
        return pose, 2 * back * (1 - back) * _unsteadiness(np.array(recent))

    def _locate(self, stamp_ns: int) -> tuple[int, float] | None:
        """The first frame at or after the stamp, and the share of the way back from it to the one before."""
        for index in range(len(self._stamps) - 1, -1, -1):
            later = self._stamps[index]
            if abs(later - stamp_ns) <= SAME_INSTANT_NS:
                return index, 0.0
            if later < stamp_ns or not index:
                break
            earlier = self._stamps[index - 1]
            if earlier + SAME_INSTANT_NS < stamp_ns:
                return index, (later - stamp_ns) / (later - earlier)
        return None


@njit("float64(float64[:, ::1])", cache=True, error_model="numpy")
def _unsteadiness(translations: np.ndarray) -> float:
    """Twice the error, midway between two frames, of taking the camera to turn evenly."""
    bearings = translations[:, :2] / translations[:, 2:]
    turns = bearings[1:] - bearings[:-1]
    if len(turns) < 2:
        return 0.5 * np.sqrt(np.mean(turns**2))
    bend_power = np.mean((turns[1:] - turns[:-1]) ** 2)
    # Shake that is new in each frame bends sqrt(3) times as much as it turns, and cannot be interpolated.
    roughness = min(max(bend_power / (np.mean(turns**2) + 1e-20) / 2.5, 0.25), 1.0)
    return roughness * np.sqrt(bend_power)
