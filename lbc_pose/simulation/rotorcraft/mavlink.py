"""The autopilot's end of a MAVLink link, in memory: a PX4 multirotor that flies Offboard velocities.

It follows the message definitions, and shares no code with our driver.
"""

import math
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common

from lbc_pose.geometry.rotation import quaternion_of
from lbc_pose.measurements import AircraftMotion, ImuSample
from lbc_pose.simulation.approach import time_of
from lbc_pose.simulation.rotorcraft.controls import SET_POINT_TIMEOUT, Controls

UP_TIME = 321.0  # seconds, at the flight's start
OFFBOARD, HOLD, POSITION = 6 << 16, 3 << 24 | 4 << 16, 3 << 16
PARAMETERS = {"MAV_FWDEXTSP": 1, "COM_OF_LOSS_T": SET_POINT_TIMEOUT, "COM_OBL_RC_ACT": 5}
PLACE_IGNORED, VELOCITY_IGNORED, YAW_IGNORED = 0b111, 0b111 << 3, 1 << 10  # bits of the type mask


class _Outbox(bytearray):
    write = bytearray.extend


class MavlinkEnd:
    """A `Port` for the driver. Call `tick` as time passes, and `sense` with what the sortie measures."""

    def __init__(self, controls: Controls) -> None:
        self._controls, self._outbox = controls, _Outbox()
        self._link = common.MAVLink(self._outbox, 1, common.MAV_COMP_ID_AUTOPILOT1)
        self._streams: set[int] = set()  # those that were asked for
        self._time, self._beat_at, self._status_at = 0.0, -math.inf, -math.inf
        self._rates = np.zeros(3)

    def read(self) -> bytes:
        data = bytes(self._outbox)
        self._outbox.clear()
        return data

    def write(self, data: bytes) -> None:
        for message in self._link.parse_buffer(data) or ():
            if getattr(message, "target_system", 0) in (0, self._link.srcSystem):
                self._receive(message)

    def tick(self, stamp_ns: int) -> None:
        self._time = time = time_of(stamp_ns)
        if time - self._beat_at >= 1.0:
            self._beat_at, controls = time, self._controls
            self._link.heartbeat_send(
                common.MAV_TYPE_QUADROTOR,
                common.MAV_AUTOPILOT_PX4,
                common.MAV_MODE_FLAG_SAFETY_ARMED | common.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED,
                OFFBOARD if controls.is_guided(time) else HOLD if controls.handed_over else POSITION,
                common.MAV_STATE_ACTIVE,
            )
        if time - self._status_at >= 0.099 and common.MAVLINK_MSG_ID_EXTENDED_SYS_STATE in self._streams:
            self._status_at = time
            self._link.extended_sys_state_send(0, common.MAV_LANDED_STATE_IN_AIR)

    def sense(self, measurement: ImuSample | AircraftMotion) -> None:
        link, boot_s = self._link, UP_TIME + time_of(measurement.stamp_ns)
        if isinstance(measurement, ImuSample):
            self._rates = _frd(measurement.angular_velocity)
            if common.MAVLINK_MSG_ID_HIGHRES_IMU in self._streams:
                force, unused = _frd(measurement.specific_force), [0.0] * 7
                link.highres_imu_send(round(1e6 * boot_s), *force, *self._rates, *unused, 0b111111)
            return
        if common.MAVLINK_MSG_ID_ATTITUDE_QUATERNION in self._streams:
            x, y, z, w = quaternion_of(_frd(_ned(measurement.world_from_body)))
            link.attitude_quaternion_send(round(1e3 * boot_s), w, x, y, z, *self._rates)
        if common.MAVLINK_MSG_ID_LOCAL_POSITION_NED in self._streams:
            no_place = [math.nan] * 3
            link.local_position_ned_send(round(1e3 * boot_s), *no_place, *_ned(measurement.velocity))

    def _receive(self, message: Any) -> None:
        match message.get_type():
            case "SET_POSITION_TARGET_LOCAL_NED":
                self._steer(message)
            case "TIMESYNC" if message.tc1 == 0:
                self._link.timesync_send(round(1e9 * (UP_TIME + self._time)), message.ts1)
            case "PARAM_REQUEST_READ" if (name := message.param_id) in PARAMETERS:
                place = len(PARAMETERS), list(PARAMETERS).index(name)
                self._link.param_value_send(
                    name.encode(), PARAMETERS[name], common.MAV_PARAM_TYPE_REAL32, *place
                )
            case "COMMAND_LONG":
                known = message.command == common.MAV_CMD_SET_MESSAGE_INTERVAL
                if known:
                    self._streams.add(int(message.param1))
                result = common.MAV_RESULT_ACCEPTED if known else common.MAV_RESULT_UNSUPPORTED
                self._link.command_ack_send(message.command, result)

    def _steer(self, message: Any) -> None:
        is_velocity = message.type_mask & (PLACE_IGNORED | VELOCITY_IGNORED) == PLACE_IGNORED
        if is_velocity and message.coordinate_frame == common.MAV_FRAME_LOCAL_NED:
            heading = None if message.type_mask & YAW_IGNORED else math.pi / 2 - message.yaw
            self._controls.steer(self._time, np.array([message.vy, message.vx, -message.vz]), heading)


def _ned(rows: np.ndarray) -> np.ndarray:
    east, north, up = rows
    return np.array([north, east, -up])


def _frd(columns: np.ndarray) -> np.ndarray:
    return columns * (1.0, -1.0, -1.0)
