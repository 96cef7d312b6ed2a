import cv2
import numpy as np
import pytest
from differences import jacobian_of, random_pose
from scipy.spatial.transform import Rotation

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import (
    euler_of,
    exp_rotation,
    log_rotation,
    quaternion_of,
    rotation_from_euler,
    rotation_of,
)
from lbc_pose.geometry.small_matrices import add_covariance, factorise, substitute, variance_along

LENSES = [
    ("plumb_bob", ()),
    ("plumb_bob", (-0.2, 0.08, 0.002, -0.001, -0.01)),
    ("rational_polynomial", (-0.09, -0.1, 1e-3, -1e-3, 0.007, 0.3, -0.2, 0.01, 1e-3, -2e-3, 2e-3, 1e-3)),
    ("equidistant", (-0.003, 0.014, -0.017, 0.012)),
]


@pytest.mark.parametrize("angle", [0.0, 1e-9, 1e-3, 1.0, 3.0, np.pi - 1e-7])
def test_rotations_match_scipy(angle):
    for axis in np.random.default_rng(1).normal(size=(20, 3)):
        vector = angle * axis / np.linalg.norm(axis)
        matrix = exp_rotation(vector)
        np.testing.assert_allclose(matrix, Rotation.from_rotvec(vector).as_matrix(), atol=1e-12)
        np.testing.assert_allclose(log_rotation(matrix), vector, atol=1e-9)
        np.testing.assert_allclose(Rotation.from_quat(quaternion_of(matrix)).as_matrix(), matrix, atol=1e-12)
        np.testing.assert_allclose(rotation_of(-3 * quaternion_of(matrix)), matrix, atol=1e-12)


def test_euler_angles_turn_about_fixed_axes():
    for angles in np.random.default_rng(2).uniform(-1.5, 1.5, (20, 3)):
        matrix = rotation_from_euler(*angles)
        np.testing.assert_allclose(matrix, Rotation.from_euler("xyz", angles).as_matrix(), atol=1e-12)
        np.testing.assert_allclose(euler_of(matrix), angles, atol=1e-12)


def test_pose_algebra():
    rng = np.random.default_rng(3)
    for _ in range(20):
        a, b, points = random_pose(rng), random_pose(rng), rng.normal(size=(4, 3))
        np.testing.assert_allclose((a @ b).apply(points), a.apply(b.apply(points)), atol=1e-9)
        np.testing.assert_allclose(a.inverse().apply(a.apply(points)), points, atol=1e-9)
        np.testing.assert_allclose(a.stepped(b.minus(a)).minus(b), 0, atol=1e-9)
        numeric = jacobian_of(lambda step, a=a: a.stepped(step).inverse().minus(a.inverse()), 6)
        np.testing.assert_allclose(a.inverse_jacobian(), numeric, atol=1e-5)


def test_a_camera_astern_sees_port_on_the_left_and_the_mast_above():
    x, y, _ = Pose.looking_at(np.array([-100.0, 0, 5]), np.zeros(3)).apply(np.array([0.0, 1, 1]))
    assert x < 0 and y < 0


@pytest.mark.parametrize(("model", "distortion"), LENSES)
def test_projection_matches_opencv_and_inverts(model, distortion):
    camera = Camera(1280, 1024, 1100.0, 1090.0, 650.0, 500.0, model, distortion)
    points = np.random.default_rng(4).uniform([-0.5, -0.4, 1], [0.5, 0.4, 3], (200, 3))
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = project(
        points[None], np.zeros(3), np.zeros(3), camera.matrix, np.array(distortion or [0.0] * 4)
    )
    pixels = camera.project(points)
    np.testing.assert_allclose(pixels, expected[0].reshape(-1, 2), atol=1e-8)
    np.testing.assert_allclose(camera.unproject(pixels), points / points[:, 2:], atol=1e-9)


def test_points_behind_the_camera_or_beyond_the_lens_fit_have_no_pixel():
    camera = Camera(640, 480, 500.0, 500.0, 320.0, 240.0, "plumb_bob", (-0.3, 0.0, 0.0, 0.0))
    assert np.isnan(camera.project(np.array([[0, 0, -1.0], [1.8, 0, 1.0]]))).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"fx": 0.0}, "not calibrated"), ({"model": "omni"}, "unknown distortion"), ({"cx": np.nan}, "finite")],
)
def test_a_bad_camera_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        Camera(**{"width": 64, "height": 64, "fx": 50.0, "fy": 50.0, "cx": 32.0, "cy": 32.0} | change)


def test_small_matrices_match_numpy():
    rng = np.random.default_rng(5)
    for size in (3, 6, 7):
        root, vector = rng.normal(size=(size, 2 * size)), rng.normal(size=size)
        matrix = root @ root.T
        lower, solution = matrix.copy(), vector.copy()
        factorise(lower)
        substitute(lower, solution)
        np.testing.assert_allclose(lower, np.linalg.cholesky(matrix), atol=1e-12)
        np.testing.assert_allclose(solution, np.linalg.solve(matrix, vector))
        assert variance_along(vector, matrix) == pytest.approx(vector @ matrix @ vector)

        jacobian, total = np.maximum(rng.normal(size=(4, size)), 0), np.ones((4, 4))
        add_covariance(total, jacobian, matrix)
        np.testing.assert_allclose(total, 1 + jacobian @ matrix @ jacobian.T)

        indefinite = matrix - 1.01 * np.linalg.eigvalsh(matrix)[0] * np.eye(size)
        factorise(indefinite)
        assert np.isnan(indefinite[-1, -1])
