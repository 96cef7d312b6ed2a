from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.results import Track
from lbc_pose.estimation.tally import UNMET, USED
from lbc_pose.evaluation.benchmark.faults import imu as imu_faults
from lbc_pose.measurements import NS_PER_S
from lbc_pose.nodes.parameters.shared_settings import Mounting
from lbc_pose.perception.detector import quarter_turns
from lbc_pose.simulation.approach import Approach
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
