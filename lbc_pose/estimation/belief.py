"""The error-state EKF's steps. A `Belief` never changes, so the filter can go back to an earlier one."""

from typing import NamedTuple

import numpy as np
from filterpy.kalman import update
from numba import njit

from lbc_pose.estimation import motion
from lbc_pose.estimation.motion import CAMERA_RATE, SCALE, SIZE, TURN, VELOCITY, VIEWPOINT
from lbc_pose.estimation.results import Track
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.geometry.small_matrices import solve_positive
from lbc_pose.measurements import NS_PER_S

POSE_GATE = 40.0  # chi-square of the viewpoint, 3 degrees of freedom
RANGE_GATE = 12.0  # 1 degree of freedom
REFUSED_RANGES = 4  # after this many in a row, it is the camera's scale that is doubted
FIRST_SHAKE = 1e-4
SHAKE_MEMORY = 0.9
# Turn, viewpoint (in distances), velocity, deck rate and acceleration, camera rate, bias; scale is a setting.
FIRST_SIGMAS = np.repeat([0.1, 0.1, 80.0, 0.025, 0.02, 0.1, 1.0, 1.0], 3)
NO_ERROR, NO_ACCELERATION = np.zeros(SIZE), np.zeros(3)


class Inertia(NamedTuple):
    """The camera's mean motion over an interval, in optical axes. Acceleration needs the IMU's attitude."""

    rate: np.ndarray
    acceleration: np.ndarray | None


class Belief(NamedTuple):
    stamp_ns: int
    rotation: np.ndarray
    vector: np.ndarray
    covariance: np.ndarray
    shake: np.ndarray  # see `motion.process_noise`; learnt from the innovations
    usual_spread: np.ndarray  # see `motion.observe_pose`
    refused_ranges: int = 0


def first_belief(track: Track, scale_sigma: float) -> Belief:
    """Vague, and still to be corrected by that same track."""
    assert track.pose
    vector, sigmas = np.zeros(SIZE), np.append(FIRST_SIGMAS, scale_sigma)
    vector[VIEWPOINT:VELOCITY] = track.pose.viewpoint
    sigmas[VIEWPOINT:VELOCITY] *= track.pose.distance
    return Belief(
        track.stamp_ns,
        track.pose.rotation,
        vector,
        np.diag(sigmas**2),
        np.full(3, FIRST_SHAKE),
        np.zeros((6, 6)),
    )


def predicted(
    belief: Belief, stamp_ns: int, acceleration_sigma: float, deck_jerk_sigma: float, inertia: Inertia | None
) -> Belief:
    seconds = (stamp_ns - belief.stamp_ns) / NS_PER_S
    vector, covariance, acceleration = belief.vector, belief.covariance, NO_ACCELERATION
    if inertia:
        vector, covariance, rate = vector.copy(), covariance.copy(), slice(CAMERA_RATE, CAMERA_RATE + 3)
        vector[rate], covariance[rate], covariance[:, rate] = inertia.rate, 0.0, 0.0
        covariance[rate, rate] = motion.GYRO_SIGMA**2 * np.eye(3)
        if inertia.acceleration is not None:
            acceleration = inertia.acceleration @ belief.rotation
    rotation, vector, covariance = _propagate(
        belief.rotation,
        vector,
        covariance,
        belief.shake,
        seconds,
        acceleration,
        acceleration_sigma,
        deck_jerk_sigma,
        bool(inertia),
    )
    return Belief(
        stamp_ns, rotation, vector, covariance, belief.shake, belief.usual_spread, belief.refused_ranges
    )


