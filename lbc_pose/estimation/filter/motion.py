"""The filter's state and its models of motion and measurement.

The camera's place in the ship frame moves smoothly however much the camera shakes, so that is what is kept.
The deck's rocking sweeps that place about without changing the range, and is modelled on its own.
Jacobians and noises are written into arrays that start as zeros.
"""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper, helper
from lbc_pose.geometry.pose import Rigid, viewpoint_of
from lbc_pose.geometry.rotation import matrix_of_turn, turn_of_matrix
from lbc_pose.geometry.small_matrices import add_covariance, add_product, factorise, inner
from lbc_pose.geometry.vectors import (
    IDENTITY,
    Matrix,
    Vector,
    cross,
    cross_matrix,
    plus,
    product,
    put,
    put_block,
    scaled,
    transposed,
    turned,
    turned_back,
    unit,
    vector_at,
)

# A state is camera_from_ship's rotation and a vector with this layout, whose TURN part is always zero. An
# error has the same layout, with TURN about the optical axes. In ship axes: VIEWPOINT, VELOCITY (relative to
# the landing spot), DECK_RATE, DECK_ACCELERATION. In optical axes: CAMERA_RATE. BIAS is the slowly changing
# part of the tracker's error, in its own sigmas.
TURN, VIEWPOINT, VELOCITY, DECK_RATE, DECK_ACCELERATION, CAMERA_RATE, BIAS = range(0, 21, 3)
SIZE = BIAS + 6
# A state that uses the IMU goes on, in optical axes, with the turn from the stated mounting to the true one,
# the gyro's bias, the seconds by which the IMU's stamps are late, and the accelerometer's bias.
MOUNTING, GYRO_BIAS, IMU_CLOCK, FORCE_BIAS, AIDED_SIZE = SIZE, SIZE + 3, SIZE + 6, SIZE + 7, SIZE + 10
OUTPUTS = 15  # a step of the pose, the twist, and the velocity

SWELL_RATE, SWELL_DAMPING = 0.65, 0.25  # radians a second: a period near 10 s
CAMERA_RATE_SECONDS, SHAKE_SECONDS = 0.5, 0.04
BIAS_SHARE, BIAS_SECONDS = 0.6, 3.0  # of the tracker's variance
SPREAD_MEMORY = 0.95
LONGEST_FRAME_SECONDS = 0.05
GYRO_SIGMA = 0.005


@allocating_helper
def advance(rotation: Matrix, vector: np.ndarray, seconds: float, transition: np.ndarray) -> Matrix:
    """Move `vector` on, and give the later rotation."""
    deck_rate = plus(vector_at(vector, DECK_RATE), vector_at(vector, DECK_ACCELERATION), 0.5 * seconds)
    swept = matrix_of_turn(scaled(deck_rate, -seconds))
    shaken = matrix_of_turn(scaled(vector_at(vector, CAMERA_RATE), -seconds))
    rotation = product(product(shaken, rotation), transposed(swept))
    velocity = vector_at(vector, VELOCITY)
    place = plus(vector_at(vector, VIEWPOINT), velocity, seconds)
    place, velocity = turned(swept, place), turned(swept, velocity)
    put(vector, VIEWPOINT, place)
    put(vector, VELOCITY, velocity)

    put_block(transition, TURN, TURN, shaken, 1.0)
    put_block(transition, TURN, CAMERA_RATE, IDENTITY, -seconds)
    put_block(transition, VIEWPOINT, VIEWPOINT, swept, 1.0)
    put_block(transition, VIEWPOINT, VELOCITY, swept, seconds)
    put_block(transition, VELOCITY, VELOCITY, swept, 1.0)
    for column, span in ((DECK_RATE, seconds), (DECK_ACCELERATION, 0.5 * seconds**2)):
        put_block(transition, TURN, column, rotation, span)
        put_block(transition, VIEWPOINT, column, cross_matrix(place), span)
        put_block(transition, VELOCITY, column, cross_matrix(velocity), span)
    for i in range(3):
        transition[CAMERA_RATE + i, CAMERA_RATE + i] = math.exp(-abs(seconds) / CAMERA_RATE_SECONDS)
        rate, change = DECK_RATE + i, DECK_ACCELERATION + i
        transition[rate, rate], transition[rate, change] = 1 - 0.5 * (SWELL_RATE * seconds) ** 2, seconds
        transition[change, rate] = -(SWELL_RATE**2) * seconds
        transition[change, change] = transition[rate, rate] - 2 * SWELL_DAMPING * SWELL_RATE * seconds
    for i in range(BIAS, SIZE):
        transition[i, i] = math.exp(-abs(seconds) / BIAS_SECONDS)
    for i in range(SIZE, len(vector)):
        transition[i, i] = 1.0
    linear = np.zeros(SIZE)
    for i in range(DECK_RATE, SIZE):
        linear[i] = inner(transition[i, :SIZE], vector)
    for i in range(DECK_RATE, SIZE):
        vector[i] = linear[i]
    return rotation


