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
from lbc_pose.nodes.runtime.environment import EXIT_BAD_INPUT, LAUNCHER, node_environment
from lbc_pose.settings import plain, setting

RESPAWN_DELAY_S = 0.1  # in which `ros2 launch` can decide to stop instead
RECORDER = "recorder"
CAMERA_TOPICS = ("camera/image_raw", "camera/camera_info")
SHARED_TOPICS = ("range", "playback/start")  # a further camera's nodes find these outside their namespace


@dataclass(frozen=True)
class GraphOptions:
    """The arguments that every graph takes."""

    config: Path | None = setting(None, "YAML file of the nodes' parameters")
    namespace: str = setting("", "Namespace of the nodes and their topics")
    one_process: bool = setting(False, "Run all nodes in one process")
    respawn: bool = setting(True, "Start a node again when it dies")
    spare: bool = setting(True, "With lbc-pose run, keep a process ready to replace a node that dies")
    network: bool = setting(False, "Let other computers discover the nodes")
    use_sim_time: bool = setting(False, "Take the time from /clock")
    record: Path | None = setting(None, "Folder to record into, in place of the configuration's")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?/?", self.namespace, re.ASCII):
            raise InputError(
                f"namespace {self.namespace!r} must be words of letters, digits and _, joined by /"
            )


@dataclass(frozen=True)
class Process:
    name: str  # a further camera's node is CAMERA/NODE
    arguments: tuple[str, ...]
    ends_graph: bool  # when it finishes normally
    camera: str = ""  # the one of several cameras that is lost with it; empty if the graph needs it

    @property
    def executable(self) -> str:
        return self.name.rpartition("/")[2]

    def is_final(self, status: int) -> bool:
        """Whether it is not worth starting again after this exit status."""
        return status == EXIT_BAD_INPUT or (status == 0 and self.ends_graph)


@dataclass(frozen=True)
class Graph:
    options: GraphOptions
    parameters: Mapping[str, dict[str, Any]]  # by node
    remappings: Mapping[str, str] = field(default_factory=dict)
    ends_with: str = ""  # the node whose normal exit stops the graph
    serves: dict[str, str] = field(default_factory=dict)  # `Process.camera`, by node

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
        return self._ros_arguments("")

    def _ros_arguments(self, source: str) -> tuple[str, ...]:
        """Of the nodes in that camera's namespace."""
        remappings = self.remappings
        if source:
            remappings = {name: self.full_name(f"{source}/{name}") for name in CAMERA_TOPICS}
            remappings |= {name: self.full_name(name) for name in SHARED_TOPICS}
        rules = {
            "__ns": f"{self.full_name('').rstrip('/')}/{source}" if source else self.full_name(""),
            **remappings,
        }
        return "--ros-args", *_rules("-r", rules), "-p", f"use_sim_time:={self.options.use_sim_time}"

    @property
    def processes(self) -> list[Process]:
        for node in self.parameters:
            node_class(node)  # names what is missing where ROS is not installed
        given = {
            node: {name: plain(value) for name, value in values.items() if value != ()}
            for node, values in self.parameters.items()
        }
        arguments = {node: self._ros_arguments(node.rpartition("/")[0]) for node in given}
        if RECORDER in given:
            others = {node: values for node, values in given.items() if node != RECORDER}
            given[RECORDER]["graph"] = json.dumps(others)
        processes = []
        if self.options.one_process:  # but for the recorder, which must never hold the others up
            nodes = [(node, arguments[node], given.pop(node)) for node in [*given] if node != RECORDER]
            processes.append(
                Process("composed", (json.dumps(nodes), *self.ros_arguments), bool(self.ends_with))
            )
        for node, values in given.items():
            rules = _rules(
                "-p", {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
            )
            processes.append(
                Process(node, (*arguments[node], *rules), node == self.ends_with, self.serves.get(node, ""))
            )
        return processes


def settle_recorder(parameters: dict[str, dict[str, Any]], options: GraphOptions) -> None:
    """Leaves the recorder out unless it has a folder."""
    folder = options.record or parameters[RECORDER].get("record")
    if not folder:
        del parameters[RECORDER]
    elif os.path.isfile(folder):
        raise InputError(f"{folder} is a file: 'record' takes a folder")
    else:
        parameters[RECORDER]["record"] = folder


def camera_remappings(image_topic: str, info_topic: str, source: str = "") -> dict[str, str]:
    """For another driver's topics."""
    folder, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    topics = image_topic, info_topic or (image_topic and f"{folder}{slash}camera_info")
    return {f"{source}/{name}".lstrip("/"): to for name, to in zip(CAMERA_TOPICS, topics, strict=True)}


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
        return importlib.import_module(f"lbc_pose.nodes.{name.rpartition('/')[2]}").NODE


def _rules(flag: str, rules: Mapping[str, str]) -> list[str]:
    return [word for name, value in rules.items() for word in (flag, f"{name}:={value}")]
