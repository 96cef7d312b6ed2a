"""Several cameras in the configuration, the graph's description, recordings and replay, without ROS."""

import json

import cv2
import numpy as np
import pytest
from commands import replay, run, written
from two_cameras import FAST_NS, FIRST_DIES_AT, FRAMES, MOUNTINGS, SCENARIO, write_flight

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_camera
from lbc_pose.formats.mounting import mounting_values
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, Laser, RangeReading
from lbc_pose.nodes.graphs.graph import Process
from lbc_pose.nodes.graphs.landing import LiveOptions, ReplayOptions, live_graph, replay_graph
from lbc_pose.nodes.graphs.supervisor import Losses
from lbc_pose.nodes.parameters.tracker_settings import TrackerNodeSettings
from lbc_pose.recordings.bags.writer import MeasurementBagWriter
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import FurtherInput, RecordingOptions
from lbc_pose.recordings.sequence import SequenceWriter

ALL = RecordingOptions(use_further_cameras=True)
TINY = Camera.pinhole(64, 48, 80.0)
SHARED = "/**: {calibration: a.yaml, device: /dev/video0, width: 640, camera_rpy_deg: [0, 30, 0]}\n"
MOUNTED = "camera_position: [0, 0, 0], camera_rpy_deg: [0, 90, 0]"
OWN = f"{MOUNTED}, calibration: b.yaml"


def live(tmp_path, cameras, shared=SHARED, **options):
    for name in ("a.yaml", "b.yaml"):
        write_camera(tmp_path / name, TINY)
    return live_graph(LiveOptions(config=written(tmp_path, f"{shared}further_cameras: {cameras}"), **options))


def tiny(writer, *frames):
    with writer:
        for stamp_ns, source in frames:
            writer.add(Frame(stamp_ns, np.zeros((48, 64), np.uint8), TINY, source))


def frames_of(recording):
    return [(each.stamp_ns, each.source) for each in recording.measurements() if isinstance(each, Frame)]


def test_a_further_camera_has_its_own_nodes_and_none_of_the_first_one_s_settings(tmp_path):
    graph = live(tmp_path, f"{{Down: {{{OWN}, device: 2}}}}")
    own = {"device": "2", "calibration": tmp_path / "b.yaml", "camera_frame": "down_optical_frame"}
    assert graph.parameters["down/camera"] == own
    assert graph.parameters["down/landmark_detector"]["camera_rpy_deg"] == (0, 90, 0)
    assert [*graph.serves.values()].count("down") == [*graph.serves.values()].count("first") == 4
    beam = TrackerNodeSettings(**graph.parameters["down/region_tracker"]).laser_of_source(Laser())
    np.testing.assert_allclose(beam.direction, [0, -np.sin(np.pi / 3), 0.5], atol=1e-9)


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        (f"{{down: {{{MOUNTED}, device: 2}}}}", "down: give its own 'calibration'"),
        (f"{{down: {{{OWN}}}}}", "down: give its own 'device', or an image_topic"),
        ("{down: {image_topic: /b/image, camera_rpy_deg: [0, 9, 0]}}", "give its own 'camera_position'"),
        (f"{{down: {{{OWN}, device: 0}}}}", "'first' and 'down' have the same device"),
        (f"{{down: {{{OWN}, image_topic: /b/image}}}}", "'calibration' is not used with an image_topic"),
        (f"{{down: {{{MOUNTED}, image_topic: camera/other}}}}", "same topic, /camera/camera_info"),
        (f"{{down: {{{OWN}, device: 2, camera_frame: camera_optical_frame}}}}", "same camera_frame"),
        (f"{{down: {{{MOUNTED}, device: 2, calibration: c.yaml}}}}", "c.yaml"),
        ("{down: {devise: 2}}", "down: unknown parameter 'devise': did you mean 'device'"),
        ("{down: {time_offset: 20}}", "time_offset must be"),
        ("{down-2: {device: 2}}", "cannot name a further camera"),
        ("{device: 2}", "expected a camera's name"),
    ],
)
def test_a_mistake_in_a_further_camera_is_named(tmp_path, cameras, cause):
    with pytest.raises(InputError, match=cause):
        live(tmp_path, cameras)


def test_a_further_video_keeps_the_autopilot_off(tmp_path):
    shared = f"{SHARED}landing_guidance: {{autopilot: px4}}\n"
    graph = live(tmp_path, f"{{down: {{{OWN}, driver: video, device: b.mp4}}}}", shared)
    assert not graph.parameters["landing_guidance"]["autopilot"]


def test_the_graph_goes_on_until_its_last_camera_is_lost(capsys):
    cameras = {"camera": "first", "region_tracker": "first", "down/camera": "down", "ekf_filter": ""}
    processes = [Process(name, (), False, camera) for name, camera in cameras.items()]
    losses = Losses(processes)
    assert losses.ends_graph(processes[3], 2)
    assert [losses.ends_graph(process, 2) for process in processes[:3]] == [False, False, True]
    assert capsys.readouterr().err.count("going on without the camera 'first'") == 1


