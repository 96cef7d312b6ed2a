"""Fits the pose to the ship's outline, creases and markings in one frame, coarse to fine."""

import math
from dataclasses import dataclass

import numpy as np
from numba import boolean, float64, int64

from lbc_pose.compiled import helper, kernel_for, scratch
from lbc_pose.estimation.edge_search import search_edges
from lbc_pose.estimation.lines import LINE_SIZE, project_lines
from lbc_pose.estimation.residuals import (
    NO_RANGE,
    NO_VIEWPOINT,
    OFFSET,
    ROW_SIZE,
    SIGMA,
    add_normal_equations,
    add_robust_rows,
    linearise,
    newton_step,
    regularise,
    robust_weight,
)
from lbc_pose.estimation.shift import find_shift
from lbc_pose.geometry.camera import FX, FY
from lbc_pose.geometry.pose import Pose, Rigid, put_rigid, rigid_of, viewpoint_of
from lbc_pose.geometry.rotation import matrix_of_turn
from lbc_pose.geometry.small_matrices import factorise, substitute
from lbc_pose.geometry.vectors import norm, product, turned
from lbc_pose.measurements import Frame
from lbc_pose.perception.pixels import IMAGE_TYPES, prefetch, with_channel_axis
from lbc_pose.ship.views import View

CELLS_ACROSS_SHIP = 44
COARSE_POINTS = 64
MIN_SUPPORT_ALL_ROUND = 0.4
COARSE_LENIENCIES, FINE_LENIENCIES = (1.0, 0.5), (4.0, 1.5)
GLOW_SIGMA = 0.5  # pixels, for an edge from black
AGREEING_PIXELS = 0.75
# Neighbouring lines share much of their error, so the fit is this much less certain than their number says.
SHARED_ERROR = 1.3


Assessment = tuple[int, int, bool, float, float]  # the last five fields of `Fit`


@dataclass(slots=True, eq=False)
class Fit:
    pose: Pose
    covariance: np.ndarray
    rows: np.ndarray
    view: View
    looked: int  # lines inside the image
    found: int  # of those, with an edge nearby
    agreeing: int  # of those, with the edge where the pose puts it
    all_round: bool  # the agreeing lines hold a fair share of the information on every way the pose can move
    rotation_sigma: float
    translation_sigma: float  # as a share of the distance

    def support(self) -> float:
        """Edges in place count for a pose, and edges out of place against it."""
        return (self.agreeing - 0.5 * (self.found - self.agreeing)) / max(self.looked, 100)


def fit_edges(
    frame: Frame,
    view: View,
    start: Pose,
    landmark_rows: np.ndarray,
    slack: float,
    error: float,
    trust_paint: bool,
) -> Fit:
    """`start` may have the camera `slack` distances from its place, and the ship `error` steps from its own.

    With an infinite `error` the ship is first looked for nearby.
    """
    covariance, rows = np.empty((6, 6)), np.empty((len(view.points) + len(landmark_rows), ROW_SIZE))
    if len(landmark_rows):
        rows[: len(landmark_rows)] = landmark_rows
    pose = Pose(start.rotation.copy(), start.translation.copy())
    looked, assessment = _fit(
        with_channel_axis(frame.image),
        view.points,
        view.size,
        view.step,
        frame.camera.lens,
        pose.rotation,
        pose.translation,
        slack,
        error * view.step,
        trust_paint,
        rows,
        covariance,
    )
    return Fit(pose, covariance, rows, view, looked, *assessment)


