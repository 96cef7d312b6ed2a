from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from error_rates import assert_about, assert_at_most
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.integrity import mounting
from lbc_pose.estimation.results import Track
from lbc_pose.estimation.sensors.inertial import Inertial
from lbc_pose.estimation.tally import UNMET, USED
from lbc_pose.evaluation.benchmark.faults import imu as imu_faults
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL
from lbc_pose.measurements import GRAVITY, NS_PER_S, ImuSample
from lbc_pose.nodes.parameters.shared_settings import Mounting
from lbc_pose.perception.detector import quarter_turns
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.equipment import Vibration
from lbc_pose.simulation.scenario import Scenario

SIGMAS = np.array([0.02, 0.02, 0.8, 5e-4, 5e-4, 1e-3])


@pytest.fixture(scope="module")
def flight(ship):
    approach = Approach(ship, Scenario(seed=5, imu_rate=100.0, frame_rate=20.0, duration=13.0))
    return approach, list(approach.imu_samples())


def flown(flight, rpy=(0, 0, 0), edit=imu_faults.EDITS["IMU sound"]):
    (approach, samples), rng, faults = flight, np.random.default_rng(0), []
    pose_filter = PoseFilter(FilterSettings(body_from_camera=Mounting(camera_rpy_deg=rpy).mounting))
    for index, sample in enumerate(samples):
        if given := edit(samples, index):
            pose_filter.add_imu(given)
        if index % 5 == 0:
            pose = approach.truth(sample.stamp_ns).stepped(rng.normal(0, 0.6 * SIGMAS))
            estimate = pose_filter.update(Track(sample.stamp_ns, True, "", pose, np.diag(SIGMAS**2)))
            assert estimate.valid
            faults.append(estimate.mounting_fault)
    return faults, pose_filter.imu_tally


def gyro_only(samples, index):
    return replace(samples[index], world_from_body=None)


@pytest.mark.parametrize("name", imu_faults.EDITS)
def test_no_fault_of_the_imu_refutes_a_true_mounting(flight, name):
    assert not any(flown(flight, (0.5, -1, 1), imu_faults.EDITS[name])[0])


@pytest.mark.parametrize(
    ("rpy", "edit", "words", "within_frames"),
    [
        ((0, 45, 0), "IMU sound", "against gravity", 0),
        ((0, -15, 0), "IMU sound", "against gravity", 100),
        ((45, 0, 0), "IMU sound", "against gravity", 0),
        ((0, 45, 0), "No IMU", "against the aircraft", 0),
        ((180, 0, 0), "No IMU", "against the aircraft", 0),
        ((0, 0, 45), "IMU sound", "other axes", 240),
        ((0, 0, 180), None, "other axes", 120),
    ],
)
def test_a_wrong_mounting_is_refuted(flight, rpy, edit, words, within_frames):
    faults, _ = flown(flight, rpy, imu_faults.EDITS.get(edit, gyro_only))
    assert all(words in fault for fault in faults[within_frames:])


def hovered(seed, vibration, attitude, yaw=0.0):
    """The fault at each frame of a calm hover. `vibration` is in radians, and circles."""
    rng, times = np.random.default_rng(seed), np.arange(1000) / 100
    spins, phases = rng.uniform(1, 12, (6, 3)), rng.uniform(0, 2 * np.pi, (6, 3))
    shaking = Vibration(rng.uniform(15, 35), vibration * np.array([1, 1j, 0]))

    def sway(times):
        return (0.012 / spins * np.sin(spins * times[:, None, None] + phases)).sum(axis=1)

    rates = (sway(times + 1e-4) - sway(times - 1e-4)) / 2e-4 + rng.normal(0, 0.002, (len(times), 3))
    rates += [BODY_FROM_OPTICAL @ shaking.rate_sensed(time, 100.0) for time in times]
    # An autopilot's attitude is carried on from its last message at the gyro's rate.
    attitudes = Rotation.from_rotvec(sway(times - 0.01) + 0.01 * rates).as_matrix()
    stated = Rotation.from_euler("z", yaw, degrees=True).as_matrix() @ BODY_FROM_OPTICAL
    check = mounting.MountingCheck(stated, imu := Inertial(stated))
    for time, rate, world_from_body in zip(times, rates, attitudes, strict=True):
        force = np.array([0, 0, GRAVITY])
        imu.add(ImuSample(round(time * NS_PER_S), rate, force, world_from_body if attitude else None))
    times = np.arange(0.1, 9.9, 1 / 15)
    turns = sway(times) @ BODY_FROM_OPTICAL + shaking.turn(times) + rng.normal(0, 3e-4, (len(times), 3))
    for time, turn in zip(times, Rotation.from_rotvec(turns).as_matrix(), strict=True):
        check.add(round(time * NS_PER_S), (BODY_FROM_OPTICAL @ turn).T)
        yield check.fault


