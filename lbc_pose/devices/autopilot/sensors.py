"""The autopilot's IMU, navigation and range finder as our measurements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.devices.autopilot.state import IMU_MESSAGES, AutopilotState
from lbc_pose.formats.mavlink import ENU_FROM_NED, FRD_FROM_FLU, distance_of, rates_and_force
from lbc_pose.measurements import NS_PER_S, AircraftMotion, ImuSample, RangeReading

Reading = ImuSample | AircraftMotion | RangeReading
MAX_DELAY_NS = NS_PER_S // 4
SILENCE_S = 1.5


class Sensors:
    def __init__(
        self, settings: AutopilotSettings, state: AutopilotState, clock: Callable[[], float]
    ) -> None:
        self._range_id, self._state, self._clock = settings.mavlink_range_id, state, clock
        offered: tuple[tuple[bool, str, Callable[[Any, int], Reading | None]], ...] = (
            (settings.mavlink_imu, IMU_MESSAGES[settings.autopilot], self._imu),
            (settings.mavlink_motion, "LOCAL_POSITION_NED", self._motion),
            (self._range_id >= 0, "DISTANCE_SENSOR", self._range),
        )
        self._readers = {kind: reader for wanted, kind, reader in offered if wanted}
        self._stamps = dict.fromkeys(self._readers, -math.inf)
        self._read_at = dict.fromkeys(self._readers, -math.inf)

    @property
    def silent(self) -> list[str]:
        return [kind for kind, read_at in self._read_at.items() if self._clock() - read_at > SILENCE_S]

    def read(self, message: Any, stamp_ns: int, now_ns: int) -> Reading | None:
        kind = message.get_type()
        if kind not in self._readers or now_ns - stamp_ns > MAX_DELAY_NS:
            return None
        if 0 <= self._stamps[kind] - stamp_ns < MAX_DELAY_NS:  # repeated or overtaken; more is a clock's step
            return None
        if reading := self._readers[kind](message, stamp_ns):
            self._stamps[kind], self._read_at[kind] = stamp_ns, self._clock()
        return reading

    def _imu(self, message: Any, stamp_ns: int) -> ImuSample | None:
        rates, force = (FRD_FROM_FLU @ each for each in rates_and_force(message))
        usable = np.isfinite(rates + force).all()
        return ImuSample(stamp_ns, rates, force, self._world_from_body(stamp_ns)) if usable else None

    def _motion(self, message: Any, stamp_ns: int) -> AircraftMotion | None:
        velocity = ENU_FROM_NED @ (message.vx, message.vy, message.vz)
        attitude = self._world_from_body(stamp_ns)
        if attitude is None or not np.isfinite(velocity).all():
            return None
        turning, _ = self._state.near("ATTITUDE_QUATERNION", stamp_ns)
        rates = FRD_FROM_FLU @ (turning.rollspeed, turning.pitchspeed, turning.yawspeed)
        return AircraftMotion(stamp_ns, attitude, velocity, rates)

    def _range(self, message: Any, stamp_ns: int) -> RangeReading | None:
        return RangeReading(stamp_ns, distance_of(message)) if message.id == self._range_id else None

    def _world_from_body(self, stamp_ns: int) -> np.ndarray | None:
        attitude = self._state.attitude(stamp_ns)
        return None if attitude is None else ENU_FROM_NED @ attitude @ FRD_FROM_FLU
