import numpy as np
import pytest
from error_rates import assert_at_most
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from lbc_pose.estimation.filter import PoseFilter
from lbc_pose.estimation.filter import pose_filter as design
from lbc_pose.estimation.results import Track
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.measurements import GRAVITY, NS_PER_S, ImuSample

SIGMAS = np.array([0.01, 0.01, 0.3, 2e-4, 2e-4, 5e-4])
RATE, SAMPLES_A_FRAME = 100, 4


def refuted(rng, frames, gain=lambda time: 1.0):
    """At each frame of a swaying approach. The gyro has the noise and the bias that are assumed."""
    times = np.arange(frames * SAMPLES_A_FRAME) / RATE
    spins, phases = rng.uniform(1, 12, (6, 3)), rng.uniform(0, 2 * np.pi, (6, 3))
    before, now, after = (
        Rotation.from_rotvec((0.03 / spins * np.sin(spins * at[:, None, None] + phases)).sum(axis=1))
        for at in (times - 1e-4, times, times + 1e-4)
    )
    rates = rng.normal((before.inv() * after).as_rotvec() / 2e-4, design.motion.GYRO_SIGMA)
    pose_filter, bias, verdicts = PoseFilter(), rng.normal(0, design.GYRO_BIAS_SIGMA, 3), []
    for index, (time, rate, attitude) in enumerate(zip(times, rates, now.as_matrix(), strict=True)):
        stamp_ns = round(time * NS_PER_S)
        pose_filter.add_imu(ImuSample(stamp_ns, gain(time) * rate + bias, GRAVITY * attitude[2], attitude))
        if index % SAMPLES_A_FRAME == 0:
            truth = Pose(attitude @ BODY_FROM_OPTICAL, np.array([20 * time - 600, 0, 40])).inverse()
            pose = truth.stepped(rng.normal(0, 0.6 * SIGMAS))
            estimate = pose_filter.update(Track(stamp_ns, True, "", pose, np.diag(SIGMAS**2)))
            assert estimate.valid and estimate.imu_fault in ("", design.IMU_DISAGREES)
            verdicts.append(bool(estimate.imu_fault))
    return verdicts


def test_a_sound_imu_is_refuted_as_rarely_as_designed():
    assert chi2.isf(1e-3, 3) == pytest.approx(design.IMU_SEPARATION, abs=0.05)
    rng = np.random.default_rng(8000)
    assert_at_most(np.concatenate([refuted(rng, 200) for _ in range(10)]), 1e-3)


def test_a_gyro_that_turns_the_wrong_way_is_refuted_within_half_a_second():
    rng = np.random.default_rng(8000)
    for _ in range(3):
        verdicts = refuted(rng, 75, gain=lambda time: 1.0 if time < 2 else -1.0)
        assert not any(verdicts[:51]) and any(verdicts[51:63]) and verdicts[-1]
