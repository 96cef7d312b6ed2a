"""Where the gimbal stands and how the model sits on it, from estimated poses and joint angles.

camera_from_ship = camera_from_base · turn(joint angles) · platform_from_ship, with the three joint axes
meeting at the origin of the base and of the platform.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from scipy.stats import median_abs_deviation

from lbc_pose.devices.gimbal import attitude_of
from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose

FEWEST_GROUPS = 5
FIRST_SPREAD, LEAST_SPREAD = 1e-3, 1e-6  # of the poses' errors, in ship lengths and radians
# Loose priors, so that what the motion cannot show stays put and gets a wide sigma.
MOUNT_TURN_SIGMA, ZERO_SIGMA, DELAY_SIGMA = np.radians(30.0), np.radians(3.0), 0.2

# The unknowns. An error in the outer joint's zero is a turn of the base, and in the inner one's a turn of
# the mount, so of the first zeroing only the middle joint's is fitted. Each later zeroing adds three.
BASE, MOUNT, MIDDLE_ZERO, DELAY, LATER_ZEROS = slice(0, 6), slice(6, 12), 12, 13, slice(14, None)


@dataclass(frozen=True, eq=False)
class GimbalTrack:
    """One row a frame."""

    axes: list[str]
    angles: np.ndarray
    rates: np.ndarray
    zeroings: np.ndarray  # numbered from 0
    groups: np.ndarray  # frames of one group share their errors


@dataclass(frozen=True, eq=False)
class RigFit:
    camera_from_base: Pose
    platform_from_ship: Pose
    middle_zero: float
    delay: float  # seconds by which frames are stamped late, against the joint angles
    sigmas: np.ndarray  # of the unknowns
    truths: list[Pose]  # camera_from_ship for every row of the track


def fit_rig(track: GimbalTrack, poses: dict[int, Pose], ship_length: float) -> RigFit:
    """`poses` has the estimates to fit on, by row."""
    rows = np.array(list(poses), int)
    _, group_of, sizes = np.unique(track.groups[rows], return_inverse=True, return_counts=True)
    if len(sizes) < FEWEST_GROUPS:
        raise InputError(
            f"only {len(sizes)} of the attitudes kept for fitting have a valid pose and {FEWEST_GROUPS} are "
            "needed: record more, or see why with `lbc-pose replay`"
        )
    turns = Rotation.from_matrix([pose.rotation for pose in poses.values()])
    shifts = np.array([pose.translation for pose in poses.values()])
    base_turn = (turns * attitude_of(track.axes, track.angles[rows]).inv()).mean()
    later_zeros = 3 * track.zeroings.max()
    priors = np.array(
        [*[ship_length] * 3, *[MOUNT_TURN_SIGMA] * 3, ZERO_SIGMA, DELAY_SIGMA, *[ZERO_SIGMA] * later_zeros]
    )
    weights = sizes[group_of, None] ** -0.5

    def errors(unknowns: np.ndarray) -> np.ndarray:
        true_turns, true_shifts = _predict(unknowns, base_turn, track, rows)
        return np.hstack((shifts - true_shifts, (turns * true_turns.inv()).as_rotvec()))

    def weighted(unknowns: np.ndarray, scales: np.ndarray) -> np.ndarray:
        return np.concatenate(((errors(unknowns) * scales).ravel(), unknowns[MOUNT.start :] / priors))

    unknowns = np.concatenate((shifts.mean(axis=0), np.zeros(3 + len(priors))))
    units = np.repeat([ship_length, 1.0], 3)
    # All axes alike at first: one that began with little weight would stay unfitted, and so keep it.
    unknowns = least_squares(weighted, unknowns, x_scale="jac", args=(weights / (FIRST_SPREAD * units),)).x
    # The weights come from the residuals, not from the sigmas of the estimator that is under test.
    for _ in range(5):
        left = errors(unknowns)
        spread = np.maximum(median_abs_deviation(left, scale="normal"), LEAST_SPREAD * units)
        trust = 1 / np.sqrt(1 + np.sum((left / spread) ** 2, axis=1, keepdims=True) / 25)
        solution = least_squares(weighted, unknowns, x_scale="jac", args=(weights * trust / spread,))
        unknowns = solution.x
    freedom = max(6 * len(sizes) - len(unknowns), 1)
    variances = np.diag(np.linalg.inv(solution.jac.T @ solution.jac)) * max(2 * solution.cost / freedom, 1.0)

    true_turns, true_shifts = _predict(unknowns, base_turn, track, np.arange(len(track.angles)))
    return RigFit(
        Pose(base_turn.as_matrix(), np.zeros(3)).stepped(unknowns[BASE]),
        Pose.identity().stepped(unknowns[MOUNT]),
        float(unknowns[MIDDLE_ZERO]),
        float(unknowns[DELAY]),
        np.sqrt(variances),
        [Pose(*parts) for parts in zip(true_turns.as_matrix(), true_shifts, strict=True)],
    )


def _predict(
    unknowns: np.ndarray, base_turn: Rotation, track: GimbalTrack, rows: np.ndarray
) -> tuple[Rotation, np.ndarray]:
    base, mount = unknowns[BASE], unknowns[MOUNT]
    zeros = np.vstack((np.zeros(3), unknowns[LATER_ZEROS].reshape(-1, 3))) + np.array(
        [0, unknowns[MIDDLE_ZERO], 0]
    )
    angles = track.angles[rows] + zeros[track.zeroings[rows]] - unknowns[DELAY] * track.rates[rows]
    platform = Rotation.from_rotvec(base[3:]) * base_turn * attitude_of(track.axes, angles)
    return platform * Rotation.from_rotvec(mount[3:]), base[:3] + platform.apply(mount[:3])