@helper
def take_inertia(
    rotation: Matrix,
    vector: np.ndarray,
    seconds: float,
    rate: Vector,
    rate_change: Vector,
    acceleration: Vector,
    jacobian: np.ndarray,
) -> None:
    """Put the gyro's rate in the state, and the acceleration's work. Writes the Jacobian of that."""
    for i in range(len(vector)):
        jacobian[i, i] = not CAMERA_RATE <= i < CAMERA_RATE + 3
    turning = plus(rate, cross(rate, vector_at(vector, MOUNTING)), 1.0)
    put(
        vector,
        CAMERA_RATE,
        plus(plus(turning, rate_change, vector[IMU_CLOCK]), vector_at(vector, GYRO_BIAS), -1.0),
    )
    put_block(jacobian, CAMERA_RATE, MOUNTING, cross_matrix(rate), 1.0)
    put_block(jacobian, CAMERA_RATE, GYRO_BIAS, IDENTITY, -1.0)
    for i in range(3):
        jacobian[CAMERA_RATE + i, IMU_CLOCK] = rate_change[i]
    if not math.isnan(acceleration[0]):
        # The faster velocity will carry the camera twice as far as the acceleration does.
        true = turned_back(rotation, plus(acceleration, vector_at(vector, FORCE_BIAS), -1.0))
        for first, span in ((VELOCITY, seconds), (VIEWPOINT, -0.5 * seconds**2)):
            put(vector, first, plus(vector_at(vector, first), true, span))
            put_block(jacobian, first, FORCE_BIAS, transposed(rotation), -span)


@helper
def process_noise(
    seconds: float,
    acceleration_sigma: float,
    deck_jerk_sigma: float,
    shake: np.ndarray,
    has_gyro: bool,
    noise: np.ndarray,
) -> None:
    """`shake` is the variance a second of the camera's unpredicted turning about each optical axis."""
    seconds = abs(seconds)
    # A swerve outlasts a frame, so over a longer prediction it adds up faster than white noise would.
    persistence = max(seconds / LONGEST_FRAME_SECONDS, 1.0) ** 0.75
    for i in range(3):
        place, velocity = VIEWPOINT + i, VELOCITY + i
        noise[place, place] = acceleration_sigma**2 * seconds**3 / 3
        noise[place, velocity] = noise[velocity, place] = acceleration_sigma**2 * seconds**2 / 2
        noise[velocity, velocity] = acceleration_sigma**2 * seconds
        noise[DECK_ACCELERATION + i, DECK_ACCELERATION + i] = deck_jerk_sigma**2 * seconds
        turn, rate = TURN + i, CAMERA_RATE + i
        swerve = 0.0 if has_gyro else persistence * shake[i] / SHAKE_SECONDS**2
        noise[turn, turn] = (2.0 if has_gyro else 0.3) * shake[i] * seconds + swerve * seconds**3 / 3
        noise[turn, rate] = noise[rate, turn] = -swerve * seconds**2 / 2
        noise[rate, rate] = swerve * seconds
    for i in range(BIAS, SIZE):
        noise[i, i] = 1 - math.exp(-2 * seconds / BIAS_SECONDS)


