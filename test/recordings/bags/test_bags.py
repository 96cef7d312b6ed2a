import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from bag_samples import image_message, info_message, range_message, write_bag
from rosbags.typesys import Stores, get_typestore

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_camera
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, ImuSample, Laser, RangeReading
from lbc_pose.recordings.bags.files import SqliteFile
from lbc_pose.recordings.bags.writer import MeasurementBagWriter, stamped
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BadFrame, RecordingOptions

CAMERA = Camera.pinhole(640, 480, 800.0)  # three frames to an MCAP chunk
NOISE = np.random.default_rng(0).integers(256, size=(480, 640), dtype=np.uint8)
MS = 1_000_000
each_storage = pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])


def image_at(ms, logged_ms=None, topic="/cam/image_raw"):
    return topic, (logged_ms or ms) * MS, image_message(NOISE * np.uint8(ms // 20 + 1), "mono8", ms * MS)


def flight(indices):
    yield "/cam/camera_info", 0, info_message(CAMERA)
    for index in indices:
        yield "/lrf", 40 * index * MS, range_message(1000.0 + index, 40 * index * MS)
        yield image_at(40 * index)


def frames_of(recording):
    frames = [each for each in recording.measurements() if isinstance(each, Frame)]
    assert all(
        np.array_equal(frame.image.ravel(), image_at(frame.stamp_ns // MS)[2].data) for frame in frames
    )
    return [frame.stamp_ns // (40 * MS) for frame in frames]


def storage_file(bag):
    return next(path for path in bag.iterdir() if path.suffix != ".yaml")


@pytest.mark.parametrize(
    ("storage", "compression"),
    [("MCAP", "STORAGE"), *((s, c) for s in ("MCAP", "SQLITE3") for c in ("NONE", "FILE", "MESSAGE"))],
)
def test_every_storage_and_compression_as_folder_or_file(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "odd name.bag", flight(range(5)), storage, compression)
    for path in (bag, storage_file(bag), bag / "metadata.yaml"):
        recording = open_recording(path)
        assert (recording.frame_count, frames_of(recording)) == (5, [0, 1, 2, 3, 4])


@each_storage
def test_a_split_bag_is_read_in_order_even_without_metadata(tmp_path, storage):
    (bag := tmp_path / "bag").mkdir()
    for part in (0, 2, 10):
        file = storage_file(write_bag(tmp_path / f"bag_{part}", flight([part]), storage))
        file.rename(bag / file.name)
    assert frames_of(open_recording(bag)) == [0, 2, 10]
    names = [f"bag_{part}{file.suffix}" for part in (0, 1, 2)]
    (bag / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {{relative_file_paths: {names}}}")
    recording = open_recording(bag)
    assert frames_of(recording) == [0, 2] and f"{names[1]} is listed" in recording.notes[0]


@pytest.mark.parametrize("zero_filled", [False, True])
@pytest.mark.parametrize(
    ("storage", "compression"), [("MCAP", "NONE"), ("MCAP", "STORAGE"), ("MCAP", "FILE"), ("SQLITE3", "NONE")]
)
def test_a_bag_cut_anywhere_gives_what_is_whole_and_says_so(tmp_path, storage, compression, zero_filled):
    file = storage_file(write_bag(tmp_path / "bag", flight(range(40)), storage, compression))
    whole = file.read_bytes()
    for share in (0.3, 0.71, 0.94):
        file.write_bytes(whole[: int(share * len(whole))].ljust(len(whole) * zero_filled, b"\0"))
        recording = open_recording(file)
        frames = frames_of(recording)
        assert frames == list(range(len(frames))) and len(frames) >= 40 * share - 5
        assert any("cut short" in note for note in recording.notes)


def test_a_long_database_is_salvaged_when_the_cut_takes_the_top_of_its_tree(tmp_path):
    rng = np.random.default_rng(0)
    blobs = [rng.bytes(size) for size in rng.integers(1, 9000, 1500)]
    file = storage_file(write_bag(tmp_path / "bag", flight([]), "SQLITE3"))
    with closing(sqlite3.connect(file)) as database, database:
        database.executemany(
            "INSERT INTO messages VALUES (NULL, 1, ?, ?)", ((i**5, blob) for i, blob in enumerate(blobs))
        )
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 4])
    storage = SqliteFile(file, tmp_path)
    found = [(logged_ns, data) for _, logged_ns, data in storage.messages(list(storage.counts))][1:]
    assert storage.cut_short and len(found) > 350
    assert found == [(i**5, blob) for i, blob in enumerate(blobs)][: len(found)]


def test_messages_still_in_the_write_ahead_log_are_read_and_the_bag_is_untouched(tmp_path):
    bag = write_bag(tmp_path / "bag", flight(range(2)), "SQLITE3")
    with closing(sqlite3.connect(storage_file(bag))) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages SELECT id + 99, topic_id, timestamp, data FROM messages")
        database.commit()
        crashed = shutil.copytree(bag, tmp_path / "crashed", ignore=shutil.ignore_patterns("*.yaml", "*-shm"))
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert frames_of(open_recording(crashed)) == [0, 1, 0, 1]
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.db3.zstd"])
@pytest.mark.parametrize("content", [b"", b"not a bag" * 200])
def test_other_files_give_one_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cannot be read") as error:
        open_recording(tmp_path / name)
    assert "\n" not in str(error.value)


def test_both_layouts_of_range(tmp_path):
    humble = get_typestore(Stores.ROS2_HUMBLE)
    assert "variance" not in dict(humble.fielddefs["sensor_msgs/msg/Range"][1])
    for length in range(5):  # every padding after the frame's name
        message = replace(range_message(123.0, frame_id="b" * length), variance=4.0)
        for store, sigma in ((None, 2.0), (humble, Laser().sigma)):
            bag = write_bag(
                tmp_path / f"{length}-{sigma}", [*flight([]), image_at(1), ("/lrf", 0, message)], store=store
            )
            recording = open_recording(bag)
            assert (next(recording.measurements()), recording.laser.sigma) == (RangeReading(0, 123.0), sigma)


@pytest.mark.parametrize("frame_id", ["base_link", "camera_optical_frame", "imu_ned", "base_link_frd"])
def test_an_imu_in_other_axes_is_left_out(tmp_path, frame_id):
    imu = "/imu", 0, stamped("sensor_msgs/msg/Imu", 0, frame_id)
    recording = open_recording(write_bag(tmp_path / "bag", [imu, *flight([1])]))
    used = any(isinstance(each, ImuSample) for each in recording.measurements())
    assert used == (frame_id == "base_link") != any("/imu is not used" in note for note in recording.notes)


def test_the_beam_comes_from_tf_static(tmp_path):
    laser = Laser(np.array([0.2, -0.1, 0.0]), np.array([0.0, 0.6, 0.8]))
    with MeasurementBagWriter(tmp_path / "bag", laser) as writer:
        writer.add(RangeReading(0, 5.0))
        writer.add(Frame(0, NOISE, CAMERA))
    (tmp_path / "bag/laser.yaml").unlink()
    found = open_recording(tmp_path / "bag").laser
    np.testing.assert_allclose([found.origin, found.direction], [laser.origin, laser.direction], atol=1e-12)


@each_storage
def test_stamps_decide_what_comes_before_a_frame_and_the_file_decides_the_frames_order(tmp_path, storage):
    zoomed = replace(CAMERA, fx=900.0)
    messages = [
        ("/lrf", 1, range_message(2.0, 120 * MS)),
        image_at(100, 130),
        ("/lrf", 140 * MS, range_message(1.0, 100 * MS)),
        ("/cam/camera_info", 141 * MS, info_message(CAMERA, 100 * MS)),
        image_at(0, 150),
        image_at(140, 170),
        ("/cam/camera_info", 171 * MS, info_message(zoomed, 140 * MS)),
        image_at(140, 160),
    ]
    measurements = open_recording(write_bag(tmp_path / "bag", messages, storage)).measurements()
    seen = [
        (each.stamp_ns // MS, each.camera.fx) if isinstance(each, Frame) else each.range
        for each in measurements
    ]
    assert seen == [1.0, (100, 800), (0, 800), 2.0, (140, 900), (140, 900)]


def test_ambiguous_topics_are_listed_and_can_be_chosen(tmp_path):
    rear = replace(CAMERA, fx=300.0)
    extras = [
        image_at(9, topic="/rear/image"),
        ("/rear/camera_info", 0, info_message(rear)),
        image_at(9, topic="/overlay"),
    ]
    bag = write_bag(tmp_path / "bag", [*flight([1]), *extras, ("/altimeter", 0, range_message(3.0))])
    for options, cause in [
        ({}, r"--image-topic: /cam/image_raw \(Image\), /rear/image \(Image\)$"),
        ({"image_topic": "/lrf"}, "the choices are: /cam/image_raw"),
        ({"image_topic": "/rear/image"}, "--range-topic: /altimeter"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_recording(bag, RecordingOptions(**options))
    (frame,) = open_recording(bag, RecordingOptions(image_topic="rear/image", use_laser=False)).measurements()
    assert frame.camera == rear


def test_a_calibration_file_stands_in_for_camera_info(tmp_path):
    bag = write_bag(tmp_path / "bag", [image_at(40)])
    with pytest.raises(InputError, match=r"no CameraInfo .* --camera"):
        open_recording(bag)
    write_camera(tmp_path / "camera.yaml", CAMERA)
    assert frames_of(open_recording(bag, RecordingOptions(camera=tmp_path / "camera.yaml"))) == [1]


def test_a_damaged_message_costs_only_itself(tmp_path):
    bag = write_bag(tmp_path / "bag", flight(range(3)), "SQLITE3")
    with closing(sqlite3.connect(storage_file(bag))) as database, database:
        database.execute("UPDATE messages SET data = substr(data, 1, 9) WHERE id IN (4, 5)")
    recording = open_recording(bag)
    assert [type(entry) for entry in recording.entries()] == [
        RangeReading,
        Frame,
        BadFrame,
        RangeReading,
        Frame,
    ]
    assert "damaged messages left out: 1" in recording.notes


def test_an_interrupted_bag_leaves_nothing_and_none_is_overwritten(tmp_path):
    with pytest.raises(KeyboardInterrupt), MeasurementBagWriter(tmp_path / "bag", None) as writer:
        writer.add(Frame(0, NOISE, CAMERA))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="exists already"):
        MeasurementBagWriter(write_bag(tmp_path / "bag", flight([1])), None)


@pytest.mark.parametrize("name", ["converted_mcap", "converted_sqlite3", "original_ros1.bag"])
def test_outside_camera_bags_are_read(outside_data, name):
    (frame,) = open_recording(outside_data / "bags/fiducials_raspicam" / name).measurements()
    assert frame.image.shape == (960, 1280, 3) and frame.camera.distortion


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("rosbag2_talker/talker_*", "has no images; its topics are: /rosout .Log., /topic"),
        ("rosbag2_talker/split_*", "has no images; its topics are: AAA"),
        ("ros2bag_tools_images/images.bag", "has no CameraInfo for /image"),
    ],
)
def test_other_outside_bags_are_refused_with_their_cause(outside_data, pattern, cause):
    paths = list((outside_data / "bags").glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(InputError, match=cause):
            open_recording(path)
