"""The error-state EKF's steps. A prediction is a new `Belief`, so the filter can return to an earlier one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lbc_pose.collector import collector_paused
from lbc_pose.compiled import kernel, scratch
from lbc_pose.estimation import motion
from lbc_pose.estimation.motion import CAMERA_RATE, SCALE, SIZE, TURN, VELOCITY, VIEWPOINT
from lbc_pose.estimation.results import Track
from lbc_pose.geometry.pose import rigid_of
from lbc_pose.geometry.rotation import matrix_of_turn
from lbc_pose.geometry.small_matrices import add_covariance, factorise, substitute, variance_along
from lbc_pose.geometry.vectors import (
    IDENTITY,
    ZERO,
    Vector,
    cross_matrix,
    dot,
    matrix_of,
    product,
    put,
    put_block,
    vector_at,
)
from lbc_pose.measurements import NS_PER_S

with collector_paused():  # filterpy imports most of SciPy
    from filterpy.kalman import update

POSE_GATE = 40.0  # chi-square of the viewpoint, 3 degrees of freedom
RANGE_GATE = 12.0  # 1 degree of freedom
REFUSED_RANGES = 4  # after this many in a row, it is the camera's scale that is doubted
FIRST_SHAKE = 1e-4
SHAKE_MEMORY = 0.9
# Turn, viewpoint (in distances), velocity, deck rate and acceleration, camera rate, bias; scale is a setting.
FIRST_SIGMAS = np.repeat([0.1, 0.1, 80.0, 0.025, 0.02, 0.1, 1.0, 1.0], 3)
NO_ERROR, GYRO_COVARIANCE = np.zeros(SIZE), motion.GYRO_SIGMA**2 * np.eye(3)
RANGE, MEASURED = 6, 7  # a measurement's rows: the pose's six, then the range, which says nothing if absent


class Inertia(NamedTuple):
    """The camera's mean motion over an interval, in optical axes. Acceleration needs the IMU's attitude."""

    rate: np.ndarray
    acceleration: np.ndarray | None


@dataclass(slots=True, eq=False)
class Belief:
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
        track.pose.rotation.copy(),
        vector,
        np.diag(sigmas**2),
        np.full(3, FIRST_SHAKE),
        np.zeros((6, 6)),
    )


def predicted(
    belief: Belief, stamp_ns: int, acceleration_sigma: float, deck_jerk_sigma: float, inertia: Inertia | None
) -> Belief:
    rotation, vector, covariance = belief.rotation.copy(), belief.vector.copy(), belief.covariance
    acceleration, later = ZERO, np.zeros((SIZE, SIZE))
    if inertia:
        covariance, rate = covariance.copy(), slice(CAMERA_RATE, CAMERA_RATE + 3)
        vector[rate], covariance[rate], covariance[:, rate] = inertia.rate, 0.0, 0.0
        covariance[rate, rate] = GYRO_COVARIANCE
        if inertia.acceleration is not None:
            acceleration = tuple((inertia.acceleration @ rotation).tolist())
    seconds, sigmas = (stamp_ns - belief.stamp_ns) / NS_PER_S, (acceleration_sigma, deck_jerk_sigma)
    _propagate(
        rotation, vector, covariance, belief.shake, seconds, acceleration, *sigmas, bool(inertia), later
    )
    return Belief(
        stamp_ns,
        rotation,
        vector,
        later,
        belief.shake.copy(),
        belief.usual_spread.copy(),
        belief.refused_ranges,
    )


def correct(belief: Belief, track: Track, seconds: float) -> bool:
    """False, and `belief` is spoilt, if the track fails the gate. `seconds` is the time since the last."""
    assert track.pose and track.covariance is not None
    rotation, vector, covariance = belief.rotation, belief.vector, belief.covariance
    innovation, jacobian = np.zeros(MEASURED), np.zeros((MEASURED, SIZE))
    noise, learnt = np.zeros((MEASURED, MEASURED)), (belief.shake, belief.usual_spread)
    tracked = track.pose.rotation, track.pose.translation, track.covariance
    chi_square = _measure_pose(
        rotation, vector, covariance, *learnt, seconds, *tracked, innovation, jacobian, noise
    )
    if not chi_square < POSE_GATE:
        return False
    if fix := track.range_fix:
        ranged = fix.distance, fix.sigma, (track.stamp_ns - fix.stamp_ns) / NS_PER_S
        refused = belief.refused_ranges
        belief.refused_ranges = _measure_range(
            vector, covariance, refused, *ranged, innovation, jacobian, noise
        )
    error, belief.covariance = update(NO_ERROR, covariance, innovation, noise, jacobian)
    _absorb(rotation, vector, error)
    return True


@kernel
def _propagate(
    rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    shake: np.ndarray,
    seconds: float,
    acceleration: Vector,
    acceleration_sigma: float,
    deck_jerk_sigma: float,
    has_gyro: bool,
    later: np.ndarray,
) -> None:
    transition = scratch((SIZE, SIZE))
    put_block(
        rotation, 0, 0, motion.advance(matrix_of(rotation), vector, seconds, acceleration, transition), 1.0
    )
    motion.process_noise(seconds, acceleration_sigma, deck_jerk_sigma, shake, has_gyro, later)
    add_covariance(later, transition, covariance)


@kernel
def _measure_pose(
    state_rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    shake: np.ndarray,
    usual_spread: np.ndarray,
    seconds: float,
    rotation: np.ndarray,
    translation: np.ndarray,
    pose_covariance: np.ndarray,
    innovation: np.ndarray,
    jacobian: np.ndarray,
    noise: np.ndarray,
) -> float:
    """Write the measurement, widen the prior for a jolt of the camera, give the viewpoint's chi-square."""
    pose = rigid_of(rotation, translation)
    motion.observe_pose(
        matrix_of(state_rotation), vector, usual_spread, pose, pose_covariance, innovation, jacobian, noise
    )
    noise[RANGE, RANGE] = 1.0
    expected, factor, solution = scratch((6, 6)), scratch((3, 3)), scratch((3,))
    add_covariance(expected, jacobian[:6], covariance)
    for i in range(6):
        for j in range(6):
            expected[i, j] += noise[i, j]
    for i in range(3):
        put(factor[i], 0, vector_at(expected[VIEWPOINT + i], VIEWPOINT))
    put(solution, 0, vector_at(innovation, VIEWPOINT))
    factorise(factor)
    substitute(factor, solution)
    weighted = vector_at(solution, 0)
    for i in range(3):
        # What the moved viewpoint does not explain is the camera's own turning, which is never gated.
        jolt = (innovation[TURN + i] - dot(vector_at(expected[TURN + i], VIEWPOINT), weighted)) ** 2
        covariance[TURN + i, TURN + i] += max(jolt - 4 * expected[TURN + i, TURN + i], 0.0)
        if seconds > 0:
            shake[i] = SHAKE_MEMORY * shake[i] + (1 - SHAKE_MEMORY) * 0.5 * jolt / seconds
    return dot(vector_at(innovation, VIEWPOINT), weighted)


