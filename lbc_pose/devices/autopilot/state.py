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

FRD_FROM_FLU = np.diag([1.0, -1.0, -1.0])
MAX_POSE_AGE_S = 0.25
MAX_STATUS_AGE_S = 3.0
# The messages that we ask for, and how many a second.
STREAMS = {
    "ardupilot": {"EXTENDED_SYS_STATE": 10, "RC_CHANNELS": 10},
    "px4": {"EXTENDED_SYS_STATE": 10, "LOCAL_POSITION_NED": 50, "ATTITUDE_QUATERNION": 50},
}
SLOW_SHARE = 0.7  # of a stream's rate, below which it is asked for again
STICK_CENTRE_US, STICK_MOVED_US = 1500, range(100, 700)  # past that, the value means "no such channel"


class Arrival(NamedTuple):
    message: Any
    stamp_ns: int  # on the targets' clock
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
        self.streams = STREAMS[settings.autopilot]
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

    def ned_from_body(self, stamp_ns: int) -> Pose | None:
        """The autopilot's own pose, carried from its arrival to `stamp_ns` at its own rates."""
        if not self._latest.keys() >= {"LOCAL_POSITION_NED", "ATTITUDE_QUATERNION"}:
            return None
        position, position_ns, _ = self._latest["LOCAL_POSITION_NED"]
        attitude, attitude_ns, _ = self._latest["ATTITUDE_QUATERNION"]
        position_age, attitude_age = (stamp_ns - position_ns) / NS_PER_S, (stamp_ns - attitude_ns) / NS_PER_S
        place = np.array([position.x, position.y, position.z])
        place += position_age * np.array([position.vx, position.vy, position.vz])
        quaternion = np.array([attitude.q2, attitude.q3, attitude.q4, attitude.q1])
        turn = attitude_age * np.array([attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed])
        usable = np.isfinite(place + turn).all() and abs(np.linalg.norm(quaternion) - 1) < 0.1
        if not usable or max(abs(position_age), abs(attitude_age)) > MAX_POSE_AGE_S:
            return None
        return Pose(rotation_of(quaternion) @ exp_rotation(turn), place)
