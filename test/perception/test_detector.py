from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.geometry.camera import Camera
from lbc_pose.perception.detector import FOLLOWS_A_SEARCH, SEARCHES_IN_VAIN, LandmarkDetector, confident
from lbc_pose.perception.network import Network
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.rotorcraft.scenario import mounted
from lbc_pose.simulation.scenario import SCENARIOS, Scenario


class EmptySea(Approach):
    def scene(self, time):
        return replace(super().scene(time), ships=())


@pytest.fixture
def runs(monkeypatch):
    """For each run of a network, whether it was the detector."""
    seen, run = [], Network.__call__

    def counted(network, patch, turns=0):
        maps = run(network, patch, turns)
        seen.append(len(maps) == 2)
        return maps

    monkeypatch.setattr(Network, "__call__", counted)
    return seen


def place(landmarks):
    return np.median(landmarks.points[confident(landmarks.points), :2], axis=0)


def having_seen(sea, detector):
    for _ in range(SEARCHES_IN_VAIN):
        detector.detect(sea)
    return detector


def test_a_ship_that_was_just_found_costs_one_crop(ship, runs):
    approach, detector = Approach(ship, Scenario(start_range=1000.0)), LandmarkDetector(ship, 1)
    detector.detect(approach.frame(0))
    runs.clear()
    followed = detector.detect(frame := approach.frame(5))
    assert runs == [False]
    np.testing.assert_allclose(place(followed), place(detector.search(frame)), atol=8)


def test_a_ship_that_jumps_is_found_again_in_the_same_frame(ship):
    frame, detector = Approach(ship, Scenario(start_range=1500.0)).frame(0), LandmarkDetector(ship, 1)
    before = place(detector.detect(frame))
    after = place(detector.detect(replace(frame, image=np.roll(frame.image, 400, axis=1))))
    np.testing.assert_allclose(after - before, (400, 0), atol=8)


def test_following_one_ship_does_not_hide_a_better_placed_one_for_good(ship):
    frame, detector = Approach(ship, Scenario(start_range=1500.0)).frame(0), LandmarkDetector(ship, 1)
    aside = np.roll(frame.image, 440, axis=1)
    both = replace(frame, image=np.hstack([frame.image[:, :860], aside[:, 860:]]))
    detector.detect(replace(frame, image=aside))
    columns = [place(detector.detect(both))[0] for _ in range(FOLLOWS_A_SEARCH + 1)]
    assert columns[0] > 860 > columns[-1]


@pytest.mark.parametrize("turns", range(4))
def test_the_empty_sea_costs_one_run_a_frame_and_a_ship_is_soon_found_any_way_up(runs, turns):
    ship = Ship.load(bundled_ship("small_ship"))
    scenario = replace(SCENARIOS["small_ship"], camera=Camera.pinhole(480, 480, 380.0), start_range=20.0)
    sea, found = EmptySea(ship, scenario).frame(0), Approach(ship, scenario).frame(0)
    found = replace(found, image=np.rot90(found.image, turns))
    detector = having_seen(sea, LandmarkDetector(ship, 1, mounted(0.0, 50.0)))
    runs.clear()
    assert not any(len(detector.detect(sea).points) for _ in range(20))
    assert len(runs) <= 22  # a chance likeness is framed again
    answers = [detector.detect(found) for _ in range(15)]
    np.testing.assert_allclose(
        place(answers[-1]), place(LandmarkDetector(ship, 1, mounted(0.0, 50.0)).search(found)), atol=8
    )


@pytest.mark.parametrize("shift", [(0, 0), (-300, -400), (300, -400), (-300, 400), (300, 400)])
def test_a_very_small_ship_is_soon_found_anywhere_in_the_frame(ship, shift):
    scenario = Scenario(start_range=5000.0, visibility=40e3)
    frame = Approach(ship, scenario).frame(0)
    detector = having_seen(EmptySea(ship, scenario).frame(0), LandmarkDetector(ship, 1))
    rows, columns = np.ogrid[:1024, :1280]
    moved = frame.image[(rows - shift[0]).clip(0, 1023), (columns - shift[1]).clip(0, 1279)]
    answers = [detector.detect(replace(frame, image=moved)) for _ in range(20)]
    np.testing.assert_allclose(place(answers[-1]), np.add((640, 512), shift[::-1]), atol=40)


def test_a_frame_long_after_the_last_gets_a_whole_search(ship):
    scenario = Scenario(start_range=1000.0)
    detector = having_seen(EmptySea(ship, scenario).frame(0), LandmarkDetector(ship, 1))
    assert confident(detector.detect(Approach(ship, scenario).frame(10)).points).sum() >= 12


def test_a_ship_that_was_lately_lost_is_found_in_the_frame_that_it_returns_in(ship):
    scenario = Scenario(start_range=1500.0)
    frame, detector = Approach(ship, scenario).frame(0), LandmarkDetector(ship, 1)
    before = place(detector.detect(frame))
    having_seen(EmptySea(ship, scenario).frame(0), detector)
    after = place(detector.detect(replace(frame, image=np.roll(frame.image, 400, axis=1))))
    np.testing.assert_allclose(after - before, (400, 0), atol=8)
