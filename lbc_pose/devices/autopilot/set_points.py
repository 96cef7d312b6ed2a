"""Velocity set-points for Copter's Guided and PX4's Offboard.

They go out in every mode: both autopilots ignore them in the others, and Offboard needs them beforehand.
"""

import math

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import Channel
from lbc_pose.devices.autopilot.state import MAX_SPEED, is_velocity
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.formats.mavlink import ENU_FROM_NED
from lbc_pose.measurements import NS_PER_S

MAX_AGE_NS = 3 * NS_PER_S // 10
VELOCITY_AND_YAW = sum(
    getattr(common, f"POSITION_TARGET_TYPEMASK_{name}_IGNORE")
    for name in ("X", "Y", "Z", "AX", "AY", "AZ", "YAW_RATE")
)


class SetPoints:
    def __init__(self, channel: Channel) -> None:
        self.sent = 0
        self._channel = channel

    def send(self, set_point: SetPoint, now_ns: int) -> str:
        """Returns why it is dropped, if it is."""
        if set_point.phase is Phase.IDLE:
            return ""
        if abs(now_ns - set_point.stamp_ns) > MAX_AGE_NS:
            return "the set-point is stale"
        if not is_velocity(set_point.velocity):
            return f"the set-point is not a velocity under {MAX_SPEED:g} m/s"
        turns = math.isfinite(set_point.heading)
        unused = 0.0, 0.0, 0.0
        self._channel.mavlink.set_position_target_local_ned_send(
            set_point.stamp_ns // 1_000_000 % 2**32,
            *self._channel.autopilot,
            common.MAV_FRAME_LOCAL_NED,
            VELOCITY_AND_YAW | (0 if turns else common.POSITION_TARGET_TYPEMASK_YAW_IGNORE),
            *unused,
            *(set_point.velocity @ ENU_FROM_NED),
            *unused,
            yaw=math.remainder(math.pi / 2 - set_point.heading, math.tau) if turns else 0.0,
            yaw_rate=0.0,
        )
        self.sent += 1
        return ""
