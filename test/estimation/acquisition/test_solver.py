import numpy as np
import pytest

from lbc_pose.estimation.acquisition.solver import PoseSolver
from lbc_pose.estimation.sensors.laser import fix_range
from lbc_pose.evaluation.metrics import pose_error
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Laser, RangeReading
from lbc_pose.perception.detector import Landmarks

CAMERA = Camera(1280, 1024, 4000.0, 4000.0, 640.0, 512.0, "plumb_bob", (-0.3, 0.1, 0.001, 0.0))
EYE, TRANSOM = np.array([-1500.0, 60.0, 100.0]), np.array([-51.2, 0.0, -8.0])
SURE = 1e-12 * np.eye(6)


def seen(ship, pose, rng, sigma=0.5):
    pixels = rng.normal(CAMERA.project(pose.apply(ship.landmarks)), sigma)
    return np.column_stack([pixels, np.ones(len(pixels)), np.full(len(pixels), sigma)])


def true_range(ship, pose, laser):
    return ship.rays.cast(pose.inverse().apply(laser.origin), (laser.direction @ pose.rotation)[None])[0][0]


@pytest.mark.parametrize("seed", range(5))
def test_gross_outliers_are_ignored(ship, seed):
    rng, truth = np.random.default_rng(seed), Pose.looking_at(EYE, np.zeros(3), 0.3)
    points = seen(ship, truth, rng)
    points[rng.choice(len(points), 6, replace=False), :2] += rng.normal(0, 60, (6, 2))
    error = pose_error(PoseSolver(ship, None).solve(Landmarks(0, CAMERA, points)).poses[0], truth)
    assert error.rotation_deg < 0.6 and error.translation_percent < 1


def test_the_laser_corrects_depth_and_a_sea_echo_does_not(ship):
    rng, truth = np.random.default_rng(0), Pose.looking_at(EYE, TRANSOM)
    laser = Laser(origin=np.array([0.3, -0.2, 0.1]))
    errors = {}
    for extra in (0.0, 250.0, np.inf):
        solver = PoseSolver(ship, laser)
        solver.add_range(RangeReading(0, true_range(ship, truth, laser) + extra))
        poses = [solver.solve(Landmarks(0, CAMERA, seen(ship, truth, rng))).poses[0] for _ in range(20)]
        errors[extra] = np.mean([pose_error(pose, truth).translation_m for pose in poses])
    assert errors[0.0] < 0.5 < min(errors[250.0], errors[np.inf])
    assert errors[250.0] < 6


def test_coplanar_landmarks_keep_the_mirror_pose_while_it_is_possible(ship):
    truth = Pose.looking_at(np.array([-1500.0, 0.0, 1500.0]), np.zeros(3))
    points = seen(ship, truth, np.random.default_rng(1), sigma=2.0)
    points[:, 2] = (ship.landmarks[:, 2] == 0) & (np.abs(ship.landmarks[:, 0]) < 60)
    errors = sorted(
        pose_error(pose, truth).rotation_deg
        for pose in PoseSolver(ship, None).solve(Landmarks(0, CAMERA, points)).poses
    )
    assert len(errors) == 2 and errors[0] < 3 and errors[1] > 60


@pytest.mark.parametrize("points", [np.empty((0, 4)), np.ones((24, 4)), np.full((24, 4), np.nan)])
def test_degenerate_landmarks_give_no_pose(ship, points):
    assert PoseSolver(ship, None).solve(Landmarks(0, CAMERA, points)).poses == ()


def test_a_return_means_less_at_a_grazing_angle_and_little_at_an_edge(ship):
    def fix(target):
        pose = Pose.looking_at(EYE, np.array(target, float))
        return pose, fix_range(
            ship, Laser(), RangeReading(0, true_range(ship, pose, Laser())), pose, SURE, 1e-4
        )

    for target, low, high in ((TRANSOM, 0.5, 0.51), ((0, 0, 0), 2.0, 2.7)):
        pose, found = fix(target)
        assert found.distance == pytest.approx(pose.distance)
        assert low <= found.sigma < high
    assert fix((0, 30.99, 0))[1].sigma > 8
    assert fix((0, 80, 0))[1] is None
