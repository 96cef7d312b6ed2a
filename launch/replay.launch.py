"""Replay on simulated time. `ros2 launch lbc_pose replay.launch.py -s` lists the arguments."""

from typing import Any

from lbc_pose.nodes.graphs.landing import ReplayOptions, replay_graph
from lbc_pose.nodes.graphs.launching import launch_description


def generate_launch_description() -> Any:
    return launch_description(ReplayOptions, replay_graph)
