"""What a user tells rotorcraft guidance. Heights are of the landing gear above the spot."""

from dataclasses import dataclass, field

from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.settings import setting


@dataclass(frozen=True)
class RotorcraftSettings:
    aircraft_radius: float = setting(0.6, "Metres from the aircraft's origin to its rotors' tips", 0.05, 15.0)
    gear_height: float = setting(0.2, "Metres from the aircraft's origin down to its feet", 0.0, 5.0)
    clearance: float = setting(2.0, "Metres kept from the mesh, beyond the protection level", 0.5, 30.0)
    centreline_deg: float = setting(
        0.0, "Heading of the landing from the bow, positive to port, degrees", -180.0, 180.0
    )
    hold_height: float = setting(2.0, "Metres above the spot at which to wait for a window", 1.0, 20.0)
    approach_speed: float = setting(4.0, "Most speed towards the ship, m/s", 0.5, 15.0)
    touchdown_speed: float = setting(0.45, "Sink rate against the deck at touchdown, m/s", 0.3, 1.0)
    touchdown_protection: float = setting(
        0.5, "Protection level that calls a wave-off at the deck, metres; more is allowed above", 0.05, 5.0
    )
    velocity_lag_s: float = setting(
        0.5, "Seconds by which the aircraft's velocity trails its set-point", 0.1, 1.5
    )
    body_from_camera: Pose = field(default=FORWARD_CAMERA)
