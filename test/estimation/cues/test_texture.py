from dataclasses import replace

import cv2
import numpy as np
import pytest

from lbc_pose.estimation.cues import texture
from lbc_pose.estimation.cues.texture import SIZE, Anchor, carry, motion_rows
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.perception.grain import Grain
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.ship.parts import PARTS

CAMERA = replace(Camera.pinhole(320, 240, 170.0), distortion=(-0.2, 0.05, 0.0, 0.0, 0.0))
RAYS = CAMERA.unproject(np.indices((240, 320))[::-1].reshape(2, -1).T)
SIGMAS = np.repeat([0.01, 0.004], 3)
STILL = np.zeros(6)


@pytest.fixture(scope="module")
def ship():
    return Ship.load(bundled_ship("small_ship"))


def grit(seed):
    return cv2.GaussianBlur(np.random.default_rng(seed).normal(110, 60, (700, 700)), (0, 0), 1.3)


DECK = grit(0)


def pose_at(height):
    eye = np.array([-0.3 * height, 0.1 * height, height])
    return Pose.looking_at(eye, eye + np.array([0.4, 0.1 * height, -1.0]), bank=0.1 * height)


def frame_from(pose, deck=DECK):
    rays, eye = RAYS @ pose.rotation, pose.viewpoint
    texels = 350 + 100 * (eye - rays * (eye[2] / rays[:, 2:]))[:, :2].reshape(240, 320, 2)
    image = cv2.remap(deck, texels.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return Frame(0, image.clip(0, 255).astype(np.uint8), CAMERA)


def anchor_at(truth, error=STILL):
    model = Model(un.ModelSettings(), 30.0)
    model.use(CAMERA)
    covariance = np.diag(np.r_[SIGMAS**2, np.full(SIZE - 6, 0.1)])
    grain, faults = Grain(frame_from(truth)), np.zeros((PARTS, 4, 6))
    return Anchor(grain, truth.stepped(error), STILL, model.sigmas, np.zeros(SIZE), covariance, faults)


def test_the_jacobian_of_the_motion_matches_finite_differences():
    old, new = anchor_at(pose_at(1.5)), anchor_at(pose_at(1.1))
    points = np.column_stack([np.random.default_rng(1).uniform(-0.3, 0.3, (8, 2)), np.zeros(8)])
    pixels = [CAMERA.project(each.pose.apply(points)) for each in (old, new)]

    def rows(old_step, new_step):
        return motion_rows(
            texture._sighted(points, pixels[0], CAMERA, old.pose.stepped(old_step), STILL, old.sigmas),
            texture._sighted(points, pixels[1], CAMERA, new.pose.stepped(new_step), STILL, new.sigmas),
        )

    jacobian = rows(STILL, STILL)[1]
    for axis, step in enumerate(1e-6 * np.eye(6)):
        np.testing.assert_allclose(-rows(step, STILL)[0] / 1e-6, jacobian[:, axis], atol=0.05)
        np.testing.assert_allclose(-rows(STILL, step)[0] / 1e-6, jacobian[:, SIZE + axis], atol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_it_carries_the_pose_down_and_never_forgets_the_anchors_error(ship, seed):
    rng = np.random.default_rng(seed)
    anchor, anchors = anchor_at(pose_at(2.0), rng.normal(0, SIGMAS)), 1
    for height in np.geomspace(1.8, 0.45, 12):
        truth = pose_at(height)
        carried = carry(ship, anchor, frame_from(truth), truth.stepped(rng.normal(0, 0.01, 6)), STILL)
        if carried.is_far:
            anchor, anchors = carried.anchor, anchors + 1
    sigmas = np.sqrt(carried.covariance.diagonal())
    assert anchors > 2 and (np.abs(carried.pose.minus(truth)) < 3 * sigmas).all()
    assert np.linalg.norm(sigmas[:3]) > SIGMAS[0] and np.linalg.norm(sigmas[3:]) > SIGMAS[3]
    assert np.linalg.norm(sigmas[:3]) < 0.03


def test_legs_and_a_shadow_that_fly_along_do_not_hold_the_pose_back(ship):
    first, second = pose_at(1.2), pose_at(1.2).stepped(np.array([0.08, 0, 0, 0, 0, 0]))
    frames, own = [frame_from(first), frame_from(second)], grit(2)[:240, :90].clip(0, 255) / 2
    for frame in frames:
        frame.image[:, :90] = own
    anchor = replace(anchor_at(first), grain=Grain(frames[0]))
    carried = carry(ship, anchor, frames[1], first.interpolate(second, 0.7), STILL)
    assert np.abs(carried.pose.minus(second)).max() < 0.005


@pytest.mark.parametrize("deck", [grit(1), np.full((700, 700), 110.0)], ids=["another", "blank"])
def test_a_deck_that_is_not_found_again_gives_no_pose(ship, deck):
    pose = pose_at(1.0)
    assert carry(ship, anchor_at(pose), frame_from(pose, deck), pose, STILL) is None
