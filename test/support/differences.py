"""Finite differences, for checking Jacobians."""

import numpy as np

from lbc_pose.geometry.pose import Pose


def jacobian_of(function, size, step=1e-6):
    return np.stack(
        [(function(nudge) - function(-nudge)) / (2 * step) for nudge in step * np.eye(size)], axis=-1
    )


def random_pose(rng):
    return Pose.from_quaternion(rng.normal(size=4), rng.normal([0, 0, 50], 3))
