import array
import math

import cv2
import numpy as np
import pytest
from bag_samples import image_message, info_message, range_message

from lbc_pose.errors import InputError
from lbc_pose.formats.filling import fill_imu
from lbc_pose.formats.messages import camera_of, image_of, imu_of, range_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.recordings.bags.writer import blank

CAMERA = Camera(640, 480, 800.0, 810.0, 320.5, 239.0, "plumb_bob", (-0.1, 0.02, 0.0, 0.0, 0.0))
COLOUR = np.full((6, 8, 3), (40, 120, 200), np.uint8)


def mosaic(bgr, pattern):
    raw = np.empty(bgr.shape[:2], bgr.dtype)
    for (row, column), letter in zip(np.ndindex(2, 2), pattern, strict=True):
        raw[row::2, column::2] = bgr[row::2, column::2, "bgr".index(letter)]
    return raw


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", ["mono", "bgr", "rgb", "bgra", "rgba"])
def test_any_padding_and_byte_order_gives_the_same_pixels(name, bits):
    rng = np.random.default_rng(0)
    bgra = rng.integers(1 << bits, size=(5, 7, 4)).astype(f"u{bits // 8}")
    expected = bgra[..., 0] if name == "mono" else bgra[..., :3]
    sent = expected if name == "mono" else bgra[..., ["bgra".index(letter) for letter in name]]
    for padding, big_endian in np.ndindex(5, 2):
        image = image_of(image_message(sent, f"{name}{bits}", padding=padding, big_endian=big_endian))
        np.testing.assert_array_equal(image, expected, strict=True)
        assert image.flags.aligned


def test_plain_images_are_not_copied():
    message = image_message(COLOUR, "8UC3", padding=8)
    assert np.shares_memory(image_of(message), message.data)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_keeps_its_colours_raw_and_compressed(pattern, bits):
    colour = COLOUR.astype(f"u{bits // 8}") << bits - 8
    encoding, raw = f"bayer_{pattern}{bits}", mosaic(colour, pattern)
    np.testing.assert_array_equal(image_of(image_message(raw, encoding, padding=3)), colour)
    message = blank("sensor_msgs/msg/CompressedImage")
    message.format, message.data = f"{encoding}; png compressed ", cv2.imencode(".png", raw)[1]
    np.testing.assert_array_equal(image_of(message), colour)


def test_bayer_that_was_made_grey_for_jpeg_stays_grey():
    message, grey = blank("sensor_msgs/msg/CompressedImage"), np.full((8, 8), 90, np.uint8)
    message.format, message.data = "bayer_rggb8; jpeg compressed mono8", cv2.imencode(".jpg", grey)[1]
    np.testing.assert_array_equal(image_of(message), grey)


@pytest.mark.parametrize("encoding", ["uyvy", "yuv422", "yuyv", "yuv422_yuy2", "nv12", "nv21"])
def test_yuv(encoding):
    y, u, v = 132, 81, 169  # COLOUR in BT.601
    if encoding.startswith("nv"):
        chroma = np.tile((u, v) if encoding == "nv12" else (v, u), (3, 4))
        message = image_message(np.vstack([np.full((6, 8), y), chroma]).astype(np.uint8), encoding, padding=2)
        message.height = 6
    else:
        pair = [[u, y], [v, y]] if encoding in ("uyvy", "yuv422") else [[y, u], [y, v]]
        message = image_message(np.tile(np.uint8(pair), (6, 4, 1)), encoding, padding=2)
    np.testing.assert_allclose(image_of(message), COLOUR, atol=3)


def test_rclpy_messages_give_the_same():
    messages = pytest.importorskip("sensor_msgs.msg")
    image = messages.Image(
        height=6, width=8, step=24, encoding="rgb8", data=array.array("B", COLOUR.tobytes())
    )
    np.testing.assert_array_equal(image_of(image), COLOUR[..., ::-1])
    info = messages.CameraInfo(width=640, height=480, k=CAMERA.matrix.ravel(), d=CAMERA.distortion)
    assert camera_of(info) == CAMERA


