import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from bag_samples import image_message, info_message, range_message, transforms_message, write_bag
from commands import replay, run
from full_disk import files_limited_to
from rosbags.highlevel import AnyReader

from lbc_pose.evaluation.metrics import pose_error
from lbc_pose.evaluation.report.video import OverlayVideo
from lbc_pose.formats.calibration import write_camera
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose
from lbc_pose.geometry.rotation import rotation_from_euler
from lbc_pose.measurements import Frame
from lbc_pose.recordings.bags.writer import BagWriter, stamped
from lbc_pose.recordings.reader import open_recording

FRAMES = 20


def simulate(folder, *more):
    camera = folder.with_name("camera.yaml")
    write_camera(camera, Camera.pinhole(640, 512, 4000.0))
    flight = "--seed", 3, "--start-range", 900, "--max-frames", FRAMES, "--imu-rate", 50, "--world", "exact"
    assert run("simulate", "--out", folder, "--camera", camera, *flight, *more) == 0
    return folder


def numbers(row, *names):
    return np.array([float(row[name]) for name in names])


def pose_of(row):
    return Pose.from_quaternion(numbers(row, "qx", "qy", "qz", "qw"), numbers(row, *"xyz"))


def without_times(rows):
    return [{**row, "ms": None} for row in rows]


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("simulated") / "sequence")


@pytest.fixture(scope="module")
def out(sequence):
    return sequence.with_name("out")


@pytest.fixture(scope="module")
def rows(sequence, out):
    return replay(sequence, out, "--bag", out / "bag", "--video", out / "overlay.mp4")


@pytest.fixture
def copy(sequence, tmp_path):
    return shutil.copytree(sequence, tmp_path / "copy")


def test_a_simulated_approach_is_tracked(rows, out):
    summary = json.loads((out / "summary.json").read_text())
    assert len(rows) == summary["frames"] == FRAMES
    assert summary["valid_frames"] >= FRAMES - 6 and summary["misleading_frames"] == 0
    assert summary["rotation_deg"]["mean"] < 0.4 and summary["translation_percent"]["mean"] < 0.2


def test_results_repeat_without_the_truth_or_later_frames(rows, copy, tmp_path):
    (copy / "truth.tum").unlink()
    (copy / "frames.csv").write_text("".join((copy / "frames.csv").read_text().splitlines(True)[:13]))
    assert without_times(replay(copy, tmp_path / "out")) == without_times(rows[:12])


def test_a_simulated_bag_gives_the_same_poses(rows, tmp_path):
    from_bag = replay(simulate(tmp_path / "bag", "--format", "mcap"), tmp_path / "out")
    assert [(row["stamp"], row["valid"]) for row in from_bag] == [
        (row["stamp"], row["valid"]) for row in rows
    ]
    assert pose_error(pose_of(from_bag[-1]), pose_of(rows[-1])).viewpoint_m < 0.05
    assert json.loads((tmp_path / "out/summary.json").read_text())["frames_with_truth"] == FRAMES


@pytest.mark.parametrize(
    ("binning", "roi"), [(2, (0, 0, 0, 0)), (1, (60, 41, 521, 430)), (2, (60, 41, 520, 430))]
)
def test_binned_and_cropped_views_give_the_same_pose(rows, sequence, tmp_path, binning, roi):
    x, y, width, height = roi if any(roi) else (0, 0, 640, 512)
    messages = []
    for each in open_recording(sequence).measurements():
        stamp_ns = each.stamp_ns
        if isinstance(each, Frame):
            view = each.image[y : y + height, x : x + width]
            view = cv2.resize(view, None, fx=1 / binning, fy=1 / binning, interpolation=cv2.INTER_AREA)
            messages.append(("/image", stamp_ns, image_message(view, "bgr8", stamp_ns, padding=5)))
            messages.append(("/camera_info", stamp_ns, info_message(each.camera, stamp_ns, binning, roi)))
        elif hasattr(each, "range"):
            messages.append(("/range", stamp_ns, range_message(each.range, stamp_ns)))
    last = replay(write_bag(tmp_path / "bag", messages), tmp_path / "out")[-1]
    error = pose_error(pose_of(last), pose_of(rows[-1]))
    assert error.rotation_deg < 0.25 and error.translation_percent < 0.15
    assert np.abs(numbers(last, *"xy") - numbers(rows[-1], *"xy")).max() < 0.08  # half a pixel is 0.11 m


