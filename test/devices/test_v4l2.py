"""The driver and the real OpenCV on an emulated kernel device, preloaded into a process of its own."""

import os
import struct
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import pytest

from lbc_pose.devices import connection
from lbc_pose.devices.cameras import CameraSettings, open_camera
from lbc_pose.errors import InputError

FLOWING, STALLED, UNPLUGGED = range(3)
STATE = struct.Struct("I4s7I")


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v4l2")
    source = Path(__file__).with_name("v4l2_emulator.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "camera.so", source], check=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(folder / "camera.so"))
            patch.setenv("V4L2_EMULATOR", str(folder / "video0"))
            process.submit(int).result()
        yield lambda function, **arguments: process.submit(function, **arguments).result()


def device():
    return Path(os.environ["V4L2_EMULATOR"])


def power_up(link=FLOWING, code=b"Y16 ", width=800, rate=60, padding=0, frame=b""):
    device().touch()
    with device().open("r+b") as file:
        file.write(STATE.pack(link, code, width, width * 3 // 4, rate, padding, 3, 50, len(frame)) + frame)


def opened(**settings):
    connection.RETRY_S = 0.0
    return closing(open_camera(CameraSettings("v4l2", str(device()), **settings)))


def first_frame(padding=0, **settings):
    power_up(padding=padding)
    with opened(**settings) as camera:
        return camera.read(), camera.problem, STATE.unpack_from(device().read_bytes())


def test_the_cameras_own_format_size_and_rate_are_kept(emulated):
    (_, image), problem, state = emulated(first_frame)
    np.testing.assert_array_equal(image, np.tile(np.arange(4000, 4800, dtype="u2"), (600, 1)), strict=True)
    assert (problem, state[1:5]) == ("", (b"Y16 ", 800, 600, 60))


def test_settings_reach_the_camera(emulated):
    settings = {"width": 200, "height": 150, "frame_rate": 30.0, "exposure_ms": 2.3, "latency_ms": 900.0}
    (stamp_ns, image), _, state = emulated(first_frame, pixel_format="grey", **settings)
    np.testing.assert_array_equal(image, np.tile(np.arange(200, dtype="u1"), (150, 1)), strict=True)
    assert state[1:] == (b"GREY", 200, 150, 30, 0, 1, 23, 0) and stamp_ns < time.time_ns() - 899e6


def test_colour_is_converted(emulated):
    (_, image), _, _ = emulated(first_frame, pixel_format="YUYV")
    assert image.shape == (600, 800, 3)
    assert image[599, [16, 235]].tolist() == [[0, 0, 0], [255, 255, 255]]  # video's black and white


def images_of(code, frames):
    with opened() as camera:
        images = []
        for frame in frames:
            power_up(code=code, width=200, frame=frame)
            images.append((stamped := camera.read()) and stamped[1])
        return images


ORANGE = np.full((150, 200, 3), (20, 120, 220), np.uint8)


@pytest.mark.parametrize(
    ("code", "frame"),
    [
        (b"BA81", np.tile(np.uint8([[20, 120], [120, 220]]), (75, 100)).tobytes()),
        (b"GBRG", np.tile(np.uint8([[120, 20], [220, 120]]), (75, 100)).tobytes()),
        (b"GRBG", np.tile(np.uint8([[120, 220], [20, 120]]), (75, 100)).tobytes()),
        (b"NV12", bytes([135] * 30_000 + [69, 179] * 7500)),
        (b"NV21", bytes([135] * 30_000 + [179, 69] * 7500)),
        (b"YU12", bytes([135] * 30_000 + [69] * 7500 + [179] * 7500)),
        (b"YV12", bytes([135] * 30_000 + [179] * 7500 + [69] * 7500)),
        (b"UYVY", bytes([69, 135, 179, 135] * 15_000)),
        (b"RGB3", ORANGE[..., ::-1].tobytes()),
        (b"BGR3", ORANGE.tobytes()),
        (b"XR24", bytes([20, 120, 220, 0] * 30_000)),
        (b"MJPG", cv2.imencode(".jpg", ORANGE)[1].tobytes()),
    ],
    ids=lambda value: value[:4].decode() if len(value) == 4 else "",
)
def test_colours_keep_their_channels(emulated, code, frame):
    [image] = emulated(images_of, code=code, frames=[frame])
    np.testing.assert_allclose(image, ORANGE, atol=2)


def test_a_damaged_jpeg_is_dropped_and_the_last_image_is_not_repeated(emulated):
    jpeg = cv2.imencode(".jpg", np.random.default_rng(0).integers(256, size=(150, 200, 3), dtype="u1"))[
        1
    ].tobytes()
    images = emulated(images_of, code=b"MJPG", frames=[jpeg, bytes(500), jpeg[: len(jpeg) // 2], jpeg])
    assert [image is None for image in images] == [False, True, True, False]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pixel_format": "Y12"}, "asked for Y12 800x600 at 60 Hz, the camera gives YUYV 800x600 at 60 Hz"),
        ({"width": 1280, "height": 1024}, "Y16 1280x1024 at 60 Hz, the camera gives Y16 800x600"),
        ({"frame_rate": 120.0}, "at 120 Hz, the camera gives Y16 800x600 at 60 Hz"),
        ({"exposure_ms": 20.0}, "asked for exposure_ms 20, the camera gives 10"),
        ({"gain": 2.0}, "refuses gain"),
        ({"padding": 64}, "padded to 1664 bytes"),
    ],
)
def test_what_the_camera_did_not_grant_is_named(emulated, settings, cause):
    frame, problem, _ = emulated(first_frame, **settings)
    assert frame is None and cause in problem


def interrupted(link):
    device().unlink(missing_ok=True)
    with opened(silence_s=0.1) as camera:
        assert camera.read() is None and "no such device" in camera.problem
        power_up()
        assert all(camera.read() for _ in range(9))
        power_up(link)
        while not camera.problem:
            assert camera.read() is None
        problem = camera.problem
        power_up(code=b"YUYV", width=640, rate=30)
        return problem, camera.read()[1].shape


@pytest.mark.parametrize(("link", "cause"), [(STALLED, "no data for 0.1 s"), (UNPLUGGED, "stopped sending")])
def test_a_lost_camera_is_noticed_and_comes_back_in_its_mode(emulated, link, cause):
    problem, shape = emulated(interrupted, link=link)
    assert cause in problem and shape == (600, 800)


def slow_start():
    power_up(STALLED)
    with opened(silence_s=60.0) as camera:
        assert [camera.read(), camera.read()] == [None, None]
        power_up()
        return camera.read()[1][0, 0], camera.connections


def test_a_camera_that_is_slow_to_start_is_waited_for(emulated):
    assert emulated(slow_start) == (4000, 1)


def test_what_is_no_camera_or_no_format_is_named(tmp_path):
    (tmp_path / "file").touch()
    camera = open_camera(CameraSettings("v4l2", str(tmp_path / "file")))
    assert camera.read() is None and "not a V4L2 camera" in camera.problem
    with pytest.raises(InputError, match=r"set pixel_format to one of MJPG.* not H264"):
        open_camera(CameraSettings("v4l2", str(tmp_path / "file"), pixel_format="H264"))
