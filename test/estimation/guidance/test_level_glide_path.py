import numpy as np
import pytest

from lbc_pose.estimation.guidance.glide_path import NO_ATTITUDE, GuidanceSettings, LandingGuidance
from lbc_pose.estimation.guidance.levelling import levelled
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.geometry.rotation import euler_of, exp_rotation, rotation_from_euler
from lbc_pose.measurements import ImuSample

LEVEL_FROM_BODY, WORLD_FROM_LEVEL = rotation_from_euler(0.1, -0.05, 0.02), rotation_from_euler(0, 0, 2.0)
LEVEL_FROM_SHIP = rotation_from_euler(*np.radians([3, 1, 0]))
RATES, IMU_AGE_S = np.array([0.0, 0.2, 0.0]), 0.02


def on_the_level_path(distance, level=True, imu=True):
    place = distance * np.array([-1, 0, np.tan(np.radians(4))])
    pose = (Pose(LEVEL_FROM_BODY, place) @ FORWARD_CAMERA).inverse() @ Pose(LEVEL_FROM_SHIP, np.zeros(3))
    moving = {"velocity": np.array([50, 0, -3.5]) @ LEVEL_FROM_SHIP, "velocity_covariance": 0.01 * np.eye(3)}
    covariance = np.diag([1e-4] * 3 + [1e-6] * 3)
    guidance = LandingGuidance(GuidanceSettings(level_glide_path=level))
    if imu:
        attitude = WORLD_FROM_LEVEL @ LEVEL_FROM_BODY @ exp_rotation(-IMU_AGE_S * RATES)
        guidance.add_imu(ImuSample(0, RATES, np.zeros(3), attitude))
    return guidance.compute(Estimate(round(IMU_AGE_S * 1e9), State.TRACKING, "", pose, covariance, **moving))


def test_the_level_path_does_not_swing_with_the_deck():
    assert abs(on_the_level_path(2000, level=False).values["glide_deviation"]) == pytest.approx(35, abs=1)
    values = on_the_level_path(2000).values
    expected = {"distance_to_go": 2000, "glide_deviation": 0, "centreline_deviation": 0, "closing_speed": 50}
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert values["glide_deviation_sigma"] == pytest.approx(2000 * np.radians(0.1), rel=0.02)


@pytest.mark.parametrize(("distance", "wave_off"), [(2000, False), (200, True)])
def test_without_an_attitude_the_level_path_is_unknown(distance, wave_off):
    guidance = on_the_level_path(distance, imu=False)
    assert (guidance.valid, guidance.reason, guidance.wave_off) == (True, NO_ATTITUDE, wave_off)
    assert np.isnan(guidance.values["glide_deviation"]) and not guidance.vertical_reason


def test_the_jacobian_matches_finite_differences():
    pose = Pose(rotation_from_euler(0.2, -0.3, 0.4), np.array([-200.0, 30.0, 20.0]))
    attitude = WORLD_FROM_LEVEL @ LEVEL_FROM_BODY
    world_from_level = rotation_from_euler(0, 0, euler_of(attitude @ pose.rotation.T)[2])

    def place(step):
        moved, tilt = pose.stepped(step[:6]), exp_rotation(world_from_level[:, :2] @ step[6:])
        return levelled(moved, tilt @ attitude)[0] @ moved.translation

    differences = np.transpose([(place(step) - place(-step)) / 2e-6 for step in 1e-6 * np.eye(8)])
    np.testing.assert_allclose(levelled(pose, attitude)[1], differences, atol=1e-5)
