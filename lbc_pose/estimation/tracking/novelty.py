"""Frames from one place repeat their errors, so evidence is counted by views and not by frames."""

import math

from lbc_pose.geometry.pose import Pose

CELL = 0.125  # of a view, which spans a factor of e in range or a radian of direction


class Novelty:
    def __init__(self) -> None:
        self._seen: set[tuple[int, ...]] = set()

    def of(self, pose: Pose) -> float:
        """The share of a new view that this pose brings, the first time that the camera is there."""
        distance = pose.distance + 1e-9
        cell = (
            round(math.log(distance) / CELL),
            *(round(x / distance / CELL) for x in pose.viewpoint.tolist()),
        )
        if cell in self._seen:
            return 0.0
        self._seen.add(cell)
        return CELL
