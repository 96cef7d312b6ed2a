from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest

from lbc_pose.geometry.camera import Camera
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.training.envelope import Envelope
from lbc_pose.training.fleet import MAX_BUILDS, Flotilla, is_lopsided
from lbc_pose.training.optics import Skew, through_optics
from lbc_pose.training.outfit import fit_out

PINHOLE = Camera.pinhole(96, 80, 70.0)
FISHEYE = replace(PINHOLE, model="equidistant", distortion=(0.05, 0, 0, 0))


@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE])
@pytest.mark.parametrize("skew", [Skew(), Skew(0.06, -0.05, 40.0)])
def test_a_label_moves_with_its_point_through_lens_and_shutter(camera, skew):
    point = np.array([[0.45, -0.35, 1.0]])

    def draw(pinhole):
        (x, y), (rows, columns) = pinhole.project(point)[0], np.indices((pinhole.height, pinhole.width))
        return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4).astype(np.float32)

    moments = cv2.moments(through_optics(draw, camera, skew))
    found = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(found, skew.apply(camera.project(point))[0], atol=0.2)


@pytest.mark.parametrize(("ranges", "widest"), [((15, 40), 100), ((1900, 2000), 30)])
def test_wide_lenses_are_drawn_only_where_they_can_see_the_ship(ship, ranges, widest):
    envelope, rng = Envelope.around(ship.sector, ranges), np.random.default_rng(0)
    fields = [np.degrees(2 * np.arctan(envelope.draw(rng, ship)[0].field[2])) for _ in range(200)]
    assert max(fields) == pytest.approx(widest, rel=0.1)


def test_an_all_round_ship_is_often_seen_whole_from_close_ahead_of_its_bow():
    ship, rng = Ship.load(bundled_ship("small_ship")), np.random.default_rng(0)
    envelope = Envelope.around(ship.sector, (2.5, 150.0))
    draws = (envelope.draw(rng, ship) for _ in range(1000))
    x, y, z = np.transpose(
        [(from_world @ world_from_ship).viewpoint for _, from_world, world_from_ship in draws]
    )
    assert np.mean((abs(x - 35) < 10) & (abs(y) < 12) & (z < 20)) > 0.03 and z.min() > 0


def test_fitting_out_adds_to_a_ship_and_moves_nothing(ship):
    fitted = [fit_out(ship, np.random.default_rng(seed)) for seed in range(4)]
    assert max(len(each.mesh.faces) for each in fitted) > len(ship.mesh.faces) + 40
    for each in fitted:
        np.testing.assert_array_equal(each.mesh.vertices[: len(ship.mesh.vertices)], ship.mesh.vertices)
        np.testing.assert_array_equal(each.landmarks, ship.landmarks)


@pytest.mark.parametrize("name", ["demo_ship", "small_ship"])
def test_the_bundled_ships_are_trained_against_their_mirror_images(name):
    assert is_lopsided(Ship.load(bundled_ship(name)))


def test_a_flotilla_builds_few_vessels_at_first_and_never_stops_building():
    built, rng = count(), np.random.default_rng(0)
    flotilla = Flotilla(lambda _: next(built), MAX_BUILDS)
    drawn = [flotilla(rng) for _ in range(100_000)]
    assert max(drawn[:100]) < 15
    assert min(drawn[-1000:]) > MAX_BUILDS and len(set(drawn[-1000:])) > 0.9 * MAX_BUILDS
