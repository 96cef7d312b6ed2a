"""The description of a node graph, which `ros2 launch` and `lbc-pose run` both start."""

import importlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.nodes.environment import EXIT_BAD_INPUT, LAUNCHER, node_environment
from lbc_pose.settings import plain, setting

RESPAWN_DELAY_S = 0.5


@dataclass(frozen=True)
class GraphOptions:
    """The arguments that every graph takes."""

    config: Path | None = setting(None, "YAML file of the nodes' parameters")
    namespace: str = setting("", "Namespace of the nodes and their topics")
    one_process: bool = setting(False, "Run all nodes in one process")
    respawn: bool = setting(True, "Start a node again when it dies")
    network: bool = setting(False, "Let other computers discover the nodes")
    use_sim_time: bool = setting(False, "Take the time from /clock")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", self.namespace, re.ASCII):
            raise InputError(
                f"namespace {self.namespace!r} must be words of letters, digits and _, joined by /"
            )


@dataclass(frozen=True)
class Process:
    executable: str
    arguments: tuple[str, ...]
    ends_graph: bool  # when it finishes normally

    def is_final(self, status: int) -> bool:
        """Whether this exit status stops the graph."""
        return status == EXIT_BAD_INPUT or (status == 0 and self.ends_graph)


@dataclass(frozen=True)
class Graph:
    options: GraphOptions
    parameters: Mapping[str, dict[str, Any]]  # by node
    remappings: Mapping[str, str] = field(default_factory=dict)
    ends_with: str = ""  # the node whose normal exit stops the graph
    recorded: tuple[str, ...] = ()  # the topics that `record:=` puts in a bag

    @property
    def environment(self) -> dict[str, str]:
        return node_environment(self.options.network) | {LAUNCHER: str(os.getpid())}

    def full_name(self, name: str) -> str:
        """Of a node, or of a topic after remapping."""
        name = self.remappings.get(name, name)
        prefix = "" if name.startswith("/") else self.options.namespace.strip("/")
        return "/" + f"{prefix}/{name}".strip("/")

    @property
    def ros_arguments(self) -> tuple[str, ...]:
        rules = {"__ns": self.full_name(""), **self.remappings}
        return "--ros-args", *_rules("-r", rules), "-p", f"use_sim_time:={self.options.use_sim_time}"

    @property
    def processes(self) -> list[Process]:
        for node in self.parameters:
            node_class(node)  # names what is missing where ROS is not installed
        given = {
            node: {name: plain(value) for name, value in values.items() if value != ()}
            for node, values in self.parameters.items()
        }
        if self.options.one_process:
            return [Process("composed", (json.dumps(given), *self.ros_arguments), bool(self.ends_with))]
        processes = []
        for node, values in given.items():
            rules = _rules(
                "-p", {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
            )
            processes.append(Process(node, (*self.ros_arguments, *rules), node == self.ends_with))
        return processes


@contextmanager
def needing_ros() -> Iterator[None]:
    """For imports of ROS modules."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"the nodes need {error.name}: source ROS 2, or pip install '.[standalone]'"
        ) from error


def node_class(name: str) -> Any:
    with needing_ros():
        return importlib.import_module(f"lbc_pose.nodes.{name}").NODE


def _rules(flag: str, rules: Mapping[str, str]) -> list[str]:
    return [word for name, value in rules.items() for word in (flag, f"{name}:={value}")]
