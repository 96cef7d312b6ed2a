"""The robust least-squares fit of the pose, and of every other unknown, to the lines that the cues placed.

The pose comes first among the unknowns, so a fit of the pose alone uses the leading block of the same sums.
"""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper, helper, kernel
from lbc_pose.estimation.acquisition.residuals import add_normal_equations, regularise, robust_weight
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.lines import BRIGHTENING, DOUBT, FOUND, SIGMA, TOLERANCE
from lbc_pose.geometry.pose import Rigid, put_rigid, rigid_of, step_pose
from lbc_pose.geometry.small_matrices import factorise, inner, substitute
from lbc_pose.geometry.vectors import IDENTITY, Vector, cross, plus, turned, vector_at
from lbc_pose.ship.parts import PARTS
from lbc_pose.ship.views import CROWDING, PAINT, PART, SHARING

SHARED_NOISE = 0.5  # of a cue's sigma, again: what light, shade and fittings do to a whole edge
# Columns of `misfits`, for each line: what the fit leaves, the line's weight, and the variance that it shares
# with the others on its edge.
RESIDUAL, WEIGHT, SHARED, MISFIT_SIZE = range(4)
POSE_LENIENCIES, FULL_LENIENCIES = (1.5, 0.7), (0.7, 0.0)


@kernel
def adjust_pose(
    lines: np.ndarray,
    jacobian: np.ndarray,
    hold: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
) -> None:
    """Move the pose alone. `hold` is the camera's expected place in the ship frame, and its sigma."""
    pose, step = rigid_of(rotation, translation), np.zeros(6)
    _fit_pose(lines, jacobian, hold, pose, 0.0, step)
    put_rigid(rotation, translation, step_pose(pose, step, 1.0))


@kernel
def adjust_all(
    points: np.ndarray,
    lines: np.ndarray,
    jacobian: np.ndarray,
    search_step: int,
    hold: np.ndarray,
    prior: np.ndarray,
    pull: np.ndarray,
    sigmas: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
    step: np.ndarray,
    factor: np.ndarray,
    misfits: np.ndarray,
) -> None:
    """Move the pose, and write the `step` of every unknown and the Cholesky `factor` of its information.

    `prior` is the information that was there before this frame, and `pull` its gradient at a step of zero.
    """
    pose, count = rigid_of(rotation, translation), len(lines)
    found, weights = np.zeros(count), np.zeros(count)
    for i in range(count):
        found[i] = lines[i, FOUND]
        lines[i, SIGMA] *= sigmas[un.NOISE]
        jacobian[un.GLOW, i] = -un.GLOW_STEPS * search_step * lines[i, BRIGHTENING]
        push = un.SPREAD_STEPS * search_step * points[i, CROWDING]
        jacobian[un.SPREAD, i], jacobian[un.SPREAD + 1, i] = (push, 0.0) if points[i, PAINT] else (0.0, push)
        own = un.LINE_SHARE * lines[i, TOLERANCE]
        misfits[i, SHARED] = own**2 + (SHARED_NOISE * min(lines[i, SIGMA], 3.0 * search_step)) ** 2
    wobble = 2 * sigmas[un.WOBBLE_SIGMA]
    step[:] = 0.0
    _fit_pose(lines, jacobian, hold, pose, wobble + 0.5 * search_step, step[:6])
    for leniency in FULL_LENIENCIES:
        _write_residuals(points, found, jacobian, step, misfits)
        for i in range(count):
            # Until the other unknowns have had their say, a line may be as far off as they could put it.
            unsettled = leniency**2 * (lines[i, TOLERANCE] ** 2 + wobble**2)
            variance, shared = lines[i, SIGMA] ** 2, misfits[i, SHARED]
            scale = math.sqrt(variance + shared + unsettled)
            belief = robust_weight(misfits[i, RESIDUAL], scale, 1.0) * scale**2 if scale < math.inf else 0.0
            weights[i] = misfits[i, WEIGHT] = belief / (
                variance + points[i, SHARING] * (shared + lines[i, DOUBT])
            )
        for row in range(un.UNKNOWNS):
            step[row] = pull[row]
            for column in range(un.UNKNOWNS):
                factor[row, column] = prior[row, column]
        add_lines(factor, step, points, found, jacobian, weights)
        regularise(factor, pose)
        if leniency:  # the last step is free of the prediction, so the filter is not told what it believes
            hold_viewpoint(factor, step, pose, vector_at(hold, 0), hold[3])
        factorise(factor)
        substitute(factor, step)
    _write_residuals(points, found, jacobian, step, misfits)
    put_rigid(rotation, translation, step_pose(pose, step, 1.0))


