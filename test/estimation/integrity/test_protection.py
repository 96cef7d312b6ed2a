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


def test_the_level_covers_a_lying_laser_and_a_part_out_of_place():
    lasting = np.diag([0.1, 0.1, 3.0, 1e-3, 1e-3, 1e-3]) ** 2

    def protected(laser, fault, scale_variance=0.0):
        step, levels, faults = np.zeros(6), np.zeros(4), np.zeros((1, 4, 6))
        faults[0, 0, 3] = fault
        pose = POSE.rotation.tolist(), POSE.translation
        protect(
            pose,
            0 * lasting,
            lasting,
            faults,
            (*laser, scale_variance),
            AlertLimits().risks,
            step,
            0 * lasting,
            levels,
        )
        return step, levels

    step, levels = protected((0.012, 1e8), 0.0)
    assert step[2] == pytest.approx(12.0, rel=0.01) and levels[0] > 12.0 + 0.95 * 3.0
    assert protected((0.0, 1e8), 0.0)[1][0] < 0.7 * protected((0.0, 0.0), 0.0)[1][0]
    assert protected((0.0, 0.0), 0.02)[1][1] > 0.022
    # A doubt of the focal length widens the level until the laser has fixed the scale.
    assert protected((0.0, 0.0), 0.0, 1e-4)[1][0] > 30 > 10 > protected((0.0, 1e8), 0.0, 1e-4)[1][0]


def test_the_wider_limit_on_rotation_starts_where_the_range_is_surely_short():
    protection = Protection(1.0, np.radians(3.0), 0.0, 0.0)
    assert AlertLimits().objection(protection, 49.5) and not AlertLimits().objection(protection, 48.5)