def test_agrees_with_cv_bridge():
    bridge = pytest.importorskip("cv_bridge", reason="cv_bridge comes with a ROS installation").CvBridge()
    message = bridge.cv2_to_imgmsg(mosaic(COLOUR, "grbg"), "bayer_grbg8")
    np.testing.assert_array_equal(image_of(message), bridge.imgmsg_to_cv2(message, "bgr8"))


def test_any_header_gives_an_image_or_one_line():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(1000):
        message = image_message(
            COLOUR, str(rng.choice(["mono16", "rgb8", "nv21", "uyvy", "bayer_rggb8", "32FC1"]))
        )
        message.width, message.height, message.step = rng.integers((9, 9, 30)).tolist()
        try:
            assert image_of(message).shape[:2] == (message.height, message.width)
            outcomes.add("image")
        except InputError as error:
            assert "\n" not in str(error)
            outcomes.add("refusal")
    assert len(outcomes) == 2


def test_binning_and_roi_move_pixels_where_the_sensor_does():
    point = np.array([[0.1, -0.05, 1.0]])
    view = camera_of(info_message(CAMERA, binning=2, roi=(100, 40, 400, 300)))
    assert (view.width, view.height) == (200, 150)
    np.testing.assert_allclose(2 * view.project(point) + 0.5 + (100, 40), CAMERA.project(point))
    assert camera_of(info_message(CAMERA)) == CAMERA


def test_rectified_images_use_the_projection_matrix():
    info = info_message(CAMERA)
    info.p[0] = 700.0
    assert camera_of(info, rectified=True) == Camera(640, 480, 700.0, 810.0, 320.5, 239.0)


def test_unusable_camera_info_is_refused():
    with pytest.raises(InputError, match="not calibrated"):
        camera_of(blank("sensor_msgs/msg/CameraInfo"))
    with pytest.raises(InputError, match="region of interest"):
        camera_of(info_message(CAMERA, roi=(600, 0, 100, 100)))


@pytest.mark.parametrize(
    ("sent", "read"), [(9.0, 9.0), (0.0, -math.inf), (6e3, math.inf), (math.nan, math.nan)]
)
def test_ranges_follow_rep_117(sent, read):
    assert range_of(range_message(sent)).range == pytest.approx(read, nan_ok=True)


@pytest.mark.parametrize("absent", ["angular_velocity", "linear_acceleration"])
def test_an_imu_s_absent_field_is_not_zero_and_stays_absent(absent):
    message, again = blank("sensor_msgs/msg/Imu"), blank("sensor_msgs/msg/Imu")
    message.angular_velocity.x, message.linear_acceleration.z = 0.5, 9.0
    getattr(message, f"{absent}_covariance")[0] = -1
    sample = imu_of(message)
    expected = {"angular_velocity": [0.5, 0, 0], "linear_acceleration": [0, 0, 9], absent: [np.nan] * 3}
    np.testing.assert_array_equal([sample.angular_velocity, sample.specific_force], [*expected.values()])
    fill_imu(again, sample)
    assert [name for name in expected if getattr(again, f"{name}_covariance")[0] == -1] == [absent]


@pytest.mark.parametrize("w", [0.95, 2.0, np.nan])
def test_an_imu_s_quaternion_must_be_of_unit_length(w):
    message = blank("sensor_msgs/msg/Imu")
    message.orientation.w = w
    with pytest.raises(InputError, match=f"not of unit length, but of {w:g}"):
        imu_of(message)


def test_an_imu_without_orientation_has_none():
    message = blank("sensor_msgs/msg/Imu")
    assert imu_of(message).world_from_body is None
    message.orientation.w = 1.0
    np.testing.assert_array_equal(imu_of(message).world_from_body, np.eye(3))
    message.orientation_covariance[0] = -1
    assert imu_of(message).world_from_body is None
