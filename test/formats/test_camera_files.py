import cv2
import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import read_camera, read_laser, write_camera, write_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Laser

CAMERA = Camera(640, 480, 800.0, 810.0, 320.5, 239.0, "plumb_bob", (-0.1, 0.02, 1e-05, 0.0, 0.003))
KALIBR = """\
{name}:
  camera_model: pinhole
  intrinsics: [800, 810, 320.5, 239]
  distortion_model: {model}
  distortion_coeffs: [-0.1, 0.02, 1e-5, 0]
  resolution: [640, 480]
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.yaml"


def write_opencv(path, distortion, **more):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    content = {"image_width": 640, "image_height": 480, "cameraMatrix": CAMERA.matrix, **more}
    for key, value in {**content, "distCoeffs": np.array([distortion]).T}.items():
        storage.write(key, value)
    storage.release()


@pytest.mark.parametrize("camera", [CAMERA, Camera.pinhole(1280, 1024, 4000.0)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ros_files_round_trip_however_they_are_saved(path, camera, encoding):
    write_camera(path, camera)
    path.write_text(path.read_text().replace("image_width", "Image_Width"), encoding, newline="\r\n")
    assert read_camera(path) == camera


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencv_files(path, suffix):
    write_opencv(path.with_suffix(suffix), CAMERA.distortion)
    assert read_camera(path.with_suffix(suffix)) == CAMERA


def test_four_opencv_coefficients_need_their_model(path):
    write_opencv(path, CAMERA.distortion[:4])
    with pytest.raises(InputError, match="two lenses"):
        read_camera(path)
    write_opencv(path, CAMERA.distortion[:4], fisheye_model=1)
    assert read_camera(path).model == "equidistant"


def test_kalibr_chains(path):
    path.write_text(KALIBR.format(name="cam0", model="radtan"))
    assert read_camera(path) == Camera(640, 480, 800, 810, 320.5, 239, "plumb_bob", CAMERA.distortion[:4])
    path.write_text(path.read_text() + KALIBR.format(name="cam1", model="equidistant"))
    assert read_camera(path, "cam1").model == "equidistant"
    with pytest.raises(InputError, match="choose one of the cameras cam0, cam1"):
        read_camera(path)
    path.write_text(KALIBR.format(name="cam0", model="radtan").replace("pinhole", "omni"))
    with pytest.raises(InputError, match="'omni' is not supported"):
        read_camera(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("800.0", "0.0", "not calibrated"),
        ("800.0", ".nan", "'camera_matrix' must be a list of 9"),
        ("800.0, 0.0", "800.0, 50.0", "skew"),
        ("320.5, 0.0, 810.0, 239.0, 0.0, 0.0", "0, 0, 810, 0, 320.5, 239", "transposed"),
        ("plumb_bob", "double_sphere", "unknown distortion model"),
        (", 0.0, 0.003", "", "cannot have 3"),
        ("image_height", "image_heigth", "'image_height' is missing"),
        ("distortion_coefficients", "lens", "'distortion_coefficients' must be a list"),
        ("camera_name: camera", "camera_name: [", "not valid YAML"),
        ("camera_name: camera", "camera_name: !!opencv-matrix [", "not a valid OpenCV file"),
        ("camera_name: camera", "camera_name: !!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_a_bad_calibration_gives_one_line(path, old, new, cause):
    write_camera(path, CAMERA)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=cause) as error:
        read_camera(path)
    assert str(error.value).startswith(str(path)) and "\n" not in str(error.value)


def test_outside_calibrations_project_as_opencv_does(outside_data):
    paths = sorted((outside_data / "calibration").glob("*/*.y*ml"))
    points = np.random.default_rng(0).uniform([-0.3, -0.3, 1], [0.3, 0.3, 2], (50, 1, 3))
    cameras = list(map(read_camera, paths))
    assert {camera.model for camera in cameras} == {"plumb_bob", "equidistant", "rational_polynomial"}
    for camera in cameras:
        project = cv2.fisheye.projectPoints if camera.model == "equidistant" else cv2.projectPoints
        expected = project(points, np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))[0]
        np.testing.assert_allclose(camera.project(points[:, 0]), expected.reshape(-1, 2), atol=1e-6)


def test_a_fisheye_with_skew_projects_as_opencv_does(path):
    camera = Camera(1280, 960, 600.0, 601.0, 640.0, 480.0, "equidistant", (0.1, -0.02, 0, 0), -1 / 512)
    write_camera(path, camera)
    assert read_camera(path) == camera
    points, still = np.random.default_rng(0).uniform([-2, -2, 1], [2, 2, 2], (50, 3)), np.zeros(3)
    lens = camera.matrix, np.array(camera.distortion)
    pixels = cv2.fisheye.projectPoints(points[None], still, still, *lens, alpha=camera.skew)[0][0]
    np.testing.assert_allclose(camera.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(camera.unproject(pixels), points / points[:, 2:], atol=1e-8)


def test_a_lens_past_180_degrees_is_used_as_far_as_it_looks_ahead(path, capsys):
    camera = Camera(1000, 1000, 270.0, 270.0, 499.5, 499.5, "equidistant", (0.0, 0.0, 0.0, 0.0))
    np.testing.assert_allclose(camera.field, [-20, -20, 20, 20], rtol=1e-3)
    assert camera.describes(np.array([(900, 500), (990, 500)])).tolist() == [True, False]
    write_camera(path, camera)
    assert main(["calibrate", "camera", str(path), "--out", str(path.with_name("out.yaml"))]) == 0
    assert "174.3° across" in capsys.readouterr().out


def test_a_lens_model_that_folds_inside_the_image_is_refused(path, capsys):
    write_camera(path, Camera(640, 480, 400.0, 400.0, 320.0, 240.0, "plumb_bob", (-0.3, 0.0, 0.0, 0.0)))
    assert main(["calibrate", "camera", str(path), "--out", str(path.with_name("out.yaml"))]) == 1
    assert "folds back" in capsys.readouterr().err and not path.with_name("out.yaml").exists()


def test_outside_calibrations_unproject_wherever_they_project(outside_data):
    rays = np.random.default_rng(1).uniform([-3, -3, 1], [3, 3, 1], (2000, 3))
    for camera in map(read_camera, (outside_data / "calibration").glob("*/*.y*ml")):
        seen = rays[camera.contains(camera.project(rays))]
        assert camera.describes(camera.project(seen)).mean() > 0.99 and camera.off_centre < 0.1


def test_laser_files_round_trip(path):
    laser = Laser(np.array([0.1, -0.2, 0.0]), np.array([0.0, 0.6, 0.8]), 0.25, 1e-4, -0.02)
    write_laser(path, laser)
    np.testing.assert_equal(vars(read_laser(path)), vars(laser))


def test_a_typed_laser_file_is_normalised_and_completed(path):
    path.write_text("Origin: {x: 1e-1, y: 0, z: 0}\ndirection: [0, 0, 2]\n")
    np.testing.assert_equal(vars(read_laser(path)), vars(Laser(np.array([0.1, 0, 0]))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("direction: [1, 0, 0]", "ahead of the camera"),
        ("direction: [0, 1]", "list of 3"),
        ("direction: [0, 0, 1]\nsigma: 0", "must be positive"),
        ("direction: [0, 0, 1]\nsigmma: 2", "did you mean 'sigma'"),
        ("direction: [0, 0, 1]\nformat_version: 2", "format_version"),
    ],
)
def test_a_bad_laser_file_is_refused(path, text, cause):
    path.write_text(f"origin: [0, 0, 0]\n{text}\n")
    with pytest.raises(InputError, match=cause):
        read_laser(path)


def test_rectified_images_take_the_projection_matrix_or_are_refused(tmp_path):
    path = tmp_path / "lens.yaml"
    lens = "width: 640\nheight: 512\nK: [768, 0, 320, 0, 768, 256, 0, 0, 1]\nD: [-0.5, 0.27, 0, 0, 0]\n"
    path.write_text(lens)
    with pytest.raises(InputError, match="rectified"):
        read_camera(path, rectified=True)
    path.write_text(lens + "P: [695, 0, 319, 0, 0, 720, 255, 0, 0, 0, 1, 0]")
    assert read_camera(path, rectified=True) == Camera(640, 512, 695.0, 720.0, 319.0, 255.0)
    assert read_camera(path).fx == 768
