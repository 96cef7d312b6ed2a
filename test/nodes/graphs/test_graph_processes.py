"""The whole graph in real processes, checked against the simulator's truth."""

import csv
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from ros_support import rig

from lbc_pose.cli.main import main
from lbc_pose.evaluation.metrics import pose_error
from lbc_pose.formats.calibration import write_laser
from lbc_pose.formats.messages import pose_from, stamp_ns_of
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, RangeReading
from lbc_pose.nodes.ekf_filter import EkfFilterNode
from lbc_pose.nodes.graphs.landing import ReplayOptions, replay_graph
from lbc_pose.nodes.landmark_detector import LandmarkDetectorNode
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import camera_info_message, header, image_message, range_message
from lbc_pose.nodes.pose_solver import PoseSolverNode
from lbc_pose.nodes.probes.measuring import measure_restarts
from lbc_pose.nodes.probes.observer import observed
from lbc_pose.nodes.region_tracker import RegionTrackerNode
from lbc_pose.nodes.runtime import late_code
from lbc_pose.recordings.sequence import SequenceWriter
from lbc_pose.simulation.approach import Approach
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import EXACT

SMALL = Scenario(
    seed=1001,
    camera=Camera.pinhole(640, 512, 2400.0),
    start_range=900.0,
    speed=30.0,
    frame_rate=15.0,
    grey=True,
    world=EXACT,
)


def pose_in(message):
    return pose_from(message.position, message.orientation)


def test_separate_processes_find_the_deck_survive_a_kill_and_stop_cleanly(ship, tmp_path):
    approach = Approach(ship, replace(SMALL, max_frames=150))
    with SequenceWriter(tmp_path, approach.camera, approach.laser) as writer:
        for measurement in approach.measurements():
            writer.add(measurement)
            if isinstance(measurement, Frame):
                writer.add_truth(measurement.stamp_ns, approach.truth(measurement.stamp_ns))
    graph = replay_graph(ReplayOptions(recording=tmp_path, loop=True, namespace="uav1", use_sim_time=False))
    with (tmp_path / "nodes.log").open("w") as log, observed(graph, log) as run:
        poses, truths = run.observer.collect(topics.POSE), run.observer.collect(topics.TRUTH)
        [restart] = measure_restarts(run, ["region_tracker"])
        children = run.supervisor.children.values()
        assert len({child.pid for child in children}) == 7
        for child in children:
            child.send_signal(signal.SIGINT)
        assert [child.wait(20) for child in children] == [0] * 7
    said = (tmp_path / "nodes.log").read_text()
    assert "Traceback" not in said and late_code.WARNING not in said, said
    assert restart.reason and restart.last_valid_s < restart.running_again_s and restart.poses

    truth_at = {stamp_ns_of(truth.header): pose_in(truth.pose) for _, truth in truths}
    errors = [pose_error(pose_in(pose.pose.pose), truth_at[stamp_ns_of(pose.header)]) for _, pose in poses]
    assert (
        len(errors) > 15 and max(max(error.rotation_deg, error.translation_percent) for error in errors) < 2
    )
    assert np.mean([error.rotation_deg for error in errors]) < 0.4
    assert np.mean([error.translation_percent for error in errors]) < 0.2


def test_the_demo_writes_the_result_files(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--frames", "80", "--seed", "1002", "--one-process"]) == 0
    assert "Mean rotation error" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["valid_frames"] and summary["misleading_frames"] == 0
    assert summary["rotation_deg"]["mean"] < 0.4 and summary["topics"]["image_hz"] > 0
    with (tmp_path / "poses.csv").open() as file:
        valid = [row for row in csv.DictReader(file) if row["valid"] == "1"]
    assert 1500 < float(valid[-1]["distance_to_go"]) < 2000
    assert len((tmp_path / "poses.tum").read_text().splitlines()) >= len(valid)
    assert "data:image" in (tmp_path / "report.html").read_text()


def test_run_stops_at_once_when_a_node_cannot_start(tmp_path):
    (tmp_path / "landing.yaml").write_text("camera:\n  calibration: missing.yaml\n")
    command = [
        sys.executable,
        "-m",
        "lbc_pose",
        "run",
        f"config:={tmp_path}/landing.yaml",
        "one_process:=true",
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert result.stderr == f"lbc-pose: camera: {tmp_path}/missing.yaml: No such file or directory\n"


def test_nodes_outlive_a_hangup_under_nohup_but_not_their_launcher():
    arguments = "image_topic:=/nobody/image", "one_process:=true", "namespace:=orphans"
    command = ["nohup", sys.executable, "-m", "lbc_pose", "run", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes) as launcher:
        try:
            assert any(b"orphans" in line for line in launcher.stdout)
            launcher.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                launcher.wait(1.5)
        finally:
            launcher.kill()
        # The nodes share the pipe, so it closes only when they have all ended.
        assert b"Traceback" not in launcher.communicate(timeout=30)[0]


@pytest.fixture
def driven(ship, tmp_path):
    """The stages, fed one frame at a time as by someone else's drivers."""
    approach = Approach(ship, replace(SMALL, max_frames=12))
    write_laser(tmp_path / "laser.yaml", approach.laser)
    laser = {"laser": str(tmp_path / "laser.yaml")}
    stages = {LandmarkDetectorNode: {}, PoseSolverNode: laser, EkfFilterNode: {}}
    with rig({**stages, RegionTrackerNode: laser | {"laser_timeout_s": 1.0}}) as test:
        images, infos, ranges = map(test.output, (topics.IMAGE, topics.CAMERA_INFO, topics.RANGE))
        estimates, poses = test.messages(topics.ESTIMATE), test.messages(topics.POSE)

        def fly(view=lambda image, info: image, with_laser=True):
            poses.clear()
            for measurement in approach.measurements():
                if isinstance(measurement, RangeReading):
                    if with_laser:
                        ranges.publish(range_message(measurement, "laser", 1.0, 5000.0))
                    continue
                info, count = camera_info_message(approach.camera), len(estimates)
                info.header = header(measurement.stamp_ns, "optical")
                image = view(measurement.image, info)
                infos.publish(info)
                images.publish(image_message(image, info.header))
                test.until(lambda count=count: len(estimates) > count)
            test.spin(0.05)
            return [
                pose_error(pose_in(pose.pose.pose), approach.truth(stamp_ns_of(pose.header)))
                for pose in poses
            ]

        yield fly


def binned(image, info):
    info.binning_x = info.binning_y = 2
    return image.reshape(256, 2, 320, 2).sum(axis=(1, 3), dtype=np.uint16)


def cropped(image, info):
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 90, 50, 500, 400
    return image[50:450, 90:590]


@pytest.mark.parametrize(
    "view", [lambda image, info: image, binned, cropped], ids=["full", "binned", "cropped"]
)
def test_every_view_of_a_scene_gives_the_same_pose(driven, view):
    errors = driven(view)
    assert len(errors) >= 6 and errors[-1].rotation_deg < 0.2 and errors[-1].translation_percent < 0.2


def test_a_silent_laser_makes_the_pose_invalid(driven):
    time.sleep(1.1)
    assert not driven(with_laser=False)
    assert driven()
