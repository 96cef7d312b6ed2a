"""The robust Newton fit of a rough pose to landmarks.

A landmark gives two rows, each saying "this point of the ship lies on this line of the image".
"""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper, helper, kernel
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose, Rigid, rigid_of, step_pose
from lbc_pose.geometry.small_matrices import add_inner_products, factorise, inner, substitute
from lbc_pose.geometry.vectors import cross, norm, plus, turned, vector_at

# Columns of a row. The residual, in pixels, is NORMAL . (x / z, y / z) - OFFSET for the POINT in the optical
# frame, so NORMAL has the length of the focal length. A row whose SIGMA is infinite says nothing.
POINT, NORMAL, OFFSET, SIGMA, ROW_SIZE = 0, 3, 5, 6, 7

ROBUST_SIGMAS = 3.5  # the loss has a quarter of its weight left here
# Tikhonov regularisation of each step, as the sigmas of a turn and of a shift in shares of the distance.
STEP_RADIANS, STEP_SHARE = 0.03, 0.03


def landmark_rows(
    points: np.ndarray, pixels: np.ndarray, sigmas: np.ndarray | float, camera: Camera
) -> np.ndarray:
    rows = np.empty((len(points), 2, ROW_SIZE))
    rows[:, :, :NORMAL] = points[:, None]
    rows[:, :, NORMAL:OFFSET] = np.diag([camera.fx, camera.fy])
    rows[:, :, OFFSET] = camera.unproject(pixels)[:, :2] * (camera.fx, camera.fy)
    rows[:, :, SIGMA] = np.reshape(sigmas, (-1, 1))
    return rows.reshape(-1, ROW_SIZE)


def landmark_information(points: np.ndarray, camera: Camera, pose: Pose, sigma_px: float) -> np.ndarray:
    """The Fisher information of landmarks seen with this noise: its inverse is the Cramér-Rao bound."""
    jacobians = linearised(landmark_rows(points, camera.project(pose.apply(points)), sigma_px, camera), pose)[
        1
    ]
    return jacobians @ jacobians.T / sigma_px**2


def linearised(rows: np.ndarray, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Each row's residual, and its Jacobian by a pose step as a column."""
    residuals, jacobians = np.empty(len(rows)), np.empty((6, len(rows)))
    _linearised(rows, pose.rotation, pose.translation, residuals, jacobians)
    return residuals, jacobians


def refit(rows: np.ndarray, pose: Pose, leniencies: tuple[float, ...]) -> Pose:
    """One Newton step for each of `leniencies`."""
    return Pose(*_refit(rows, pose.rotation, pose.translation, np.array(leniencies, float)))


@helper
def linearise(rows: np.ndarray, pose: Rigid, residuals: np.ndarray, jacobians: np.ndarray) -> None:
    rotation, translation = pose
    for i in range(len(rows)):
        arm = turned(rotation, vector_at(rows[i], POINT))
        x, y, z = plus(arm, translation, 1.0)
        nearness = 1 / max(z, 1e-9)
        gx, gy = rows[i, NORMAL] * nearness, rows[i, NORMAL + 1] * nearness
        seen = gx * x + gy * y
        by_shift = gx, gy, -seen * nearness
        residuals[i] = seen - rows[i, OFFSET]
        jacobians[0, i], jacobians[1, i], jacobians[2, i] = by_shift
        jacobians[3, i], jacobians[4, i], jacobians[5, i] = cross(arm, by_shift)


@helper
def robust_weight(residual: float, sigma: float, leniency: float) -> float:
    """Of the Geman-McClure loss, which ignores a gross error altogether. `leniency` widens it."""
    if sigma == math.inf:
        return 0.0
    return (sigma / (sigma**2 + (residual / (leniency * ROBUST_SIGMAS)) ** 2)) ** 2


@allocating_helper
def add_normal_equations(
    information: np.ndarray,
    gradient: np.ndarray,
    residuals: np.ndarray,
    jacobians: np.ndarray,
    weights: np.ndarray,
) -> None:
    """The Gauss-Newton Hessian, which is right only up to its diagonal in each row, and the gradient."""
    weighted = np.empty(len(weights))
    for a in range(len(jacobians)):
        for i in range(len(weights)):
            weighted[i] = weights[i] * jacobians[a, i]
        gradient[a] += inner(weighted, residuals)
        for first in range(0, a + 1, 4):
            add_inner_products(information[a], weighted, jacobians, first, 0, len(weights), 1.0)


@helper
def regularise(information: np.ndarray, pose: Rigid) -> None:
    for axis in range(3):
        information[axis, axis] += 1 / (STEP_SHARE * (norm(pose[1]) + 1e-9)) ** 2
        information[axis + 3, axis + 3] += 1 / STEP_RADIANS**2


@kernel
def _linearised(
    rows: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    residuals: np.ndarray,
    jacobians: np.ndarray,
) -> None:
    linearise(rows, rigid_of(rotation, translation), residuals, jacobians)


@kernel
def _refit(rows: np.ndarray, rotation: np.ndarray, translation: np.ndarray, leniencies: np.ndarray) -> Rigid:
    pose = rigid_of(rotation, translation)
    residuals, weights, jacobians = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros((6, len(rows)))
    information, gradient = np.zeros((6, 6)), np.zeros(6)
    for leniency in leniencies:
        linearise(rows, pose, residuals, jacobians)
        for i in range(len(rows)):
            weights[i] = robust_weight(residuals[i], rows[i, SIGMA], leniency)
        information[:], gradient[:] = 0.0, 0.0
        add_normal_equations(information, gradient, residuals, jacobians, weights)
        regularise(information, pose)
        factorise(information)
        substitute(information, gradient)
        pose = step_pose(pose, gradient, -1.0)
    return pose
