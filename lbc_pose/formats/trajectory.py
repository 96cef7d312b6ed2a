"""Stamped poses, and their TUM text form: `stamp x y z qx qy qz qw`."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.tables import format_stamp, open_text, parse_stamp
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_of

QUATERNION_TOLERANCE = 0.01  # covers components rounded to two decimals
SAME_STAMP_NS = 100_000  # covers stamps rounded to four decimals
MAX_GAP_NS = 30_000_000  # less than one missing frame at 60 Hz: frames left without truth stay without


class Trajectory:
    """64 bytes a pose, in stamp order."""

    def __init__(self) -> None:
        self._stamps, self._values = array("q"), array("d")

    def __len__(self) -> int:
        return len(self._stamps)

    def add(self, stamp_ns: int, values: list[float]) -> None:
        """`values` as from `pose_values`."""
        index = bisect_left(self._stamps, stamp_ns)
        self._stamps.insert(index, stamp_ns)
        self._values[7 * index : 7 * index] = array("d", values)

    def at(self, stamp_ns: int) -> Pose | None:
        """The pose with this stamp, or one interpolated across a short gap. None if two poses claim it."""
        stamps = self._stamps
        first, end = (bisect_left(stamps, stamp_ns + side * SAME_STAMP_NS) for side in (-1, 1))
        if first < end:
            agreed = self._values[7 * first : 7 * first + 7] == self._values[7 * end - 7 : 7 * end]
            return self._pose(first) if agreed else None
        if 0 < first < len(stamps) and (gap := stamps[first] - stamps[first - 1]) <= MAX_GAP_NS:
            return self._pose(first - 1).interpolate(self._pose(first), (stamp_ns - stamps[first - 1]) / gap)
        return None

    def _pose(self, index: int) -> Pose:
        values = np.array(self._values[7 * index : 7 * index + 7])
        return Pose.from_quaternion(values[3:], values[:3])


def check_quaternion(quaternion: Iterable[float]) -> None:
    """One of another length holds something else, such as angles or a wrong column."""
    if not abs((length := math.hypot(*quaternion)) - 1) <= QUATERNION_TOLERANCE:
        raise InputError(f"the quaternion is not of unit length, but of {length:.3g}")


def attitude_of(quaternion: np.ndarray) -> np.ndarray | None:
    """An IMU's, as a rotation. Those that have none leave it all zeros or all NaN."""
    if not quaternion.any() or np.isnan(quaternion).all():
        return None
    check_quaternion(quaternion)
    return rotation_of(quaternion)


def pose_values(pose: Pose) -> list[float]:
    return [*pose.translation.tolist(), *pose.quaternion.tolist()]


def tum_line(stamp_ns: int, pose: Pose) -> str:
    return " ".join([format_stamp(stamp_ns), *(f"{value:.9f}" for value in pose_values(pose))]) + "\n"


def read_tum(path: Path) -> Trajectory:
    trajectory = Trajectory()
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            cells = line.split("#")[0].replace(",", " ").split()
            if not cells or (not trajectory and "qw" in line.lower()):
                continue
            try:
                values = [float(cell) for cell in cells[1:]]
                if len(values) != 7 or not np.isfinite(values).all():
                    raise ValueError
                check_quaternion(values[3:])
                trajectory.add(parse_stamp(cells[0]), values)
            except ValueError:
                raise InputError(f"{path}, line {number}: expected 'stamp x y z qx qy qz qw'") from None
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from error
    return trajectory