@pytest.mark.parametrize("attitude", [False, True])
def test_vibration_that_the_imu_feels_late_neither_refutes_a_true_mounting_nor_hides_a_wrong_one(attitude):
    assert not any(fault for seed in range(8000, 8006) for fault in hovered(seed, 5 / 330, attitude))
    assert all(list(hovered(seed, 1 / 330, attitude, yaw=90))[-1] for seed in range(8000, 8002))


def test_chance_seldom_passes_for_a_turn(monkeypatch):
    assert chi2.isf(1e-5, 3) == pytest.approx(mounting.TURN_CHI_SQUARE, abs=0.05)
    monkeypatch.setattr(mounting, "TURN_CHI_SQUARE", chi2.isf(0.1, 3))
    monkeypatch.setattr(mounting, "LEAST_TURN", 0.0)
    rng, stamps, refuted = (
        np.random.default_rng(8000),
        range(0, 30 * mounting.EVERY_NS, mounting.EVERY_NS),
        [],
    )
    for _ in range(80):
        turns = rng.normal(0, 0.003, (len(stamps), 3))
        seen = Rotation.from_rotvec(-turns + rng.normal(0, 0.003, turns.shape)).as_matrix()
        attitudes = dict(zip(stamps, Rotation.from_rotvec(turns).as_matrix(), strict=True))
        imu = SimpleNamespace(attitude=attitudes.get, is_fitted=True, between=lambda *_: "no gyro")
        check = mounting.MountingCheck(np.eye(3), imu)
        for stamp_ns, camera_from_ship in zip(stamps, seen, strict=True):
            check.add(stamp_ns, camera_from_ship)
        refuted.append(bool(check.fault))
    assert_at_most(refuted, 0.1)


@pytest.mark.parametrize("by_gravity", [True, False])
def test_a_sound_deck_slopes_too_far_as_rarely_as_designed(monkeypatch, by_gravity):
    assert chi2.isf(1e-5, 2) == pytest.approx(mounting.TILT_CHI_SQUARE, abs=0.05)
    monkeypatch.setattr(mounting, "TILT_CHI_SQUARE", chi2.isf(0.05, 2))
    rng, causes = np.random.default_rng(8000), [mounting.TRIM, mounting.ROCKING]
    tilts = sum(rng.normal(0, sigmas, (2000, 2)) for sigmas in causes + [mounting.FLYING] * (not by_gravity))
    imu = SimpleNamespace(attitude=lambda _: np.eye(3) if by_gravity else None, is_fitted=False)
    refuted = []
    for deck in Rotation.from_euler("yx", tilts).as_matrix():
        check = mounting.MountingCheck(np.eye(3), imu)
        check.add(0, deck)
        refuted.append(bool(check.fault))
    assert_about(refuted, 0.05)


def test_every_imu_sample_is_counted_with_its_cause(flight):
    total = len(flight[1])
    assert flown(flight)[1].counts()[USED] > 0.97 * total
    counts = flown(flight, edit=imu_faults.EDITS["IMU in g"])[1].counts()
    assert sum(counts.values()) == total and counts[USED] == 0 and "m/s²" in max(counts, key=counts.get)

    def a_day_late(samples, index):
        return replace(samples[index], stamp_ns=samples[index].stamp_ns + 86400 * NS_PER_S)

    assert flown(flight, edit=a_day_late)[1].counts() == {USED: 0, UNMET: total}


@pytest.mark.parametrize(
    ("rpy", "all_round", "turns"),
    [
        ((0, 10, 0), True, [0]),
        ((180, 0, 0), False, [2]),
        ((0, 20, 180), False, [0]),
        ((0, 90, 0), False, [0]),
        ((0, 60, 0), True, [0, 1, 3, 2]),
    ],
)
def test_only_a_steep_camera_tries_more_than_its_mounting_says(rpy, all_round, turns):
    assert quarter_turns(Mounting(camera_rpy_deg=rpy).mounting.rotation, all_round) == turns
