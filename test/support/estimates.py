"""A made-up result of the filter."""

import numpy as np

from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose


def estimate_at(eye, sigma=0.1, stamp_ns=0):
    level = Pose(BODY_FROM_OPTICAL, np.array(eye, float)).inverse()
    covariance = np.diag([sigma**2] * 3 + [1e-10] * 3)
    return Estimate(
        stamp_ns,
        State.TRACKING,
        "",
        level,
        covariance,
        np.zeros(6),
        np.eye(6),
        np.array([50.0, 0, -3]),
        0.01 * np.eye(3),
    )
