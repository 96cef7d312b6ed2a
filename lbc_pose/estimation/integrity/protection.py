"""Protection levels by solution separation, and the alert limits that a valid pose must keep inside.

Each hypothesis (all is well; one part of the ship is out of place; the laser is wrong) has its own solution.
The level is the largest, over the hypotheses, of that solution's distance from ours plus its own error bound.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from lbc_pose.compiled import allocating_helper, helper
from lbc_pose.estimation.results import Protection
from lbc_pose.estimation.sensors import kalman
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.geometry.pose import Pose, Rigid
from lbc_pose.geometry.small_matrices import inner, variance_along
from lbc_pose.geometry.vectors import Vector, cross, dot, norm, put, scaled, transposed, vector_at
from lbc_pose.settings import setting

# In one approach: of some part of the ship being out of place; of a laser that lies, yet passes its own test.
PART_PRIOR, LASER_PRIOR = 0.02, 0.01
NEAR_DECK = 50.0  # metres, within which the limit on rotation is doubled


@dataclass(frozen=True)
class AlertLimits:
    alert_rotation_deg: float = setting(
        2.0, "Most that a valid pose may be turned; twice this within 50 m", 0.01, 20
    )
    alert_metres: float = setting(0.5, "Most that it may be shifted, beyond `alert_share`", 0.0, 100.0)
    alert_share: float = setting(0.02, "Most that it may be shifted, as a share of the range", 0.0, 0.5)
    integrity_risk: float = setting(
        1e-3, "Chance, for each kind of fault, of an error beyond the protection level", 1e-9, 0.01
    )

    def rotation(self, distance: float) -> float:
        return math.radians(self.alert_rotation_deg) * (2 if distance < NEAR_DECK else 1)

    def translation(self, distance: float) -> float:
        return self.alert_metres + self.alert_share * distance

    def exceeded_by(self, pose: Pose, truth: Pose) -> bool:
        """Written so that NaN exceeds them."""
        shift, turn = np.linalg.norm(pose.minus(truth).reshape(2, 3), axis=1)
        return not (shift <= self.translation(truth.distance) and turn <= self.rotation(truth.distance))

    @cached_property
    def risks(self) -> np.ndarray:
        """For no fault, a part's and the laser's: the squared normal quantile, and lesser axes' weight."""
        risks = [min(self.integrity_risk / prior, 1.0) for prior in (1.0, PART_PRIOR, LASER_PRIOR)]
        squares = [NormalDist().inv_cdf(risk / 2) ** 2 for risk in risks]
        # The weight makes the bound exact for a round error in a plane, whose quantile is -2 ln(risk).
        return np.array([(k, -2 * math.log(risk) - k) for k, risk in zip(squares, risks, strict=True)])

    def objection(self, protection: Protection, distance: float) -> Objection | None:
        if not protection.rotation < (limit := self.rotation(distance + protection.translation)):
            sizes = f"{math.degrees(protection.rotation):.1f}°, and the limit is {math.degrees(limit):.1f}°"
            return Objection(Cause.PROTECTION, f"the attitude may be wrong by {sizes}")
        if not protection.translation < (limit := self.translation(distance)):
            sizes = f"{protection.translation:.1f} m, and the limit is {limit:.1f} m"
            return Objection(Cause.PROTECTION, f"the position may be wrong by {sizes}")
        return None


@allocating_helper
def protect(
    pose: Rigid,
    changing: np.ndarray,
    lasting: np.ndarray,
    part_faults: np.ndarray,
    laser_rows: np.ndarray,
    scale_variance: float,
    risks: np.ndarray,
    step: np.ndarray,
    fused: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Write the `step` by which the laser corrects the pose, the lasting covariance then, and the levels."""
    other, spread = np.zeros(6), np.zeros((6, 6))
    _widen_scale(pose, lasting, scale_variance, fused)
    _hear_laser(laser_rows, step, fused)
    _raise_levels(pose, step, step, changing, fused, risks[0], levels)
    _raise_levels(pose, step, other, changing, lasting, risks[2], levels)
    for fault in part_faults:
        _widen_scale(pose, lasting, scale_variance, spread)
        for a in range(6):
            other[a] = fault[0, a]
            for b in range(6):
                for k in range(1, 4):
                    spread[a, b] += fault[k, a] * fault[k, b]
        _hear_laser(laser_rows, other, spread)
        _raise_levels(pose, step, other, changing, spread, risks[1], levels)


@helper
def radius(covariance: np.ndarray, first: int, risk: np.ndarray) -> float:
    """That a three-dimensional normal error stays within, by the largest eigenvalue and the sum of all."""
    total = square = 0.0
    for a in range(first, first + 3):
        total += covariance[a, a]
        for b in range(first, first + 3):
            square += covariance[a, b] ** 2
    largest = total / 3 + math.sqrt(max(2 / 3 * (square - total**2 / 3), 0.0))  # never less than the true one
    return math.sqrt(risk[0] * largest + risk[1] * (total - largest))


@helper
def _widen_scale(pose: Rigid, covariance: np.ndarray, variance: float, widened: np.ndarray) -> None:
    """`variance` is of the range, as a share."""
    for a in range(6):
        for b in range(6):
            widened[a, b] = covariance[a, b] + (variance * pose[1][a] * pose[1][b] if max(a, b) < 3 else 0.0)


@allocating_helper
def _hear_laser(rows: np.ndarray, step: np.ndarray, covariance: np.ndarray) -> None:
    if len(rows):
        innovation, jacobian = np.zeros(len(rows)), np.zeros((len(rows), 6))
        for i, row in enumerate(rows):
            innovation[i] = row[6] - inner(row[:6], step)
            for k in range(6):
                jacobian[i, k] = row[k]
        kalman.update(step, covariance, innovation, jacobian, np.eye(len(rows)), math.inf)


@helper
def viewpoint_gradient(pose: Rigid, axis: int, gradient: np.ndarray) -> None:
    """Of the camera's place along one of the ship's axes, by a step of the pose."""
    along: Vector = transposed(pose[0])[axis]
    put(gradient, 0, scaled(along, -1.0))
    put(gradient, 3, cross(pose[1], along))


@allocating_helper
def _raise_levels(
    pose: Rigid,
    ours: np.ndarray,
    other: np.ndarray,
    changing: np.ndarray,
    lasting: np.ndarray,
    risk: np.ndarray,
    levels: np.ndarray,
) -> None:
    apart, total, gradient = np.zeros(6), np.zeros((6, 6)), np.zeros(6)
    for a in range(6):
        apart[a] = other[a] - ours[a]
        for b in range(6):
            total[a, b] = changing[a, b] + lasting[a, b]
    for level in range(4):
        if level < 2:
            bound = norm(vector_at(apart, 3 * level)) + radius(total, 3 * level, risk)
        else:
            viewpoint_gradient(pose, level - 1, gradient)
            separation = dot(vector_at(gradient, 0), vector_at(apart, 0))
            separation += dot(vector_at(gradient, 3), vector_at(apart, 3))
            bound = abs(separation) + math.sqrt(risk[0] * max(variance_along(gradient, total), 0.0))
        levels[level] = max(levels[level], bound) if bound < math.inf else math.inf
