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
from lbc_pose.devices.genicam_formats import FORMAT, unpack_buffer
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


def wire_row(samples, bits, packing):
    """By the naming convention's tables."""
    if packing == "p":
        stream = sum(sample << bits * index for index, sample in enumerate(samples))
        return stream.to_bytes(len(samples) * bits // 8, "little")
    if packing == "Packed":
        pairs = [divmod(sample, 2 ** (bits - 8)) for sample in samples]
        return b"".join(
            bytes([a[0], a[1] + 16 * b[1], b[0]]) for a, b in zip(pairs[::2], pairs[1::2], strict=True)
        )
    return b"".join(sample.to_bytes(1 if bits == 8 else 2, "little") for sample in samples)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("bits", "packing"),
    [
        *((bits, "") for bits in (8, 10, 12, 14, 16)),
        (10, "p"),
        (12, "p"),
        (14, "p"),
        (10, "Packed"),
        (12, "Packed"),
    ],
)
def test_genicam_formats_keep_every_bit(bits, packing, padding):
    def unpacked(family, image):
        wire = b"".join(wire_row(row.ravel().tolist(), bits, packing) + b"\xff" * padding for row in image)
        return unpack_buffer(wire + b"trailer", f"{family}{bits}{packing}", 8, 6, padding)

    colour = np.random.default_rng(0).integers(2**bits, size=(6, 8, 3))
    np.testing.assert_array_equal(unpacked("Mono", colour[..., 0]), colour[..., 0])
    np.testing.assert_array_equal(unpacked("RGB", colour), colour[..., ::-1])
    red, green, blue = 2**bits - 1, 100, 7
    mosaic = np.tile([[red, green], [green, blue]], (3, 4))
    assert unpacked("BayerRG", mosaic)[3, 3].tolist() == [blue, green, red]


@pytest.mark.parametrize(
    ("pixel_format", "width", "cause"),
    [
        ("Mono10p", 6, "multiple of 4"),
        ("Mono12p", 40, "do not make"),
        *((name, 4, "is not 8- to 16-bit") for name in ("Mono8s", "Mono10pmsb", "RGB10p32", "Mono14Packed")),
    ],
)
def test_genicam_layouts_that_cannot_be_read_are_refused(pixel_format, width, cause):
    with pytest.raises(InputError, match=cause):
        unpack_buffer(bytes(64), pixel_format, width, 2)


def test_genicam_formats_take_the_bits_that_their_codes_declare(genicam_camera):
    readable = {code: name for code, name in genicam_camera.dict_by_ints.items() if FORMAT.fullmatch(name)}
    assert len(readable) > 60
    for code, name in readable.items():
        image_bytes = 8 * (code >> 16 & 0xFF)  # of 64 pixels
        assert unpack_buffer(bytes(image_bytes), name, 8, 8).shape[:2] == (8, 8)
        with pytest.raises(InputError, match="do not make"):
            unpack_buffer(bytes(image_bytes - 1), name, 8, 8)


def test_genicam_finds_the_image_in_a_part_and_names_a_new_format_by_the_camera(genicam_camera):
    part = SimpleNamespace(data_format=0x010E0104, x_padding=0, data_offset=5, width=4, height=1)
    buffer = SimpleNamespace(
        payload_type=genicam_camera.PAYLOADS.PAYLOAD_TYPE_MULTI_PART,
        parts=[part],
        raw_buffer=bytes(5) + bytes.fromhex("d007f4017d401f"),
    )
    entries = {0x010E0104: SimpleNamespace(symbolic="Mono14p")}
    features = SimpleNamespace(PixelFormat=SimpleNamespace(get_entry=entries.get))
    assert genicam_camera.image_in(buffer, features).tolist() == [[2000] * 4]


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
