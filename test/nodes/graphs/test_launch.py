"""The launch files under launch_testing. They need ROS 2 and this package built with colcon."""

import unittest

import pytest

pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")
pytest.importorskip("launch_testing", reason="needs ROS 2's launch_testing")

import launch_testing
import launch_testing.actions
import launch_testing.asserts
import ros_support

import launch
from lbc_pose.evaluation.metrics import exceeds_limits
from lbc_pose.formats.messages import pose_from, stamp_ns_of
from lbc_pose.nodes.messages import topics
from lbc_pose.resources import share_directory

START_UP_S = 240.0  # the first start compiles


@pytest.mark.launch_test
def generate_test_description():
    source = launch.launch_description_sources.PythonLaunchDescriptionSource(
        str(share_directory() / "launch" / "simulation.launch.py")
    )
    arguments = {"namespace": "uav1", "seed": "1003", "loop": "true"}
    return launch.LaunchDescription(
        [
            launch.actions.IncludeLaunchDescription(source, launch_arguments=arguments.items()),
            launch_testing.actions.ReadyToTest(),
        ]
    )


class TestRunning(unittest.TestCase):
    def test_the_published_pose_is_the_true_one(self):
        with ros_support.rig({}, "-r", "__ns:=/uav1") as test:
            poses, truths = test.messages(topics.POSE), test.messages(topics.TRUTH)
            test.until(lambda: len(poses) > 20, patience_s=START_UP_S)
        truth_at = {stamp_ns_of(truth.header): truth.pose for truth in truths}
        for message in poses[1:-1]:
            both = message.pose.pose, truth_at[stamp_ns_of(message.header)]
            assert not exceeds_limits(*(pose_from(pose.position, pose.orientation) for pose in both))


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_every_node_ended_cleanly(self, proc_info):
        assert len(proc_info.process_names()) == 7
        launch_testing.asserts.assertExitCodes(proc_info)
