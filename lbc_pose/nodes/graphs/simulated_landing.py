"""What the simulation graph needs for a closed loop: the simulated multirotor's own configuration."""

from dataclasses import replace
from typing import Any

from lbc_pose.formats.mounting import mounting_values
from lbc_pose.nodes.graphs.graph import Graph
from lbc_pose.nodes.parameters.node_settings import SimulatorSettings
from lbc_pose.nodes.parameters.sections import NODE_SETTINGS
from lbc_pose.nodes.parameters.sources import CLOSED_LOOP
from lbc_pose.resources import bundled_ship
from lbc_pose.settings import limits_of
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS

SLOW_STEP_S = 5.0  # of real time


def aircraft_parameters() -> dict[str, Any]:
    """For every node that has them."""
    from lbc_pose.simulation.rotorcraft.airframe import DECK_LIMITS, DIMENSIONS  # only simulations pay for it

    mounting = mounting_values(ROTORCRAFT_SCENARIOS[CLOSED_LOOP].body_from_camera)
    path = {"glide_slope_deg": mounting["camera_rpy_deg"][1]}  # the approach follows the line of sight
    graph = {"enabled": True, "reliable_images": True, "predicted": False, "filter_timeout_s": SLOW_STEP_S}
    return {**mounting, **DIMENSIONS, **DECK_LIMITS, **path, **graph}


def with_simulator(graph: Graph) -> Graph:
    """One node, which also gives the time, takes the place of the camera and the range finder."""
    nodes = {
        node: values for node, values in graph.parameters.items() if node not in ("camera", "range_finder")
    }
    own = {
        name: value
        for name, value in graph.parameters["camera"].items()
        if name in limits_of(SimulatorSettings)
    }
    nodes["simulator"] = own | {"wait_for": tuple(nodes)}
    for node, values in nodes.items():
        if "ship" in limits_of(NODE_SETTINGS[node]) and not values.get("ship"):
            values["ship"] = bundled_ship("small_ship")
    options = replace(graph.options, use_sim_time=True)
    return replace(graph, options=options, parameters=nodes, ends_with="simulator")
