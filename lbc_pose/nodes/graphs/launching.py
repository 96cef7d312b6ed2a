"""A graph as a launch description. Only launch files import this, as only they can count on launch_ros."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from lbc_pose.nodes.graphs.graph import RESPAWN_DELAY_S, Graph, Process
from lbc_pose.nodes.graphs.supervisor import Lives, Losses
from lbc_pose.resources import share_directory
from lbc_pose.settings import limits_of, make_settings, plain, setting


@dataclass(frozen=True)
class Tools:
    rviz: bool = setting(False, "Open RViz")


def launch_description(options_class: type, make_graph: Callable[[Any], Graph]) -> Any:
    """Each field of `options_class`, a subclass of `GraphOptions`, becomes a launch argument."""
    arguments = [
        DeclareLaunchArgument(
            field.name,
            default_value=str(plain(field.default)),
            description=limits_of(kind)[field.name].description,
        )
        for kind in (options_class, Tools)
        for field in fields(kind)
    ]
    start = OpaqueFunction(function=_actions, args=[options_class, make_graph])
    return LaunchDescription([*arguments, start])


def _actions(context: Any, options_class: type, make_graph: Callable[[Any], Graph]) -> list[Any]:
    def given(kind: type) -> dict[str, str]:
        return {name: context.launch_configurations[name] for name in limits_of(kind)}

    tools = make_settings(Tools, given(Tools))
    values = given(options_class)
    if tools.rviz and "visualize" in values:
        values["visualize"] = "true"
    graph = make_graph(make_settings(options_class, values))
    processes = graph.processes
    losses = Losses(processes)
    actions = [_node(graph, process, losses) for process in processes]
    if tools.rviz:
        layout = ["-d", str(share_directory() / "config" / "landing.rviz"), *graph.ros_arguments]
        actions.append(
            Node(package="rviz2", executable="rviz2", arguments=layout, additional_env=graph.environment)
        )
    return actions


def _node(graph: Graph, process: Process, losses: Losses) -> Any:
    return Node(
        package="lbc_pose",
        executable=process.executable,
        arguments=list(process.arguments),
        additional_env=graph.environment,
        output="screen",
        respawn=graph.options.respawn,
        respawn_delay=RESPAWN_DELAY_S,
        on_exit=partial(_stop_if_final, graph, process, Lives(process.name), losses),
    )


def _stop_if_final(
    graph: Graph, process: Process, lives: Lives, losses: Losses, event: Any, context: Any
) -> Any:
    if context.is_shutdown:
        return None
    given_up = process.is_final(event.returncode) or not graph.options.respawn or lives.lose_one()
    if given_up and losses.ends_graph(process, event.returncode):
        return Shutdown(reason=f"{process.name} has ended")
    return None