def test_the_output_bag_and_video_hold_every_frame(rows, out):
    with AnyReader([out / "bag"]) as reader:
        counts = {name: topic.msgcount for name, topic in reader.topics.items()}
        *_, (connection, _, data) = reader.messages(reader.topics["/ship/pose"].connections)
        pose = reader.deserialize(data, connection.msgtype).pose
    valid = sum(row["valid"] == "1" for row in rows)
    assert [counts[name] for name in ("/ship/valid", "/landing/guidance", "/ship/pose", "/tf")] == [
        FRAMES,
        FRAMES,
        valid,
        valid,
    ]
    assert (pose.pose.position.z, pose.covariance[35] ** 0.5) == pytest.approx(numbers(rows[-1], "z", "srz"))
    assert cv2.VideoCapture(str(out / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == FRAMES


def test_evo_reads_the_tum_files_and_finds_the_same_error(rows, sequence, out):
    files = pytest.importorskip("evo.tools.file_interface", reason="needs the dev extra")
    from evo.core import metrics, sync

    trajectories = map(files.read_tum_trajectory_file, (sequence / "truth.tum", out / "poses.tum"))
    error = metrics.APE(metrics.PoseRelation.rotation_angle_deg)
    error.process_data(sync.associate_trajectories(*trajectories))
    ours = json.loads((out / "summary.json").read_text())["rotation_deg"]["mean"]
    assert error.error.mean() == pytest.approx(ours, rel=1e-3)


def test_mounting_and_glide_path_come_from_the_nodes_file_and_options(rows, sequence, tmp_path):
    config = tmp_path / "aircraft.yaml"
    config.write_text(
        "/**: {camera_position: [10, 0, 0], camera_frame: eye}\nlanding_guidance: {glide_slope_deg: 9}"
    )
    last = replay(sequence, tmp_path / "out", "--config", config, "--glide-slope-deg", 20)[-1]
    position = numbers(last, "aircraft_x", "aircraft_y", "aircraft_z")
    assert np.linalg.norm(position - pose_of(last).viewpoint) == pytest.approx(10, abs=1e-3)
    assert float(last["glide_deviation"]) < float(rows[-1]["glide_deviation"]) - 200


def test_a_refuted_mounting_leaves_the_pose_and_no_guidance(sequence, tmp_path):
    config = tmp_path / "aircraft.yaml"
    config.write_text("/**: {camera_rpy_deg: [0, 45, 0]}")
    tracked = [row for row in replay(sequence, tmp_path / "out", "--config", config) if row["valid"] == "1"]
    assert tracked and all("check camera_rpy_deg" in row["guidance_reason"] for row in tracked)
    outputs = {
        (row["aircraft_x"], row["glide_deviation"], row["wave_off"], row["vertical_wave_off"])
        for row in tracked
    }
    assert outputs == {("", "", "1", "1")}


def test_the_bag_s_mounting_is_used_and_a_bad_quaternion_named(rows, sequence, tmp_path, capfd):
    mounting = Pose(rotation_from_euler(0, 0.2, 0) @ BODY_FROM_OPTICAL, np.array([3.0, 0, 0]))
    imu = stamped("sensor_msgs/msg/Imu", 0, "base_link")
    imu.orientation.w = 2.0
    messages = [("/tf_static", 0, transforms_message(("base_link", "optical", mounting))), ("/imu", 0, imu)]
    for each in open_recording(sequence).measurements():
        if isinstance(each, Frame):
            messages.append(("/image", each.stamp_ns, image_message(each.image, "bgr8", each.stamp_ns)))
    bag = write_bag(tmp_path / "bag", messages)
    last = replay(bag, tmp_path / "out", "--camera", sequence / "camera.yaml", status=1)[-1]
    aircraft = pose_of({name.removeprefix("aircraft_"): last[name] for name in last if "aircraft_" in name})
    np.testing.assert_allclose((aircraft @ mounting).minus(pose_of(last).inverse()), 0, atol=1e-4)
    (line,) = capfd.readouterr().err.splitlines()
    assert "/imu: the quaternion is not of unit length, but of 2 (messages left out: 1)" in line


@pytest.mark.parametrize("failing", ["a.mp4", "a.avi", "bag", "2038"])
def test_an_output_that_fails_is_named_and_costs_no_earlier_result(
    copy, tmp_path, capfd, monkeypatch, failing
):
    header, *lines = (copy / "frames.csv").read_text().splitlines()
    late = [f"{2**31},images/000000.png"] * (failing == "2038")
    (copy / "frames.csv").write_text("\n".join([header, *lines[:3], *late]))
    (out := tmp_path / "out").mkdir()
    (out / "poses.csv").write_text("earlier")
    writer, words = (
        (OverlayVideo, ("--video", out / failing)) if "." in failing else (BagWriter, ("--bag", out / "bag"))
    )
    # The disk fills after all else is written.
    monkeypatch.setattr(writer, "_finish", files_limited_to(2000)(writer._finish))
    assert run("replay", copy, "--out", out, *words) == 1
    line = capfd.readouterr().err.splitlines()[-1]  # FFmpeg keeps the log level of a process's first video
    assert {"bag": "File too large", "2038": "January 2038"}.get(failing, "is the disk full") in line
    assert {path.name: path.read_text() for path in out.iterdir()} == {"poses.csv": "earlier"}


def test_odd_stamps_still_get_one_row_each_in_file_order(copy, tmp_path):
    header, *lines = (copy / "frames.csv").read_text().splitlines()
    stamps, files = map(list, zip(*(line.split(",") for line in lines), strict=True))
    stamps[5], stamps[9], stamps[14] = "0.000000000", stamps[8], stamps[2]
    (copy / "frames.csv").write_text("\n".join([header, *map(",".join, zip(stamps, files, strict=True))]))
    (copy / "laser.yaml").unlink()
    assert [row["stamp"] for row in replay(copy, tmp_path / "out")] == stamps


def test_one_unreadable_image_is_named_and_loses_no_other_result(copy, tmp_path, capfd):
    (copy / "images/000007.png").write_bytes((copy / "images/000007.png").read_bytes()[:9999])
    rows = replay(copy, tmp_path / "out", status=1)
    assert len(rows) == FRAMES and (rows[7]["valid"], rows[-1]["valid"]) == ("0", "1")
    (line,) = capfd.readouterr().err.splitlines()
    assert "000007.png: not a readable image" in line


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "no such file or folder"),
        (lambda folder: (folder / "frames.csv").unlink(), "frames.csv: no such file"),
        (lambda folder: (folder / "frames.csv").write_text("stamp,file\n"), "lists no frames"),
        (lambda folder: (folder / "camera.yaml").unlink(), "camera.yaml: No such file"),
        (lambda folder: (folder / "camera.yaml").write_text("a: b"), "'camera_matrix' is missing"),
        (
            lambda folder: write_camera(folder / "camera.yaml", Camera.pinhole(9, 9, 9.0)),
            "calibration is for 9x9",
        ),
        (
            lambda folder: (folder / "imu.csv").write_text(
                "stamp,wx,wy,wz,ax,ay,az,qx,qy,qz,qw\n7,,,,,,,0,3,4,0"
            ),
            "imu.csv, stamp 7.000000000: the quaternion is not of unit length, but of 5",
        ),
        (lambda folder: shutil.rmtree(folder / "images"), "000000.png: no such image"),
    ],
)
def test_bad_input_gives_one_line_and_no_results(copy, tmp_path, capfd, damage, cause):
    damage(copy)
    assert run("replay", copy, "--out", tmp_path / "out") == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.glob("out/*"))


