from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.perception.detector import LandmarkDetector, confident
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.ship.sightings import Sighting
from lbc_pose.ship.small import small_ship_mesh
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.as_built import built_for_seed
from lbc_pose.simulation.scenario import SCENARIOS


@pytest.fixture(scope="module")
def small_ship():
    return Ship.load(bundled_ship("small_ship"))


def test_the_small_ship_is_the_one_its_code_draws(small_ship):
    assert replace(small_ship, mesh=small_ship_mesh()).fingerprint == small_ship.fingerprint


@pytest.mark.parametrize("distance", [3, 5, 10, 40])
def test_enough_landmarks_show_through_an_80_degree_lens(small_ship, distance):
    for way in small_ship.sector.directions(3, 5):
        view = Sighting(
            small_ship, Camera.pinhole(640, 480, 381.0), Pose.looking_at(distance * way, np.zeros(3))
        )
        assert view.locate(small_ship.landmarks)[1].sum() >= 12


def first_sights(ship, shown, distance):
    """For a few seeds: the landmarks found in the first frame, and where they truly are."""
    detector = LandmarkDetector(ship, threads=1)
    for seed in range(5):
        scenario = replace(
            SCENARIOS["small_ship"].fitted_to(ship), seed=seed, start_range=distance, end_range=2.0
        )
        approach = Approach(ship, scenario, built=built_for_seed(shown, scenario.world, seed))
        frame = approach.frame(0)
        true_points = approach.truth(frame.stamp_ns).apply(approach.built.landmarks)
        yield detector.search(frame).points, frame.camera.project(true_points)


@pytest.mark.parametrize("distance", [3.0, 8.0, 40.0])
def test_the_networks_find_it_whether_or_not_it_overflows_the_frame(small_ship, distance):
    good = [
        np.sum(confident(found) & (np.linalg.norm(found[:, :2] - truth, axis=1) < 10)) if len(found) else 0
        for found, truth in first_sights(small_ship, small_ship, distance)
    ]
    assert sorted(good)[1] >= 10  # a blade may spoil one frame


def mirrored(ship):
    return replace(ship, mesh=replace(ship.mesh, vertices=ship.mesh.vertices * (1, -1, 1)))


def test_the_networks_pass_over_its_mirror_image(small_ship):
    assert sum(bool(len(found)) for found, _ in first_sights(small_ship, mirrored(small_ship), 25.0)) <= 1


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_close_in_where_they_answer_for_it_the_mirror_image_still_gives_no_pose(small_ship, seed):
    scenario = SCENARIOS["small_ship"].fitted_to(small_ship)
    scenario = replace(scenario, seed=seed, start_range=4.0, end_range=2.0, speed=2.0, max_frames=10)
    approach = Approach(
        small_ship, scenario, built=built_for_seed(mirrored(small_ship), scenario.world, seed)
    )
    estimator = Estimator(small_ship, None, threads=1)
    assert not any(estimator.process(frame).valid for frame in approach.frames())