@kernel
def _measure_range(
    vector: np.ndarray,
    covariance: np.ndarray,
    refused: int,
    distance: float,
    sigma: float,
    age: float,
    innovation: np.ndarray,
    jacobian: np.ndarray,
    noise: np.ndarray,
) -> int:
    """Add the range to the measurement if it passes its gate. Gives the number refused in a row."""
    excess = motion.observe_distance(vector, distance, age, jacobian[RANGE])
    if excess**2 > RANGE_GATE * (variance_along(jacobian[RANGE], covariance) + sigma**2):
        if refused + 1 < REFUSED_RANGES:
            jacobian[RANGE] = 0.0
            return refused + 1
        rescale = scratch((SIZE,))
        for i in range(VIEWPOINT, VELOCITY + 3):
            rescale[i] = vector[i]
        rescale[SCALE] = -1.0
        for i in range(SIZE):
            for j in range(SIZE):
                covariance[i, j] += (excess / distance) ** 2 * rescale[i] * rescale[j]
    innovation[RANGE], noise[RANGE, RANGE] = excess, sigma**2
    return 0


@kernel
def _absorb(rotation: np.ndarray, vector: np.ndarray, error: np.ndarray) -> None:
    put_block(rotation, 0, 0, product(matrix_of_turn(vector_at(error, TURN)), matrix_of(rotation)), 1.0)
    for i in range(VIEWPOINT, SIZE):
        vector[i] += error[i]


@kernel
def publish(
    rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    boresight_sigma: float,
    mesh_sigma: float,
    translation: np.ndarray,
    twist: np.ndarray,
    joint: np.ndarray,
) -> None:
    """Write `motion.outputs` and their covariance, with the errors that no measurement can reveal added."""
    jacobian, by_boresight = scratch((motion.OUTPUTS, SIZE)), scratch((6, 3))
    origin = motion.outputs(matrix_of(rotation), vector, twist, jacobian)
    put(translation, 0, origin)
    add_covariance(joint, jacobian, covariance)
    put_block(by_boresight, 0, 0, cross_matrix(origin), -boresight_sigma)
    put_block(by_boresight, 3, 0, IDENTITY, boresight_sigma)
    for i in range(6):
        for j in range(6):
            joint[i, j] += dot(vector_at(by_boresight[i], 0), vector_at(by_boresight[j], 0))
    for axis in range(3):
        joint[axis, axis] += mesh_sigma**2
