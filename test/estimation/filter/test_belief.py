from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from error_rates import assert_at_most
from scipy.stats import chi2

from lbc_pose.estimation.filter import FilterSettings, motion
from lbc_pose.estimation.filter.belief import POSE_GATE, correct, first_belief, predicted
from lbc_pose.estimation.results import Track
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S

SETTINGS, SECONDS = FilterSettings(), 0.04
SIGMAS = np.array([0.01, 0.01, 0.3, 5e-4, 5e-4, 1e-3])


def foreseen(rng, frames):
    """Each prediction and its track, in a flight with just the accelerations and errors that are assumed."""
    place, velocity, belief = np.array([-600.0, 10.0, 40.0]), np.array([20.0, 0.0, -1.0]), None
    bias, memory = rng.normal(size=6), np.exp(-SECONDS / motion.BIAS_SECONDS)
    for index in range(frames):
        velocity = velocity + rng.normal(0, SETTINGS.acceleration_sigma * SECONDS**0.5, 3)
        place, bias = place + SECONDS * velocity, rng.normal(memory * bias, np.sqrt(1 - memory**2))
        error = SIGMAS * rng.normal(np.sqrt(motion.BIAS_SHARE) * bias, np.sqrt(1 - motion.BIAS_SHARE))
        pose = Pose.looking_at(place, np.zeros(3)).stepped(error)
        track = Track(round(index * SECONDS * NS_PER_S), True, "", pose, np.diag(SIGMAS**2))
        if belief:
            belief = predicted(
                belief, track.stamp_ns, SETTINGS.acceleration_sigma, SETTINGS.deck_jerk_sigma, None
            )
            yield deepcopy(belief), track
        belief = belief or first_belief(track)
        assert correct(belief, track, SECONDS * bool(index)) is not None


def refuses(belief, track, step):
    moved = Pose(track.pose.rotation, track.pose.translation - track.pose.rotation @ step)
    return correct(belief, replace(track, pose=moved), SECONDS) is None


def test_a_sound_flight_nears_the_gate_no_more_often_than_a_chi_square():
    """Stretching each innovation brings the gate down to a quantile that can be counted."""
    assert chi2.isf(1e-6, 3) == pytest.approx(POSE_GATE, abs=0.05)
    rng, stretch, refusals = np.random.default_rng(8000), np.sqrt(POSE_GATE / chi2.isf(0.1, 3)), []
    for belief, track in (pair for _ in range(5) for pair in foreseen(rng, 300)):
        innovation, pose = np.zeros(6), (track.pose.rotation, track.pose.translation)
        outputs = innovation, np.zeros((6, motion.SIZE)), np.zeros((6, 6))
        scattered = belief.shake[-1] * track.covariance
        motion.observe_pose(
            belief.rotation, belief.vector, belief.usual_spread.copy(), pose, scattered, *outputs
        )
        refusals.append(refuses(belief, track, (stretch - 1) * innovation[motion.VIEWPOINT :]))
    assert_at_most(refusals, 0.1)
    assert np.mean(refusals) > 0.01


@pytest.mark.parametrize("axis", range(3))
def test_a_jump_of_one_per_cent_of_the_range_is_refused(axis):
    pairs = list(foreseen(np.random.default_rng(8000), 120))[20:]
    assert all(refuses(belief, track, 6.0 * np.eye(3)[axis]) for belief, track in pairs)
