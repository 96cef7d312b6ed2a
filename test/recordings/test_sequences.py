import math

import numpy as np
import pytest

from lbc_pose.errors import InputError
from lbc_pose.formats.tables import format_stamp, parse_stamp, read_table
from lbc_pose.formats.trajectory import read_tum
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import NS_PER_S, Frame, ImuSample, Laser, RangeReading
from lbc_pose.recordings.bags.writer import MeasurementBagWriter
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BadFrame
from lbc_pose.recordings.sequence import SequenceWriter

CAMERA = Camera.pinhole(8, 6, 10.0)
POSE = Pose(rotation_from_euler(0.1, 0.2, 0.3), np.array([1.0, 2.0, 900.0]))
STAMP = 1_700_000_000_123_456_789
RANGE_COLUMNS = {"stamp": int, "range": float}


def write_sequence(folder, frame_seconds, range_seconds=(), laser=None):
    with SequenceWriter(folder, CAMERA, laser) as writer:
        for index, seconds in enumerate(frame_seconds):
            writer.add(Frame(seconds * NS_PER_S, np.full((6, 8), index, np.uint8), CAMERA))
        for seconds in range_seconds:
            writer.add(RangeReading(seconds * NS_PER_S, 100.0))
    return folder


def order_of(measurements):
    return " ".join(f"{type(each).__name__[0]}{each.stamp_ns // NS_PER_S}" for each in measurements)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kind", ["sequence", "bag"])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((6, 8), np.uint16), ((6, 8, 3), np.uint8), ((6, 8, 3), np.uint16)]
)
def test_what_is_written_is_read(tmp_path, kind, shape, dtype, compress):
    image = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)
    laser, folder = Laser(np.array([0.1, 0, 0]), np.array([0.6, 0, 0.8]), 0.3), tmp_path / "out"
    with (
        MeasurementBagWriter(folder, laser, compress)
        if kind == "bag"
        else SequenceWriter(folder, CAMERA, laser, compress=compress)
    ) as writer:
        writer.add(ImuSample(STAMP - 2, np.ones(3), np.arange(3.0), POSE.rotation))
        writer.add(RangeReading(STAMP - 1, math.inf))
        writer.add(Frame(STAMP, image, CAMERA))
        writer.add_truth(STAMP, POSE)
    recording = open_recording(folder)
    imu, reading, frame = recording.measurements()
    assert (recording.frame_count, recording.notes, reading) == (1, [], RangeReading(STAMP - 1, math.inf))
    assert (frame.stamp_ns, frame.camera, imu.specific_force.tolist()) == (STAMP, CAMERA, [0, 1, 2])
    np.testing.assert_array_equal(frame.image, image, strict=True)
    np.testing.assert_allclose(imu.world_from_body, POSE.rotation, atol=1e-8)
    np.testing.assert_allclose(recording.truth(STAMP).minus(POSE), 0, atol=1e-8)
    np.testing.assert_equal(vars(recording.laser), vars(laser))


@pytest.mark.parametrize(
    ("frames", "ranges", "expected"),
    [
        ([2, 4], [5, 2, 1, 3], "R1 R2 F2 R3 F4 R5"),
        ([2, 0, 4, 4], [1, 2, 3], "R1 R2 F2 F0 R3 F4 F4"),
        ([0, 0], [1], "F0 F0 R1"),
        ([1, 3, 1, 2, 3], [1, 2, 3], "R1 F1 R2 R3 F3 F1 R2 F2 R3 F3"),
    ],
)
def test_frames_keep_file_order_and_follow_their_ranges(tmp_path, frames, ranges, expected):
    recording = open_recording(write_sequence(tmp_path, frames, ranges))
    assert order_of(recording.measurements()) == order_of(recording.measurements()) == expected
    np.testing.assert_equal(vars(recording.laser), vars(Laser()))


def test_the_lasers_clock_offset_is_applied(tmp_path):
    recording = open_recording(write_sequence(tmp_path, [2, 4], [1], Laser(time_offset=2.0)))
    assert order_of(recording.measurements()) == "F2 R3 F4"


