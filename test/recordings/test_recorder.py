"""The recorder's files: what they keep, what survives a cut or a full disk, and how they replay."""

import argparse
import json
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from bag_samples import image_message, info_message, range_message
from full_disk import files_limited_to
from mcap.reader import make_reader

from lbc_pose.cli.flight import add_flight_options, open_flight
from lbc_pose.errors import InputError
from lbc_pose.formats.messages import image_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, ImuSample, Laser, RangeReading
from lbc_pose.recordings import recorder as recorder_module
from lbc_pose.recordings.bags.images import compress_image
from lbc_pose.recordings.bags.setup import FlightSetup, RecordedCamera
from lbc_pose.recordings.bags.storage import typestore
from lbc_pose.recordings.bags.stream import McapStream
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recorder import Message, Recorder
from lbc_pose.recordings.recorder_settings import RecorderSettings
from lbc_pose.resources import bundled_ship

CAMERA, STEP_NS = Camera.pinhole(64, 48, 80.0), 40_000_000
PICTURES = np.random.default_rng(0).integers(0, 256, (30, 48, 64), np.uint8)
LASER = Laser(np.array([0.1, 0, 0]), sigma=0.2, time_offset=-0.01)
MOUNTED = RecordedCamera((1, 0, 0), (0, 9, 0), 0.0, "/camera/image_raw/compressed", "/camera/camera_info")
SETUP = FlightSetup("ours", "0123", LASER, {"": MOUNTED}, {})


def serialised(topic, message, logged_ns=0):
    kind = message.__msgtype__
    return Message(topic, kind, logged_ns, bytes(typestore().serialize_cdr(message, kind)))


def messages_of(index):
    stamp_ns = (index + 1) * STEP_NS
    yield serialised("/range", range_message(100.0 + index, stamp_ns), stamp_ns)
    yield serialised("/camera/camera_info", info_message(CAMERA, stamp_ns), stamp_ns)
    yield serialised("/camera/image_raw", image_message(PICTURES[index], "mono8", stamp_ns), stamp_ns)


def feed(recorder, frames=3):
    for index in range(frames):
        for message in messages_of(index):
            recorder.add(message)


def recorded(folder, setup=SETUP, **settings):
    recorder = Recorder(RecorderSettings(folder, **settings), setup)
    feed(recorder)
    recorder.close()
    return recorder


def pictures_in(recording):
    return [each.image for each in recording.measurements() if isinstance(each, Frame)]


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def flight_of(path, *words, ship=None):
    parser = argparse.ArgumentParser()
    add_flight_options(parser)
    return open_flight(path, parser.parse_args(map(str, words), argparse.Namespace(ship=ship)))


@pytest.mark.parametrize(
    ("encoding", "channels", "dtype"),
    [
        ("mono8", (), np.uint8),
        ("mono16", (), np.uint16),
        ("rgb8", (3,), np.uint8),
        ("bgra16", (4,), np.uint16),
        ("bayer_grbg8", (), np.uint8),
        ("bayer_rggb16", (), np.uint16),
        ("yuyv", (2,), np.uint8),
    ],
)
def test_png_gives_back_the_very_picture_that_the_tracker_saw(encoding, channels, dtype):
    pixels = np.random.default_rng(1).integers(0, np.iinfo(dtype).max, (12, 16, *channels), dtype)
    image = image_message(pixels, encoding, 5, padding=4, big_endian=True)
    seen = image_of(image)
    for codec in ("png", "jpeg"):
        data = compress_image(serialised("", image).data, codec)
        stored = typestore().deserialize_cdr(data, "sensor_msgs/msg/CompressedImage")
        assert stored.header == image.header and image_of(stored).shape == seen.shape
        assert np.array_equal(image_of(stored), seen) == (codec == "png" or dtype == np.uint16)