def test_replay_goes_on_with_the_further_camera_when_the_first_dies(tmp_path):
    folder, out = tmp_path / "flight", tmp_path / "out"
    write_flight(SequenceWriter(folder, SCENARIO.camera, Laser(), mountings=MOUNTINGS))
    with (folder / "cameras" / "spare" / "mounting.yaml").open("a") as file:
        file.write(f"time_offset: {-FAST_NS / 1e9}\n")
    (folder / "cameras" / "spare" / "images" / "000016.png").unlink()
    rows = replay(folder, out, "--video", out / "overlay.avi", status=1)
    assert [row["camera"] for row in rows[:4]] == ["first", "spare"] * 2
    assert all(row["valid"] == "1" for row in rows[30:FIRST_DIES_AT])  # the unreadable frame is among these
    assert (rows[-1]["valid"], rows[-1]["lead"]) == ("1", "spare")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["misleading_frames"] == 0 and summary["scored_frames"] == summary["valid_frames"]
    assert summary["cameras"]["spare"]["frames"] == FRAMES // 2
    assert summary["duration_s"] == pytest.approx((FRAMES - 1) / SCENARIO.frame_rate)
    drawn = [cv2.VideoCapture(str(out / name)) for name in ("overlay.avi", "overlay_spare.avi")]
    for video in drawn:
        video.set(cv2.CAP_PROP_POS_FRAMES, 17)
    images = (video.read()[1][40:-40].astype(int) for video in drawn)
    first, spare = (np.argwhere(image[..., 1] - image[..., 2] > 40).mean(axis=0) for image in images)
    assert np.abs(first + spare - (431, 639)).max() < 8 < np.abs(first - spare).max()


@pytest.mark.parametrize("kind", ["sequence", "mcap"])
def test_a_simulated_rotorcraft_carries_its_cameras_and_their_mountings(tmp_path, kind):
    flight = "--scenario", "rotorcraft_two_cameras", "--world", "exact", "--max-frames", 2, "--draft"
    assert run("simulate", *flight, "--format", kind, "--out", tmp_path / "flight") == 0
    recording = open_recording(tmp_path / "flight", ALL)
    stamps, sources = zip(*frames_of(recording), strict=True)
    assert sources == ("", "down") * 2 and recording.frame_count == 4
    assert all(recording.truth(stamp_ns).translation[2] > 90 for stamp_ns in stamps)  # ahead of the first
    assert mounting_values(recording.mounting)["camera_rpy_deg"] == pytest.approx((0, 28, 0))
    np.testing.assert_allclose(recording.further["down"].mounting.rotation[:, 2], [0, 0, -1], atol=1e-8)
    assert len(frames_of(open_recording(tmp_path / "flight"))) == 2  # as calibration and training read it
    parameters = replay_graph(ReplayOptions(recording=tmp_path / "flight")).parameters
    assert "down/region_tracker" in parameters["camera"]["wait_for"] and "down/camera" not in parameters


def test_a_bag_s_further_camera_takes_its_mounting_and_clock_from_the_configuration(tmp_path):
    bag = tmp_path / "bag"
    tiny(MeasurementBagWriter(bag, None), (10**9, ""), (10**9 + 5, "aft"))
    with pytest.raises(InputError, match="/tf_static does not mount the camera 'aft'"):
        replay_graph(ReplayOptions(recording=bag))
    text = (
        f"further_cameras: {{down: {{{MOUNTED}, bag_image_topic: aft/camera/image_raw, time_offset: -0.5}}}}"
    )
    graph = replay_graph(ReplayOptions(recording=bag, config=written(tmp_path, text)))
    played = TrackerNodeSettings(**graph.parameters["region_tracker"]).open_source()
    assert frames_of(played) == [(10**9 // 2 + 5, "down"), (10**9, "")]
    chosen = RecordingOptions(image_topic="/camera/image_raw", use_further_cameras=True)
    assert frames_of(open_recording(bag, chosen)) == [(10**9, "")]


def test_a_further_camera_is_never_taken_for_the_first(tmp_path):
    tiny(MeasurementBagWriter(tmp_path / "bag", None), (1, "down"))
    with pytest.raises(InputError, match="further cameras only"):
        open_recording(tmp_path / "bag", RecordingOptions(further_cameras={"down": FurtherInput()}))


def test_neither_a_wild_stamp_nor_a_dead_camera_holds_anything_back(tmp_path):
    writer = SequenceWriter(tmp_path, TINY, Laser(), mountings=MOUNTINGS)
    for stamp_ns in range(1500):
        writer.add(RangeReading(stamp_ns, 9.0))
    tiny(writer, (1, ""), (10**9, ""), (5, ""), (2, "spare"), (1400, "spare"))
    recording = open_recording(tmp_path, ALL)
    assert frames_of(recording) == [(1, ""), (2, "spare"), (10**9, ""), (5, ""), (1400, "spare")]
    assert len({each.stamp_ns for each in recording.measurements() if isinstance(each, RangeReading)}) == 1500