def test_bad_options_give_one_line(rows, sequence, out, tmp_path, capfd):
    (tmp_path / "typo.yaml").write_text("landing_guidance: {glide_slop_deg: 3}")
    replaying = "replay", sequence, "--out", out
    for words, cause in [
        ((*replaying, "--truth", out / "poses.tum"), "would be overwritten"),
        ((*replaying, "--video", out / "overlay.mp4"), "exists already"),
        ((*replaying, "--video", tmp_path / "a.gif"), "must end in .mp4"),
        ((*replaying, "--bag", sequence), "exists already"),
        (("replay", sequence, "--out", sequence / "frames.csv/out"), "cannot be written: Not a directory"),
        ((*replaying, "--glide-slope-deg", "steep"), "must be a number"),
        ((*replaying, "--config", tmp_path / "typo.yaml"), "did you mean 'glide_slope_deg'"),
        (("simulate", "--out", sequence, "--max-frames", 1), "exists already"),
        (("simulate", "--out", tmp_path / "new", "--start-range", 100), "must be less than"),
        (("simulate", "--out", tmp_path / "new", "--speed", 0.001, "--frame-rate", 1000), "GB is free"),
    ]:
        assert run(*words) == 1
        (line,) = capfd.readouterr().err.splitlines()
        assert cause in line


def test_replay_imports_no_ros():
    code = "import sys, lbc_pose.cli.replay, lbc_pose.cli.flight as f; f.landing_parameters(None, {}, '')"
    code += "; sys.exit('rclpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