@njit(cache=True)
def _propagate(
    rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    shake: np.ndarray,
    seconds: float,
    acceleration: np.ndarray,
    acceleration_sigma: float,
    deck_jerk_sigma: float,
    has_gyro: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rotation, vector, transition = motion.advance(rotation, vector, seconds, acceleration)
    noise = motion.process_noise(seconds, acceleration_sigma, deck_jerk_sigma, shake, has_gyro)
    return rotation, vector, transition @ covariance @ transition.T + noise


def corrected(prior: Belief, track: Track, seconds: float) -> Belief | None:
    """None if the track fails the gate. `seconds` have passed since the last correction."""
    assert track.pose and track.covariance is not None
    fix = track.range_fix
    ranged = (
        (fix.distance, fix.sigma, (track.stamp_ns - fix.stamp_ns) / NS_PER_S) if fix else (0.0, np.inf, 0.0)
    )
    chi_square, innovation, jacobian, noise, covariance, shake, spread, refused = _prepare(
        prior.rotation,
        prior.vector,
        prior.covariance,
        prior.shake,
        prior.usual_spread,
        prior.refused_ranges,
        seconds,
        track.pose.rotation,
        track.pose.translation,
        track.covariance,
        ranged,
    )
    if not chi_square < POSE_GATE:
        return None
    error, covariance = update(NO_ERROR, covariance, innovation, noise, jacobian)
    rotation, vector = _absorb(prior.rotation, prior.vector, error)
    return Belief(prior.stamp_ns, rotation, vector, covariance, shake, spread, refused)


@njit(cache=True)
def _prepare(
    state_rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    shake: np.ndarray,
    usual_spread: np.ndarray,
    refused: int,
    seconds: float,
    rotation: np.ndarray,
    translation: np.ndarray,
    pose_covariance: np.ndarray,
    ranged: tuple[float, float, float],
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Stack pose and range into one measurement, gate them, and widen the prior for a jolt of the camera."""
    innovation, jacobian, noise, usual_spread = motion.observe_pose(
        state_rotation, vector, usual_spread, rotation, translation, pose_covariance
    )
    expected = jacobian @ covariance @ jacobian.T + noise
    moved = innovation[VIEWPOINT:VELOCITY]
    weighted = solve_positive(expected[VIEWPOINT:VELOCITY, VIEWPOINT:VELOCITY].copy(), moved.copy())
    covariance, shake = covariance.copy(), shake.copy()
    for i in range(3):
        # What the moved viewpoint does not explain is the camera's own turning, which is never gated.
        jolt = (innovation[TURN + i] - (expected[TURN + i, VIEWPOINT:VELOCITY] * weighted).sum()) ** 2
        covariance[TURN + i, TURN + i] += max(jolt - 4 * expected[TURN + i, TURN + i], 0.0)
        if seconds > 0:
            shake[i] = SHAKE_MEMORY * shake[i] + (1 - SHAKE_MEMORY) * 0.5 * jolt / seconds

    distance, sigma, age = ranged
    if np.isfinite(sigma):
        excess, row = motion.observe_distance(vector, distance, age)
        refused = refused + 1 if excess**2 > RANGE_GATE * (row @ covariance @ row + sigma**2) else 0
        if refused >= REFUSED_RANGES:
            rescale = np.zeros(SIZE)
            rescale[VIEWPOINT : VELOCITY + 3], rescale[SCALE] = vector[VIEWPOINT : VELOCITY + 3], -1.0
            covariance += (excess / distance) ** 2 * np.outer(rescale, rescale)
            refused = 0
        if not refused:
            stacked = np.zeros((7, 7))
            stacked[:6, :6], stacked[6, 6] = noise, sigma**2
            innovation, jacobian, noise = (
                np.append(innovation, excess),
                np.vstack((jacobian, row.reshape(1, -1))),
                stacked,
            )
    return (moved * weighted).sum(), innovation, jacobian, noise, covariance, shake, usual_spread, refused


@njit(cache=True)
def _absorb(rotation: np.ndarray, vector: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vector = vector + error
    vector[TURN:VIEWPOINT] = 0.0
    return exp_rotation(error[TURN:VIEWPOINT]) @ rotation, vector
