"""Fits the pose to the ship's outline, creases and markings in one frame, coarse to fine."""

from dataclasses import dataclass

import numpy as np
from numba import njit, types

from lbc_pose.estimation.edge_search import search_edges
from lbc_pose.estimation.lines import project_lines
from lbc_pose.estimation.residuals import (
    NO_RANGE,
    SIGMA,
    fit_pose,
    linearise,
    regularise,
    robust_weight,
    weighted_information,
)
from lbc_pose.estimation.shift import find_shift
from lbc_pose.geometry.camera import FX, FY
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import Frame
from lbc_pose.perception.pixels import IMAGE_TYPES, with_channel_axis
from lbc_pose.ship.views import View

CELLS_ACROSS_SHIP = 44
COARSE_POINTS = 100
COARSE_LENIENCIES, FINE_LENIENCIES = np.array([1.0, 0.5]), np.array([3.0, 1.5, 1.0])
LAST_LENIENCIES = np.array([1.0, 1.0])
AGREEING_PIXELS = 0.75
# Neighbouring lines share much of their error, so the fit is this much less certain than their number says.
SHARED_ERROR = 2.2


@dataclass(frozen=True, slots=True, eq=False)
class Fit:
    pose: Pose
    covariance: np.ndarray
    rows: np.ndarray
    looked: int  # lines inside the image
    found: int  # of those, with an edge nearby
    agreeing: int  # of those, with the edge where the pose puts it
    weakest_support: float  # the agreeing lines' share of the information, in the direction where it is least


def fit_edges(
    frame: Frame, view: View, start: Pose, landmark_rows: np.ndarray, slack: float, search_shift: bool
) -> Fit:
    """`slack` is how far the camera may be from where `start` has it, as a share of the distance."""
    rotation, translation, covariance, rows, support = _fit(
        with_channel_axis(frame.image),
        view.points,
        view.size,
        frame.camera.lens,
        start.rotation,
        start.translation,
        landmark_rows,
        slack,
        search_shift,
    )
    return Fit(Pose(rotation, translation), covariance, rows, *support)


@njit(cache=True, error_model="numpy")
def assess(
    rows: np.ndarray, inside: np.ndarray, rotation: np.ndarray, translation: np.ndarray, tolerance: float
) -> tuple[np.ndarray, tuple[int, int, int, float]]:
    """The covariance of a fitted pose, and the fields of `Fit` that say how well the rows support it."""
    residuals, jacobians = linearise(rows, rotation, translation)
    weights, found, agreeing = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows))
    squares, count = 6.0, 6.0  # a few imagined rows of unit size steady the scale when real ones are few
    for i in range(len(rows)):
        if np.isfinite(rows[i, SIGMA]):
            weights[i] = robust_weight(residuals[i], rows[i, SIGMA], 1.0)
            found[i], agreeing[i] = 1.0, abs(residuals[i]) < tolerance
            squares += min((residuals[i] / rows[i, SIGMA]) ** 2, 6.0)
            count += 1.0
    distance = np.linalg.norm(translation) + 1e-9
    information = weighted_information(jacobians, weights * count / squares / SHARED_ERROR**2)
    possible = weighted_information(jacobians, found)
    regularise(information, distance)
    regularise(possible, distance)
    whiten = np.linalg.inv(np.linalg.cholesky(possible))
    weakest = np.linalg.eigvalsh(whiten @ weighted_information(jacobians, agreeing) @ whiten.T)[0]
    return np.ascontiguousarray(np.linalg.inv(information)), (
        int(inside.sum()),
        int(found.sum()),
        int(agreeing.sum()),
        weakest,
    )


_MATRIX, _VECTOR = types.float64[:, ::1], types.float64[::1]


@njit(
    [
        (image, _MATRIX, types.float64, _VECTOR, _MATRIX, _VECTOR, _MATRIX, types.float64, types.boolean)
        for image in IMAGE_TYPES
    ],
    cache=True,
)
def _fit(
    image: np.ndarray,
    points: np.ndarray,
    size: float,
    lens: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    landmark_rows: np.ndarray,
    slack: float,
    search_shift: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, tuple[int, int, int, float]]:
    cell, few = max(size / CELLS_ACROSS_SHIP, 2.0), points[:COARSE_POINTS]
    held = (-translation @ rotation, slack * np.linalg.norm(translation))
    if search_shift:
        du, dv = find_shift(image, project_lines(few, lens, rotation, translation), cell)
        turn = exp_rotation(np.array([-dv / lens[FY], du / lens[FX], 0.0]))
        rotation, translation = turn @ rotation, turn @ translation
    finest, step = 1 + int(size / 1600), int(cell / 2.8 + 0.5)
    while step > finest:
        rows, _ = search_edges(
            image, few, project_lines(few, lens, rotation, translation), lens, step, 3, 3.0, False
        )
        rotation, translation = fit_pose(
            np.vstack((rows, landmark_rows)), NO_RANGE, held, rotation, translation, COARSE_LENIENCIES
        )
        step = int(step / 2.8 + 0.5)
    rows, _ = search_edges(
        image, few, project_lines(few, lens, rotation, translation), lens, finest, 3, 3.0, True
    )
    rotation, translation = fit_pose(
        np.vstack((rows, landmark_rows)), NO_RANGE, held, rotation, translation, FINE_LENIENCIES
    )
    rows, inside = search_edges(
        image, points, project_lines(points, lens, rotation, translation), lens, finest, 3, 2.0, True
    )
    rotation, translation = fit_pose(
        np.vstack((rows, landmark_rows)), NO_RANGE, (held[0], np.inf), rotation, translation, LAST_LENIENCIES
    )
    covariance, support = assess(rows, inside, rotation, translation, AGREEING_PIXELS * finest)
    return rotation, translation, covariance, rows, support
