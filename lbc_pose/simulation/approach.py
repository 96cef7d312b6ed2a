"""A seeded approach: the measurements an aircraft would make, and the truth."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Measurement, RangeReading
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import RayCaster
from lbc_pose.simulation.as_built import built_for_seed, mesh_at
from lbc_pose.simulation.equipment import EquipmentErrors
from lbc_pose.simulation.flight import DeckMotion, Flight, Trajectory
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Renderer, Scene
from lbc_pose.simulation.sensor import Sensor
from lbc_pose.simulation.sightlines import STILL, Sweep

START_NS = 1_700_000_000 * NS_PER_S
LASER_REACH = 5000.0
GYRO_SIGMA, ACCELEROMETER_SIGMA = 2e-3, 0.05  # of one sample


class Approach:
    """Every measurement depends on the seed and its own index only. Override `scene` to stage events.

    `ship`, `camera` and `laser` are what the user is told; `built` and `errors` are how things really are.
    """

    def __init__(
        self,
        ship: Ship,
        scenario: Scenario,
        renderer: Renderer | None = None,
        deck_motion: DeckMotion | None = None,
        built: Ship | None = None,
        flight: Trajectory | None = None,
    ) -> None:
        self.ship, self.scenario = ship, scenario
        self.camera, self.laser = scenario.camera, scenario.laser
        self.built = built or built_for_seed(ship, scenario.world, scenario.seed)
        self.errors = EquipmentErrors.of(scenario)
        self.flight = flight or Flight(scenario, ship.waterline_z, deck_motion)
        self._renderer = renderer or RasterRenderer(ship, scenario)
        self._sensor = Sensor(scenario)
        rate, self._laser_phase = np.random.default_rng([scenario.seed, 0]).uniform([20, 0], [30, 1])
        self.frame_rate = scenario.frame_rate or rate
        frames = min(self.flight.duration * self.frame_rate + 1, scenario.max_frames or np.inf)
        if frames == np.inf:
            raise InputError("a hover never ends: give it a duration or a number of frames")
        self.frame_count = int(frames)

    def scene(self, time: float) -> Scene:
        vibration = Pose(exp_rotation(-self.errors.vibration.turn(time)), np.zeros(3))
        camera_from_world = vibration @ self.flight.camera_from_world(time)
        if self.scenario.shake:
            rng = np.random.default_rng([self.scenario.seed, 6, abs(round(time * self.frame_rate))])
            shake = np.append(rng.normal(0, np.radians(self.scenario.shake), 2), 0.0)
            camera_from_world = Pose(exp_rotation(shake), np.zeros(3)) @ camera_from_world
        return Scene(time, camera_from_world, ((self.built, self.flight.world_from_ship(time)),))

    def truth(self, stamp_ns: int) -> Pose:
        """camera_from_ship, for the true camera. A frame's stamp is the time of its middle row."""
        time = time_of(stamp_ns)
        return self.scene(time).camera_from_world @ self.flight.world_from_ship(time)

    def frame_time(self, index: int) -> float:
        return index / self.frame_rate

    def frame(self, index: int) -> Frame:
        time = self.frame_time(index)
        rendering = self._render(replace(self.scene(time), sweep=self._sweep(time)))
        about_x, about_y, _ = self.errors.vibration.rate(time)
        heading, length = np.arctan2(about_x, -about_y), self.errors.motion_blur
        smear = length * np.cos(heading), length * np.sin(heading)
        image = self._sensor.expose(rendering, index, time, smear)
        return Frame(stamp_of(time), image, self.camera, self.scenario.source)

    def frames(self, wanted: Callable[[int], bool] = lambda stamp_ns: True) -> Iterator[Frame]:
        return (self.frame(i) for i in range(self.frame_count) if wanted(stamp_of(self.frame_time(i))))

    def ranges(self) -> Iterator[RangeReading]:
        if (laser := self.errors.laser) is None:
            return
        rng = np.random.default_rng([self.scenario.seed, 7])
        for time in self._times(self.scenario.laser_rate, self._laser_phase):
            scene = self.scene(time - self.errors.laser_clock)
            eye, beam = _beam(scene.camera_from_world.inverse(), laser.origin, laser.direction)
            distance = -eye[2] / beam[2] if beam[2] < 0 else np.inf
            luck, noise = rng.uniform(), rng.normal(self.errors.laser_bias, laser.sigma)
            if luck >= self.scenario.sea_echoes:
                for ship, world_from_ship in scene.ships:
                    origin, direction = _beam(world_from_ship.inverse(), eye, beam)
                    mesh = mesh_at(ship, scene.time)
                    rays = ship.rays if mesh is ship.mesh else RayCaster(mesh)
                    distance = min(distance, rays.cast(origin, direction[None])[0][0])
            missed = luck > 1 - self.scenario.laser_misses or distance > min(LASER_REACH, laser.max_range)
            yield RangeReading(stamp_of(time), np.inf if missed else float(distance + noise))

    def imu_samples(self) -> Iterator[ImuSample]:
        rng = np.random.default_rng([self.scenario.seed, 8])
        errors, rate = self.errors, self.scenario.imu_rate
        mounting, stated = exp_rotation(errors.mounting), self.scenario.body_from_camera.rotation
        for time in self._times(rate, 0.0):
            turn, force, attitude = self.flight.inertial(time - errors.imu_clock)
            turn += stated @ errors.vibration.rate_sensed(time - errors.imu_clock, rate)
            yield ImuSample(
                stamp_of(time),
                rng.normal(mounting @ turn + errors.gyro_bias, GYRO_SIGMA),
                rng.normal(mounting @ force + errors.accelerometer_bias, ACCELEROMETER_SIGMA),
                attitude @ mounting.T,
            )

    def measurements(self, wanted: Callable[[int], bool] = lambda stamp_ns: True) -> Iterator[Measurement]:
        """In stamp order. A frame whose stamp is not `wanted` is not rendered."""
        return heapq.merge(
            self.imu_samples(),
            self.ranges(),
            self.frames(wanted),
            key=lambda measurement: measurement.stamp_ns,
        )

    def _render(self, scene: Scene) -> np.ndarray:
        return self._renderer.render(scene, self.errors.camera)

    def _sweep(self, time: float) -> Sweep:
        """The deck's own motion is counted as the camera's, so that the ship is drawn exactly."""
        flight, vibration, half = self.flight, self.errors.vibration, self.errors.readout / 2
        if not half:
            return STILL
        world_from_ship = flight.world_from_ship(time)
        first, now, last = (
            world_from_ship @ (flight.camera_from_world(moment) @ flight.world_from_ship(moment)).inverse()
            for moment in (time - half, time, time + half)
        )
        before, after = first.minus(now), last.minus(now)
        share = np.linspace(-1, 1, self.camera.height)
        steps = np.outer(share, after - before) / 2 + np.outer(share**2, after + before) / 2
        shaking = (vibration.turn(time + half * share) - vibration.turn(time)) @ now.rotation.T
        return Sweep(steps[:, 3:] + shaking, steps[:, :3])

    def _times(self, rate: float, phase: float) -> np.ndarray:
        return (
            np.arange(phase, (self.frame_count - 1) / self.frame_rate * rate) / rate if rate else np.empty(0)
        )


def _beam(
    target_from_source: Pose, origin: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return target_from_source.apply(origin), target_from_source.rotation @ direction


def time_of(stamp_ns: int) -> float:
    return (stamp_ns - START_NS) / NS_PER_S


def stamp_of(time: float) -> int:
    return START_NS + round(time * 1e6) * 1000
