"""The error-state EKF's steps. A prediction is a new `Belief`, so the filter can return to an earlier one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.compiled import kernel
from lbc_pose.estimation.filter import motion
from lbc_pose.estimation.filter.motion import CAMERA_RATE, SIZE, TURN, VELOCITY, VIEWPOINT
from lbc_pose.estimation.integrity.protection import protect, viewpoint_gradient
from lbc_pose.estimation.results import Track
from lbc_pose.estimation.sensors import kalman
from lbc_pose.estimation.sensors.inertial import Inertia
from lbc_pose.geometry.pose import Pose, put_rigid, rigid_of, step_pose
from lbc_pose.geometry.rotation import matrix_of_turn
from lbc_pose.geometry.small_matrices import add_covariance, factorise, substitute
from lbc_pose.geometry.vectors import Vector, dot, matrix_of, norm, product, put, put_block, scaled, vector_at
from lbc_pose.measurements import NS_PER_S

POSE_GATE = 30.7  # chi-square of the viewpoint's 3 degrees of freedom: one false alarm in a million frames
FIRST_SHAKE = 1e-4
SHAKE_MEMORY = 0.9
SCATTER, MOST_SCATTER = 3, 12.0  # how many times the tracker's own variance its poses scatter
# Turn, viewpoint (in distances), velocity, deck rate and acceleration, camera rate, bias.
FIRST_SIGMAS = np.repeat([0.1, 0.1, 80.0, 0.025, 0.02, 0.1, 1.0, 1.0], 3)
UNKNOWN = (math.nan,) * 3


@dataclass(slots=True, eq=False)
class Belief:
    stamp_ns: int
    rotation: np.ndarray
    vector: np.ndarray
    covariance: np.ndarray
    shake: np.ndarray  # learnt from the innovations: see `motion.process_noise`, and then SCATTER
    usual_spread: np.ndarray  # see `motion.observe_pose`


def first_belief(track: Track) -> Belief:
    """Vague, and still to be corrected by that same track."""
    assert track.pose
    vector, sigmas = np.zeros(SIZE), FIRST_SIGMAS.copy()
    vector[VIEWPOINT:VELOCITY] = track.pose.viewpoint
    sigmas[VIEWPOINT:VELOCITY] *= track.pose.distance
    rotation, shake = track.pose.rotation.copy(), np.array([FIRST_SHAKE] * 3 + [1.0])
    return Belief(track.stamp_ns, rotation, vector, np.diag(sigmas**2), shake, np.zeros((6, 6)))


def with_imu_terms(belief: Belief, terms: np.ndarray, their_covariance: np.ndarray) -> Belief:
    covariance = np.zeros((motion.AIDED_SIZE, motion.AIDED_SIZE))
    covariance[:SIZE, :SIZE], covariance[SIZE:, SIZE:] = belief.covariance, their_covariance
    vector, learnt = np.append(belief.vector, terms), (belief.shake.copy(), belief.usual_spread.copy())
    return Belief(belief.stamp_ns, belief.rotation.copy(), vector, covariance, *learnt)


def loosened(belief: Belief, pose: Pose, covariance: np.ndarray) -> Belief:
    """For a step of the pose that is no motion, as when another camera takes over."""
    by_step = np.zeros((len(belief.vector), 6))
    by_step[TURN : TURN + 3, 3:] = np.eye(3)
    by_step[VIEWPOINT:VELOCITY] = pose.inverse_jacobian()[:3]
    wider = belief.covariance + by_step @ covariance @ by_step.T
    return replace(belief, covariance=wider, usual_spread=np.zeros((6, 6)))


def predicted(
    belief: Belief, stamp_ns: int, acceleration_sigma: float, deck_jerk_sigma: float, inertia: Inertia | None
) -> Belief:
    """`inertia` needs a belief that has the IMU's terms."""
    rotation, vector, later = belief.rotation.copy(), belief.vector.copy(), np.zeros_like(belief.covariance)
    moved = [UNKNOWN if part is None else tuple(part.tolist()) for part in inertia or (None,) * 3]
    seconds, sigmas = (stamp_ns - belief.stamp_ns) / NS_PER_S, (acceleration_sigma, deck_jerk_sigma)
    _propagate(rotation, vector, belief.covariance, belief.shake, seconds, *moved, *sigmas, later)
    return Belief(stamp_ns, rotation, vector, later, belief.shake.copy(), belief.usual_spread.copy())


def correct(belief: Belief, track: Track, seconds: float) -> float | None:
    """The log of the track's density as predicted; None, and `belief` is spoilt, if it fails the gate.

    `seconds` is the time since the last track.
    """
    assert track.pose and track.covariance is not None
    log_density = _correct(
        *(belief.rotation, belief.vector, belief.covariance, belief.shake, belief.usual_spread, seconds),
        *(track.pose.rotation, track.pose.translation, track.covariance),
    )
    return None if math.isnan(log_density) else log_density


