"""Fits the pose to the ship's outline, creases and markings in one frame, coarse to fine."""

from typing import NamedTuple

import numpy as np
from numba import njit, types

from lbc_pose.estimation.edge_search import search_edges
from lbc_pose.estimation.lines import project_lines
from lbc_pose.estimation.residuals import (
    NO_RANGE,
    OFFSET,
    SIGMA,
    fit_pose,
    linearise,
    normal_equations,
    regularise,
    robust_weight,
    weighted_information,
)
from lbc_pose.estimation.shift import find_shift
from lbc_pose.geometry.camera import FX, FY
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.geometry.small_matrices import cholesky, invert_positive, solve_positive
from lbc_pose.measurements import Frame
from lbc_pose.perception.pixels import IMAGE_TYPES, prefetch, with_channel_axis
from lbc_pose.ship.views import View

CELLS_ACROSS_SHIP = 44
COARSE_POINTS = 64
MIN_SUPPORT_ALL_ROUND = 0.4
COARSE_LENIENCIES, FINE_LENIENCIES = np.array([1.0, 0.5]), np.array([4.0, 1.5])
LAST_LENIENCIES = np.array([1.0])
GLOW_SIGMA = 0.5  # pixels, for an edge from black
AGREEING_PIXELS = 0.75
# Neighbouring lines share much of their error, so the fit is this much less certain than their number says.
SHARED_ERROR = 1.3


class Fit(NamedTuple):
    pose: Pose
    covariance: np.ndarray
    rows: np.ndarray
    view: View
    looked: int  # lines inside the image
    found: int  # of those, with an edge nearby
    agreeing: int  # of those, with the edge where the pose puts it
    all_round: bool  # the agreeing lines hold a fair share of the information on every way the pose can move

    def support(self) -> float:
        """Edges in place count for a pose, and edges out of place against it."""
        return (self.agreeing - 0.5 * (self.found - self.agreeing)) / max(self.looked, 100)


def fit_edges(
    frame: Frame,
    view: View,
    start: Pose,
    landmark_rows: np.ndarray,
    slack: float,
    error_px: float,
    trust_paint: bool,
) -> Fit:
    """`start` may have the camera `slack` distances from its place, and the ship `error_px` from its own.

    With an infinite `error_px` the ship is first looked for nearby.
    """
    image, lens = with_channel_axis(frame.image), frame.camera.lens
    rotation, translation, covariance, rows, support = _fit(
        image,
        view.points,
        view.size,
        view.step,
        lens,
        start.rotation,
        start.translation,
        landmark_rows,
        slack,
        error_px,
        trust_paint,
    )
    return Fit(Pose(rotation, translation), covariance, rows, view, *support)


@njit(cache=True, error_model="numpy")
def assess(
    rows: np.ndarray, inside: np.ndarray, rotation: np.ndarray, translation: np.ndarray, tolerance: float
) -> tuple[np.ndarray, tuple[int, int, int, bool]]:
    """The covariance of a fitted pose, and the fields of `Fit` that say how well the rows support it."""
    residuals, jacobians = linearise(rows, rotation, translation)
    weights, surplus = np.zeros(len(rows)), np.zeros(len(rows))
    found, agreeing, squares = 0, 0, 0.0
    for i in range(len(rows)):
        if np.isfinite(rows[i, SIGMA]):
            agrees = abs(residuals[i]) < min(max(tolerance, 2 * rows[i, SIGMA]), 1.4 * tolerance)
            found, agreeing = found + 1, agreeing + agrees
            weights[i], surplus[i] = (
                robust_weight(residuals[i], rows[i, SIGMA], 1.0),
                agrees - MIN_SUPPORT_ALL_ROUND,
            )
            squares += min((residuals[i] / rows[i, SIGMA]) ** 2, 6.0)
    # A few imagined rows of unit size steady the scale when real ones are few.
    information = weighted_information(jacobians, weights) * ((found + 6) / (squares + 6) / SHARED_ERROR**2)
    regularise(information, np.sqrt((translation**2).sum()) + 1e-9)
    all_round = cholesky(weighted_information(jacobians, surplus))[5, 5] > 0
    return invert_positive(information), (int(inside.sum()), found, agreeing, all_round)


@njit(cache=True, error_model="numpy")
def _remove_glow(
    rows: np.ndarray, brightening: np.ndarray, rotation: np.ndarray, translation: np.ndarray, sigma: float
) -> None:
    """Gamma after blur, and blooming, push every edge towards its dark side. Fit that push and undo it."""
    residuals, by_pose = linearise(rows, rotation, translation)
    jacobians = np.vstack((by_pose, brightening.reshape(1, -1)))
    information, gradient = normal_equations(residuals, jacobians, rows, 1.5)
    regularise(information, np.linalg.norm(translation) + 1e-9)
    information[6, 6] += 1 / sigma**2
    rows[:, OFFSET] += solve_positive(information, gradient)[6] * brightening


_MATRIX, _VECTOR = types.float64[:, ::1], types.float64[::1]


@njit(
    [
        (
            image,
            _MATRIX,
            types.float64,
            types.int64,
            _VECTOR,
            _MATRIX,
            _VECTOR,
            _MATRIX,
            types.float64,
            types.float64,
            types.boolean,
        )
        for image in IMAGE_TYPES
    ],
    cache=True,
)
def _fit(
    image: np.ndarray,
    points: np.ndarray,
    size: float,
    finest: int,
    lens: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    landmark_rows: np.ndarray,
    slack: float,
    error_px: float,
    trust_paint: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, tuple[int, int, int, bool]]:
    few = points[:COARSE_POINTS]
    if np.isfinite(error_px):
        prefetch(image, project_lines(points, lens, rotation, translation), 6 * finest)
    held = (-translation @ rotation, slack * np.linalg.norm(translation))
    if np.isinf(error_px):
        cell = max(min(size / CELLS_ACROSS_SHIP, 8.0), size / (2 * CELLS_ACROSS_SHIP), 2.0)
        error_px = cell
        du, dv = find_shift(image, project_lines(few, lens, rotation, translation), cell)
        turn = exp_rotation(np.array([-dv / lens[FY], du / lens[FX], 0.0]))
        rotation, translation = turn @ rotation, turn @ translation
    step = int(error_px / 2.8 + 0.5)
    while step > finest:
        rows = search_edges(
            image, few, project_lines(few, lens, rotation, translation), lens, step, 3.0, False, trust_paint
        )[0]
        rotation, translation = fit_pose(
            np.vstack((rows, landmark_rows)), NO_RANGE, held, rotation, translation, COARSE_LENIENCIES
        )
        step = (step + 1) // 2
    rows, inside, brightening = search_edges(
        image,
        points,
        project_lines(points, lens, rotation, translation),
        lens,
        finest,
        2.0,
        True,
        trust_paint,
    )
    rotation, translation = fit_pose(
        np.vstack((rows, landmark_rows)), NO_RANGE, held, rotation, translation, FINE_LENIENCIES
    )
    _remove_glow(rows, brightening, rotation, translation, GLOW_SIGMA * finest)
    # The last step is free of the prediction, so that the filter is not told what it already believes.
    rotation, translation = fit_pose(
        np.vstack((rows, landmark_rows)), NO_RANGE, (held[0], np.inf), rotation, translation, LAST_LENIENCIES
    )
    covariance, support = assess(rows, inside, rotation, translation, AGREEING_PIXELS * finest)
    return rotation, translation, covariance, rows, support
