from types import SimpleNamespace

import numpy as np
import pytest

from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.sensors.ranging import ASIDE, Ranging
from lbc_pose.estimation.tracking.history import PoseHistory
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Laser, RangeReading
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship

HEIGHT, SEA, STERN = 10.0, 11.9, -5.5
DOWN = np.array([[0.0, -1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])


@pytest.fixture(scope="module")
def ship():
    return Ship.load(bundled_ship("small_ship"))


def objections(ship, readings):
    """`readings` are the camera's x and the range, 20 a second."""
    ranging, history, said = Ranging(ship, Laser(sigma=0.03), ModelSettings(), 1.5), PoseHistory(), []
    for index, (x, distance) in enumerate(readings):
        stamp_ns, pose = index * 50_000_000, Pose(DOWN, -DOWN @ (x, 0.0, HEIGHT))
        history.add(stamp_ns, pose)
        ranging.add(RangeReading(stamp_ns, distance + 0.01 * np.sin(index)))
        course = SimpleNamespace(stamp_ns=stamp_ns, pose=pose, history=history, range_rate=0.0, miss=1e-3)
        ranging.follow(course, 0.0, 1e-6, learn=True)
        said.append(ranging.verdict(stamp_ns, 1e-4)[0])
    return said, ranging


def test_the_sea_just_behind_the_stern_is_not_a_larger_ship(ship):
    said, ranging = objections(ship, [(-9.0, SEA)] * 12 + [(STERN + 0.05, SEA)] * 15 + [(-4.0, HEIGHT)] * 20)
    assert said[0] and not any(said[10:])
    assert ranging.has_seen_ship and ranging.tally.counts()[ASIDE] == 27


def test_one_stray_return_does_not_stop_a_track_that_went_on_without_the_laser_but_several_do(ship):
    said, _ = objections(ship, [(-9.0, SEA)] * 12 + [(-4.0, 1.5 * HEIGHT)] * 6)
    assert not said[12] and said[-1]
