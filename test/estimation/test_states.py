from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.estimation.filter import PoseFilter
from lbc_pose.estimation.results import LastingError, Track
from lbc_pose.estimation.states import Cause, Objection, State, next_state
from lbc_pose.geometry.pose import Pose


@pytest.mark.parametrize(
    ("state", "followed", "predictable", "expected"),
    [
        (State.SEARCHING, False, False, State.SEARCHING),
        (State.SEARCHING, True, False, State.CONFIRMING),
        (State.TRACKING, True, True, State.CONFIRMING),
        (State.TRACKING, False, True, State.COASTING),
        (State.COASTING, False, False, State.LOST),
    ],
)
def test_states(state, followed, predictable, expected):
    assert next_state(state, Objection(Cause.NO_SHIP, "none"), followed, predictable) is expected
    assert next_state(state, None, True, predictable) is State.TRACKING


POSE, PERIOD_NS = Pose.looking_at(np.array([-500.0, 10.0, 35.0]), np.zeros(3)), 100_000_000
SOUND = Track(0, True, "", POSE, np.diag(np.repeat([0.05, 2e-4], 3) ** 2))
UNCONFIRMED = replace(SOUND, trusted=False, reason="not yet", cause=Cause.IDENTITY)
UNSEEN = Track(0, False, "no ship is seen", cause=Cause.NO_SHIP)
GLIMPSED = Track(0, False, "a blade", cause=Cause.OBSCURED, glimpsed=True)
JUMPED = replace(SOUND, pose=Pose(POSE.rotation, 1.1 * POSE.translation))
VAGUE = replace(SOUND, lasting=LastingError(np.diag([0, 0, 10.0, 0, 0, 0]) ** 2, np.zeros((0, 4, 6))))
SILENCE = None
WAYS_TO = {
    State.SEARCHING: [UNSEEN],
    State.CONFIRMING: [UNCONFIRMED],
    State.TRACKING: [SOUND] * 20,
    State.COASTING: [SOUND] * 20 + [UNSEEN],
    State.LOST: [SOUND] * 20 + [UNSEEN] * 6,
}


def after(tracks):
    pose_filter = PoseFilter()
    for index, track in enumerate(tracks):
        stamp_ns = index * PERIOD_NS
        estimate = (
            pose_filter.update(replace(track, stamp_ns=stamp_ns)) if track else pose_filter.predict(stamp_ns)
        )
    return estimate


@pytest.mark.parametrize(
    ("state", "tracks", "expected", "cause"),
    [
        (State.SEARCHING, [UNSEEN] * 30, State.SEARCHING, Cause.NO_SHIP),
        (State.SEARCHING, [SILENCE] * 4, State.SEARCHING, Cause.SILENT),
        (State.SEARCHING, [UNCONFIRMED], State.CONFIRMING, Cause.IDENTITY),
        (State.CONFIRMING, [SILENCE], State.CONFIRMING, Cause.IDENTITY),
        (State.SEARCHING, [VAGUE], State.CONFIRMING, Cause.PROTECTION),
        (State.SEARCHING, [SOUND], State.TRACKING, Cause.NONE),
        (State.CONFIRMING, [UNSEEN], State.SEARCHING, Cause.NO_SHIP),
        (State.CONFIRMING, [SILENCE] * 4, State.SEARCHING, Cause.SILENT),
        (State.CONFIRMING, [UNCONFIRMED] * 30, State.CONFIRMING, Cause.IDENTITY),
        (State.CONFIRMING, [SOUND], State.TRACKING, Cause.NONE),
        (State.TRACKING, [SILENCE], State.TRACKING, Cause.NONE),
        (State.TRACKING, [GLIMPSED], State.TRACKING, Cause.NONE),
        (State.TRACKING, [UNCONFIRMED], State.CONFIRMING, Cause.IDENTITY),
        (State.TRACKING, [JUMPED], State.CONFIRMING, Cause.JUMP),
        (State.TRACKING, [JUMPED, SOUND], State.TRACKING, Cause.NONE),
        (State.TRACKING, [VAGUE], State.CONFIRMING, Cause.PROTECTION),
        (State.TRACKING, [UNSEEN], State.COASTING, Cause.NO_SHIP),
        (State.TRACKING, [GLIMPSED] * 2, State.COASTING, Cause.OBSCURED),
        (State.TRACKING, [SILENCE] * 4, State.COASTING, Cause.SILENT),
        (State.TRACKING, [SILENCE] * 6, State.LOST, Cause.SILENT),
        (State.TRACKING, [UNCONFIRMED, UNSEEN], State.COASTING, Cause.NO_SHIP),
        (State.TRACKING, [UNCONFIRMED] * 6 + [UNSEEN], State.LOST, Cause.NO_SHIP),
        (State.COASTING, [SOUND], State.TRACKING, Cause.NONE),
        (State.COASTING, [UNCONFIRMED], State.CONFIRMING, Cause.IDENTITY),
        (State.COASTING, [GLIMPSED], State.COASTING, Cause.OBSCURED),
        (State.COASTING, [UNSEEN] * 4, State.COASTING, Cause.NO_SHIP),
        (State.COASTING, [UNSEEN] * 5, State.LOST, Cause.NO_SHIP),
        (State.LOST, [UNSEEN] * 30, State.LOST, Cause.NO_SHIP),
        (State.LOST, [UNCONFIRMED], State.CONFIRMING, Cause.IDENTITY),
        (State.LOST, [UNCONFIRMED, UNSEEN], State.LOST, Cause.NO_SHIP),
        (State.LOST, [SOUND], State.TRACKING, Cause.NONE),
        (State.LOST, [UNSEEN] * 30 + [JUMPED], State.TRACKING, Cause.NONE),
    ],
)
def test_the_filter_changes_state_for_its_cause(state, tracks, expected, cause):
    assert after(WAYS_TO[state]).state is state
    estimate = after(WAYS_TO[state] + tracks)
    assert (estimate.state, estimate.cause) == (expected, cause)
    assert estimate.valid is (expected is State.TRACKING) is (not estimate.reason)
    if expected is not State.CONFIRMING:
        assert (estimate.pose is None) is (expected in (State.SEARCHING, State.LOST))


@pytest.mark.parametrize("cause", [cause for cause in Cause if cause])
def test_each_of_the_tracker_s_causes_reaches_the_user_through_a_loss(cause):
    refusal = Track(0, False, "in words", cause=cause)
    for frames, state in ((1, State.COASTING), (6, State.LOST)):
        estimate = after(WAYS_TO[State.TRACKING] + [refusal] * frames)
        assert (estimate.state, estimate.cause, estimate.reason) == (state, cause, "in words")
