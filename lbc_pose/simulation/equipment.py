"""How the aircraft's sensors differ from what their user believes. For scoring, never for the estimator."""

from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import Laser
from lbc_pose.simulation.scenario import Scenario

SHORTEST_READOUT = 1 / 6  # of the longest
IMU_CUTOFF = 40.0  # hertz, or less where the rate is low


@dataclass(frozen=True, eq=False)
class Vibration:
    """The camera's pointing traces an ellipse."""

    hertz: float
    phasor: np.ndarray  # complex amplitudes about the optical axes, in radians

    def turn(self, time: float | np.ndarray) -> np.ndarray:
        """Of the camera, about its own axes; a row for each time."""
        return np.multiply.outer(np.exp(2j * np.pi * self.hertz * time), self.phasor).real

    def rate(self, time: float, gain: complex = 1.0) -> np.ndarray:
        spin = 2j * np.pi * self.hertz
        return (gain * spin * np.exp(spin * time) * self.phasor).real

    def rate_sensed(self, time: float, sample_rate: float) -> np.ndarray:
        """Through a gyro's two-pole low-pass filter, and averaged over one sample."""
        ratio = self.hertz / min(IMU_CUTOFF, 0.4 * sample_rate)
        return self.rate(time, np.sinc(self.hertz / sample_rate) / (1 - ratio**2 + 1j * np.sqrt(2) * ratio))


@dataclass(frozen=True, eq=False)
class EquipmentErrors:
    """Metres, seconds and radians. A clock error is a sensor's stamp minus the camera's, at one instant."""

    camera: Camera  # the true one
    leftover_distortion: float  # pixels outwards at the corners
    mounting: np.ndarray  # true body_from_camera is exp(mounting) @ the nominal one
    readout: float  # from the first row to the last; 0 for a global shutter
    vibration: Vibration
    motion_blur: float  # pixels
    laser: Laser | None  # the true beam
    laser_bias: float
    laser_clock: float
    gyro_bias: np.ndarray
    accelerometer_bias: np.ndarray
    imu_clock: float

    @staticmethod
    def of(scenario: Scenario) -> "EquipmentErrors":
        rng, world, told = scenario.camera_rng(10), scenario.world, scenario.camera

        def error(size: float, axes: int) -> np.ndarray:
            draw = rng.standard_normal(axes)
            return size * (draw if world.calibration_is_gaussian else draw / np.linalg.norm(draw))

        focal = 1 + error(world.focal_error, 1).item()
        right, down = error(world.centre_error * told.width, 2).tolist()
        camera = replace(told, fx=told.fx * focal, fy=told.fy * focal, cx=told.cx + right, cy=told.cy + down)
        leftover = world.leftover_distortion * float(rng.choice([-1, 1]))
        rolling, readout = rng.random() < world.rolling_share, rng.uniform(SHORTEST_READOUT, 1)
        amplitude, hertz = rng.uniform(*world.vibration) / told.fx, rng.uniform(*world.vibration_hertz)
        roundness, heading, phase = rng.uniform([-1, 0, 0], [1, np.pi, 2 * np.pi])
        ellipse = exp_rotation(np.array([0.0, 0.0, heading])) @ [1, 1j * roundness, 0]
        pointing, bias = (
            error(np.radians(world.laser_direction_error), 2),
            rng.normal(0, world.laser_bias_sigma),
        )
        return EquipmentErrors(
            camera=_distorted(camera, leftover) if leftover else camera,
            leftover_distortion=leftover,
            mounting=rng.normal(0, np.radians(world.mounting_sigma), 3),
            readout=rolling * readout * world.max_readout,
            vibration=Vibration(hertz, amplitude * np.exp(1j * phase) * ellipse),
            motion_blur=rng.uniform(0, world.max_motion_blur),
            laser=scenario.laser and _turned(scenario.laser, pointing),
            laser_bias=bias * scenario.laser.sigma if scenario.laser else 0.0,
            laser_clock=error(world.laser_clock_error, 1).item(),
            gyro_bias=rng.normal(0, np.radians(world.gyro_bias_sigma), 3),
            accelerometer_bias=rng.normal(0, world.accelerometer_bias_sigma, 3),
            imu_clock=rng.normal(0, world.imu_clock_sigma),
        )


def _turned(laser: Laser, angles: np.ndarray) -> Laser:
    return replace(laser, direction=exp_rotation(np.append(angles, 0.0)) @ laser.direction)


def _distorted(camera: Camera, pixels: float) -> Camera:
    """With the first radial coefficient changed so that the corners move outwards by `pixels`."""
    first, *others = camera.distortion or (0.0,) * 5
    corners = camera.corners[camera.describes(camera.corners)]  # a calibration may not hold that far out
    nudged = replace(camera, distortion=(first + 1e-3, *others))
    moved = np.linalg.norm(nudged.project(camera.unproject(corners)) - corners, axis=1)
    moved = moved[np.isfinite(moved)]
    if not len(moved):
        return camera
    return replace(camera, distortion=(first + 1e-3 * pixels / float(moved.mean()), *others))
