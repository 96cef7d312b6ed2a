"""A live graph of two cameras over topics, of which the first is never heard."""

import json

from commands import written
from ros_support import rig
from two_cameras import FAST_NS, MOUNTINGS, flight

# isort: split
from rosgraph_msgs.msg import Clock

from lbc_pose.estimation.results import Estimate, Hint, Track
from lbc_pose.evaluation.metrics import exceeds_limits
from lbc_pose.measurements import Frame
from lbc_pose.nodes.graphs.graph import node_class
from lbc_pose.nodes.graphs.landing import LiveOptions, live_graph
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import time_message
from lbc_pose.nodes.messages.frames import FrameOutput
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.messages.transforms import TransformOutput
from lbc_pose.nodes.runtime.runner import Placed

CONFIG = """
further_cameras:
  spare:
    image_topic: other/camera/image_raw
    camera_position: [0, 0, 0]
    camera_rpy_deg: [180, 0, 0]
    time_offset: -0.1
ekf_filter: {timeout_s: 2, mounting_sigma_deg: 0.1, camera_delay_s: 0.04}
"""
DELAY_NS = 40_000_000
FIRST_CHAIN = ("landmark_detector", "pose_solver", "region_tracker")


def test_a_further_camera_alone_gives_the_pose_in_the_first_one_s_frame(tmp_path, monkeypatch):
    links = {}  # the ROS wheels have no TF messages
    monkeypatch.setattr(
        TransformOutput,
        "publish",
        lambda _, stamp_ns, parent, child, pose: links.update({(parent, child): pose}),
    )
    config = written(tmp_path, CONFIG)
    options = LiveOptions(config, "uav1", one_process=True, use_sim_time=True, image_topic="/swir/image")
    [process] = live_graph(options).processes
    nodes = {
        Placed(node_class(name), (*arguments,)): values
        for name, arguments, values in json.loads(process.arguments[0])
        if name not in FIRST_CHAIN
    }
    approach, measurements = flight()
    with rig(nodes, *process.arguments[2:]) as test:
        estimates, poses, hints = map(test.messages, (topics.ESTIMATE, topics.POSE, topics.HINT))
        driver = FrameOutput(
            test.probe, *(topics.of_camera(each, "other") for each in (topics.IMAGE, topics.CAMERA_INFO))
        )
        clock, first_tracks = test.output(topics.CLOCK), test.output(topics.TRACK)
        test.until(lambda: all(output.wanted for output in test.probe.outputs))
        for frame in (each for each in measurements if isinstance(each, Frame) and each.source):
            count = len(estimates)
            clock.publish(Clock(clock=time_message(frame.stamp_ns - FAST_NS)))
            driver.publish(frame, "spare_link")
            test.until(lambda count=count: len(estimates) > count)
        test.until(lambda: poses and hints)
        estimate, count = read_record(Estimate, estimates[-1]).value, len(estimates)
        assert test.diagnosis("no tracks from").message.endswith("'first'")
        first_tracks.publish(record_message(Track(5, False, "on another clock"), "swir"))
        assert "/uav1/ship/track" in test.diagnosis("behind the clock").message
        assert len(estimates) == count
    assert (
        estimate.valid
        and estimate.source == "spare"
        and estimate.stamp_ns == frame.stamp_ns - FAST_NS - DELAY_NS
    )
    assert not exceeds_limits(estimate.pose, approach.truth(estimate.stamp_ns + DELAY_NS))
    assert {message.header.frame_id for message in (*estimates, *poses)} == {"camera_optical_frame"}
    assert read_record(Hint, hints[-1]).value.source == ""
    first = "camera_optical_frame"
    assert {*links} == {("base_link", first), ("base_link", "spare_link"), (first, "ship")}
    assert abs(links["base_link", "spare_link"].minus(MOUNTINGS["spare"])).max() < 1e-9
