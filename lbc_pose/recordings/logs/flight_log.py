"""What the logs of all autopilots have in common."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from lbc_pose.errors import InputError
from lbc_pose.formats.mavlink import ENU_FROM_NED, FRD_FROM_FLU
from lbc_pose.formats.tables import MAX_STAMP_S
from lbc_pose.formats.trajectory import QUATERNION_TOLERANCE

MAX_SPAN_S = 24 * 3600.0
MAX_GAP_S = 0.6  # between samples that are interpolated: a radio link may carry only two a second
MAX_RATE = 100.0  # rad/s, beyond any gyro
FORWARD, FIX_3D, RTK_FIXED = 0, 3, 6  # a range finder's orientation and kinds of fix, in all three formats
# GPS time began in 1980, and has run 18 s ahead of UTC since 2017.
GPS_EPOCH_S, LEAP_SECONDS, WEEK_S = 315_964_800, 18, 604_800


@dataclass(eq=False)
class FlightLog:
    """Each table's first column is seconds on the log's clock. Axes are forward, right, down."""

    imu: np.ndarray  # three rates and three specific forces
    attitudes: np.ndarray  # x, y, z, w, into north, east, down
    ranges: dict[int, np.ndarray]  # by id: the distance as `RangeReading` holds it, and the orientation
    fixes: np.ndarray  # UTC, latitude, longitude, height above sea level, and 1 for a fixed RTK solution
    is_damaged: bool = False
    # A tlog's packets: the time, whether it went to the autopilot, and the bytes.
    traffic: Callable[[], Iterator[tuple[float, bool, bytes]]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        """DataFlash and ULog files have no checksums, so damage shows only as impossible values."""
        with np.errstate(invalid="ignore", over="ignore"):
            imu, attitudes, fixes = (
                np.reshape(rows, (-1, width)).astype(float)
                for rows, width in ((self.imu, 7), (self.attitudes, 5), (self.fixes, 6))
            )
            is_unit = np.abs(np.linalg.norm(attitudes[:, 1:], axis=1) - 1) <= QUATERNION_TOLERANCE
        self.imu = _in_order(imu[(np.abs(imu[:, 1:4]) < MAX_RATE).all(axis=1)])
        self.attitudes, self.fixes = (
            _in_order(attitudes[is_unit]),
            _in_order(fixes[fixes[:, 1] > GPS_EPOCH_S]),
        )
        self.ranges = {number: _in_order(np.reshape(rows, (-1, 3))) for number, rows in self.ranges.items()}

    @property
    def utc_offset(self) -> float | None:
        """Seconds to add to its times, if it had a satellite fix."""
        return float(np.median(self.fixes[:, 1] - self.fixes[:, 0])) if len(self.fixes) else None

    def imu_rows(self, start: float, end: float) -> np.ndarray:
        """Between two times, with the columns and axes of imu.csv."""
        rows, times = between(self.imu, start, end), self.attitudes[:, 0]
        quaternions = np.full((len(rows), 4), np.nan)
        if (known := is_covered(times, rows[:, 0])).any():
            ned_from_frd = Slerp(times, Rotation.from_quat(self.attitudes[:, 1:]))(rows[known, 0])
            turned = Rotation.from_matrix(ENU_FROM_NED) * ned_from_frd * Rotation.from_matrix(FRD_FROM_FLU)
            quaternions[known] = turned.as_quat()
        return np.column_stack(
            (rows[:, 0], rows[:, 1:4] @ FRD_FROM_FLU, rows[:, 4:] @ FRD_FROM_FLU, quaternions)
        )


class Rows:
    """Tables by key, at eight bytes a number while they grow."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, array] = defaultdict(lambda: array("d"))
        self._widths: dict[Any, int] = {}

    def add(self, key: Hashable, row: Iterable[float]) -> None:
        values = array("d", row)
        self._tables[key].extend(values)
        self._widths[key] = len(values)

    def tables(self) -> dict[Any, np.ndarray]:
        return {key: np.reshape(self._tables[key], (-1, width)) for key, width in self._widths.items()}


def between(rows: np.ndarray, start: float, end: float) -> np.ndarray:
    return rows[slice(*np.searchsorted(rows[:, 0], (start, end)))]


def is_covered(times: np.ndarray, moments: np.ndarray, max_gap: float = MAX_GAP_S) -> np.ndarray:
    """Which moments lie between two samples that are close enough to interpolate."""
    if len(times) < 2:
        return np.zeros(len(moments), bool)
    after = np.clip(np.searchsorted(times, moments), 1, len(times) - 1)
    return (times[0] <= moments) & (moments <= times[-1]) & (times[after] - times[after - 1] <= max_gap)


def check_overlap(path: Path, its: tuple[float, float], frames: tuple[float, float], remedy: str) -> None:
    """Each is a start and an end, in UTC."""
    if its[0] > frames[1] or frames[0] > its[1]:
        theirs, ours = (
            f"for {end - start:.0f} s from {datetime.fromtimestamp(min(start, MAX_STAMP_S), UTC):%F %T} UTC"
            for start, end in (its, frames)
        )
        raise InputError(f"{path} runs {theirs} and the frames {ours}: they cannot overlap. {remedy}")


def utc_of_gps(week: float, seconds: float) -> float:
    return GPS_EPOCH_S + week * WEEK_S + seconds - LEAP_SECONDS


def from_euler(rows: np.ndarray) -> np.ndarray:
    """Rows that begin with time, roll, pitch and yaw in radians, as `FlightLog.attitudes`."""
    rows = rows[np.isfinite(rows[:, :4]).all(axis=1)]
    return np.column_stack((rows[:, 0], Rotation.from_euler("xyz", rows[:, 1:4]).as_quat()))


def _in_order(rows: np.ndarray) -> np.ndarray:
    """One row a time, without those whose time is wild."""
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
    return rows[np.abs(rows[:, 0] - rows[len(rows) // 2, 0]) < MAX_SPAN_S / 2] if len(rows) else rows
