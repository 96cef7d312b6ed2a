import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from log_writers import UTC_AT_BOOT, WRITERS, Flown, tlog_bytes, ulog_bytes
from pymavlink.dialects.v20 import common

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_camera, write_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, ImuSample, Laser, RangeReading
from lbc_pose.recordings.logs.formats import read_log
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import RecordingOptions

TIMES, DOWN = np.arange(100, 106, 0.02), 25
# Heading east, 30° nose-up, and rolling to the right.
FLOWN = Flown(
    TIMES,
    np.tile([0.1, 0.2, 0.3], (len(TIMES), 1)),
    np.tile([4.9, 0.5, -8.5], (len(TIMES), 1)),
    np.tile(np.radians([0, 30, 90]), (len(TIMES), 1)),
    [(102.05, 0, 12.34, 0), (102.15, 0, 100, 0), (102.25, 0, 0.1, 0)],
    [(time, 50.0, -4.0, 10.0, 3) for time in (101.0, 103.0)],
)


@pytest.fixture
def joined(tmp_path):
    """Five stills at 10 Hz, by default 2 s into the log."""
    (folder := tmp_path / "stills").mkdir()
    write_camera(folder / "camera.yaml", Camera.pinhole(16, 16, 20.0))
    for number in range(5):
        cv2.imwrite(str(folder / f"{number}.png"), np.zeros((16, 16), np.uint8))

    def with_log(data, name="flight", **changes):
        (tmp_path / name).write_bytes(data)
        options = RecordingOptions(frame_rate=10.0, log=tmp_path / name, time_offset=2.0)
        return open_recording(folder, replace(options, **changes))

    return with_log


def of_kind(recording, kind):
    return [each for each in recording.measurements() if isinstance(each, kind)]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_our_axes_units_and_clock(joined, name):
    recording = joined(WRITERS[name](FLOWN), name)
    sample = of_kind(recording, ImuSample)[60]
    assert sample.angular_velocity == pytest.approx([0.1, -0.2, -0.3])
    assert sample.specific_force == pytest.approx([4.9, -0.5, 8.5], abs=0.01)
    nose, left, _ = sample.world_from_body.T
    assert [*nose, *left] == pytest.approx([math.sqrt(0.75), 0, 0.5, 0, 1, 0], abs=1e-4)
    ranges = of_kind(recording, RangeReading)
    assert [each.range for each in ranges] == pytest.approx([12.34, math.inf, -math.inf])
    assert [each.stamp_ns / 1e6 for each in ranges] == pytest.approx([50, 150, 250], abs=0.01)
    stamps = [each.stamp_ns for each in recording.measurements()]
    assert stamps == sorted(stamps) and len(of_kind(recording, Frame)) == 5
    assert recording.utc(0) == pytest.approx(UTC_AT_BOOT + 102, abs=0.002)
    assert not any("damaged" in note for note in recording.notes)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_gives_what_is_left_or_one_message(tmp_path, capfd, name):
    data, path, rng = WRITERS[name](FLOWN), tmp_path / name, np.random.default_rng(2)
    path.write_bytes(data[: len(data) // 2])
    assert len(read_log(path).imu) == pytest.approx(len(TIMES) / 2, abs=8)
    for _ in range(12):
        start, size = rng.integers(len(data)), rng.integers(1, 600)
        path.write_bytes(data[:start] + rng.bytes(size) + data[start + size :])
        try:
            log = read_log(path)
        except InputError as error:
            assert str(path) in str(error)
        else:
            assert np.isfinite(log.imu_rows(0, 2e9)[:, :4]).all()
            assert log.is_damaged or not name.endswith(".tlog") or len(log.imu) == len(TIMES)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("data", [b"", b"stamp,range\n1,2\n", bytes(range(256)) * 9])
def test_another_file_is_no_log(joined, data):
    with pytest.raises(InputError, match="not a MAVLink tlog"):
        joined(data)


def test_clocks_that_cannot_overlap_are_refused(joined):
    for offset in (6.1, -0.5, math.nan):
        with pytest.raises(InputError, match="cannot overlap"):
            joined(ulog_bytes(FLOWN), time_offset=offset)
    with pytest.raises(InputError, match=r"2025-06-15 15:08:20 UTC and .* 2025-06-16 .* cannot overlap"):
        joined(ulog_bytes(FLOWN), time_offset=None, start_time_ns=int(UTC_AT_BOOT + 86_400) * 10**9)


def test_an_altimeter_is_not_taken_for_the_laser(joined, tmp_path):
    altimeter = replace(FLOWN, ranges=[(102.1, 1, 5.0, DOWN)])
    recording = joined(ulog_bytes(altimeter))
    assert recording.laser is None and not of_kind(recording, RangeReading)
    assert "give --laser" in recording.notes[0]
    both = ulog_bytes(replace(FLOWN, ranges=FLOWN.ranges + altimeter.ranges))
    with pytest.raises(InputError, match="are 0, 1: choose with --range-id"):
        joined(both)
    write_laser(tmp_path / "laser.yaml", Laser(time_offset=0.02))
    (reading,) = of_kind(joined(both, range_id=1, laser=tmp_path / "laser.yaml"), RangeReading)
    assert (reading.range, reading.stamp_ns) == (5.0, pytest.approx(120e6, abs=1e3))
    assert len(list(joined(both, use_laser=False, use_imu=False).measurements())) == 5


def test_a_tlog_gives_its_traffic_and_one_vehicles_sensors(joined):
    data = tlog_bytes(FLOWN) + tlog_bytes(replace(FLOWN, rates=0 * FLOWN.rates), system=200)
    with pytest.raises(InputError, match="systems 1, 200: choose with --log-system"):
        joined(data)
    assert not of_kind(joined(data, log_system=200), ImuSample)[0].angular_velocity.any()
    traffic = list(joined(tlog_bytes(FLOWN)).link_traffic())
    (sent,) = (each for each in traffic if each.outgoing)
    assert common.MAVLink(None).decode(bytearray(sent.data)).get_type() == "HEARTBEAT"
    assert 0.99e9 <= sent.stamp_ns <= 1.2e9 and len(traffic) > 200


def test_a_tlog_goes_on_through_a_reboot(tmp_path):
    (path := tmp_path / "a.tlog").write_bytes(tlog_bytes(FLOWN) + tlog_bytes(FLOWN, booted=UTC_AT_BOOT + 200))
    times = read_log(path).imu[:, 0]
    assert times - times[0] == pytest.approx(np.append(TIMES, TIMES + 200) - 100, abs=0.002)
