"""The filter's state and its models of motion and measurement.

The camera's place in the ship frame moves smoothly however much the camera shakes, so that is what is kept.
The deck's rocking sweeps that place about without changing the range, and is modelled on its own.
"""

import numpy as np
from numba import njit

from lbc_pose.geometry.rotation import exp_rotation, log_rotation, skew
from lbc_pose.geometry.small_matrices import cholesky

# A state is camera_from_ship's rotation and a vector with this layout, whose TURN part is always zero. An
# error has the same layout, with TURN about the optical axes. In ship axes: VIEWPOINT, VELOCITY (relative to
# the landing spot), DECK_RATE, DECK_ACCELERATION. In optical axes: CAMERA_RATE. BIAS is the slowly changing
# part of the tracker's error, in its own sigmas; SCALE is the share by which it overstates every range.
TURN, VIEWPOINT, VELOCITY, DECK_RATE, DECK_ACCELERATION, CAMERA_RATE, BIAS, SCALE, SIZE = (
    0,
    3,
    6,
    9,
    12,
    15,
    18,
    24,
    25,
)

SWELL_RATE, SWELL_DAMPING = 0.65, 0.25  # radians a second: a period near 10 s
CAMERA_RATE_SECONDS, SHAKE_SECONDS = 0.5, 0.04
BIAS_SHARE, BIAS_SECONDS = 0.6, 3.0  # of the tracker's variance
SPREAD_MEMORY = 0.95
LONGEST_FRAME_SECONDS = 0.05
GYRO_SIGMA = 0.005


