"""The settings of a rotorcraft's flight, and the named cases."""

from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import Laser
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.scenario import Scenario

LASER_POSITION = np.array([-0.06, 0.05, -0.07])  # in the body frame
LANDING_RANGE, LANDING_SHIP_LENGTHS = 32.0, 1.1  # at the start of a closed loop: whichever is further


@dataclass(frozen=True)
class FurtherCamera:
    source: str
    camera: Camera
    body_from_camera: Pose


@dataclass(frozen=True)
class RotorcraftScenario(Scenario):
    """The straight approach's speeds, end range, sector, deck amplitudes, bank and jitter do not apply.

    Without `off_centreline` the seed draws any bearing; without `slope` the pilot picks one for the camera.
    """

    further_cameras: tuple[FurtherCamera, ...] = ()
    sea_state: int = 4
    ship_knots: float | None = None  # 0 to 15
    turn_rate: float | None = None  # degrees a second to port; up to 1 either way at 15 knots
    wind_speed: float | None = None  # 0.6 to 1.2 times the sea state's usual wind
    motion_rate: float = 20.0  # of the autopilot's attitude and velocity

    def seen_by(self, further: FurtherCamera) -> "RotorcraftScenario":
        return replace(self, **vars(further), further_cameras=(), laser=None, imu_rate=0.0)


def mounted(forward: float, pitch: float) -> Pose:
    """body_from_camera for a camera under the belly that looks `pitch` degrees down."""
    return Pose(rotation_from_euler(0, np.radians(pitch), 0) @ BODY_FROM_OPTICAL, (forward, 0.0, -0.07))


def _carrying(camera: Camera, body_from_camera: Pose, *further: FurtherCamera) -> RotorcraftScenario:
    camera_from_body = body_from_camera.inverse()
    down = -camera_from_body.rotation[:, 2]
    return RotorcraftScenario(
        camera=camera,
        body_from_camera=body_from_camera,
        further_cameras=further,
        start_range=100.0,
        scales_with_ship=False,
        frame_rate=20.0,
        laser=Laser(camera_from_body.apply(LASER_POSITION), down, sigma=0.03, max_range=40.0),
        laser_rate=20.0,
        imu_rate=200.0,
        deck_texture=True,
    )


WIDE = replace(Camera.pinhole(640, 480, 330.0), distortion=(-0.2, 0.05, 0.0, 0.0, 0.0))
ROTORCRAFT_SCENARIOS = {
    "rotorcraft": _carrying(WIDE, mounted(0.14, 50.0)),
    "rotorcraft_two_cameras": _carrying(
        Camera.pinhole(640, 480, 600.0), mounted(0.18, 28.0), FurtherCamera("down", WIDE, mounted(0.04, 90.0))
    ),
}


def for_landing(scenario: RotorcraftScenario, ship: Ship) -> RotorcraftScenario:
    """Short and cheap to render, for a closed loop. The autopilot's rates are those that we ask for."""
    start_range = max(LANDING_RANGE, LANDING_SHIP_LENGTHS * ship.length)
    return replace(
        scenario, start_range=start_range, draft=True, frame_rate=15.0, imu_rate=100.0, motion_rate=50.0
    )
