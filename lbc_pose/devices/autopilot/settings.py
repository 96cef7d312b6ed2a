"""The autopilot link's settings, apart so that reading them does not import pymavlink."""

from dataclasses import dataclass

from lbc_pose.settings import setting


@dataclass(frozen=True)
class AutopilotSettings:
    autopilot: str = setting(
        "", "Whose LANDING_TARGET to send; empty for none", choices=("", "ardupilot", "px4")
    )
    mavlink_url: str = setting("", "udpin:ADDRESS:PORT, udpout:ADDRESS:PORT or a serial port")
    mavlink_baud: int = setting(921600, "Speed of a serial MAVLink port", 1200, 4_000_000)
    mavlink_system: int = setting(1, "The aircraft's MAVLink system id", 1, 255)
