"""How far a simulated world is from the mesh and the calibration that the user has."""

from dataclasses import dataclass, replace

from lbc_pose.errors import InputError


@dataclass(frozen=True)
class World:
    """Metres, seconds, degrees and pixels. A `share` is of the seeds. The defaults are the exact world."""

    name: str = "exact"

    shape_sigma: float = 0.0  # on each axis, of smooth errors and parts' offsets together
    shape_sigma_of_length: float = 0.0  # added to it
    wrong_part: float = 0.0  # one part is this far off, or missing, or added
    mesh_too_long: float = 0.0  # of the length
    fittings: bool = False  # railings, nets, aerials, lockers, open doors, people and cargo
    outline_hidden: float = 0.0
    crane: bool = False
    detail_absent: float = 0.0  # of the mesh's thin rods and small boxes

    weathered: bool = False  # rust, tyre marks, worn and added markings, hull numbers and cast shadows
    backlit_share: float = 0.0  # a dark hull under a bright broken sky
    wet_share: float = 0.0
    night_share: float = 0.0
    thermal_share: float = 0.0

    # The next four are sigmas of Gaussians, or else magnitudes with a random sign or direction.
    calibration_is_gaussian: bool = True
    focal_error: float = 0.0  # of the focal length
    centre_error: float = 0.0  # of the width
    laser_direction_error: float = 0.0
    laser_clock_error: float = 0.0
    leftover_distortion: float = 0.0  # at the corners
    mounting_sigma: float = 0.0
    laser_bias_sigma: float = 0.0  # of the laser's own sigma
    gyro_bias_sigma: float = 0.0  # degrees a second
    accelerometer_bias_sigma: float = 0.0
    imu_clock_sigma: float = 0.0
    tilt_sigma: float = 0.0  # these three are of a rotorcraft's own navigation
    heading_sigma: float = 0.0
    velocity_sigma: float = 0.0

    rolling_share: float = 0.0
    max_readout: float = 0.0
    vibration: tuple[float, float] = (0.0, 0.0)  # the least and greatest amplitude
    vibration_hertz: tuple[float, float] = (15.0, 90.0)
    max_motion_blur: float = 0.0
    jpeg_quality: tuple[int, int] | None = None
    blade_frames: float = 0.0  # of the frames
    drops_share: float = 0.0

    def shape_sigma_for(self, length: float) -> float:
        return self.shape_sigma + self.shape_sigma_of_length * length


EXACT = World()
ORDINARY = World(
    name="ordinary",
    shape_sigma=0.05,
    shape_sigma_of_length=0.0005,
    fittings=True,
    detail_absent=0.2,
    weathered=True,
    backlit_share=0.25,
    focal_error=0.003,
    centre_error=0.0025,
    laser_direction_error=0.05,
    laser_clock_error=0.02,
    leftover_distortion=1.0,
    mounting_sigma=0.5,
    laser_bias_sigma=1.0,
    gyro_bias_sigma=0.03,
    accelerometer_bias_sigma=0.03,
    imu_clock_sigma=0.003,
    tilt_sigma=0.5,
    heading_sigma=2.0,
    velocity_sigma=0.07,
    rolling_share=0.5,
    max_readout=0.03,
    vibration=(1.0, 2.0),
    max_motion_blur=3.0,
    jpeg_quality=(70, 95),
    blade_frames=0.03,
)
ROUGH = replace(
    ORDINARY,
    name="rough",
    shape_sigma=0.15,
    shape_sigma_of_length=0.0015,
    wrong_part=0.5,
    mesh_too_long=0.01,
    outline_hidden=1 / 3,
    crane=True,
    backlit_share=0.2,
    wet_share=0.2,
    night_share=0.2,
    thermal_share=0.2,
    calibration_is_gaussian=False,
    focal_error=0.01,
    centre_error=0.015,
    laser_direction_error=0.3,
    laser_clock_error=0.15,
    vibration=(5.0, 5.0),
    blade_frames=1 / 3,
    drops_share=0.3,
)
WORLDS = {world.name: world for world in (EXACT, ORDINARY, ROUGH)}
WORLD_HELP = "How far the simulated ship and sensors are from the mesh and the calibration"


def world_named(name: str) -> World:
    if name not in WORLDS:
        raise InputError(f"unknown world {name!r}: use {', '.join(WORLDS)}")
    return WORLDS[name]
