import numpy as np
import pytest

from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sightings import Sighting
from lbc_pose.ship.small import write_small_ship


@pytest.fixture(scope="module")
def small_ship():
    return Ship.load(bundled_ship("small_ship"))


def test_the_small_ship_is_the_one_its_code_draws(small_ship, tmp_path):
    write_small_ship(tmp_path)
    assert Ship.load(tmp_path).fingerprint == small_ship.fingerprint


@pytest.mark.parametrize("distance", [3, 5, 10, 40])
def test_enough_landmarks_show_through_an_80_degree_lens(small_ship, distance):
    for way in small_ship.sector.directions(3, 5):
        view = Sighting(
            small_ship, Camera.pinhole(640, 480, 381.0), Pose.looking_at(distance * way, np.zeros(3))
        )
        assert view.locate(small_ship.landmarks)[1].sum() >= 12
