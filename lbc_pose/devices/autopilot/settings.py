"""The autopilot link's settings, apart so that reading them does not import pymavlink."""

from dataclasses import dataclass

from lbc_pose.errors import InputError
from lbc_pose.settings import setting


@dataclass(frozen=True)
class AutopilotSettings:
    autopilot: str = setting(
        "", "The autopilot on the MAVLink link; empty for no link", choices=("", "ardupilot", "px4")
    )
    mavlink_url: str = setting("", "udpin:ADDRESS:PORT, udpout:ADDRESS:PORT or a serial port")
    mavlink_baud: int = setting(921600, "Speed of a serial MAVLink port", 1200, 4_000_000)
    mavlink_system: int = setting(1, "The aircraft's MAVLink system id", 1, 255)
    send_spot: str = setting(
        "target", "How the landing spot is given to the autopilot", choices=("target", "beacon", "none")
    )
    beacon_system: int = setting(200, "The beacon's MAVLink system id, as in FOLL_SYSID", 1, 255)
    send_set_points: bool = setting(False, "Send velocity set-points, for Guided or Offboard")
    mavlink_imu: bool = setting(False, "Publish the autopilot's IMU and attitude on imu")
    mavlink_motion: bool = setting(False, "Publish its attitude and velocity on aircraft/motion")
    mavlink_range_id: int = setting(
        -1, "Publish its range finder with this id on range; -1 for none", -1, 255
    )

    def check_beacon(self) -> None:
        if self.send_spot == "beacon" and self.autopilot != "ardupilot":
            raise InputError("send_spot 'beacon' is for ArduPilot only: use 'target' or send_set_points")
        if self.send_spot == "beacon" and self.beacon_system == self.mavlink_system:
            raise InputError("beacon_system must differ from mavlink_system, or ArduPilot ignores the beacon")
