from types import SimpleNamespace

import numpy as np
import pytest
from error_rates import assert_at_most

from lbc_pose.estimation.integrity.identity import FALSE_ACCEPTANCE, ON_ANOTHER, ON_OURS, Identity, Sighting
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose

CAMERA = Camera.pinhole(1280, 1024, 4000.0)
POSE = Pose.looking_at(np.array([-1000.0, 30.0, 70.0]), np.zeros(3))


def landmarks_seen(ship, agreeing):
    points = np.column_stack([CAMERA.project(POSE.apply(ship.landmarks)), np.ones((len(ship.landmarks), 2))])
    points[agreeing:, 0] += 40
    return Sighting(ship, points, CAMERA, 0.1)


def test_landmarks_from_before_the_track_began_do_not_confirm_it(ship):
    identity = Identity(since_ns=100, ship_length=1.0)
    for stamp_ns, confirmed in ((50, False), (100, False), (101, True)):
        identity.check(stamp_ns, landmarks_seen(ship, 24), POSE)
        assert identity.confirmed is confirmed


def test_a_new_track_waits_while_the_landmarks_fit_a_far_pose_much_better(ship):
    nearer = Pose(POSE.rotation, 0.9 * POSE.translation)
    pixels = CAMERA.project(nearer.apply(ship.landmarks))
    sigmas = np.linalg.norm(pixels - CAMERA.project(POSE.apply(ship.landmarks)), axis=1) / 3
    sighting = Sighting(ship, np.column_stack([pixels, np.ones(len(pixels)), sigmas]), CAMERA, 0.0)
    for rivals in ((), (nearer,)):
        identity = Identity(0, 1.0)
        identity.check(1, sighting, POSE, rivals)
        assert identity.confirmed is not bool(rivals)


def test_asking_again_about_one_view_does_not_wear_the_test_down(ship):
    identity = Identity(0, 1.0)
    for stamp_ns in range(1, 200):
        identity.check(stamp_ns, landmarks_seen(ship, 17 if stamp_ns % 9 == 0 else 8), POSE)
        assert not identity.confirmed


@pytest.mark.parametrize(("ship_length", "found", "kept"), [(1e4, 0, True), (1e4, 1, False), (1.0, 0, False)])
def test_close_to_a_well_known_ship_only_misplaced_landmarks_count_against_it(ship, ship_length, found, kept):
    identity = Identity(0, ship_length)
    for zoom in np.geomspace(1, 30, 30):
        identity.see(Pose(POSE.rotation, zoom * POSE.translation))
    identity.check(1, landmarks_seen(ship, 24), POSE)
    for stamp_ns in range(2, 12):
        missed = Sighting(ship, np.empty((0, 4)), CAMERA, 0.1)
        identity.check(stamp_ns, landmarks_seen(ship, 0) if found else missed, POSE)
    assert identity.confirmed is kept


def confirmed(rng, mixture, views, checks):
    """At any check of one ship. In each view it draws from `mixture` the share of landmarks in place."""
    identity, weights = Identity(0, 1.0), [weight for weight, _, _ in mixture]
    for view in range(views):
        share = rng.beta(*mixture[rng.choice(len(mixture), p=weights)][1:])
        for zoom in np.exp(np.arange(8 * view - 7, 8 * view + 1) / 8) if view else ():
            identity.see(Pose(POSE.rotation, POSE.translation / zoom))
        for hits in rng.binomial(24, share, checks).tolist():
            sighting = SimpleNamespace(
                count=lambda _, hits=hits: (hits, 24), found=24, contests=lambda *_: False
            )
            identity.check(1, sighting, POSE)
            if identity.confirmed:
                return True
    return False


@pytest.mark.parametrize(("views", "checks"), [(1, 1), (1, 10), (3, 5)])
def test_a_look_alike_passes_as_rarely_as_designed(views, checks):
    rng = np.random.default_rng(8000)
    assert_at_most([confirmed(rng, ON_ANOTHER, views, checks) for _ in range(1000)], FALSE_ACCEPTANCE)


def test_our_own_ship_passes_within_three_views():
    rng = np.random.default_rng(8000)
    assert np.mean([confirmed(rng, ON_OURS, 3, 5) for _ in range(300)]) > 0.95
