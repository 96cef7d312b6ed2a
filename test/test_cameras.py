import signal
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from lbc_pose.devices import connection
from lbc_pose.devices.camera_source import DeviceClock
from lbc_pose.devices.cameras import CameraSettings, open_camera
from lbc_pose.errors import InputError


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_S", 0.0)


@pytest.fixture
def genicam_camera():
    pytest.importorskip("harvesters", reason="needs the genicam extra")
    from lbc_pose.devices import genicam_camera

    return genicam_camera


@pytest.fixture
def simulated(genicam_camera):
    producer = Path(genicam_camera.genapi.__file__).with_name("viky.cti")
    return lambda **more: closing(open_camera(CameraSettings("genicam", gentl_producer=producer, **more)))


@pytest.fixture
def video(tmp_path):
    path = tmp_path / "five.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
    for index in range(5):
        writer.write(np.full((48, 64, 3), 50 * index, np.uint8))
    writer.release()
    return str(path)


def take(camera, count):
    frames, deadline = [], time.monotonic() + 20
    while len(frames) < count and not camera.finished:
        assert time.monotonic() < deadline, camera.problem
        frames += filter(None, [camera.read()])
    return frames


@pytest.mark.parametrize(("pixel_format", "shape"), [("Mono8", (200, 320)), ("RGBa8", (200, 320, 3))])
def test_genicam_streams_from_the_simulator(simulated, pixel_format, shape):
    handler, started_ns = signal.getsignal(signal.SIGINT), time.time_ns()
    with simulated(device="0", pixel_format=pixel_format, width=320, height=200, frame_rate=100.0) as camera:
        stamps, images = zip(*take(camera, 8), strict=True)
    assert started_ns < stamps[0] and np.all(np.diff(stamps) > 0) and stamps[-1] < time.time_ns()
    assert {image.shape for image in images} == {shape}
    assert not np.array_equal(images[0], images[-1])  # the buffers were reused, and are freed by now
    assert signal.getsignal(signal.SIGINT) is handler


def test_genicam_reconnects_when_the_stream_stops(simulated):
    with simulated(device="1", pixel_format="Mono8", frame_rate=100.0, silence_s=0.3) as camera:
        take(camera, 1)
        camera._acquirer.remote_device.node_map.AcquisitionStop.execute()
        assert take(camera, 20)[-1][1].ndim == 2
        assert camera.connections > 1 and camera.problem == ""


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "set device to one of 0, 1, 2"),
        ({"device": "77"}, "set device to one of"),
        ({"device": "0", "pixel_format": "Mono12"}, "PixelFormat must be one of"),
        ({"device": "0", "width": 5000}, "Width must be from 100 to 800"),
        ({"device": "0", "exposure_ms": 1.0}, "no feature ExposureTime"),
    ],
)
def test_genicam_names_what_is_wrong(simulated, settings, cause):
    with simulated(**settings) as camera:
        assert camera.read() is None
        assert cause in camera.problem


def test_genicam_needs_a_producer(genicam_camera):
    with pytest.raises(InputError, match="cti"):
        open_camera(CameraSettings("genicam"))


def test_genicam_sets_exposure_and_gain_with_automatic_control_off(genicam_camera):
    names = ("ExposureTime", "ExposureAuto", "Gain", "GainAuto")
    features = SimpleNamespace(**{name: SimpleNamespace(value=None, min=0, max=1e6) for name in names})
    genicam_camera.configure(features, CameraSettings(exposure_ms=1.5, gain=0.0))
    assert [getattr(features, name).value for name in names] == [1500.0, "Off", 0.0, "Off"]


