from types import SimpleNamespace

import numpy as np
import pytest
from error_rates import assert_at_most
from scipy.stats import norm

from lbc_pose.estimation.fitting.adjustment import MISFIT_SIZE
from lbc_pose.estimation.fitting.lines import LINE_SIZE
from lbc_pose.estimation.tracking.course import Course
from lbc_pose.estimation.tracking.pursuit import SHORTFALL_SIGMAS
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose

POSE = Pose.looking_at(np.array([-1000.0, 30.0, 70.0]), np.zeros(3))


def shortfalls(losses):
    """Of each frame, by the share of its edges that it has lost. One that falls short is not learnt from."""
    view, search = SimpleNamespace(step=1), SimpleNamespace(lines=np.zeros((1, LINE_SIZE)))
    fit = SimpleNamespace(pose=POSE, view=view, search=search, misfits=np.zeros((1, MISFIT_SIZE)))
    frame = SimpleNamespace(stamp_ns=0, camera=Camera.pinhole(1280, 1024, 4000.0))
    fit.evidence = fit.merit = 1.0
    course, sigmas = Course(frame, fit, None), []
    for fit.lost in losses:
        frame.stamp_ns += 40_000_000
        sigmas.append(course.shortfall(fit))
        if sigmas[-1] <= SHORTFALL_SIGMAS:
            course.extend(frame, fit, POSE)
    return np.array(sigmas)


def test_edges_that_flicker_each_on_its_own_seldom_pass_for_an_obstruction():
    assert norm.isf(1e-4) == pytest.approx(SHORTFALL_SIGMAS, abs=0.05)
    sigmas = shortfalls(np.random.default_rng(8000).binomial(100, 0.08, 10_000) / 100)
    assert_at_most(sigmas > SHORTFALL_SIGMAS, 1e-4)
    assert_at_most(sigmas > norm.isf(0.01), 0.01)


def test_a_quarter_of_the_edges_going_at_once_is_an_obstruction():
    losses = np.random.default_rng(8000).binomial(100, 0.08, 1000) / 100
    losses[30::10] += 0.25
    assert (shortfalls(losses)[30::10] > SHORTFALL_SIGMAS).all()
