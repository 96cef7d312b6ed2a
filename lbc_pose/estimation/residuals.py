"""The one form in which all evidence meets, and the robust Newton fit of a pose to it.

Every cue gives rows that say "this point of the ship lies on this line of the image, give or take sigma":
an edge or a piece of outline gives one, a landmark two. The laser adds one residual on the distance.
"""

import numpy as np
from numba import njit

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose, step_pose
from lbc_pose.geometry.rotation import rotate, skew
from lbc_pose.geometry.small_matrices import solve_positive

# Columns of a row. The residual, in pixels, is NORMAL . (x / z, y / z) - OFFSET for the POINT in the optical
# frame, so NORMAL has the length of the focal length. A row whose SIGMA is infinite says nothing.
POINT, NORMAL, OFFSET, SIGMA, ROW_SIZE = 0, 3, 5, 6, 7
NO_RANGE = (0.0, np.inf)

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
    rows = landmark_rows(points, camera.project(pose.apply(points)), sigma_px, camera)
    return weighted_information(linearise(rows, pose.rotation, pose.translation)[1], rows[:, SIGMA] ** -2.0)


@njit(cache=True, error_model="numpy")
def linearise(
    rows: np.ndarray, rotation: np.ndarray, translation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's residual, and its Jacobian by a pose step as a column."""
    residuals, jacobians = np.empty(len(rows)), np.empty((6, len(rows)))
    for i in range(len(rows)):
        ax, ay, az = rotate(rotation, rows[i, POINT], rows[i, POINT + 1], rows[i, POINT + 2])
        nearness = 1 / max(az + translation[2], 1e-9)
        gx, gy = rows[i, NORMAL] * nearness, rows[i, NORMAL + 1] * nearness
        seen = gx * (ax + translation[0]) + gy * (ay + translation[1])
        gz = -seen * nearness
        residuals[i] = seen - rows[i, OFFSET]
        jacobians[0, i], jacobians[1, i], jacobians[2, i] = gx, gy, gz
        jacobians[3, i], jacobians[4, i], jacobians[5, i] = (
            ay * gz - az * gy,
            az * gx - ax * gz,
            ax * gy - ay * gx,
        )
    return residuals, jacobians


@njit(cache=True, fastmath={"reassoc", "contract"})
def weighted_information(jacobians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    information = np.empty((len(jacobians), len(jacobians)))
    for a in range(len(jacobians)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * jacobians[a, i] * jacobians[b, i]
            information[a, b] = information[b, a] = total
    return information


@njit(cache=True, inline="always", error_model="numpy")
def robust_weight(residual: float, sigma: float, leniency: float) -> float:
    """Of the Geman-McClure loss, which ignores a gross error altogether."""
    return 1 / (sigma * (1 + (residual / (sigma * leniency * ROBUST_SIGMAS)) ** 2)) ** 2


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
def normal_equations(
    residuals: np.ndarray, jacobians: np.ndarray, rows: np.ndarray, leniency: float
) -> tuple[np.ndarray, np.ndarray]:
    """The robust cost's Gauss-Newton Hessian and its gradient."""
    weights, gradient = np.empty(len(rows)), np.empty(len(jacobians))
    for i in range(len(rows)):
        weights[i] = robust_weight(residuals[i], rows[i, SIGMA], leniency)
    for a in range(len(jacobians)):
        total = 0.0
        for i in range(len(rows)):
            total += weights[i] * residuals[i] * jacobians[a, i]
        gradient[a] = total
    return weighted_information(jacobians, weights), gradient


@njit(cache=True, error_model="numpy")
def regularise(information: np.ndarray, distance: float) -> None:
    for axis in range(3):
        information[axis, axis] += 1 / (STEP_SHARE * distance) ** 2
        information[axis + 3, axis + 3] += 1 / STEP_RADIANS**2


@njit(cache=True)
def _hold_viewpoint(
    information: np.ndarray,
    gradient: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    viewpoint: np.ndarray,
    sigma: float,
) -> None:
    """The residual is where the pose puts that viewpoint in the optical frame, which should be the origin."""
    arm = np.array(rotate(rotation, viewpoint[0], viewpoint[1], viewpoint[2]))
    jacobian = np.hstack((np.eye(3), skew(-arm)))
    for axis in range(3):
        for a in range(6):
            gradient[a] += jacobian[axis, a] * (arm[axis] + translation[axis]) / sigma**2
            for b in range(6):
                information[a, b] += jacobian[axis, a] * jacobian[axis, b] / sigma**2


@njit(cache=True, error_model="numpy")
def fit_pose(
    rows: np.ndarray,
    measured_distance: tuple[float, float],
    expected_viewpoint: tuple[np.ndarray, float],
    rotation: np.ndarray,
    translation: np.ndarray,
    leniencies: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """One Newton step for each of `leniencies`, which widen the robust loss so that it closes in gradually.

    The laser's distance and the camera's expected place in the ship frame each come with a sigma.
    """
    for leniency in leniencies:
        residuals, jacobians = linearise(rows, rotation, translation)
        information, gradient = normal_equations(residuals, jacobians, rows, leniency)
        distance = np.sqrt(translation[0] ** 2 + translation[1] ** 2 + translation[2] ** 2) + 1e-9
        excess = distance - measured_distance[0]
        weight = robust_weight(excess, measured_distance[1], leniency)
        for a in range(3):
            gradient[a] += weight * excess * translation[a] / distance
            for b in range(3):
                information[a, b] += weight * translation[a] * translation[b] / distance**2
        if np.isfinite(expected_viewpoint[1]):
            _hold_viewpoint(information, gradient, rotation, translation, *expected_viewpoint)
        regularise(information, distance)
        rotation, translation = step_pose(rotation, translation, solve_positive(information, gradient), -1.0)
    return rotation, translation


def refit(
    rows: np.ndarray, pose: Pose, leniencies: tuple[float, ...], distance: tuple[float, float] = NO_RANGE
) -> Pose:
    """`fit_pose` from Python, with no expectation of where the camera is."""
    anywhere = (np.zeros(3), np.inf)
    return Pose(
        *fit_pose(rows, distance, anywhere, pose.rotation, pose.translation, np.array(leniencies, float))
    )
