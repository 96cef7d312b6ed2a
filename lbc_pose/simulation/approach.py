"""A seeded approach: the measurements an aircraft would make, and the truth."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Measurement, RangeReading
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.flight import DeckMotion, Flight
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.scene import Renderer, Scene
from lbc_pose.simulation.sensor import Sensor

START_NS = 1_700_000_000 * NS_PER_S
LASER_REACH = 5000.0
GYRO_SIGMA, ACCELEROMETER_SIGMA = 2e-3, 0.05  # of one sample


class Approach:
    """Every measurement depends on the seed and its own index only. Override `scene` to stage events."""

    def __init__(
        self,
        ship: Ship,
        scenario: Scenario,
        renderer: Renderer | None = None,
        deck_motion: DeckMotion | None = None,
    ) -> None:
        self.ship, self.scenario = ship, scenario
        self.camera, self.laser = scenario.camera, scenario.laser
        self.flight = Flight(scenario, ship.waterline_z, deck_motion)
        self._renderer = renderer or RasterRenderer(ship, scenario)
        self._sensor = Sensor(scenario)
        rate, self._laser_phase = np.random.default_rng([scenario.seed, 0]).uniform([20, 0], [30, 1])
        self.frame_rate = scenario.frame_rate or rate
        self.frame_count = int(self.flight.duration * self.frame_rate) + 1
        self.frame_count = min(self.frame_count, scenario.max_frames or self.frame_count)

    def scene(self, time: float) -> Scene:
        camera_from_world = self.flight.camera_from_world(time)
        if self.scenario.shake:
            rng = np.random.default_rng([self.scenario.seed, 6, abs(round(time * self.frame_rate))])
            shake = np.append(rng.normal(0, np.radians(self.scenario.shake), 2), 0.0)
            camera_from_world = Pose(exp_rotation(shake), np.zeros(3)) @ camera_from_world
        return Scene(time, camera_from_world, ((self.ship, self.flight.world_from_ship(time)),))

    def truth(self, stamp_ns: int) -> Pose:
        """camera_from_ship."""
        time = (stamp_ns - START_NS) / NS_PER_S
        return self.scene(time).camera_from_world @ self.flight.world_from_ship(time)

    def frame(self, index: int) -> Frame:
        time = index / self.frame_rate
        rendering = self._renderer.render(self.scene(time), self.camera)
        return Frame(_stamp(time), self._sensor.expose(rendering, index, time), self.camera)

    def ranges(self) -> Iterator[RangeReading]:
        if self.laser is None:
            return
        rng = np.random.default_rng([self.scenario.seed, 7])
        for time in self._times(self.scenario.laser_rate, self._laser_phase):
            scene = self.scene(time)
            eye, beam = _beam(scene.camera_from_world.inverse(), self.laser.origin, self.laser.direction)
            distance = -eye[2] / beam[2] if beam[2] < 0 else np.inf
            luck, noise = rng.uniform(), rng.normal(0, self.laser.sigma)
            if luck >= self.scenario.sea_echoes:
                for ship, world_from_ship in scene.ships:
                    origin, direction = _beam(world_from_ship.inverse(), eye, beam)
                    distance = min(distance, ship.rays.cast(origin, direction[None])[0][0])
            missed = luck > 1 - self.scenario.laser_misses or distance > LASER_REACH
            yield RangeReading(_stamp(time), np.inf if missed else float(distance + noise))

    def imu_samples(self) -> Iterator[ImuSample]:
        rng = np.random.default_rng([self.scenario.seed, 8])
        for time in self._times(self.scenario.imu_rate, 0.0):
            turn, force, attitude = self.flight.inertial(time)
            yield ImuSample(
                _stamp(time), rng.normal(turn, GYRO_SIGMA), rng.normal(force, ACCELEROMETER_SIGMA), attitude
            )

    def measurements(self, wanted: Callable[[int], bool] = lambda stamp_ns: True) -> Iterator[Measurement]:
        """In stamp order. A frame whose stamp is not `wanted` is not rendered."""
        frames = (self.frame(i) for i in range(self.frame_count) if wanted(_stamp(i / self.frame_rate)))
        return heapq.merge(
            self.imu_samples(), self.ranges(), frames, key=lambda measurement: measurement.stamp_ns
        )

    def _times(self, rate: float, phase: float) -> np.ndarray:
        return (
            np.arange(phase, (self.frame_count - 1) / self.frame_rate * rate) / rate if rate else np.empty(0)
        )


def _beam(
    target_from_source: Pose, origin: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return target_from_source.apply(origin), target_from_source.rotation @ direction


def _stamp(time: float) -> int:
    return START_NS + round(time * 1e6) * 1000