@njit(cache=True)
def advance(
    rotation: np.ndarray, vector: np.ndarray, seconds: float, acceleration: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The later state and the error's transition matrix. `acceleration` is the camera's, in ship axes."""
    after, transition = vector.copy(), np.eye(SIZE)
    deck_turn = seconds * (
        vector[DECK_RATE : DECK_RATE + 3] + 0.5 * seconds * vector[DECK_ACCELERATION : DECK_ACCELERATION + 3]
    )
    swept = exp_rotation(-deck_turn)
    shaken = exp_rotation(-seconds * vector[CAMERA_RATE : CAMERA_RATE + 3])
    rotation = shaken @ rotation @ swept.T
    velocity = vector[VELOCITY : VELOCITY + 3]
    after[VIEWPOINT : VIEWPOINT + 3] = swept @ (
        vector[VIEWPOINT : VIEWPOINT + 3] + seconds * (velocity + 0.5 * seconds * acceleration)
    )
    after[VELOCITY : VELOCITY + 3] = swept @ (velocity + seconds * acceleration)
    by_place, by_velocity = skew(after[VIEWPOINT : VIEWPOINT + 3]), skew(after[VELOCITY : VELOCITY + 3])
    for i in range(3):
        for j in range(3):
            transition[TURN + i, TURN + j] = shaken[i, j]
            transition[VIEWPOINT + i, VIEWPOINT + j] = transition[VELOCITY + i, VELOCITY + j] = swept[i, j]
            transition[VIEWPOINT + i, VELOCITY + j] = seconds * swept[i, j]
            for column, span in ((DECK_RATE + j, seconds), (DECK_ACCELERATION + j, 0.5 * seconds**2)):
                transition[TURN + i, column] = span * rotation[i, j]
                transition[VIEWPOINT + i, column] = span * by_place[i, j]
                transition[VELOCITY + i, column] = span * by_velocity[i, j]
        transition[TURN + i, CAMERA_RATE + i] = -seconds
        transition[CAMERA_RATE + i, CAMERA_RATE + i] = np.exp(-abs(seconds) / CAMERA_RATE_SECONDS)
        rate, change = DECK_RATE + i, DECK_ACCELERATION + i
        transition[rate, rate], transition[rate, change] = 1 - 0.5 * (SWELL_RATE * seconds) ** 2, seconds
        transition[change, rate] = -(SWELL_RATE**2) * seconds
        transition[change, change] = transition[rate, rate] - 2 * SWELL_DAMPING * SWELL_RATE * seconds
    for i in range(BIAS, SCALE):
        transition[i, i] = np.exp(-abs(seconds) / BIAS_SECONDS)
    after[DECK_RATE:] = (transition @ vector)[DECK_RATE:]
    return rotation, after, transition


@njit(cache=True)
def process_noise(
    seconds: float, acceleration_sigma: float, deck_jerk_sigma: float, shake: np.ndarray, has_gyro: bool
) -> np.ndarray:
    """`shake` is the variance a second of the camera's unpredicted turning about each optical axis."""
    noise, seconds = np.zeros((SIZE, SIZE)), abs(seconds)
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
        noise[turn, turn] = 0.3 * shake[i] * seconds + swerve * seconds**3 / 3
        noise[turn, rate] = noise[rate, turn] = -swerve * seconds**2 / 2
        noise[rate, rate] = swerve * seconds
    for i in range(BIAS, SCALE):
        noise[i, i] = 1 - np.exp(-2 * seconds / BIAS_SECONDS)
    return noise


@njit(cache=True)
def state_from_pose_step(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """Maps a step of the pose to TURN and VIEWPOINT."""
    jacobian = np.zeros((6, 6))
    jacobian[TURN : TURN + 3, 3:] = np.eye(3)
    jacobian[VIEWPOINT : VIEWPOINT + 3, :3] = -rotation.T
    jacobian[VIEWPOINT : VIEWPOINT + 3, 3:] = -rotation.T @ skew(translation)
    return jacobian


@njit(cache=True)
def observe_pose(
    state_rotation: np.ndarray,
    vector: np.ndarray,
    usual_spread: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    covariance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A tracked pose's innovation, its Jacobian by the state's error, its white noise, and the spread.

    The spread is the Cholesky factor of the tracker's covariance, and scales BIAS. It is smoothed, or its own
    flicker would seem to reveal the bias.
    """
    # Along and across the line of sight, range first, so that BIAS means the same in every frame.
    sight = translation / np.linalg.norm(translation)
    level = np.array([sight[2], 0.0, -sight[0]]) / np.hypot(sight[0], sight[2])
    axes = np.zeros((6, 6))
    for first in (0, 3):
        for row, axis in enumerate((sight, level, np.cross(sight, level))):
            axes[first + row, first : first + 3] = axis
    spread = cholesky(axes @ covariance @ axes.T)
    usual_spread = (
        SPREAD_MEMORY * usual_spread + (1 - SPREAD_MEMORY) * spread if usual_spread[0, 0] else spread.copy()
    )
    to_state = state_from_pose_step(rotation, translation) @ axes.T
    viewpoint, white = -translation @ rotation, to_state @ spread
    jacobian = np.eye(6, SIZE)
    jacobian[:, BIAS:SCALE] = np.sqrt(BIAS_SHARE) * to_state @ usual_spread
    jacobian[VIEWPOINT : VIEWPOINT + 3, SCALE] = viewpoint
    innovation = np.concatenate((log_rotation(rotation @ state_rotation.T), viewpoint)) - jacobian @ vector
    return innovation, jacobian, (1 - BIAS_SHARE) * white @ white.T, usual_spread


@njit(cache=True)
def observe_distance(vector: np.ndarray, distance: float, age: float) -> tuple[float, np.ndarray]:
    """The innovation of a distance measured `age` seconds ago, and its Jacobian."""
    then = vector[VIEWPOINT : VIEWPOINT + 3] - age * vector[VELOCITY : VELOCITY + 3]
    expected = np.linalg.norm(then)
    jacobian = np.zeros(SIZE)
    jacobian[VIEWPOINT : VIEWPOINT + 3], jacobian[VELOCITY : VELOCITY + 3] = (
        then / expected,
        -age * then / expected,
    )
    return distance - expected, jacobian


@njit(cache=True)
def outputs(rotation: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The translation, the twist, and the Jacobian of pose step, twist and velocity by the state's error."""
    translation = -rotation @ vector[VIEWPOINT : VIEWPOINT + 3]
    velocity, deck_rate = (
        rotation @ vector[VELOCITY : VELOCITY + 3],
        rotation @ vector[DECK_RATE : DECK_RATE + 3],
    )
    camera_rate = vector[CAMERA_RATE : CAMERA_RATE + 3]
    arm, spin = skew(translation), skew(camera_rate)
    twist = np.concatenate((arm @ camera_rate - velocity, deck_rate - camera_rate))
    drift, rocking, spin_arm, spin_rotation = skew(velocity), skew(deck_rate), spin @ arm, spin @ rotation
    jacobian = np.zeros((15, SIZE))
    for i in range(3):
        for j in range(3):
            jacobian[i, TURN + j], jacobian[i, VIEWPOINT + j] = -arm[i, j], -rotation[i, j]
            jacobian[6 + i, TURN + j], jacobian[6 + i, VIEWPOINT + j] = (
                drift[i, j] + spin_arm[i, j],
                spin_rotation[i, j],
            )
            jacobian[6 + i, VELOCITY + j], jacobian[6 + i, CAMERA_RATE + j] = -rotation[i, j], arm[i, j]
            jacobian[9 + i, TURN + j], jacobian[9 + i, DECK_RATE + j] = -rocking[i, j], rotation[i, j]
        jacobian[3 + i, TURN + i], jacobian[9 + i, CAMERA_RATE + i], jacobian[12 + i, VELOCITY + i] = (
            1.0,
            -1.0,
            1.0,
        )
    return translation, twist, jacobian
