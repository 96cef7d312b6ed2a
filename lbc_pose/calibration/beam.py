"""What both laser calibrations share: a beam's angles."""

import numpy as np


def direction_of(angles: np.ndarray) -> np.ndarray:
    """(..., 2) radians to the right of and below the optical axis, to (..., 3) unit vectors."""
    rays = np.concatenate((np.tan(angles), np.ones_like(angles[..., :1])), axis=-1)
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def angles_of(direction: np.ndarray) -> np.ndarray:
    return np.arctan2(direction[:2], direction[2])


def widest_sigma(covariance: np.ndarray) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(covariance)[-1]))
