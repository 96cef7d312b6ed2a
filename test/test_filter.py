from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.estimation.filter import PoseFilter
from lbc_pose.estimation.guidance import GuidanceSettings, LandingGuidance
from lbc_pose.estimation.results import Estimate, RangeFix, State, Track
from lbc_pose.evaluation.metrics import nees, pose_error
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import NS_PER_S, ImuSample
from lbc_pose.simulation.approach import START_NS, Approach
from lbc_pose.simulation.scenario import Scenario

SIGMAS = np.array([0.01, 0.01, 0.8, 2e-4, 2e-4, 5e-4])
PERIOD_NS = 40_000_000


@pytest.fixture(scope="module")
def flown(ship):
    """Tracks with a laser fix in every third, and the truth."""
    approach, rng, pairs = Approach(ship, Scenario(seed=3)), np.random.default_rng(0), []
    for index in range(100):
        stamp = START_NS + index * PERIOD_NS
        truth = approach.truth(stamp)
        fix = None if index % 3 else RangeFix(stamp, rng.normal(truth.distance, 0.5), 0.5)
        pairs.append(
            (
                Track(stamp, True, "", truth.stepped(rng.normal(0, 0.6 * SIGMAS)), np.diag(SIGMAS**2), fix),
                truth,
            )
        )
    return pairs


def fed(tracks):
    pose_filter = PoseFilter()
    return pose_filter, [pose_filter.update(track) for track in tracks]


def test_filtering_beats_single_frames_within_its_covariance(flown):
    _, estimates = fed(track for track, _ in flown)
    pairs = list(zip(estimates, flown, strict=True))[20:]
    assert all(estimate.valid for estimate in estimates)
    filtered = np.mean([pose_error(estimate.pose, truth).translation_m for estimate, (_, truth) in pairs])
    assert filtered < 0.7 * np.mean([pose_error(track.pose, truth).translation_m for track, truth in flown])
    assert np.mean([nees(estimate.pose, estimate.covariance, truth) for estimate, (_, truth) in pairs]) < 4.5


def test_order_of_arrival_does_not_matter(flown):
    tracks = [track for track, _ in flown[:30]]
    shuffled = [*tracks[:10], *tracks[11:15], tracks[10], *tracks[15:]]
    np.testing.assert_allclose(fed(shuffled)[1][-1].pose.minus(fed(tracks)[1][-1].pose), 0, atol=1e-9)


def test_a_looping_bag_starts_afresh(flown):
    _, estimates = fed([track for track, _ in flown[:30]] * 2)
    np.testing.assert_allclose(estimates[-1].pose.minus(estimates[29].pose), 0, atol=1e-12)


def test_a_leap_is_not_valid(flown):
    pose_filter, _ = fed(track for track, _ in flown[:30])
    track = flown[30][0]
    assert (
        "jumped"
        in pose_filter.update(replace(track, pose=track.pose.stepped(np.array([0, 0, 60.0, 0, 0, 0])))).reason
    )
    assert pose_filter.update(flown[31][0]).valid


def test_coasting_is_short_and_never_valid(flown):
    pose_filter, _ = fed(track for track, _ in flown[:30])
    estimates = [pose_filter.update(Track(track.stamp_ns, False, "hidden")) for track, _ in flown[30:50]]
    assert [estimate.state for estimate in estimates] == [State.COASTING] * 12 + [State.LOST] * 8
    assert estimates[-1].pose is None and estimates[-1].reason == "hidden"


def test_prediction_follows_the_motion_until_the_watchdog_fires(flown):
    pose_filter, _ = fed(track for track, _ in flown[:50])
    track, truth = flown[52]
    assert pose_filter.predict(track.stamp_ns).pose.distance == pytest.approx(truth.distance, abs=1.5)
    silent = pose_filter.predict(track.stamp_ns + NS_PER_S)
    assert not silent.valid and "silent" in silent.reason


def estimate_at(eye, sigma=0.1, stamp_ns=0):
    level = Pose(BODY_FROM_OPTICAL, np.array(eye, float)).inverse()
    covariance = np.diag([sigma**2] * 3 + [1e-10] * 3)
    return Estimate(
        stamp_ns,
        State.TRACKING,
        "",
        level,
        covariance,
        np.zeros(6),
        np.eye(6),
        np.array([50.0, 0, -3]),
        0.01 * np.eye(3),
    )


def test_guidance_goes_through_the_mounting():
    guidance = LandingGuidance(
        GuidanceSettings(body_from_camera=Pose(BODY_FROM_OPTICAL, np.array([5.0, 0, -1])))
    )
    guidance.add_imu(ImuSample(0, np.zeros(3), np.zeros(3), rotation_from_euler(0.02, -0.01, 1.0)))
    values = guidance.compute(estimate_at([-195, 3, 20])).values
    expected = {"distance_to_go": 200, "closing_speed": 50, "time_to_touchdown": 4, "centreline_deviation": 3}
    expected |= {"glide_deviation": 21 - 200 * np.tan(np.radians(4)), "deck_roll": 0.02, "deck_pitch": -0.01}
    assert {name: values[name] for name in expected} == pytest.approx(expected)
    assert values["centreline_deviation_sigma"] == pytest.approx(0.1, rel=0.01)


def test_wave_off_is_called_near_the_deck_only():
    guidance = LandingGuidance()
    assert not guidance.compute(estimate_at([-100, 0, 7])).wave_off
    assert guidance.compute(estimate_at([-100, 0, 7], sigma=2.0)).wave_off
    assert guidance.compute(Estimate(0, State.LOST, "hidden")).wave_off
    assert not guidance.compute(estimate_at([-1000, 0, 70], sigma=2.0)).wave_off
    assert not guidance.compute(Estimate(NS_PER_S, State.LOST, "hidden")).wave_off
    assert guidance.compute(Estimate(15 * NS_PER_S, State.LOST, "hidden")).wave_off