def test_a_file_replays_with_its_laser_and_mounting_and_the_mcap_library_reads_it(tmp_path):
    path = recorded(tmp_path).status.path
    recording = open_recording(tmp_path)
    np.testing.assert_array_equal(pictures_in(recording), PICTURES[:3])
    first = next(recording.measurements())
    assert first == RangeReading(STEP_NS - 10_000_000, 100.0) and recording.laser.sigma == 0.2
    np.testing.assert_allclose(recording.mounting.minus(MOUNTED.mounting), 0, atol=1e-12)
    assert not recording.notes
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert len([*reader.iter_messages()]) == 9
        assert next(reader.iter_metadata()).metadata["ship_fingerprint"] == "0123"


def test_no_recording_is_overwritten(tmp_path):
    paths = [recorded(tmp_path, record_images=codec).status.path for codec in ("png", "raw", "jpeg")]
    assert [path.name[:10] for path in paths] == ["flight001-", "flight002-", "flight003-"]
    np.testing.assert_array_equal(pictures_in(open_recording(paths[1])), PICTURES[:3])
    with pytest.raises(InputError, match="several bags; name one"):
        open_recording(tmp_path)


@pytest.mark.parametrize("tail", ["none", "zeros", "noise"])
def test_a_cut_at_any_byte_keeps_all_that_was_synced_before_it(tmp_path, tail):
    sizes, random = [], np.random.default_rng(2)
    with McapStream(tmp_path, SETUP, 10) as stream:
        for index in range(8):
            for message in messages_of(index):
                stream.write(*message)
            stream.sync()
            sizes.append(stream.size)
    whole, cut = stream.path.read_bytes(), tmp_path / "cut.mcap"
    for size in (*random.integers(sizes[0], len(whole), 25), *sizes, len(whole) - 1):
        rest = {"none": b"", "zeros": bytes(9000), "noise": random.bytes(9000)}[tail]
        cut.write_bytes(whole[:size] + rest)
        recording = open_recording(cut)
        pictures = pictures_in(recording)
        assert len(pictures) >= sum(each <= size for each in sizes) and recording.laser.sigma == 0.2
        np.testing.assert_array_equal(pictures, PICTURES[: len(pictures)])
        assert "cut short" in recording.notes[0]


def test_a_file_is_readable_while_it_is_written_and_after_the_disk_fills(tmp_path):
    recorder = Recorder(RecorderSettings(tmp_path), SETUP)
    feed(recorder)
    wait_for(lambda: recorder.status.images == 3)
    assert len(pictures_in(open_recording(tmp_path))) == 3
    with files_limited_to(recorder.status.size + 1000):
        feed(recorder, 30)
        wait_for(lambda: recorder.fault)
    feed(recorder)
    recorder.close()
    assert recorder.fault == "File too large"
    np.testing.assert_array_equal(pictures_in(open_recording(tmp_path))[:3], PICTURES[:3])


def test_the_reserve_is_left_free(tmp_path, monkeypatch):
    assert "MB of the disk are free" in recorded(tmp_path, record_reserve_mb=10**9).fault
    assert not [*tmp_path.iterdir()]
    monkeypatch.setattr(McapStream, "lack_of_space", lambda stream: "full" * any(tmp_path.iterdir()))
    recorder = recorded(tmp_path)
    assert recorder.fault == "full"
    with recorder.status.path.open("rb") as file:
        assert make_reader(file).get_summary()


def test_a_stalled_disk_holds_nobody_up_and_its_drops_are_named_in_the_replay(tmp_path, monkeypatch):
    stalled, freed = threading.Event(), threading.Event()
    monkeypatch.setattr(McapStream, "sync", lambda stream: stalled.set() or freed.wait(30))
    monkeypatch.setattr(recorder_module, "MAX_WAITING_BYTES", 20_000)
    monkeypatch.setattr(recorder_module, "SYNC_PERIOD_S", 0.0)
    recorder = Recorder(RecorderSettings(tmp_path, record_images="raw"), SETUP)
    stalled.wait(30)
    feed(recorder, 20)
    freed.set()
    recorder.close()
    recording = open_recording(tmp_path)
    kept = len(pictures_in(recording))
    assert recorder.losses == f"{20 - kept} on /camera/image_raw (the disk is too slow)"
    assert recorder.losses in recording.notes[0]


