from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tracking.follower import Follower
from lbc_pose.estimation.tracking.rivalry import Rivalry
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.geometry.pose import Pose

TRUTH = Pose.looking_at(np.array([-500.0, 10.0, 40.0]), np.zeros(3))
COURSE = SimpleNamespace(steps=1, twist=np.zeros(6))


class Landscape:
    """Fits settle at the nearest of some stretches of the range, each with its merit."""

    budget = 100

    def __init__(self, merits):
        self.merits = merits

    def at(self, stretch):
        pose, view = (
            Pose(TRUTH.rotation, stretch * TRUTH.translation),
            SimpleNamespace(points=np.zeros((1, 3))),
        )
        return SimpleNamespace(pose=pose, view=view, merit=self.merits[stretch], evidence=10.0)

    def fit_beside(self, _frame, _fit, pose, _twist):
        return self.at(min(self.merits, key=lambda each: abs(each - pose.distance / TRUTH.distance)))


def test_a_rival_that_fits_as_well_is_kept_until_it_falls_behind():
    landscape = Landscape({1.0: 10.0, 1.04: 9.9})
    rivalry = Rivalry(landscape)
    for _ in range(5):
        assert rivalry.challenge(None, landscape.at(1.0), COURSE, False) is None
        assert not rivalry.is_open and rivalry.step[2] == pytest.approx(0.04 * TRUTH.distance)
    landscape.merits[1.04] = 9.0
    kept = [
        rivalry.challenge(None, landscape.at(1.0), COURSE, False) or rivalry.step is not None for _ in "123"
    ]
    assert kept == [True, False, False]


def test_the_right_place_is_found_beyond_a_wrong_rival():
    landscape = Landscape({1.0: 10.5, 1.04: 9.9, 1.08: 10.0})
    rivalry = Rivalry(landscape)
    first, second = (rivalry.challenge(None, landscape.at(1.08), COURSE, False) for _ in "12")
    assert first is None and second.pose.distance == pytest.approx(TRUTH.distance)


@pytest.mark.parametrize(("stretch", "valid"), [(1.0, True), (1.03, False)])
def test_the_protection_level_reaches_to_a_rival(ship, monkeypatch, stretch, valid):
    def twin(_follower, _frame, fit, _pose, _twist):
        return replace(fit, pose=Pose(fit.pose.rotation, stretch * fit.pose.translation))

    monkeypatch.setattr(Follower, "fit_beside", twin)
    clip = Clip.of(ship, "reference", 4, seconds=0.4)
    estimator = Estimator(ship, clip.approach.laser, threads=1)
    last = [step.feed(estimator) for step in clip][-1]
    assert last.valid == valid and last.cause is (Cause.NONE if valid else Cause.PROTECTION)
    assert last.protection.translation > (stretch - 1) * last.pose.distance
