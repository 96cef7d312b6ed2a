import shutil
from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.estimation.results import Track
from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.metrics import exceeds_limits
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import Frame
from lbc_pose.training import examples, labels, lessons
from lbc_pose.training.labels import Label, distinct, labels_of
from lbc_pose.training.lessons import Lesson, Starts


@pytest.fixture(scope="module")
def steps(ship):
    return list(Clip.of(ship, "reference", 3, seconds=0.8))


def labelled(ship, steps, trusted, frames=None):
    """By the index of the frame. Only the `trusted` frames come with a pose."""
    frames = frames or [step.frame for step in steps]
    tracks = [
        Track(step.frame.stamp_ns, index in trusted, "", step.truth if index in trusted else None)
        for index, step in enumerate(steps)
    ]
    stamps = [frame.stamp_ns for frame in frames]
    found = labels_of(ship, zip(frames, tracks, strict=True), TrackerSettings())
    return {stamps.index(frame.stamp_ns): pose for frame, pose in found}


@pytest.mark.parametrize("trusted", [{0}, {15}, {0, 15}])
def test_frames_before_between_and_after_the_trusted_ones_get_right_labels(ship, steps, trusted):
    poses = labelled(ship, steps[:16], trusted)
    assert len(poses) >= 14
    assert not any(exceeds_limits(pose, steps[index].truth) for index, pose in poses.items())


def test_labels_end_where_the_ship_is_lost(ship, steps):
    frames, rng = [step.frame for step in steps], np.random.default_rng(0)
    frames[4:14] = [replace(f, image=rng.integers(90, 110, f.image.shape, np.uint8)) for f in frames[4:14]]
    assert set(labelled(ship, steps, {0}, frames)) == {0, 1, 2, 3}
    assert not labelled(ship, steps, set())


def test_a_long_hover_does_not_crowd_out_the_approach(monkeypatch):
    monkeypatch.setattr(labels, "KEPT_FRAMES", 30)
    frame = Frame(0, np.zeros((8, 8), np.uint8), Camera.pinhole(8, 8, 8.0))
    distances = [*np.geomspace(500, 25, 20), *[10.0] * 500]
    kept = distinct(Label(frame, Pose(np.eye(3), (0, 0, distance))) for distance in distances)
    assert len(kept) == 30 and sum(pose.distance > 20 for _, pose in kept) == 20


@pytest.mark.parametrize("turns", range(4))
def test_a_photo_from_a_turned_camera_is_taught_upright(ship, turns):
    camera, level = Camera.pinhole(320, 200, 500.0), Pose.looking_at(np.array([-900.0, 0, 70]), np.zeros(3))
    view = examples._view(
        ship, camera, Pose(exp_rotation(np.array([0, 0, turns * np.pi / 2])), (0, 0, 0)) @ level
    )
    top, photo = ship.landmarks[:, 2].argmax(), np.zeros((200, 320), np.uint8)
    photo[*np.rint(view.pixels[top, ::-1]).astype(int)] = 255
    upright = examples._upright(view, photo)
    assert upright.pixels[:, 1].argmin() == top
    np.testing.assert_allclose(np.argwhere(upright.photo)[0, ::-1], upright.pixels[top], atol=0.51)


def test_new_networks_must_fail_less_and_mislead_no_more():
    old = Starts(100, 40, 1)
    verdicts = [Lesson(old, Starts(100, *new)).helped for new in ((20, 1), (40, 0), (20, 2))]
    assert verdicts == [True, False, False]


def test_the_command_keeps_the_better_networks_and_leaves_the_old_folder(ship, tmp_path, capsys, monkeypatch):
    pytest.importorskip("torch", reason="training needs the 'train' extra")
    old, flight, again, out = (tmp_path / name for name in ("old", "flight", "again", "new"))
    shutil.copytree(ship.folder, old)
    assert main(["simulate", "--out", str(flight), "--max-frames", "8", "--start-range", "900"]) == 0
    shutil.copytree(flight, again)
    command = ["ship", "learn", str(old), "--out", str(out), "--steps", "1", "--"]

    assert main([*command, str(flight), str(flight)]) == 1
    assert "two or more different flights" in capsys.readouterr().err
    assert main([*command, str(flight), str(again)]) == 0
    assert "Old networks: 0 failed" in (said := capsys.readouterr().out) and "the old networks" in said
    assert {p.name: p.read_bytes() for p in out.iterdir()} == {p.name: p.read_bytes() for p in old.iterdir()}
    assert main([*command, str(flight), str(again)]) == 1
    assert "exists already" in capsys.readouterr().err

    def train(_ship, folder, *_, **__):
        folder.mkdir(parents=True)
        (folder / "landmarks.onnx").write_bytes(b"better")

    monkeypatch.setattr(lessons, "train_ship", train)
    monkeypatch.setattr(lessons, "Examples", lambda *_, **__: None)
    monkeypatch.setattr(lessons, "cold_starts", lambda each, *_: Starts(9, 5 * (each.folder == old), 0))
    shutil.rmtree(out)
    assert main([*command, str(flight), str(again)]) == 0
    assert (out / "landmarks.onnx").read_bytes() == b"better" != (old / "landmarks.onnx").read_bytes()
