"""Errors of a pose against the truth."""

import re
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.results import Estimate
from lbc_pose.geometry.pose import Pose

MISLEADING_DEG = 2.0
MISLEADING_PERCENT = 2.0


class PoseError(NamedTuple):
    rotation_deg: float  # the angle of R·R_trueᵀ
    translation_percent: float  # of the true range
    translation_m: float
    viewpoint_m: float  # of the camera's position in the ship frame, where rotation error grows with range

    @property
    def misleading(self) -> bool:
        """Written so that NaN counts as misleading."""
        return not (self.rotation_deg <= MISLEADING_DEG and self.translation_percent <= MISLEADING_PERCENT)


def pose_error(pose: Pose, truth: Pose) -> PoseError:
    step = pose.minus(truth)
    metres = float(np.linalg.norm(step[:3]))
    return PoseError(
        float(np.degrees(np.linalg.norm(step[3:]))),
        100 * metres / max(truth.distance, 1e-9),
        metres,
        float(np.linalg.norm(pose.viewpoint - truth.viewpoint)),
    )


def is_misleading(estimate: Estimate, truth: Pose | None) -> bool:
    """`truth` is None when no ship is in view."""
    if not estimate.valid:
        return False
    return truth is None or estimate.pose is None or pose_error(estimate.pose, truth).misleading


def cause_of(reason: str) -> str:
    """A reason without its numbers, so that like ones can be counted together."""
    return re.sub(r"\d+(\.\d+)?", "N", reason)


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
