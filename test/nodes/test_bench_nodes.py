"""The bench's nodes on real DDS, with the emulated gimbal."""

import subprocess
import sys
import time

import numpy as np
import pytest

pytest.importorskip("rclpy")

from ros_support import wait_until
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from lbc_pose.bench.log import read_rows
from lbc_pose.errors import InputError
from lbc_pose.nodes.gimbal import GimbalNode
from lbc_pose.nodes.graphs.bench import BenchOptions, make_graph
from lbc_pose.nodes.graphs.supervisor import Supervisor
from lbc_pose.nodes.messages.gimbal_interface import ATTITUDE, COMMAND, JOINTS
from lbc_pose.nodes.runtime.runner import started
from lbc_pose.recordings.reader import open_recording
from lbc_pose.resources import share_directory


def test_the_gimbal_node_moves_by_name_and_obeys_its_services():
    with started({GimbalNode: {"port": "simulated"}}, ["--ros-args", "-r", "__ns:=/turning"]) as (
        executor,
        (node,),
    ):
        joints, attitudes = [], []
        for topic, inbox in ((JOINTS, joints), (ATTITUDE, attitudes)):
            node.create_subscription(topic.message_type, topic.name, inbox.append, topic.qos)
        commands = node.create_publisher(JointState, COMMAND.name, COMMAND.qos)

        def command(roll):
            commands.publish(JointState(name=["roll", "pitch", "yaw"], position=[roll, 0.0, 0.0]))
            executor.spin_once(0.05)
            executor.spin_once(0.05)

        def call(service):
            answer = node.create_client(Trigger, f"gimbal/{service}").call_async(Trigger.Request())
            wait_until(answer.done, lambda: executor.spin_once(0.05))
            return answer.result()

        wait_until(
            lambda: attitudes and abs(attitudes[-1].quaternion.x - np.sin(0.025)) < 1e-4,
            lambda: command(0.05),
        )
        assert joints[-1].name == ["yaw", "pitch", "roll"]
        assert joints[-1].position == pytest.approx([0, 0, 0.05], abs=2e-3)
        wait_until(lambda: "soft limits" in node.inputs[0].fault(), lambda: command(1.0))

        stop = subprocess.Popen([sys.executable, "-m", "lbc_pose", "bench", "stop", "--namespace", "turning"])
        wait_until(lambda: stop.poll() is not None, lambda: executor.spin_once(0.05))
        assert stop.returncode == 0
        wait_until(lambda: "stopped" in node.inputs[0].fault(), lambda: command(0.0))
        frame = joints[-1].header.frame_id
        assert call("resume").success and call("zero").success
        wait_until(lambda: joints[-1].header.frame_id != frame, lambda: executor.spin_once(0.05))
        assert list(joints[-1].position) == [0, 0, 0]
        assert call("release").success
        wait_until(lambda: "no zero" in node.inputs[0].fault(), lambda: command(0.0))


def test_the_graph_records_a_sweep_although_its_recorder_is_killed(tmp_path):
    plan = "sweep_deg: [2, 0, 0], sweep_stops: [3, 1, 1], frames_per_stop: 3, settle_s: 0.2, score: false"
    (tmp_path / "bench.yaml").write_text(f"bench: {{{plan}}}\nbench_camera: {{frame_rate: 4}}")
    out = tmp_path / "run"
    graph = make_graph(BenchOptions(tmp_path / "bench.yaml", "sweeping", out=out, simulate=True))
    with Supervisor(graph) as supervisor:
        wait_until((out / "images" / "000003.png").exists, lambda: time.sleep(0.02))
        supervisor.children["bench"].kill()
        wait_until(lambda: supervisor.poll() is not None, lambda: time.sleep(0.1))
        assert supervisor.poll() == 0
    rows = read_rows(out)
    assert [row.stamp_ns for row in rows] == [frame.stamp_ns for frame in open_recording(out).measurements()]
    assert np.degrees([row.angles[2] for row in rows]) == pytest.approx(np.repeat([-2, 0, 2], 3), abs=0.02)


def test_the_shipped_configuration_and_the_checks_before_anything_moves(tmp_path):
    graph = make_graph(BenchOptions(share_directory() / "config" / "bench.yaml", out=tmp_path))
    assert list(graph.parameters) == ["camera", "gimbal", "bench"]
    (tmp_path / "laser.yaml").write_text("bench: {laser: beam.yaml}")
    graph = make_graph(BenchOptions(tmp_path / "laser.yaml", out=tmp_path))
    assert graph.parameters["range_finder"]["laser"] == tmp_path / "beam.yaml"
    (tmp_path / "wide.yaml").write_text("bench: {sweep_deg: [25, 2, 8]}")
    with pytest.raises(InputError, match=r"roll -25\.00° is beyond its soft limits"):
        make_graph(BenchOptions(tmp_path / "wide.yaml", out=tmp_path))
