"""Tells an autopilot where the landing spot is, with MAVLink 2's LANDING_TARGET."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbc_pose.devices.autopilot_link import Link, claim
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, quaternion_of, rotation_of
from lbc_pose.measurements import NS_PER_S
from lbc_pose.settings import setting

FRD_FROM_FLU = np.diag([1.0, -1.0, -1.0])
MAX_STATE_AGE_S = 0.25
MAX_HEARTBEAT_GAP_S = 3.0
STATE_INTERVAL_US = 20_000
TEXT_BYTES = 50
MAX_READS = 50  # a poll, so that a flood cannot hold up guidance


@dataclass(frozen=True)
class AutopilotSettings:
    autopilot: str = setting(
        "", "Whose LANDING_TARGET to send; empty for none", choices=("", "ardupilot", "px4")
    )
    mavlink_url: str = setting("", "udpin:ADDRESS:PORT, udpout:ADDRESS:PORT or a serial port")
    mavlink_baud: int = setting(921600, "Speed of a serial MAVLink port", 1200, 4_000_000)
    mavlink_system: int = setting(1, "The aircraft's MAVLink system id", 1, 255)


class Autopilot:
    """Call `poll` every few milliseconds, and `send_target` only with a pose that may be used: to both
    autopilots, silence is the only way to say that the spot is lost. Link faults go to `problem`."""

    def __init__(self, settings: AutopilotSettings) -> None:
        from pymavlink.dialects.v20 import common  # slow to import, and off by default

        self.sent = self.dropped = 0
        self._settings, self._dialect = settings, common
        self._link = Link(settings.mavlink_url, settings.mavlink_baud)
        self._claim = claim(settings.mavlink_url)
        self._mavlink = common.MAVLink(
            self._link, settings.mavlink_system, common.MAV_COMP_ID_ONBOARD_COMPUTER
        )
        self._mavlink.robust_parsing = True
        self._latest: dict[str, tuple[int, Any]] = {}  # by type: when it arrived, and the message
        self._refusal = ""
        self._idle_because, self._announced = "starting", "nothing yet"
        self._greeted_at = self._heard_at = -np.inf

    @property
    def problem(self) -> str:
        unheard = time.monotonic() - self._heard_at > MAX_HEARTBEAT_GAP_S
        silence = f"no heartbeat from system {self._settings.mavlink_system}" if unheard else ""
        fault = self._link.problem or silence or self._refusal
        return fault and f"{self._settings.mavlink_url}: {fault}"

    def close(self) -> None:
        self._link.close()
        self._claim.close()

    def poll(self, now_ns: int) -> None:
        """`now_ns` is on the clock of the targets' stamps."""
        if time.monotonic() - self._greeted_at >= 1.0:
            self._greeted_at = time.monotonic()
            self._link.open()
            self._greet(now_ns)
        for _ in range(MAX_READS):
            if not (data := self._link.read()):
                break
            for message in self._mavlink.parse_buffer(data) or ():
                sender = message.get_srcSystem(), message.get_srcComponent()
                if sender == (self._settings.mavlink_system, self._dialect.MAV_COMP_ID_AUTOPILOT1):
                    self._receive(message, now_ns)

    def stand_by(self, why: str) -> None:
        """In place of a target. The ground station is shown `why`, which should be a few words."""
        self._idle_because = why

    def send_target(self, stamp_ns: int, body_from_ship: Pose) -> None:
        """The body frame is forward, left, up."""
        target = Pose(
            FRD_FROM_FLU @ body_from_ship.rotation @ FRD_FROM_FLU, FRD_FROM_FLU @ body_from_ship.translation
        )
        frame, (forward, right, down) = self._dialect.MAV_FRAME_BODY_FRD, target.translation
        if self._settings.autopilot == "px4":
            if (ned_from_body := self._ned_from_body(stamp_ns)) is None:
                return self._drop("no fresh LOCAL_POSITION_NED and ATTITUDE_QUATERNION")
            target, frame = ned_from_body @ target, self._dialect.MAV_FRAME_LOCAL_NED
        elif down <= 0:  # new releases drop it; old ones read only the angles, and would steer away from it
            return self._drop("the spot is above the body's plane")
        self._refusal = self._idle_because = ""
        x, y, z = target.translation
        self._mavlink.landing_target_send(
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
            q=np.roll(quaternion_of(target.rotation), 1).tolist(),
            type=self._dialect.LANDING_TARGET_TYPE_VISION_OTHER,
            position_valid=1,
        )
        self.sent += 1

    def _drop(self, why: str) -> None:
        self.dropped += 1
        self._refusal, self._idle_because = f"nothing is sent: {why}", why

    def _greet(self, now_ns: int) -> None:
        dialect, why = self._dialect, self._idle_because
        state = dialect.MAV_STATE_STANDBY if why else dialect.MAV_STATE_ACTIVE
        self._mavlink.heartbeat_send(
            dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID, 0, 0, state
        )
        if why != self._announced:
            self._announced = why
            severity = dialect.MAV_SEVERITY_WARNING if why else dialect.MAV_SEVERITY_INFO
            self._mavlink.statustext_send(severity, f"Deck: {why or 'tracking'}".encode()[:TEXT_BYTES])
        if self._settings.autopilot == "px4" and self._ned_from_body(now_ns) is None:
            receiver = self._settings.mavlink_system, dialect.MAV_COMP_ID_AUTOPILOT1
            for stream in (
                dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
                dialect.MAVLINK_MSG_ID_ATTITUDE_QUATERNION,
            ):
                self._mavlink.command_long_send(
                    *receiver,
                    dialect.MAV_CMD_SET_MESSAGE_INTERVAL,
                    0,
                    stream,
                    STATE_INTERVAL_US,
                    0,
                    0,
                    0,
                    0,
                    0,
                )

    def _receive(self, message: Any, now_ns: int) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self._heard_at = time.monotonic()
        elif kind == "TIMESYNC" and message.tc1 == 0:  # PX4 converts our stamps by these answers
            self._mavlink.timesync_send(now_ns, message.ts1)
        elif kind in ("LOCAL_POSITION_NED", "ATTITUDE_QUATERNION"):
            self._latest[kind] = now_ns, message

    def _ned_from_body(self, stamp_ns: int) -> Pose | None:
        """The autopilot's own pose, carried from its arrival to `stamp_ns` at its own rates."""
        if len(self._latest) < 2:
            return None
        position_ns, position = self._latest["LOCAL_POSITION_NED"]
        attitude_ns, attitude = self._latest["ATTITUDE_QUATERNION"]
        position_age, attitude_age = (stamp_ns - position_ns) / NS_PER_S, (stamp_ns - attitude_ns) / NS_PER_S
        place = np.array([position.x, position.y, position.z])
        place += position_age * np.array([position.vx, position.vy, position.vz])
        quaternion = np.array([attitude.q2, attitude.q3, attitude.q4, attitude.q1])
        turn = attitude_age * np.array([attitude.rollspeed, attitude.pitchspeed, attitude.yawspeed])
        usable = np.isfinite(place + turn).all() and abs(np.linalg.norm(quaternion) - 1) < 0.1
        if not usable or max(abs(position_age), abs(attitude_age)) > MAX_STATE_AGE_S:
            return None
        return Pose(rotation_of(quaternion) @ exp_rotation(turn), place)