def test_unwanted_frames_are_not_decoded(tmp_path):
    write_sequence(tmp_path, [1, 2], [1])
    (tmp_path / "images/000000.png").unlink()
    assert order_of(open_recording(tmp_path).measurements(lambda stamp_ns: stamp_ns > NS_PER_S)) == "R1 F2"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "no such image"),
        (lambda path: path.write_bytes(b""), "not a readable image"),
        (lambda path: path.write_bytes(path.read_bytes()[:60]), "cut short"),
        (lambda path: path.write_bytes(b"P5 2 2 255 abcd"), "is 2x2 but the calibration is for 8x6"),
    ],
)
def test_a_bad_image_is_named_and_costs_one_frame(tmp_path, damage, cause):
    damage(write_sequence(tmp_path, [1, 2, 3]) / "images/000001.png")
    recording = open_recording(tmp_path)
    assert [type(entry) for entry in recording.entries()] == [Frame, BadFrame, Frame]
    with pytest.raises(InputError, match=rf"000001\.png: .*{cause}"):
        list(recording.measurements())


def test_a_folder_made_on_windows_is_read(tmp_path):
    table = write_sequence(tmp_path, [1]) / "frames.csv"
    (tmp_path / "Frames.CSV").write_text(table.read_text().replace("/", "\\"), "utf-8-sig", newline="\r\n")
    table.unlink()
    assert order_of(open_recording(tmp_path).measurements()) == "F1"


def test_writing_never_replaces_a_sequence_but_can_resume_it(tmp_path):
    with (write_sequence(tmp_path, [1, 2]) / "frames.csv").open("a") as table:
        table.write("3.0,ima")
    with pytest.raises(InputError, match="exists already"):
        SequenceWriter(tmp_path, CAMERA, None)
    with SequenceWriter(tmp_path, CAMERA, None, resume=True) as writer:
        assert writer.frame_count == 2
        writer.add(Frame(3 * NS_PER_S, np.full((6, 8), 2, np.uint8), CAMERA))
    assert [frame.image[0, 0] for frame in open_recording(tmp_path).measurements()] == [0, 1, 2]


def test_stamps_survive_text_exactly():
    for stamp_ns in (0, 1, -1, *np.random.default_rng(0).integers(2**62, size=200).tolist()):
        assert parse_stamp(format_stamp(stamp_ns)) == stamp_ns
    assert format_stamp(0) == "0.000000000"


@pytest.mark.parametrize(
    "text",
    [
        "stamp,range\n1.5,1234.5\n2,inf",
        "\ufeffStamp;RANGE\r\n1,5;1234,5\r\n;\r\n2;Inf\r\n",
        'Flight 7, port laser\n\n"Range (m)","note",stamp [s],\n"1234.5","a, b",1.5,\n\n+inf,,2,\n',
        "# stamp\trange\r1.5\t1.2345e3\r# pause\r2\t∞\r",
        "stamp, range\n 1.5, 1234.5 \nstamp, range\n2, Infinity\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (path := tmp_path / "ranges.csv").write_bytes(text.encode())
    assert list(read_table(path, RANGE_COLUMNS)) == [[1_500_000_000, 1234.5], [2_000_000_000, math.inf]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no header line with the columns stamp,range"),
        (b"stamp,range (ft)\n1,2", "no header line"),
        (b"stamp,range,Range\n1,2,3", "two columns"),
        (b"stamp,range\n1,2,5", "line 2: 3 cells"),
        (b"stamp,range,\n1,2,5", "line 2: 3 cells"),
        (b'stamp,range\n1,"1,234"', "line 2: .* ambiguous"),
        (b"stamp;range\n1,5;1.234", "line 2: .* ambiguous"),
        (b"title\nstamp,range\n1,far", "line 3: range 'far'"),
        (b"stamp,range\n1700000000000000000,2", "not a number of seconds"),
        (b"stamp,range\n#VALUE!,2", "not a number of seconds"),
        (b"stamp,range\nnan,2", "not a number of seconds"),
        ("stamp,range\n1,2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, data, cause):
    (path := tmp_path / "ranges.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        list(read_table(path, RANGE_COLUMNS))


def test_truth_is_matched_interpolated_or_absent(tmp_path):
    rows = [(1.02, 30), (1.0, 10), (2.0, 50), (3.0, 60), (3.0, 70)]
    (path := tmp_path / "truth.tum").write_text(
        "# t x y z\n" + "".join(f"{t} 0 0 {z} 0 0 0 1\n" for t, z in rows)
    )
    poses = [read_tum(path).at(parse_stamp(text)) for text in ("1.000001", "1.005", "1.5", "2", "3", "4")]
    assert [pose and round(pose.distance) for pose in poses] == [10, 15, None, 50, None, None]
    path.write_text("1 0 0 5 0 0 0\n")
    with pytest.raises(InputError, match="line 1: expected"):
        read_tum(path)