@kernel
def _propagate(
    rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    shake: np.ndarray,
    seconds: float,
    rate: Vector,
    rate_change: Vector,
    acceleration: Vector,
    acceleration_sigma: float,
    deck_jerk_sigma: float,
    later: np.ndarray,
) -> None:
    size, has_gyro = len(vector), not math.isnan(rate[0])
    transition, driven = np.zeros((size, size)), np.zeros((size, size))
    if has_gyro:
        motion.take_inertia(matrix_of(rotation), vector, seconds, rate, rate_change, acceleration, transition)
        add_covariance(driven, transition, covariance)
        for i in range(CAMERA_RATE, CAMERA_RATE + 3):
            driven[i, i] += motion.GYRO_SIGMA**2
        transition[:] = 0.0
    put_block(rotation, 0, 0, motion.advance(matrix_of(rotation), vector, seconds, transition), 1.0)
    motion.process_noise(seconds, acceleration_sigma, deck_jerk_sigma, shake, has_gyro, later)
    add_covariance(later, transition, driven if has_gyro else covariance)


@kernel
def _correct(
    state_rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    shake: np.ndarray,
    usual_spread: np.ndarray,
    seconds: float,
    rotation: np.ndarray,
    translation: np.ndarray,
    pose_covariance: np.ndarray,
) -> float:
    innovation, jacobian, noise = np.zeros(6), np.zeros((6, len(vector))), np.zeros((6, 6))
    pose, turn = rigid_of(rotation, translation), matrix_of(state_rotation)
    scattered = np.zeros((6, 6))
    for i in range(6):
        for j in range(6):
            scattered[i, j] = shake[SCATTER] * pose_covariance[i, j]
    motion.observe_pose(turn, vector, usual_spread, pose, scattered, innovation, jacobian, noise)
    log_density = kalman.update(vector, covariance, innovation, jacobian, noise, -1.0)[1]
    expected, factor, solution = np.zeros((6, 6)), np.zeros((3, 3)), np.zeros(3)
    add_covariance(expected, jacobian, covariance)
    for i in range(6):
        for j in range(6):
            expected[i, j] += noise[i, j]
    for i in range(3):
        put(factor[i], 0, vector_at(expected[VIEWPOINT + i], VIEWPOINT))
    put(solution, 0, vector_at(innovation, VIEWPOINT))
    factorise(factor)
    substitute(factor, solution)
    weighted = vector_at(solution, 0)
    chi_square = dot(vector_at(innovation, VIEWPOINT), weighted)
    if not chi_square < POSE_GATE:
        return math.nan
    if seconds > 0:
        scatter = shake[SCATTER] * (SHAKE_MEMORY + (1 - SHAKE_MEMORY) * chi_square / 2)
        shake[SCATTER] = min(max(scatter, 1.0), MOST_SCATTER)
    for i in range(3):
        # What the moved viewpoint does not explain is the camera's own turning, which is never gated.
        jolt = (innovation[TURN + i] - dot(vector_at(expected[TURN + i], VIEWPOINT), weighted)) ** 2
        covariance[TURN + i, TURN + i] += max(jolt - 4 * expected[TURN + i, TURN + i], 0.0)
        if seconds > 0:
            shake[i] = SHAKE_MEMORY * shake[i] + (1 - SHAKE_MEMORY) * 0.5 * jolt / seconds
    kalman.update(vector, covariance, innovation, jacobian, noise, math.inf)
    put_block(state_rotation, 0, 0, product(matrix_of_turn(vector_at(vector, TURN)), turn), 1.0)
    put(vector, TURN, (0.0, 0.0, 0.0))
    return log_density


@kernel
def publish(
    state_rotation: np.ndarray,
    vector: np.ndarray,
    covariance: np.ndarray,
    lasting: np.ndarray,
    part_faults: np.ndarray,
    laser_rows: np.ndarray,
    scale_variance: float,
    risks: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    rates: np.ndarray,
    joint: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Write `motion.outputs`, corrected by the laser, with the lasting errors in their covariance."""
    jacobian, step, fused = np.zeros((motion.OUTPUTS, len(vector))), np.zeros(6), np.zeros((6, 6))
    turn = matrix_of(state_rotation)
    pose = turn, motion.outputs(turn, vector, rates, jacobian)
    add_covariance(joint, jacobian, covariance)
    protect(pose, joint, lasting, part_faults, laser_rows, scale_variance, risks, step, fused, levels)
    put_rigid(rotation, translation, step_pose(pose, step, 1.0))
    for i in range(6):
        for j in range(6):
            joint[i, j] += fused[i, j]
    # An error of place that is a share of the range is the same share of the speed.
    distance = norm(pose[1])
    stretch, velocity = norm(vector_at(translation, 0)) / distance, vector_at(vector, VELOCITY)
    put(rates, 0, scaled(vector_at(rates, 0), stretch))
    put(rates, 6, scaled(velocity, stretch))
    by_pose = np.zeros((9, 6))
    for axis in range(3):
        by_pose[axis, axis] = 1.0
        viewpoint_gradient(pose, axis, by_pose[6 + axis])
    for i in range(9):
        for j in range(6):
            by_pose[i, j] *= norm(velocity) / distance
    add_covariance(joint[6:, 6:], by_pose, fused)
