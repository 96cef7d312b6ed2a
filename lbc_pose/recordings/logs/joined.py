"""A recording's frames with the sensors of an autopilot's log."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_laser
from lbc_pose.measurements import NS_PER_S, ImuSample, Laser, LinkMessage, RangeReading
from lbc_pose.recordings.logs.flight_log import FORWARD, GPS_EPOCH_S, between, check_overlap
from lbc_pose.recordings.logs.formats import read_log
from lbc_pose.recordings.logs.time_offset import Timing, find_timing, stretches_of
from lbc_pose.recordings.readings import SensorTable, imu_sample, range_reading, with_readings
from lbc_pose.recordings.recording import Recording, RecordingOptions, Stored

MARGIN_S = 1.0  # of readings before the first frame and after the last
SLOWEST_IMU_S = 0.03  # between samples that the filter can use


class LoggedRecording(Recording):
    """The frames keep their stamps, and the log is moved to their clock. Its sensors replace their own."""

    def __init__(self, frames: Recording, path: Path, options: RecordingOptions) -> None:
        super().__init__()
        vars(self).update({name: getattr(frames, name) for name in vars(self)})
        self._frames, self._path, self._log = frames, path, read_log(path, options.log_system)
        times = [rows[:, 0] for rows in (self._log.imu, *self._log.ranges.values()) if len(rows)]
        if not times:
            raise InputError(f"{path}: holds neither an IMU nor a range finder")
        self._began, self._ended = times[0][0], times[0][-1]
        self._first_ns, self._last_ns = frames.span_ns()
        ranges = self._chosen_ranges(options) if options.use_laser else None
        self._timing = self._time(options)
        start, end = self._log_time(self._first_ns), self._log_time(self._last_ns)
        self._describe(start, end)
        self._window = start - MARGIN_S, end + MARGIN_S
        self._sensors: dict[type, SensorTable] = {}
        if ranges is not None:
            self.laser = read_laser(options.laser) if options.laser else self.laser or Laser()
            rows = between(ranges, *self._window)
            stamps = self._stamps(rows[:, 0]) + self._range_shift_ns()
            self._sensors[RangeReading] = SensorTable(stamps, rows[:, 1:], range_reading)
        if options.use_imu and len(rows := self._log.imu_rows(*self._window)) > 1:
            self._sensors[ImuSample] = SensorTable(self._stamps(rows[:, 0]), rows[:, 1:], imu_sample)
            self.imu_shares_clock = False
            if (interval := np.median(np.diff(rows[:, 0]))) > SLOWEST_IMU_S:
                self.notes.append(
                    f"the log's IMU runs at {1 / interval:.0f} Hz: its attitude is used, "
                    f"but the filter needs more than {1 / SLOWEST_IMU_S:.0f} Hz"
                )

    def utc(self, stamp_ns: int) -> float:
        offset = self._log.utc_offset
        return self._frames.utc(stamp_ns) if offset is None else self._log_time(stamp_ns) + offset

    def span_ns(self) -> tuple[int, int]:
        return self._first_ns, self._last_ns

    def link_traffic(self) -> Iterator[LinkMessage]:
        if not self._log.traffic:
            return self._frames.link_traffic()
        return (
            LinkMessage(int(self._stamps(np.array(time))), outgoing, data)
            for time, outgoing, data in self._log.traffic()
            if self._window[0] <= time <= self._window[1]
        )

    def _stored(self) -> Iterator[Stored]:
        own = (entry for entry in self._frames._stored() if type(entry) not in self._sensors)
        yield from with_readings(own, list(self._sensors.values()))
        self.faults = self._frames.faults

    def _log_time(self, stamp_ns: int) -> float:
        return self._timing.start + (stamp_ns - self._first_ns) / NS_PER_S * (1 + self._timing.drift)

    def _stamps(self, times: np.ndarray) -> np.ndarray:
        seconds = (times - self._timing.start) / (1 + self._timing.drift)
        return self._first_ns + np.rint(seconds * NS_PER_S).astype(np.int64)

    def _time(self, options: RecordingOptions) -> Timing:
        duration, length = (self._last_ns - self._first_ns) / NS_PER_S, self._ended - self._began
        if (offset := options.time_offset) is not None:
            if not -duration <= offset <= length:
                raise InputError(
                    f"{self._path} lasts {length:.1f} s and the frames {duration:.1f} s: "
                    f"they cannot overlap at --time-offset {offset:g}"
                )
            return Timing(self._began + offset)
        hint, first = "", (options.start_time_ns or self._first_ns) / NS_PER_S
        if self._log.utc_offset is not None and first > GPS_EPOCH_S:
            began = self._began + self._log.utc_offset
            remedy = "If the camera's clock is wrong, give --start-time or --time-offset"
            check_overlap(self._path, (began, began + length), (first, first + duration), remedy)
            hint = f" ({first - began:.3f} by their clocks)"
        try:
            return find_timing(stretches_of(self._frames, self._first_ns, self._last_ns), self._log.imu)
        except InputError as error:
            raise InputError(f"{self._path}: {error}: give --time-offset{hint} if you know it") from error

    def _chosen_ranges(self, options: RecordingOptions) -> np.ndarray | None:
        """An autopilot's range finder is most often an altimeter, which is no use without its direction."""
        held, number = self._log.ranges, options.range_id
        if number is None and (self.laser or not held):
            if options.laser and not self.laser:
                self.notes.append(f"{self._path.name} holds no range finder, so --laser is not used")
            return None
        if number is None and len(held) == 1:
            (number,) = held
        if number not in held:
            listed = ", ".join(map(str, sorted(held))) or "none"
            raise InputError(
                f"{self._path}: its range finders are {listed}: choose with --range-id or --no-laser"
            )
        if not (options.laser or self.laser):
            if np.median(held[number][:, 2]) != FORWARD:
                self.notes.append(
                    "the log's range finder is left out, as it does not face forward: give --laser"
                )
                return None
            self.notes.append(
                "there is no --laser: the log's range finder is taken to lie on the optical axis"
            )
        return held[number]

    def _describe(self, start: float, end: float) -> None:
        name = self._path.name
        self.notes.append(f"the frames start {start - self._began:.3f} s into {name}, {self._timing.basis}")
        if self._log.is_damaged:
            self.notes.append(
                f"{name} is damaged: {self._ended - self._began:.1f} s of it were read, maybe with gaps"
            )
        if (missing := max(self._began - start, 0) + max(end - self._ended, 0)) > MARGIN_S:
            self.notes.append(f"{missing:.1f} s of the frames lie outside {name}")