@pytest.mark.parametrize("pixel_format", ["Mono12", "Mono14", "Mono16", "Mono12p", "Mono12Packed"])
def test_deep_genicam_formats_keep_every_bit(genicam_camera, pixel_format):
    from harvesters.util.pfnc import Dictionary

    image = np.random.default_rng(0).integers(4096, size=(4, 6)).astype("<u2")
    even, odd = image.ravel()[::2], image.ravel()[1::2]
    triples = {
        "Mono12p": (even & 255, even >> 8 | (odd & 15) << 4, odd >> 4),
        "Mono12Packed": (even >> 4, even & 15 | (odd & 15) << 4, odd >> 4),
    }.get(pixel_format)
    wire = np.column_stack(triples).astype(np.uint8) if triples else image.view(np.uint8)
    samples = Dictionary.get_proxy(pixel_format).expand(wire.ravel())
    np.testing.assert_array_equal(genicam_camera.unpack_component(samples, pixel_format, 6, 4), image)


def test_the_device_clock_removes_jitter_despite_drift_and_a_restart():
    rng, clock = np.random.default_rng(0), DeviceClock()
    exposed = np.arange(2000) * 20_000_000
    device = (exposed % 20_000_000_000 * 1.00005).astype(int)
    arrival = exposed + rng.exponential(5e6, len(exposed)).astype(int)
    stamps = np.array([at - clock.delay_ns(tick, at) for tick, at in zip(device, arrival, strict=True)])
    assert np.percentile(np.abs(stamps - exposed), 95) < 400_000
    assert np.all(np.diff(stamps[:1000]) > 0)
    assert [clock.delay_ns(0, at) for at in (5, 50, 500)] == [0, 0, 0]  # a camera without a clock


def test_a_video_plays_once_at_its_own_rate(video):
    with closing(open_camera(CameraSettings("video", video))) as camera:
        stamps, images = zip(*take(camera, 9), strict=True)
        assert camera.read() is None and "ended" in camera.problem
    indices = np.array([round(image.mean() / 50) for image in images])
    np.testing.assert_allclose((np.array(stamps) - stamps[0]) / 50e6, indices - indices[0], atol=0.4)
    assert indices[-1] == 4


def test_a_video_loops(video):
    with closing(open_camera(CameraSettings("video", video, loop=True, frame_rate=200.0))) as camera:
        assert len(take(camera, 12)) == 12


def test_a_missing_or_unreadable_video_is_refused(tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    for name, cause in (("none.mp4", "no such video file"), ("text.mp4", "cannot be read as a video")):
        with pytest.raises(InputError, match=cause):
            open_camera(CameraSettings("video", str(tmp_path / name)))


class FakeCapture:
    """Stands in for a V4L2 device, which cannot be had without a kernel module."""

    def __init__(self):
        self.properties, self.plugged = {}, True

    def open(self, *_):
        self.properties = {cv2.CAP_PROP_FRAME_WIDTH: 6, cv2.CAP_PROP_FRAME_HEIGHT: 4}
        return self.plugged

    def set(self, key, value):
        self.properties[key] = value
        return True

    def get(self, key):
        return self.properties.get(key, 0)

    def grab(self):
        return self.plugged

    def retrieve(self):
        return True, np.full((1, 24), 4000, "<u2").view(np.uint8)

    def release(self):
        pass


def test_v4l2_is_waited_for_set_up_and_set_up_again(monkeypatch, tmp_path):
    capture, device = FakeCapture(), tmp_path / "video0"
    monkeypatch.setattr(cv2, "VideoCapture", lambda: capture)
    camera = open_camera(
        CameraSettings("v4l2", str(device), pixel_format="Y16", exposure_ms=2.0, latency_ms=500.0)
    )
    assert camera.read() is None and "no such device" in camera.problem
    device.touch()
    assert camera.read()[0] < time.time_ns() - 499e6
    capture.plugged = False
    assert camera.read() is None and "stopped" in camera.problem
    capture.plugged = True
    np.testing.assert_array_equal(camera.read()[1], np.full((4, 6), 4000, np.uint16), strict=True)
    assert camera.connections == 2
    assert capture.properties[cv2.CAP_PROP_CONVERT_RGB] == 0
    assert capture.properties[cv2.CAP_PROP_EXPOSURE] == 20
