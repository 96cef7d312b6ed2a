"""Whether two poses can be of the same ship in the same place."""

import numpy as np

from lbc_pose.geometry.pose import Pose

USUAL, RARE = 22.5, 38.3  # chi-squares of six degrees of freedom: passed once in a thousand, and in a million


def agree(pose: Pose, other: Pose, covariance: np.ndarray, limit: float = USUAL) -> bool:
    """`covariance` is of their difference."""
    apart = pose.minus(other)
    return bool(apart @ np.linalg.solve(covariance, apart) < limit)
