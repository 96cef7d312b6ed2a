"""The recorder in a graph."""

from contextlib import closing

import numpy as np
import pytest
from flight_controller import FlightController
from pymavlink.dialects.v20 import common
from ros_support import rig

# isort: split
from std_msgs.msg import Bool

from lbc_pose.errors import InputError
from lbc_pose.formats.calibration import write_laser
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame, Laser, RangeReading
from lbc_pose.nodes import recorder
from lbc_pose.nodes.graphs.bench import BenchOptions, make_graph
from lbc_pose.nodes.graphs.landing import (
    LiveOptions,
    ReplayOptions,
    SimulationOptions,
    live_graph,
    replay_graph,
    simulation_graph,
)
from lbc_pose.nodes.graphs.supervisor import Losses
from lbc_pose.nodes.landing_guidance import LandingGuidanceNode
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import camera_info_message, header, image_message, range_message
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.recorder import RecorderNode
from lbc_pose.nodes.runtime.ports import LATCHED, Topic
from lbc_pose.nodes.runtime.runner import Placed
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import RecordingOptions

CAMERA = Camera.pinhole(64, 48, 80.0)
PICTURE = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
TWO_DRIVERS = """
/**: {laser: laser.yaml, camera_rpy_deg: [0, 4, 0], glide_slope_deg: 6}
recorder: {record: flights}
further_cameras:
  down: {image_topic: /usb/image, camera_position: [0, 0, -1], camera_rpy_deg: [0, 90, 0], time_offset: 0.5}
"""


def test_every_graph_gives_the_recorder_a_process_that_it_can_do_without(tmp_path, capsys):
    for graph in (
        live_graph(LiveOptions(image_topic="/image", record=tmp_path, one_process=True)),
        make_graph(BenchOptions(out=tmp_path, simulate=True, record=tmp_path)),
        simulation_graph(SimulationOptions(record=tmp_path)),
    ):
        first, *_, last = graph.processes
        assert last.executable == "recorder" and not Losses(graph.processes).ends_graph(last, 2)
        assert Losses(graph.processes).ends_graph(first, 2)
    assert "recorder" in graph.parameters["camera"]["wait_for"]
    assert "going on without recording" in capsys.readouterr().err
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="takes a folder"):
        simulation_graph(SimulationOptions(record=tmp_path / "file"))


def test_two_drivers_cameras_replay_from_the_file_alone(tmp_path):
    (config := tmp_path / "landing.yaml").write_text(TWO_DRIVERS)
    write_laser(tmp_path / "laser.yaml", Laser(time_offset=-0.25))
    graph = live_graph(LiveOptions(config, "uav1", image_topic="/swir/image", range_topic="/lrf"))
    [process] = (each for each in graph.processes if each.name == "recorder")
    with rig({Placed(RecorderNode, process.arguments): {}}, *graph.ros_arguments[1:]) as test:
        ranges, first, down = map(
            test.output, (topics.RANGE, topics.IMAGE, topics.of_camera(topics.IMAGE, "down"))
        )
        test.output(topics.CAMERA_INFO).publish(camera_info_message(CAMERA))
        ranges.publish(range_message(RangeReading(10**9, 70.0), "laser", 1.0, 500.0))
        test.output(topics.of_camera(topics.CAMERA_INFO, "down")).publish(camera_info_message(CAMERA))
        for output in (first, down):
            output.publish(image_message(PICTURE, header(10**9, "camera")))
    recording = open_recording(tmp_path / "flights", RecordingOptions(use_further_cameras=True))
    reading, *frames = recording.measurements()
    assert reading == RangeReading(750_000_000, 70.0) and not recording.notes
    assert [(frame.source, frame.stamp_ns) for frame in frames] == [("", 10**9), ("down", 1_500_000_000)]
    assert all(np.array_equal(frame.image, PICTURE) for frame in frames)

    again = replay_graph(ReplayOptions(recording=tmp_path / "flights")).parameters
    assert again["landing_guidance"]["glide_slope_deg"] == 6
    assert again["ekf_filter"]["camera_rpy_deg"] == pytest.approx((0, 4, 0))
    assert again["down/landmark_detector"]["camera_position"] == (0, 0, -1)
    assert "recorder" not in replay_graph(ReplayOptions(config, recording=tmp_path / "flights")).parameters


def test_each_arming_makes_a_file_that_has_the_calibration_which_was_sent_once(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "AFTER_DISARMING_S", 0.0)
    with rig({RecorderNode: {"record": str(tmp_path), "record_on_arming": True}}) as test:
        [node], images, armed = test.nodes, test.output(topics.IMAGE), test.output(topics.ARMED)
        info = test.probe.output(Topic(topics.CAMERA_INFO.name, topics.CAMERA_INFO.message_type, LATCHED))
        info.publish(camera_info_message(CAMERA))
        for stamp_ns, is_armed in enumerate((False, True, False, True)):
            armed.publish(Bool(data=is_armed))
            test.until(lambda is_armed=is_armed: bool(node._recorder) == is_armed)
            images.publish(image_message(PICTURE, header(stamp_ns, "camera")))
            test.spin(0.3)
    stamps = [
        [each.stamp_ns for each in open_recording(path).measurements()] for path in sorted(tmp_path.iterdir())
    ]
    assert stamps == [[1], [3]]


def test_mavlink_is_kept_both_ways_and_messages_that_never_came_are_counted(tmp_path):
    with closing(FlightController()) as controller:
        link = {"autopilot": "ardupilot", "mavlink_url": controller.url}
        with rig({RecorderNode: {"record": str(tmp_path)}, LandingGuidanceNode: link}) as test:
            frames, armed = FrameOutput(test.probe), test.messages(topics.ARMED)
            started_ns, ranges = test.probe.now_ns(), test.output(topics.RANGE)
            test.until(lambda: controller.received("HEARTBEAT"))
            controller.write(b"noise")
            controller.mavlink.heartbeat_send(2, 3, common.MAV_MODE_FLAG_SAFETY_ARMED, 0, 4)
            assert test.until(lambda: armed)[0].data
            frames.publish(Frame(1, PICTURE, CAMERA), "camera")
            for burst in (1, 1010):
                for _ in range(burst):
                    ranges.publish(range_message(RangeReading(1, 70.0), "laser", 1.0, 500.0))
                test.spin(0.2)
            test.diagnosis("on /range (not received)")
            ended_ns = test.probe.now_ns()
    traffic, parser = [*open_recording(tmp_path).link_traffic()], common.MAVLink(None)
    parsed = [(each.outgoing, parser.decode(bytearray(each.data))) for each in traffic]
    beats = {
        (outgoing, each.get_srcComponent()) for outgoing, each in parsed if each.get_type() == "HEARTBEAT"
    }
    assert beats == {(False, 1), (True, common.MAV_COMP_ID_ONBOARD_COMPUTER)}
    stamps = [each.stamp_ns for each in traffic]
    assert stamps == sorted(stamps) and any(started_ns < stamp_ns < ended_ns for stamp_ns in stamps)