@helper
def assess(rows: np.ndarray, pose: Rigid, tolerance: float, covariance: np.ndarray) -> Assessment:
    """Also writes the fitted pose's covariance."""
    residuals, jacobians = scratch((len(rows),)), scratch((6, len(rows)))
    linearise(rows, pose, residuals, jacobians)
    weights, surplus = scratch((len(rows),)), scratch((len(rows),))
    found, agreeing, squares = 0, 0, 0.0
    for i in range(len(rows)):
        sigma = rows[i, SIGMA]
        if sigma < math.inf:
            agrees = abs(residuals[i]) < min(max(tolerance, 2 * sigma), 1.4 * tolerance)
            found, agreeing = found + 1, agreeing + agrees
            weights[i], surplus[i] = robust_weight(residuals[i], sigma, 1.0), agrees - MIN_SUPPORT_ALL_ROUND
            squares += min((residuals[i] / sigma) ** 2, 6.0)
    for i in range(len(rows)):
        # A few imagined rows of unit size steady the scale when real ones are few.
        weights[i] *= (found + 6) / (squares + 6) / SHARED_ERROR**2
    information, balance, unused = scratch((6, 6)), scratch((6, 6)), scratch((6,))
    add_normal_equations(information, unused, residuals, jacobians, weights)
    regularise(information, pose)
    factorise(information)
    for row in range(6):
        for column in range(6):
            covariance[row, column] = row == column
        substitute(information, covariance[row])
    add_normal_equations(balance, unused, residuals, jacobians, surplus)
    factorise(balance)
    turning = math.sqrt(covariance[3, 3] + covariance[4, 4] + covariance[5, 5])
    shifting = math.sqrt(covariance[0, 0] + covariance[1, 1] + covariance[2, 2])
    return found, agreeing, balance[5, 5] > 0, turning, shifting / norm(pose[1])


@helper
def _remove_glow(rows: np.ndarray, brightening: np.ndarray, pose: Rigid, sigma: float) -> None:
    """Gamma after blur, and blooming, push every edge towards its dark side. Fit that push and undo it."""
    information, gradient, jacobians = scratch((7, 7)), scratch((7,)), scratch((7, len(rows)))
    for i in range(len(rows)):
        jacobians[6, i] = brightening[i]
    add_robust_rows(information, gradient, rows, pose, 1.5, jacobians)
    regularise(information, pose)
    information[6, 6] += 1 / sigma**2
    factorise(information)
    substitute(information, gradient)
    for i in range(len(rows)):
        rows[i, OFFSET] += gradient[6] * brightening[i]


_M, _V = float64[:, ::1], float64[::1]


@kernel_for(
    [(image, _M, float64, int64, _V, _M, _V, float64, float64, boolean, _M, _M) for image in IMAGE_TYPES]
)
def _fit(
    image: np.ndarray,
    points: np.ndarray,
    size: float,
    finest: int,
    lens: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    slack: float,
    error_px: float,
    trust_paint: bool,
    rows: np.ndarray,
    covariance: np.ndarray,
) -> tuple[int, Assessment]:
    """Moves the pose in place. `rows` holds any landmarks' rows, and then room for one for each point."""
    pose, landmarks = rigid_of(rotation, translation), len(rows) - len(points)
    held = viewpoint_of(pose), slack * norm(pose[1])
    lines, brightening = scratch((len(points), LINE_SIZE)), scratch((len(points),))
    few, edge_rows = lines[:COARSE_POINTS], rows[landmarks:]
    if error_px < math.inf:
        project_lines(points, lens, pose, lines)
        prefetch(image, lines, 6 * finest)
    else:
        error_px = max(min(size / CELLS_ACROSS_SHIP, 8.0), size / (2 * CELLS_ACROSS_SHIP), 2.0)
        project_lines(points, lens, pose, few)
        du, dv = find_shift(image, few, error_px)
        turn = matrix_of_turn((-dv / lens[FY], du / lens[FX], 0.0))
        pose = product(turn, pose[0]), turned(turn, pose[1])
    step = int(error_px / 2.8 + 0.5)
    while step > finest:
        project_lines(points, lens, pose, few)
        search_edges(image, points, few, lens, step, False, trust_paint, edge_rows, brightening)
        for leniency in COARSE_LENIENCIES:
            pose = newton_step(rows[: landmarks + len(few)], NO_RANGE, held, pose, leniency)
        step = (step + 1) // 2
    project_lines(points, lens, pose, lines)
    looked = search_edges(image, points, lines, lens, finest, True, trust_paint, edge_rows, brightening)
    for leniency in FINE_LENIENCIES:
        pose = newton_step(rows, NO_RANGE, held, pose, leniency)
    _remove_glow(edge_rows, brightening, pose, GLOW_SIGMA * finest)
    # The last step is free of the prediction, so that the filter is not told what it already believes.
    pose = newton_step(rows, NO_RANGE, NO_VIEWPOINT, pose, 1.0)
    put_rigid(rotation, translation, pose)
    return looked, assess(edge_rows, pose, AGREEING_PIXELS * finest, covariance)
