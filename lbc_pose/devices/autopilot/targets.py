"""The landing spot as LANDING_TARGET, in the form that each autopilot takes."""

import math

import numpy as np
from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import Channel
from lbc_pose.devices.autopilot.state import AutopilotState
from lbc_pose.formats.mavlink import FRD_FROM_FLU
from lbc_pose.geometry.pose import Pose


class Targets:
    def __init__(self, autopilot: str, channel: Channel, state: AutopilotState) -> None:
        self.sent = 0
        self._is_px4, self._channel, self._state = autopilot == "px4", channel, state

    def send(self, stamp_ns: int, body_from_ship: Pose) -> str:
        """Returns why it is dropped, if it is. The body frame is forward, left, up."""
        target = Pose(
            FRD_FROM_FLU @ body_from_ship.rotation @ FRD_FROM_FLU, FRD_FROM_FLU @ body_from_ship.translation
        )
        frame, (forward, right, down) = common.MAV_FRAME_BODY_FRD, target.translation
        if self._is_px4:
            if (ned_from_body := self._state.ned_from_body(stamp_ns)) is None:
                return "no fresh LOCAL_POSITION_NED and attitude"
            target, frame = ned_from_body @ target, common.MAV_FRAME_LOCAL_NED
        elif down <= 0:  # new releases drop it; old ones read only the angles, and would steer away from it
            return "the spot is above the body's plane"
        x, y, z = target.translation
        self._channel.mavlink.landing_target_send(
            time_usec=stamp_ns // 1000,
            target_num=0,
            frame=frame,
            angle_x=math.atan2(right, down),  # as a downward camera sees it
            angle_y=math.atan2(-forward, down),
            distance=body_from_ship.distance,  # ArduPilot divides x, y and z by it
            size_x=0.0,
            size_y=0.0,
            x=x,
            y=y,
            z=z,
            q=np.roll(target.quaternion, 1).tolist(),
            type=common.LANDING_TARGET_TYPE_VISION_OTHER,
            position_valid=1,
        )
        self.sent += 1
        return ""