def test_late_and_unreadable_images_are_counted(tmp_path, monkeypatch):
    recorder = Recorder(RecorderSettings(tmp_path), SETUP)
    recorder.add(serialised("/depth", image_message(PICTURES[0], "32FC1")))
    recorder.close()
    assert recorder.losses == "1 on /depth (not a readable image)" and not recorder.fault
    monkeypatch.setattr(recorder_module, "MAX_IMAGE_WAIT_S", -1.0)
    assert recorded(tmp_path).losses == "3 on /camera/image_raw (the processor is too slow)"


def test_options_win_over_a_configuration_and_that_over_the_recorded_settings(tmp_path, ship):
    flown = {"landing_guidance": {"glide_slope_deg": 5, "centreline_deg": 6, "spot_radius": 7, "newer": 1}}
    recorded(tmp_path, replace(SETUP, ship_fingerprint=ship.fingerprint, configuration=flown))
    (tmp_path / "new.yaml").write_text("/**: {glide_slope_deg: 8, centreline_deg: 9}")
    flight = flight_of(tmp_path, "--config", tmp_path / "new.yaml", "--glide-slope-deg", 10)
    assert flight.parameters["landing_guidance"] == dict(glide_slope_deg=10, centreline_deg=9, spot_radius=7)
    assert flight.recording.notes == ["settings as recorded: spot_radius 7.0"]


def test_a_replay_allows_for_the_camera_delay_that_was_flown(tmp_path, ship, monkeypatch):
    flown = {"ekf_filter": {"camera_delay_s": 0.04}}
    recorded(tmp_path, replace(SETUP, ship_fingerprint=ship.fingerprint, configuration=flown))
    flight, heard = flight_of(tmp_path), []
    entries, estimator = (
        [ImuSample(1, np.zeros(3), np.ones(3)), *flight.recording.entries()],
        flight.estimator(),
    )
    monkeypatch.setattr(flight.recording, "entries", lambda: entries)
    monkeypatch.setattr(estimator, "add_imu", heard.append)
    list(flight.results(estimator))
    assert heard[0].stamp_ns == 40_000_001


def test_a_recorded_configuration_names_no_file_or_link_for_a_replay(tmp_path, ship):
    texts = {name: str(tmp_path / name) for name in ("ship", "laser", "calibration", "recording", "record")}
    texts |= {"autopilot": "px4", "mavlink_url": str(tmp_path / "port"), "send_mavlink": True}
    flown = dict.fromkeys(("camera", "region_tracker", "ekf_filter", "landing_guidance", "recorder"), texts)
    recorded(tmp_path, replace(SETUP, ship_fingerprint=ship.fingerprint, configuration=flown))
    assert not any(flight_of(tmp_path).parameters.values())


def test_another_ship_must_be_asked_for_and_is_noted(tmp_path):
    recorded(tmp_path)
    with pytest.raises(InputError, match="with the ship 'ours', not the bundled one"):
        flight_of(tmp_path)
    assert "are different" in flight_of(tmp_path, ship=bundled_ship()).recording.notes[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": "2"}, "format_version '2' is unknown"),
        ({"laser": "[1]"}, "is damaged"),
        ({"cameras": json.dumps({"../up": {}})}, "cannot name a further camera"),
        ({"configuration": "{"}, "is damaged"),
        ({"configuration": json.dumps({"ekf_filter": {"timeout_s": "/a"}})}, "timeout_s must be a number"),
    ],
)
def test_a_bad_setup_is_named(tmp_path, monkeypatch, change, cause):
    metadata = SETUP.metadata() | change
    monkeypatch.setattr(FlightSetup, "metadata", lambda setup: metadata)
    recorded(tmp_path)
    with pytest.raises(InputError, match=cause):
        flight_of(tmp_path)
