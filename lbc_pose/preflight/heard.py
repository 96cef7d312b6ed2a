"""A few seconds of the sensors, as they arrived."""

from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from lbc_pose.estimation.integrity.frames import FrameCheck
from lbc_pose.estimation.states import Objection
from lbc_pose.measurements import NS_PER_S, AircraftMotion, Frame, ImuSample, RangeReading

KEPT_FRAMES, KEPT_BYTES = 15, 200e6
FEWEST = 3  # readings that give a rate


class Stream[Reading: (Frame, RangeReading, ImuSample, AircraftMotion)]:
    def __init__(self) -> None:
        self.readings: deque[Reading] = deque()
        self.stamps_ns: list[int] = []
        self.arrivals_ns: list[int] = []
        self.problem = ""  # why nothing usable is coming now, by its driver or its topic

    def add(self, reading: Reading, now_ns: int) -> None:
        self.readings.append(reading)
        self.stamps_ns.append(reading.stamp_ns)
        self.arrivals_ns.append(now_ns)

    @property
    def flows(self) -> bool:
        return len(self.stamps_ns) >= FEWEST

    @property
    def span_s(self) -> float:
        return (self.arrivals_ns[-1] - self.arrivals_ns[0]) / NS_PER_S if self.flows else 0.0

    def silence_s(self, now_ns: int) -> float:
        return (now_ns - self.arrivals_ns[-1]) / NS_PER_S

    @property
    def rate(self) -> float:
        return (len(self.arrivals_ns) - 1) / max(self.span_s, 1e-3)

    @property
    def steps_s(self) -> np.ndarray:
        return np.diff(self.stamps_ns) / NS_PER_S

    @property
    def age_s(self) -> float:
        """Of the usual reading, when it arrived."""
        return float(np.median(np.subtract(self.arrivals_ns, self.stamps_ns))) / NS_PER_S


class Frames(Stream[Frame]):
    """Tests every frame, and keeps the last few."""

    def __init__(self) -> None:
        super().__init__()
        self.objections: Counter[Objection] = Counter()
        self._check = FrameCheck(laser_sigma=1.0, may_stop_dead=True)

    def add(self, reading: Frame, now_ns: int) -> None:
        super().add(reading, now_ns)
        if objection := self._check.objection(reading):
            self.objections[objection] += 1
        if len(self.readings) > min(KEPT_FRAMES, max(KEPT_BYTES / reading.image.nbytes, FEWEST)):
            self.readings.popleft()


@dataclass(eq=False)
class Heard:
    """A sensor that the configuration does without is None."""

    cameras: dict[str, Frames]  # by `Frame.source`
    ranges: Stream[RangeReading] | None = None
    motion: Stream[AircraftMotion] | None = None
    imu: Stream[ImuSample] = field(default_factory=Stream[ImuSample])  # any that is heard is used
    needs_imu: bool = False

    @property
    def used(self) -> dict[str, Stream]:
        """By the names that users see."""
        imu = self.imu if self.needs_imu or self.imu.readings else None
        streams: dict[str, Stream | None] = {
            f"{name} camera".lstrip(): each for name, each in self.cameras.items()
        }
        streams |= {"laser": self.ranges, "IMU": imu, "navigation": self.motion}
        return {name: stream for name, stream in streams.items() if stream}
