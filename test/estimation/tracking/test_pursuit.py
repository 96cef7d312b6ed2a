from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.fitting.fit import Fit
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.tracking.last_metres import edges_suffice
from lbc_pose.estimation.tracking.pursuit import LIMITS, Pursuit
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.ship.views import ViewCache


@pytest.fixture(scope="module")
def steps(ship):
    return list(replace(Clip.of(ship, "reference", 4, seconds=0.25), place=0.0))


def followed(ship, steps, start):
    pursuit = Pursuit(ship, Model(ModelSettings(), ship.length), [EdgeCue()], None, lambda: None)
    pursuit.use(steps[0].frame.camera)
    outcome = pursuit.begin_at(steps[0].frame, start)
    for step in steps[1:]:
        pursuit.renew_budget()
        outcome = pursuit.follow(step.frame)
        if isinstance(outcome, Fit):
            outcome = pursuit.challenge(step.frame, outcome)
    return pursuit, outcome


def test_a_right_track_passes_its_challenge_in_one_frame(ship, steps):
    pursuit, _ = followed(ship, steps[:1], steps[0].truth)
    assert pursuit.rivalry.is_open
    pursuit, fit = followed(ship, steps[:2], steps[0].truth)
    assert not pursuit.rivalry.is_open and not LIMITS.exceeded_by(fit.pose, steps[1].truth)


@pytest.mark.parametrize(("stretch", "tilt"), [(1.05, 0.0), (0.95, 0.0), (1.0, 0.045)])
def test_a_track_on_the_wrong_edges_gives_way_and_is_challenged_again(ship, steps, stretch, tilt):
    pursuit, step = followed(ship, steps[:1], steps[0].truth)[0], steps[1]
    right = pursuit.follow(step.frame)
    pose = Pose(exp_rotation(np.array([0, tilt, 0])) @ right.pose.rotation, stretch * right.pose.translation)
    pursuit.renew_budget()
    found = pursuit.challenge(step.frame, replace(right, pose=pose, merit=0.85 * right.merit))
    assert LIMITS.exceeded_by(pose, step.truth) and not LIMITS.exceeded_by(found.pose, step.truth)
    assert pursuit.course.pose is found.pose and pursuit.rivalry.is_open


def test_the_texture_rests_only_while_landmarks_check_the_edges(ship, steps):
    pursuit, fit = followed(ship, steps[:2], steps[0].truth)
    precise, identity = pursuit.errors._replace(by_pose=1e-4 * np.eye(6)), pursuit.identity
    identity.agreed = True
    assert edges_suffice(fit, precise, identity) and not edges_suffice(fit, pursuit.errors, identity)
    identity.stands = True  # over the deck, with no landmark in view
    assert not edges_suffice(fit, precise, identity)


def test_a_view_is_kept_for_the_camera_to_come_back_to(ship, steps):
    views, camera, pose = ViewCache(ship), steps[0].frame.camera, steps[0].truth
    rocked = Pose(exp_rotation(np.array([0.05, 0.0, 0.0])) @ pose.rotation, pose.translation)
    first = views.get(camera, pose)
    assert views.get(camera, rocked) is not first and views.get(camera, pose) is first
