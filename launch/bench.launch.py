"""Records and scores the scale model: ros2 launch lbc_pose bench.launch.py config:=... out:=..."""

from typing import Any

from lbc_pose.nodes.graphs.bench import BenchOptions, make_graph
from lbc_pose.nodes.graphs.launching import launch_description


def generate_launch_description() -> Any:
    return launch_description(BenchOptions, make_graph)
