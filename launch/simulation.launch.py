"""A simulated approach. `ros2 launch lbc_pose simulation.launch.py -s` lists the arguments."""

from typing import Any

from lbc_pose.nodes.graphs.landing import SimulationOptions, simulation_graph
from lbc_pose.nodes.graphs.launching import launch_description


def generate_launch_description() -> Any:
    return launch_description(SimulationOptions, simulation_graph)
