"""Live landing. `ros2 launch lbc_pose ship_landing.launch.py -s` lists the arguments."""

from typing import Any

from lbc_pose.nodes.graphs.landing import LiveOptions, live_graph
from lbc_pose.nodes.graphs.launching import launch_description


def generate_launch_description() -> Any:
    return launch_description(LiveOptions, live_graph)
