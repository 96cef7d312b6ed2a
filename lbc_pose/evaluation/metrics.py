"""Errors of a pose against the truth."""

from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.results import Estimate
from lbc_pose.geometry.pose import Pose

LIMITS = AlertLimits()


class PoseError(NamedTuple):
    rotation_deg: float  # the angle of R·R_trueᵀ
    translation_percent: float  # of the true range
    translation_m: float
    viewpoint_m: float  # of the camera's position in the ship frame, where rotation error grows with range


def pose_error(pose: Pose, truth: Pose) -> PoseError:
    step = pose.minus(truth)
    metres = float(np.linalg.norm(step[:3]))
    return PoseError(
        float(np.degrees(np.linalg.norm(step[3:]))),
        100 * metres / max(truth.distance, 1e-9),
        metres,
        float(np.linalg.norm(pose.viewpoint - truth.viewpoint)),
    )


def exceeds_limits(pose: Pose, truth: Pose) -> bool:
    """The default alert limits."""
    return LIMITS.exceeded_by(pose, truth)


def is_misleading(estimate: Estimate, truth: Pose | None) -> bool:
    """`truth` is None when no ship is in view."""
    if not estimate.valid:
        return False
    return truth is None or estimate.pose is None or exceeds_limits(estimate.pose, truth)


def nees(pose: Pose, covariance: np.ndarray, truth: Pose) -> tuple[float, float]:
    """Normalised estimation error squared, of position and of rotation. An honest covariance averages 3."""
    step = pose.minus(truth)
    position, rotation = (
        float(step[part] @ np.linalg.solve(covariance[part, part], step[part]))
        for part in (slice(0, 3), slice(3, 6))
    )
    return position, rotation


def errors_in_sigmas(pose: Pose, covariance: np.ndarray, truth: Pose) -> np.ndarray:
    """The size of each of the six errors, divided by its reported sigma."""
    return np.abs(pose.minus(truth)) / np.sqrt(np.diag(covariance))
