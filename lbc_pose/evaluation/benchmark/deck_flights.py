"""What a deck monitor is given on a flight, without images: true motion, plus the sensors' errors."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.measurements import NS_PER_S, AircraftMotion
from lbc_pose.simulation.approach import START_NS

SPOT_HEIGHT = 6.0  # above the axis of roll and pitch, so that they sway it
HOVER = np.array([-15.0, 0.0, 8.0])  # from the spot


class Error(NamedTuple):
    """Sigmas of a part that is constant, of one that wanders with a correlation time, and of a white one."""

    constant: float
    wandering: float
    seconds: float
    white: float

    def drawn(self, rng: np.random.Generator, times: np.ndarray, axes: int) -> np.ndarray:
        kept = np.exp(-np.diff(times).mean() / self.seconds)
        shocks, white = rng.normal(size=(2, len(times), axes))
        shocks[1:] *= np.sqrt(1 - kept**2)
        wander = lfilter([1.0], [1.0, -kept], shocks, axis=0)
        return self.constant * rng.normal(size=axes) + self.wandering * wander + self.white * white

    @property
    def sigma(self) -> float:
        return float(np.linalg.norm([self.constant, self.wandering, self.white]))


POSE_TURN = Error(0.15, 0.1, 2.0, 0.03)  # degrees
POSE_RANGE, POSE_ACROSS = Error(4e-3, 1.5e-3, 2.0, 3e-4), Error(1e-3, 1e-4, 2.0, 1e-4)  # shares of the range
POSE_PLACE = Error(0.05, 0.02, 2.0, 0.005)  # metres
MOUNTING = Error(0.5, 0.0, 1.0, 0.0)  # degrees
TILT, YAW = Error(0.2, 0.15, 10.0, 0.02), Error(2.0, 0.3, 20.0, 0.02)  # the autopilot's, degrees
VELOCITY = Error(0.03, 0.04, 5.0, 0.02)  # m/s


class Truth(NamedTuple):
    times: np.ndarray
    motion: np.ndarray  # roll, pitch and heave
    heading: np.ndarray
    ship_velocity: np.ndarray
    approach: Callable[[np.ndarray], np.ndarray]  # times to the aircraft's mean places from the spot's

    @classmethod
    def under_way(
        cls,
        times: np.ndarray,
        motion: np.ndarray,
        heading: np.ndarray,
        speed: float,
        approach: Callable[[np.ndarray], np.ndarray] = lambda times: np.tile(HOVER, (len(times), 1)),
    ) -> "Truth":
        velocity = speed * np.column_stack([np.cos(heading), np.sin(heading), np.zeros_like(heading)])
        return cls(times, motion, heading, velocity + np.array([0.3, -0.4, 0.0]), approach)  # in a current

    @property
    def sway(self) -> np.ndarray:
        """The spot's place from its mean."""
        attitudes = Rotation.from_euler("xyz", np.column_stack([self.motion[:, :2], self.heading]))
        return np.column_stack([attitudes.apply([0.0, 0.0, SPOT_HEIGHT])[:, :2], self.motion[:, 2]])


def inputs(truth: Truth, seed: int | None) -> Iterator[tuple[AircraftMotion, Estimate]]:
    """Exact without a seed. With one, the aircraft also rocks and wanders."""
    times, rng, noisy = truth.times, np.random.default_rng(seed), seed is not None

    def error(kind: Error, axes: int = 3) -> np.ndarray:
        return noisy * kind.drawn(rng, times, axes)

    def turn(degrees: np.ndarray) -> np.ndarray:
        return Rotation.from_rotvec(degrees, degrees=True).as_matrix()

    gusts = noisy * np.sin(times[:, None] * rng.uniform(0.3, 1.0, 6) + rng.uniform(0, 7, 6))
    velocity = np.gradient(truth.approach(times) + 0.5 * gusts[:, :3], times, axis=0)
    place = truth.approach(times)[0] + cumulative_trapezoid(velocity, times, axis=0, initial=0)
    facing = np.arctan2(-place[:, 1], -place[:, 0])
    body = Rotation.from_euler("xyz", np.radians(4) * gusts[:, 3:] + np.outer(facing, [0, 0, 1])).as_matrix()
    ship = Rotation.from_euler("xyz", np.column_stack([truth.motion[:, :2], truth.heading])).as_matrix()
    camera_from_world = (body @ turn(error(MOUNTING)) @ BODY_FROM_OPTICAL).swapaxes(1, 2)
    spots = (camera_from_world @ (truth.sway - place)[..., None])[..., 0]

    ranges = np.linalg.norm(spots, axis=1, keepdims=True)
    translations = spots * (1 + error(POSE_RANGE, 1)) + ranges * error(POSE_ACROSS) + error(POSE_PLACE)
    rotations = turn(error(POSE_TURN)) @ camera_from_world @ ship
    attitudes = turn(np.hstack([error(TILT, 2), error(YAW, 1)])) @ body
    velocity += truth.ship_velocity + error(VELOCITY)
    for index, time in enumerate(times):
        stamp_ns, spot = START_NS + round(time * NS_PER_S), spots[index]
        across = POSE_PLACE.sigma**2 + POSE_ACROSS.sigma**2 * spot @ spot
        covariance = np.diag(np.repeat([across, np.radians(POSE_TURN.sigma) ** 2], 3))
        covariance[:3, :3] += POSE_RANGE.sigma**2 * np.outer(spot, spot)
        pose = Pose(rotations[index], translations[index])
        yield (
            AircraftMotion(stamp_ns, attitudes[index], velocity[index]),
            Estimate(stamp_ns, State.TRACKING, "", pose, covariance * (1.0 if noisy else 4e-3)),
        )
