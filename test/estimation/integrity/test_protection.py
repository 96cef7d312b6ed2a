import numpy as np
import pytest

from lbc_pose.estimation.integrity.protection import AlertLimits, protect, radius
from lbc_pose.estimation.results import Protection
from lbc_pose.geometry.pose import Pose

POSE = Pose.looking_at(np.array([-1000.0, 30.0, 70.0]), np.zeros(3))


@pytest.mark.parametrize("sigmas", [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0.5, 0.2), (1, 0.7, 0.7)])
def test_an_error_passes_its_bound_as_rarely_as_the_risk_says(sigmas):
    limits = AlertLimits()
    errors = np.linalg.norm(np.random.default_rng(0).normal(0, sigmas, (400_000, 3)), axis=1)
    bound = radius(np.diag(np.square(sigmas)), 0, limits.risks[0])
    assert 0.2 < (errors > bound).mean() / limits.integrity_risk < 1.2


def protected(excess=None, fault=0.0, scale_variance=0.0):
    """The step and the levels, with a laser that finds the range longer by `excess`, to a metre in 10 km."""
    lasting = np.diag([0.1, 0.1, 3.0, 1e-3, 1e-3, 1e-3]) ** 2
    step, levels, faults = np.zeros(6), np.zeros(4), np.zeros((1, 4, 6))
    faults[0, 0, 3] = fault
    rows = (
        np.zeros((0, 7)) if excess is None else 1e4 * np.array([[0, 0, 1 / POSE.distance, 0, 0, 0, excess]])
    )
    pose, risks = (POSE.rotation.tolist(), POSE.translation), AlertLimits().risks
    protect(pose, 0 * lasting, lasting, faults, rows, scale_variance, risks, step, 0 * lasting, levels)
    return step, levels


def test_the_level_covers_a_lying_laser_and_a_part_out_of_place():
    step, levels = protected(0.012)
    assert step[2] == pytest.approx(12.0, rel=0.01) and levels[0] > 12.0 + 0.95 * 3.0
    assert protected(0.0)[1][0] < 0.7 * protected()[1][0]
    assert protected(fault=0.02)[1][1] > 0.022


def test_a_doubt_of_the_focal_length_widens_the_level_until_the_laser_has_fixed_the_scale():
    assert protected(scale_variance=1e-4)[1][0] > 30 > 10 > protected(0.0, scale_variance=1e-4)[1][0]


def test_the_wider_limit_on_rotation_starts_where_the_range_is_surely_short():
    protection = Protection(1.0, np.radians(3.0), 0.0, 0.0)
    assert AlertLimits().objection(protection, 49.5) and not AlertLimits().objection(protection, 48.5)
