from dataclasses import replace

import numpy as np
import pytest
from estimates import estimate_at

from lbc_pose.estimation.filter import PoseFilter
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings, LandingGuidance
from lbc_pose.estimation.results import Estimate, LastingError, Track
from lbc_pose.estimation.states import Cause, State
from lbc_pose.evaluation.benchmark.faults import imu as imu_faults
from lbc_pose.evaluation.metrics import nees, pose_error
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import NS_PER_S, ImuSample
from lbc_pose.simulation.approach import START_NS, Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT

SIGMAS = np.array([0.01, 0.01, 0.8, 2e-4, 2e-4, 5e-4])
PERIOD_NS = 40_000_000


@pytest.fixture(scope="module")
def flown(ship):
    """Tracks and the truth."""
    approach, rng, pairs = Approach(ship, Scenario(seed=3, world=EXACT)), np.random.default_rng(0), []
    for index in range(100):
        stamp = START_NS + index * PERIOD_NS
        truth = approach.truth(stamp)
        pairs.append(
            (
                Track(stamp, True, "", truth.stepped(rng.normal(0, 0.6 * SIGMAS)), np.diag(SIGMAS**2)),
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


def test_a_prediction_stands_in_for_one_partly_hidden_frame_and_no_more(flown):
    hidden = [Track(track.stamp_ns, False, "hidden", cause=Cause.OBSCURED) for track, _ in flown[30:32]]
    before = [track for track, _ in flown[:30]]
    first, second = fed([*before, *(replace(track, glimpsed=True) for track in hidden)])[1][-2:]
    assert first.valid and max(nees(first.pose, first.covariance, flown[30][1])) < 16 and not second.valid
    assert not fed([*before, hidden[0]])[1][-1].valid


def test_order_of_arrival_does_not_matter(flown):
    tracks = [track for track, _ in flown[:30]]
    shuffled = [*tracks[:10], *tracks[11:15], tracks[10], *tracks[15:]]
    np.testing.assert_allclose(fed(shuffled)[1][-1].pose.minus(fed(tracks)[1][-1].pose), 0, atol=1e-9)


def test_a_gyro_is_used_without_an_accelerometer(ship, flown):
    pose_filter = PoseFilter()
    for sample in Approach(ship, Scenario(seed=3, world=EXACT, imu_rate=200.0, max_frames=62)).imu_samples():
        pose_filter.add_imu(replace(sample, specific_force=np.full(3, np.nan)))
    assert not any(pose_filter.update(track).imu_fault for track, _ in flown[:60])
    unaided, (later, truth) = fed(track for track, _ in flown[:60])[0], flown[60]
    with_gyro, without = (each.predict(later.stamp_ns) for each in (pose_filter, unaided))
    assert np.linalg.norm(with_gyro.pose.minus(truth)[:2]) < 0.6 * np.linalg.norm(
        without.pose.minus(truth)[:2]
    )


@pytest.mark.parametrize(("rate", "valid"), [(0.0, True), (1.0, False)])
def test_a_prediction_is_not_valid_through_a_sudden_turn_that_only_the_gyro_has_seen(
    ship, flown, rate, valid
):
    pose_filter, last_ns = PoseFilter(), flown[59][0].stamp_ns
    for sample in Approach(ship, Scenario(seed=3, world=EXACT, imu_rate=200.0, max_frames=62)).imu_samples():
        turning = np.array([0.0, rate * (sample.stamp_ns > last_ns), 0.0])
        pose_filter.add_imu(replace(sample, angular_velocity=sample.angular_velocity + turning))
    assert [pose_filter.update(track) for track, _ in flown[:60]][-1].valid
    assert pose_filter.predict(flown[60][0].stamp_ns).valid == valid


@pytest.mark.parametrize("absent", [("angular_velocity",), ("angular_velocity", "specific_force")])
def test_an_imu_without_a_gyro_is_named_and_still_gives_the_deck_s_attitude(ship, flown, absent):
    pose_filter, landing, tracks = PoseFilter(), LandingGuidance(), [track for track, _ in flown[:20]]
    for sample in Approach(ship, Scenario(seed=3, world=EXACT, imu_rate=200.0, max_frames=20)).imu_samples():
        for consumer in (pose_filter, landing):
            consumer.add_imu(replace(sample, **dict.fromkeys(absent, np.full(3, np.nan))))
    *_, last = map(pose_filter.update, tracks)
    assert last.imu_fault == "the IMU gives no angular velocity"
    np.testing.assert_allclose(last.pose.minus(fed(tracks)[1][-1].pose), 0, atol=1e-12)
    assert abs(landing.compute(last).values["deck_pitch"]) < np.radians(3)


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


def test_averaging_does_not_shrink_an_error_that_repeats(flown):
    lasting = LastingError(np.diag([1.0, 1.0, 36.0, 1e-6, 1e-6, 1e-6]), np.zeros((0, 4, 6)))
    last = fed(replace(track, lasting=lasting) for track, _ in flown)[1][-1]
    assert 6.0 < last.covariance[2, 2] ** 0.5 < 6.1
    assert last.protection.translation == pytest.approx(3.29 * 6.2, rel=0.03)
    assert last.velocity_covariance[0, 0] ** 0.5 > 55 * 6.0 / last.pose.distance


def test_a_pose_is_invalid_once_its_protection_level_passes_the_limit(flown):
    lasting = LastingError(np.diag([0, 0, 15.0, 0, 0, 0]) ** 2, np.zeros((0, 4, 6)))
    last = fed(replace(track, lasting=lasting) for track, _ in flown[:5])[1][-1]
    assert (last.state, last.cause) == (State.CONFIRMING, Cause.PROTECTION)


@pytest.fixture(scope="module")
def foreseen(ship, flown):
    """With an IMU that has a fault: the errors of predictions 40 ms ahead, in sigmas, and the last one."""
    samples = list(
        Approach(ship, Scenario(seed=3, world=EXACT, imu_rate=200.0, max_frames=130)).imu_samples()
    )[:800]

    def predict(name):
        pose_filter, errors, sigmas = PoseFilter(), [], []
        for index, (track, truth) in enumerate(flown):
            for i in range(max(8 * index - 7, 0), 8 * index + 1):
                if sample := imu_faults.EDITS[name](samples, i):
                    pose_filter.add_imu(sample)
            ahead = pose_filter.predict(track.stamp_ns)
            if index > 10:
                assert ahead.valid
                errors.append(ahead.pose.minus(truth))
                sigmas.append(np.sqrt(ahead.covariance.diagonal()))
            pose_filter.update(track)
        return np.sqrt(np.mean(np.square(errors)[:, :2])), np.abs(errors) / sigmas, ahead

    return predict


def test_a_sound_imu_sharpens_predictions(foreseen):
    error, in_sigmas, last = foreseen("IMU sound")
    assert error < 0.6 * foreseen("No IMU")[0]
    assert (in_sigmas < 3).mean() > 0.97 and not last.imu_fault


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("IMU in degrees a second", "units"),
        ("IMU in g", "m/s²"),
        ("IMU's gyro in other axes", "axes"),
        ("IMU with w first", "w comes last"),
        ("IMU freezes", "frozen"),
        ("IMU at 10 Hz", "slow"),
        ("IMU with gaps", ""),
        ("IMU 45 ms late", ""),
    ],
)
def test_no_imu_fault_is_worse_than_no_imu(foreseen, name, named):
    error, in_sigmas, last = foreseen(name)
    assert error < 1.05 * foreseen("No IMU")[0]
    assert (in_sigmas < 3).mean() > 0.97 and named in last.imu_fault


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
