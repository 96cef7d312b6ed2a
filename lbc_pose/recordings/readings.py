"""Ranges and IMU samples that are held in memory, and their places among the frames."""

import heapq
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from lbc_pose.formats.trajectory import attitude_of
from lbc_pose.measurements import ImuSample, RangeReading
from lbc_pose.recordings.recording import BadFrame, Stored, StoredFrame

MAX_READINGS_PER_FRAME = 1000  # after a long gap, only the latest matter
MakeReading = Callable[[int, np.ndarray], RangeReading | ImuSample]


class SensorTable:
    """One sensor's rows in stamp order, handed out as the frames' clock passes them."""

    def __init__(self, stamps: np.ndarray, values: np.ndarray, make: MakeReading) -> None:
        self._order = np.argsort(stamps, kind="stable")
        self._stamps, self._values = stamps[self._order], values
        self._make, self.backlog = make, MAX_READINGS_PER_FRAME
        self.rewind()

    def rewind(self) -> None:
        self._given = self._previous_end = 0

    def until(self, stamp_ns: int) -> list[RangeReading | ImuSample]:
        end = int(np.searchsorted(self._stamps, stamp_ns, "right"))
        if self._previous_end < end < self._given:  # one early stamp is a glitch; two, a clock that went back
            self._given = self._previous_end
        rows = range(max(self._given, end - self.backlog), end)
        self._given, self._previous_end = max(self._given, end), end
        return [self._make(int(self._stamps[row]), self._values[self._order[row]]) for row in rows]


def with_readings(entries: Iterable[Stored], sensors: list[SensorTable]) -> Iterator[Stored]:
    """Each frame comes after the readings that are stamped at or before it."""

    def until(stamp_ns: int) -> Iterator[RangeReading | ImuSample]:
        due = (sensor.until(stamp_ns) for sensor in sensors)
        return heapq.merge(*due, key=lambda reading: reading.stamp_ns)

    for sensor in sensors:
        sensor.rewind()
    for entry in entries:
        if isinstance(entry, StoredFrame | BadFrame):
            yield from until(entry.stamp_ns)
        yield entry
    yield from until(np.iinfo(np.int64).max)


def range_reading(stamp_ns: int, values: np.ndarray) -> RangeReading:
    return RangeReading(stamp_ns, float(values[0]))


def imu_sample(stamp_ns: int, values: np.ndarray) -> ImuSample:
    return ImuSample(stamp_ns, values[:3].copy(), values[3:6].copy(), attitude_of(values[6:]))
