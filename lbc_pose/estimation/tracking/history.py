"""The last few tracked poses, for evidence that arrives late or falls between frames."""

from collections import deque

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S

SPAN_NS = 3 * NS_PER_S // 2


class PoseHistory:
    def __init__(self) -> None:
        self._entries: deque[tuple[int, Pose]] = deque()

    def add(self, stamp_ns: int, pose: Pose) -> None:
        self._entries.append((stamp_ns, pose))
        while stamp_ns - self._entries[0][0] > SPAN_NS:
            self._entries.popleft()

    def at(self, stamp_ns: int) -> Pose | None:
        """Of the frame with just this stamp."""
        return next((pose for at_ns, pose in reversed(self._entries) if at_ns == stamp_ns), None)

    def around(self, stamp_ns: int, reach_ns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Seconds from the stamp, rotations and translations of the frames within reach of it."""
        near = [(at_ns - stamp_ns, pose) for at_ns, pose in self._entries if abs(at_ns - stamp_ns) < reach_ns]
        return (
            np.array([offset_ns / NS_PER_S for offset_ns, _ in near]),
            np.array([pose.rotation for _, pose in near]).reshape(-1, 3, 3),
            np.array([pose.translation for _, pose in near]).reshape(-1, 3),
        )
