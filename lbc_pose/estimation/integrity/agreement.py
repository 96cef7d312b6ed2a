"""Whether two poses can be of the same ship in the same place, and which is the surer."""

import numpy as np

from lbc_pose.geometry.pose import Pose

USUAL, RARE = 22.5, 38.3  # chi-squares of six degrees of freedom: passed once in a thousand, and in a million
IMPORTANCE = np.repeat([1.0, 4.0], 3)  # of variances: a turn counts as the shift that it makes 2 m away


def vagueness(covariance: np.ndarray) -> float:
    return float(IMPORTANCE @ covariance.diagonal())


def agree(pose: Pose, other: Pose, covariance: np.ndarray, limit: float = USUAL) -> bool:
    """`covariance` is of their difference."""
    apart = pose.minus(other)
    return bool(apart @ np.linalg.solve(covariance, apart) < limit)