@helper
def state_from_pose_step(pose: Rigid, axes: Matrix, jacobian: np.ndarray) -> None:
    """Maps a step of the pose, along and about the rows of `axes`, to TURN and VIEWPOINT."""
    back, from_axes = transposed(pose[0]), transposed(axes)
    put_block(jacobian, TURN, 3, from_axes, 1.0)
    put_block(jacobian, VIEWPOINT, 0, product(back, from_axes), -1.0)
    put_block(jacobian, VIEWPOINT, 3, product(product(back, cross_matrix(pose[1])), from_axes), -1.0)


@allocating_helper
def observe_pose(
    rotation: Matrix,
    vector: np.ndarray,
    usual_spread: np.ndarray,
    pose: Rigid,
    covariance: np.ndarray,
    innovation: np.ndarray,
    jacobian: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Write a tracked pose's innovation, its Jacobian and its white noise.

    `usual_spread` follows the Cholesky factor of the tracker's covariance, and scales BIAS. It is smoothed,
    or its own flicker would seem to reveal the bias.
    """
    # Along and across the line of sight, range first, so that BIAS means the same in every frame.
    sight = unit(pose[1])
    level = unit((sight[2], 0.0, -sight[0]))
    axes = sight, level, cross(sight, level)
    to_axes, to_state = np.zeros((6, 6)), np.zeros((6, 6))
    put_block(to_axes, 0, 0, axes, 1.0)
    put_block(to_axes, 3, 3, axes, 1.0)
    state_from_pose_step(pose, axes, to_state)

    spread, white, lasting = np.zeros((6, 6)), np.zeros((6, 6)), np.zeros((6, 6))
    add_covariance(spread, to_axes, covariance)
    add_covariance(white, to_state, spread)
    factorise(spread)
    memory = SPREAD_MEMORY if usual_spread[0, 0] else 0.0
    for i in range(6):
        for j in range(6):
            usual_spread[i, j] = memory * usual_spread[i, j] + (1 - memory) * spread[i, j]
    add_product(lasting, to_state, usual_spread)

    put(innovation, TURN, turn_of_matrix(product(pose[0], transposed(rotation))))
    put(innovation, VIEWPOINT, viewpoint_of(pose))
    for i in range(6):
        jacobian[i, i] = 1.0
        for j in range(6):
            jacobian[i, BIAS + j] = math.sqrt(BIAS_SHARE) * lasting[i, j]
            noise[i, j] = (1 - BIAS_SHARE) * white[i, j]
        innovation[i] -= inner(jacobian[i], vector)


@helper
def outputs(rotation: Matrix, vector: np.ndarray, twist: np.ndarray, jacobian: np.ndarray) -> Vector:
    """The translation. Also writes the twist, and the Jacobian of the OUTPUTS by the state's error."""
    translation = scaled(turned(rotation, vector_at(vector, VIEWPOINT)), -1.0)
    velocity = turned(rotation, vector_at(vector, VELOCITY))
    deck_rate, camera_rate = turned(rotation, vector_at(vector, DECK_RATE)), vector_at(vector, CAMERA_RATE)
    put(twist, 0, plus(cross(translation, camera_rate), velocity, -1.0))
    put(twist, 3, plus(deck_rate, camera_rate, -1.0))
    arm, spin, drift = cross_matrix(translation), cross_matrix(camera_rate), cross_matrix(velocity)
    put_block(jacobian, 0, TURN, arm, -1.0)
    put_block(jacobian, 0, VIEWPOINT, rotation, -1.0)
    put_block(jacobian, 3, TURN, IDENTITY, 1.0)
    spin_arm = product(spin, arm)
    for i in range(3):
        put(jacobian[6 + i], TURN, plus(drift[i], spin_arm[i], 1.0))
    put_block(jacobian, 6, VIEWPOINT, product(spin, rotation), 1.0)
    put_block(jacobian, 6, VELOCITY, rotation, -1.0)
    put_block(jacobian, 6, CAMERA_RATE, arm, 1.0)
    put_block(jacobian, 9, TURN, cross_matrix(deck_rate), -1.0)
    put_block(jacobian, 9, DECK_RATE, rotation, 1.0)
    put_block(jacobian, 9, CAMERA_RATE, IDENTITY, -1.0)
    put_block(jacobian, 12, VELOCITY, IDENTITY, 1.0)
    return translation
