"""How the ship and the aircraft move during a simulated approach."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import approach_direction, exp_rotation, log_rotation, rotation_from_euler
from lbc_pose.measurements import GRAVITY
from lbc_pose.simulation.scenario import Scenario

DeckMotion = Callable[[float], np.ndarray]  # time to roll and pitch (radians) and heave (metres, up)


class Trajectory(Protocol):
    """Of a camera and a ship, in the world of `Scene`."""

    duration: float

    def world_from_ship(self, time: float) -> Pose: ...

    def camera_from_world(self, time: float) -> Pose: ...

    def inertial(self, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Angular velocity, specific force and attitude of a body whose camera is mounted as stated."""


class Waves:
    """Sums of sines, one for each amplitude, with periods drawn between two bounds."""

    def __init__(
        self,
        rng: np.random.Generator,
        amplitudes: list[float],
        periods: tuple[float, float],
        weights: list[float],
    ) -> None:
        shape = (len(amplitudes), len(weights))
        self._amplitudes = np.outer(amplitudes, weights)
        self._rates = 2 * np.pi / np.exp(rng.uniform(np.log(periods[0]), np.log(periods[1]), shape))
        self._phases = rng.uniform(0, 2 * np.pi, shape)

    def __call__(self, time: float) -> np.ndarray:
        return (self._amplitudes * np.sin(self._rates * time + self._phases)).sum(axis=1)


class Flight:
    """The aircraft flies at the landing spot and its camera faces it, but for wander, bank and jitter."""

    def __init__(self, scenario: Scenario, waterline_z: float, deck_motion: DeckMotion | None = None) -> None:
        rng = np.random.default_rng([scenario.seed, 1])
        spans = scenario.speeds, scenario.sector.slopes, scenario.sector.bearings
        speed, slope, azimuth = rng.uniform(*np.transpose(spans))
        self.speed = speed if scenario.speed is None else scenario.speed
        slope = np.radians(slope if scenario.slope is None else scenario.slope)
        azimuth = np.radians(azimuth if scenario.off_centreline is None else scenario.off_centreline)
        self._outward = approach_direction(slope, azimuth)
        self._start_range = scenario.start_range
        self._deck_height = -waterline_z
        closing = (scenario.start_range - scenario.end_range) / self.speed if self.speed else np.inf
        self.duration = min(closing, scenario.duration or np.inf)
        swell = [np.radians(scenario.deck_roll), np.radians(scenario.deck_pitch), scenario.heave]
        simulated = Waves(rng, swell, scenario.deck_periods, [0.8, 0.2])
        self._deck_motion = deck_motion or simulated
        self._wander = Waves(rng, [1.5, 3.0, 1.5], (8.0, 20.0), [0.7, 0.3])
        self._bank = Waves(rng, [np.radians(scenario.bank)], (4.0, 10.0), [0.8, 0.2])
        self._jitter = Waves(rng, [np.radians(scenario.jitter)] * 2, (0.33, 3.3), [0.577] * 6)

    def world_from_ship(self, time: float) -> Pose:
        roll, pitch, heave = self._deck_motion(time)
        return Pose(rotation_from_euler(roll, pitch, 0.0), np.array([0.0, 0.0, self._deck_height + heave]))

    def camera_from_world(self, time: float) -> Pose:
        to_go = self._start_range - self.speed * time
        far = to_go**2 / (to_go**2 + (10 * self._deck_height) ** 2)
        # Close in, the pilot stops wandering and follows the deck's heave.
        spot = np.array([0.0, 0.0, self._deck_height + (1 - far) * self._deck_motion(time)[2]])
        eye = spot + to_go * self._outward + far * self._wander(time) * self._deck_height / 17
        steady = Pose.looking_at(eye, spot, self._bank(time)[0])
        return Pose(exp_rotation(np.append(self._jitter(time), 0.0)), np.zeros(3)) @ steady

    def inertial(self, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        step = 1e-3
        before, now, after = (self.camera_from_world(time + offset) for offset in (-step, 0.0, step))
        turn = log_rotation(before.rotation @ after.rotation.T) / (2 * step)
        acceleration = (before.viewpoint - 2 * now.viewpoint + after.viewpoint) / step**2
        body_from_world = BODY_FROM_OPTICAL @ now.rotation
        return (
            BODY_FROM_OPTICAL @ turn,
            body_from_world @ (acceleration + np.array([0, 0, GRAVITY])),
            body_from_world.T,
        )
