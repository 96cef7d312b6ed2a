from types import SimpleNamespace

import numpy as np
import pytest
from error_rates import assert_at_most
from scipy.stats import chi2

from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.results import LastingError
from lbc_pose.estimation.sensors import ranging
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tracking.history import PoseHistory
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import approach_direction, exp_rotation
from lbc_pose.measurements import Laser, RangeReading

LASER, SETTINGS, CAMERA = Laser(), ModelSettings(), Camera.pinhole(1280, 1024, 4000.0)
CAMERA_SIGMA = 0.005  # of its range, as a share


def contradicted(ship, rng, excess, returns=40):
    """Whether it stops the pose, and whether it is named, at each return of a beam that wanders over stern
    and deck. The camera's range is `excess` short.
    """
    laser, history, verdicts = ranging.Ranging(ship, LASER, SETTINGS, 1.5), PoseHistory(), []
    laser.use(CAMERA)
    beam = np.append(np.radians(rng.normal(0, SETTINGS.laser_direction_sigma_deg, 2)), 1.0)
    eye, bias = 800 * approach_direction(np.radians(4.0), 0.0), rng.normal(0, LASER.sigma)
    pointing, phases = Pose.looking_at(eye, np.zeros(3)), rng.uniform(0, 2 * np.pi, 2)
    for index in range(returns):
        stamp_ns, wander = index * 100_000_000, 0.3 * np.sin(phases + index * np.array([0.23, 0.17]))
        truth = Pose(exp_rotation(np.radians([*wander, 0.0])), np.zeros(3)) @ pointing
        measured = ship.rays.cast(eye, (beam @ truth.rotation)[None])[0][0] + rng.normal(bias, LASER.sigma)
        history.add(stamp_ns, pose := Pose(truth.rotation, truth.translation / (1 + excess)))
        laser.add(RangeReading(stamp_ns, measured))
        course = SimpleNamespace(stamp_ns=stamp_ns, pose=pose, history=history, range_rate=0.0, miss=1e-4)
        laser.follow(course, 0.0, 1e-7, learn=True)
        said = laser.verdict(stamp_ns, CAMERA_SIGMA**2)
        verdicts.append([bool(each) and each.cause is Cause.LASER_DISAGREES for each in said])
    return np.transpose(verdicts)


def test_a_sound_laser_contradicts_the_camera_no_more_often_than_its_limit_says(ship, monkeypatch):
    assert chi2.isf(1e-4, 1) == pytest.approx(ranging.SCALE_CHI_SQUARE, abs=0.05)
    monkeypatch.setattr(ranging, "SCALE_CHI_SQUARE", chi2.isf(0.1, 1))
    rng = np.random.default_rng(8000)
    flights = [contradicted(ship, rng, excess) for excess in rng.normal(0, CAMERA_SIGMA, 100)]
    assert_at_most([stopped.any() for stopped, _ in flights], 0.1)


@pytest.mark.parametrize("excess", [-0.2, 0.2])
def test_a_ship_of_another_size_stops_the_pose(ship, excess):
    rng = np.random.default_rng(8000)
    assert all(contradicted(ship, rng, excess)[0, -1] for _ in range(8))


@pytest.mark.parametrize("excess", [-0.08, 0.08])
def test_returns_that_are_all_off_alike_stop_the_pose_even_after_the_laser_has_vouched(ship, excess):
    rng = np.random.default_rng(8000)
    stopped, named = np.transpose([contradicted(ship, rng, excess, 60)[:, -1] for _ in range(10)])
    assert named.all() and stopped.sum() >= 9


def over_the_deck(ship, seen_from_true):
    """What the laser adds to the camera's pose, after returns from around the spot, and that pose's error."""
    laser, history = ranging.Ranging(ship, LASER, SETTINGS, 1.5), PoseHistory()
    laser.use(Camera.pinhole(1280, 1024, 1600.0))
    eye = 200 * approach_direction(np.radians(4.0), 0.0)
    truth = Pose.looking_at(eye, np.zeros(3))
    pose, measured = seen_from_true @ truth, ship.rays.cast(eye, truth.rotation[2:])[0][0]
    for stamp_ns in range(0, 2_000_000_000, 100_000_000):
        history.add(stamp_ns, pose)
        laser.add(RangeReading(stamp_ns, measured + 1e-12 * stamp_ns))
        course = SimpleNamespace(stamp_ns=stamp_ns, pose=pose, history=history, range_rate=0.0, miss=1e-4)
        laser.follow(course, 0.0, 1e-7, learn=True)
    laser.add_to(lasting := LastingError(np.zeros((6, 6)), np.zeros((0, 4, 6))), pose)
    return lasting, truth.minus(pose)


@pytest.mark.parametrize("pixels", [-5, 5])
def test_returns_from_a_flat_deck_correct_the_image_s_centre(ship, pixels):
    turned = Pose(exp_rotation(np.array([pixels / 1600, 0, 0])), np.zeros(3))
    lasting, error = over_the_deck(ship, turned)
    prior = np.diag(np.square(200 * np.array([0.0024, 0.0024, 0.003, 0, 0, 0])))
    jacobian, values = lasting.laser_rows[:, :6], lasting.laser_rows[:, 6]
    spread = jacobian @ prior @ jacobian.T + np.eye(len(values))
    step = prior @ jacobian.T @ np.linalg.solve(spread, values)
    assert np.linalg.norm((error - step)[:3]) < 0.5 * np.linalg.norm(error[:3])
