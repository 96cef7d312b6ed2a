"""What the autopilot last said of itself: its mode, whether it flies, its pose and the pilot's sticks."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import Channel
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, rotation_of
from lbc_pose.measurements import NS_PER_S

MAX_SPEED = 100.0
MAX_POSE_AGE_S = 0.25
MAX_STATUS_AGE_S = 3.0
IMU_MESSAGES = {"ardupilot": "RAW_IMU", "px4": "HIGHRES_IMU"}
SLOW_SHARE = 0.7  # of a stream's rate, below which it is asked for again
STICK_CENTRE_US, STICK_MOVED_US = 1500, range(100, 700)  # past that, the value means "no such channel"


def is_velocity(vector: np.ndarray) -> bool:
    return np.shape(vector) == (3,) and math.hypot(*vector) < MAX_SPEED


def streams_for(settings: AutopilotSettings) -> dict[str, int]:
    """The messages that we ask for, and how many a second."""
    is_px4, beacon = settings.autopilot == "px4", settings.send_spot == "beacon"
    local = settings.mavlink_motion or (is_px4 and settings.send_spot == "target")
    streams = (
        (True, "EXTENDED_SYS_STATE", 10),
        (not is_px4, "RC_CHANNELS", 10),
        (local or beacon or settings.mavlink_imu, "ATTITUDE_QUATERNION", 50),
        (local, "LOCAL_POSITION_NED", 50),
        (beacon, "GLOBAL_POSITION_INT", 20),
        (settings.mavlink_imu, IMU_MESSAGES[settings.autopilot], 100),
        # No faster, as ArduPilot repeats a slower sensor's readings.
        (settings.mavlink_range_id >= 0, "DISTANCE_SENSOR", 10),
    )
    return {kind: rate for wanted, kind, rate in streams if wanted}


class Arrival(NamedTuple):
    message: Any
    stamp_ns: int  # of its measurement, on the estimates' clock
    steady_s: float


class Status(NamedTuple):
    mode: int  # each firmware numbers its own
    airborne: bool
    failsafe: bool
    landing: bool
    hovers: bool  # on rotors, not on a wing


class AutopilotState:
    def __init__(self, settings: AutopilotSettings, clock: Callable[[], float]) -> None:
        self.heartbeats = 0
        self.streams = streams_for(settings)
        self._clock = clock
        self._latest: dict[str, Arrival] = {}
        self._counts: Counter[str] = Counter()

    def receive(self, message: Any, stamp_ns: int) -> None:
        kind = message.get_type()
        self._latest[kind] = Arrival(message, stamp_ns, self._clock())
        self._counts[kind] += 1
        self.heartbeats += kind == "HEARTBEAT"

    def request_streams(self, channel: Channel) -> None:
        """Call it once a second. Asks for those that are missing or slow."""
        for kind, rate in self.streams.items():
            if self._counts[kind] < SLOW_SHARE * rate:
                number = getattr(common, f"MAVLINK_MSG_ID_{kind}")
                channel.command(common.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / rate)
        self._counts.clear()

    def age_s(self, kind: str) -> float:
        return self._clock() - self._latest[kind].steady_s if kind in self._latest else math.inf

    def fresh(self, kind: str) -> Any:
        """The last such message, or None."""
        return self._latest[kind].message if self.age_s(kind) <= MAX_STATUS_AGE_S else None

    @property
    def armed(self) -> bool:
        heartbeat = self.fresh("HEARTBEAT")
        return bool(heartbeat and heartbeat.base_mode & common.MAV_MODE_FLAG_SAFETY_ARMED)

    @property
    def status(self) -> Status | None:
        heartbeat, extended = self.fresh("HEARTBEAT"), self.fresh("EXTENDED_SYS_STATE")
        if not heartbeat or not extended:
            return None
        return Status(
            mode=heartbeat.custom_mode,
            airborne=self.armed
            and heartbeat.system_status != common.MAV_STATE_STANDBY
            and extended.landed_state != common.MAV_LANDED_STATE_ON_GROUND,
            failsafe=heartbeat.system_status not in (common.MAV_STATE_ACTIVE, common.MAV_STATE_STANDBY),
            landing=extended.landed_state == common.MAV_LANDED_STATE_LANDING,
            hovers=heartbeat.type != common.MAV_TYPE_FIXED_WING
            if extended.vtol_state == common.MAV_VTOL_STATE_UNDEFINED
            else extended.vtol_state == common.MAV_VTOL_STATE_MC,
        )

    def stick_moved(self, channel: int) -> bool:
        pulse_us = getattr(self.fresh("RC_CHANNELS"), f"chan{channel}_raw", 0)
        return abs(pulse_us - STICK_CENTRE_US) in STICK_MOVED_US

    def near(self, kind: str, stamp_ns: int) -> tuple[Any, float]:
        """The last such message, or None if it is far from `stamp_ns`; and the seconds from it to then."""
        arrival = self._latest.get(kind)
        age_s = (stamp_ns - arrival.stamp_ns) / NS_PER_S if arrival else math.inf
        return arrival.message if arrival and abs(age_s) <= MAX_POSE_AGE_S else None, age_s

    def attitude(self, stamp_ns: int) -> np.ndarray | None:
        """North, east, down from forward, right, down, carried to `stamp_ns` at the autopilot's rates."""
        message, age_s = self.near("ATTITUDE_QUATERNION", stamp_ns)
        if message is None:
            return None
        quaternion = np.array([message.q2, message.q3, message.q4, message.q1])
        turn = age_s * np.array([message.rollspeed, message.pitchspeed, message.yawspeed])
        usable = np.isfinite(turn).all() and abs(math.hypot(*quaternion) - 1) < 0.1
        return rotation_of(quaternion) @ exp_rotation(turn) if usable else None

    def ned_from_body(self, stamp_ns: int) -> Pose | None:
        (own, age_s), attitude = self.near("LOCAL_POSITION_NED", stamp_ns), self.attitude(stamp_ns)
        if own is None or attitude is None:
            return None
        place = np.array([own.x, own.y, own.z]) + age_s * np.array([own.vx, own.vy, own.vz])
        return Pose(attitude, place) if np.isfinite(place).all() else None