@allocating_helper
def add_lines(
    information: np.ndarray,
    gradient: np.ndarray,
    points: np.ndarray,
    found: np.ndarray,
    jacobian: np.ndarray,
    weights: np.ndarray,
) -> None:
    """The normal equations of all the unknowns, below the diagonal only."""
    add_normal_equations(information, gradient, found, jacobian[: un.OFFSETS], weights)
    column, sums = np.empty(len(jacobian)), np.zeros((PARTS, 3, len(jacobian)))
    for i in range(len(weights)):
        if weights[i]:
            part = int(points[i, PART])
            for row in range(len(jacobian)):
                column[row] = jacobian[row, i]
            for axis in range(3):
                weighted = weights[i] * column[un.OFFSETS + axis]
                gradient[un.OFFSETS + 3 * part + axis] += weighted * found[i]
                for row in range(np.uint64(len(jacobian))):
                    sums[np.uint64(part), axis, row] += weighted * column[row]
    for part in range(PARTS):
        first = un.OFFSETS + 3 * part
        for axis in range(3):
            for row in range(un.OFFSETS):
                information[first + axis, row] += sums[part, axis, row]
            for other in range(axis + 1):
                information[first + axis, first + other] += sums[part, axis, un.OFFSETS + other]


@helper
def moved_by(points: np.ndarray, jacobian: np.ndarray, step: np.ndarray, moves: np.ndarray) -> None:
    """How far a step of the unknowns moves each line."""
    for i in range(len(moves)):
        part = un.OFFSETS + 3 * int(points[i, PART])
        moves[i] = 0.0
        for axis in range(3):
            moves[i] += jacobian[un.OFFSETS + axis, i] * step[part + axis]
    for row in range(un.OFFSETS):
        for i in range(len(moves)):
            moves[i] += jacobian[row, i] * step[row]


@helper
def hold_viewpoint(
    information: np.ndarray, gradient: np.ndarray, pose: Rigid, viewpoint: Vector, sigma: float
) -> None:
    """The pose should put that viewpoint at the origin of the optical frame."""
    arm = turned(pose[0], viewpoint)
    miss = plus(arm, pose[1], 1.0)
    for axis in range(3):
        row = IDENTITY[axis] + cross(arm, IDENTITY[axis])
        for a in range(6):
            gradient[a] -= miss[axis] * row[a] / sigma**2
            for b in range(a + 1):
                information[a, b] += row[a] * row[b] / sigma**2


@allocating_helper
def _write_residuals(
    points: np.ndarray, found: np.ndarray, jacobian: np.ndarray, step: np.ndarray, misfits: np.ndarray
) -> None:
    moves = np.zeros(len(found))
    moved_by(points, jacobian, step, moves)
    for i in range(len(found)):
        misfits[i, RESIDUAL] = found[i] - moves[i]


@allocating_helper
def _fit_pose(
    lines: np.ndarray, jacobian: np.ndarray, hold: np.ndarray, pose: Rigid, slack: float, step: np.ndarray
) -> None:
    """`slack` is what the other unknowns may add to every line, in pixels."""
    found, weights, information = np.zeros(len(lines)), np.zeros(len(lines)), np.zeros((6, 6))
    for leniency in POSE_LENIENCIES:
        for i in range(len(lines)):
            found[i] = lines[i, FOUND]
            sigma = math.sqrt(lines[i, SIGMA] ** 2 + (un.PART_SHARE * lines[i, TOLERANCE]) ** 2 + slack**2)
            weights[i] = robust_weight(found[i] - inner(jacobian[:6, i], step), sigma, leniency)
        information[:], step[:] = 0.0, 0.0
        add_normal_equations(information, step, found, jacobian[:6], weights)
        hold_viewpoint(information, step, pose, vector_at(hold, 0), hold[3])
        regularise(information, pose)
        factorise(information)
        substitute(information, step)
