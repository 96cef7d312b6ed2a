"""What both laser calibrations share: a beam's angles, and the variance of its range to a surface."""

import numpy as np

from lbc_pose.geometry.pose import Pose


def direction_of(angles: np.ndarray) -> np.ndarray:
    """(..., 2) radians to the right of and below the optical axis, to (..., 3) unit vectors."""
    rays = np.concatenate((np.tan(angles), np.ones_like(angles[..., :1])), axis=-1)
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def angles_of(direction: np.ndarray) -> np.ndarray:
    return np.arctan2(direction[:2], direction[2])


def widest_sigma(covariance: np.ndarray) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(covariance)[-1]))


def range_gradient(pose: Pose, hit: np.ndarray, normal: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """How the range to a flat face changes with a step of its body's pose. All in the camera frame."""
    return np.concatenate((normal, np.cross(hit - pose.translation, normal))) / (normal @ direction)
