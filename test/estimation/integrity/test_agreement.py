from dataclasses import replace

import numpy as np
import pytest
from error_rates import assert_about, assert_at_most
from scipy.stats import chi2

from lbc_pose.estimation.integrity.agreement import RARE, USUAL, agree
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.results import LastingError, Track
from lbc_pose.estimation.sensors import rig
from lbc_pose.estimation.states import Cause
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.simulation.rotorcraft.scenario import mounted

POSE = Pose.looking_at(np.array([-3.0, 0.5, 4.0]), np.zeros(3))
FIRST, DOWN, MOUNTING_SIGMA = mounted(0.2, 30.0), mounted(0.0, 90.0), np.radians(0.5)
CHANGING, LASTING = np.repeat([0.003, 0.0005], 3), np.repeat([0.02, 0.003], 3)


def test_poses_of_one_ship_disagree_as_rarely_as_designed():
    assert chi2.isf([1e-3, 1e-6], 6) == pytest.approx([USUAL, RARE], abs=0.05)
    rng = np.random.default_rng(8000)
    root = LASTING[:, None] * rng.normal(size=(6, 6))
    others = [POSE.stepped(root @ step) for step in rng.normal(size=(3000, 6))]
    assert_about([not agree(POSE, other, root @ root.T, chi2.isf(0.05, 6)) for other in others], 0.05)


def disputed(rng, fault=0.0):
    """Each camera has drawn its own mounting and lasting error. `fault` moves the second's, in metres."""
    cameras, tracks = rig.Rig({"": FIRST, "down": DOWN}, MOUNTING_SIGMA, AlertLimits()), {}
    lasting = LastingError(np.diag(LASTING**2), np.zeros((0, 4, 6)))
    for source, stated in (("", FIRST), ("down", DOWN)):
        true = Pose(exp_rotation(rng.normal(0, MOUNTING_SIGMA, 3)) @ stated.rotation, stated.translation)
        error = rng.normal([fault * bool(source), 0, 0, 0, 0, 0], LASTING)
        pose = (true.inverse() @ FIRST @ POSE).stepped(error)
        tracks[source] = Track(0, True, "", pose, np.diag(CHANGING**2), lasting, source=source)
    for index, source in enumerate(("", "down", "")):
        pose = tracks[source].pose.stepped(rng.normal(0, CHANGING))
        taken = cameras.take(replace(tracks[source], stamp_ns=index * 25_000_000, pose=pose))
    return taken.cause is Cause.CAMERAS


def test_two_sound_cameras_dispute_no_more_often_than_their_limit_says(monkeypatch):
    monkeypatch.setattr(rig, "RARE", chi2.isf(0.1, 6))
    rng = np.random.default_rng(8000)
    disputes = [disputed(rng) for _ in range(500)]
    assert_at_most(disputes, 0.1)
    assert np.mean(disputes) > 0.03


def test_a_camera_that_is_wrong_by_less_than_the_alert_limit_is_disputed_within_two_frames():
    rng = np.random.default_rng(8000)
    assert all(disputed(rng, fault=0.4) for _ in range(50))
