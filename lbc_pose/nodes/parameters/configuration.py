"""The one reading of a configuration file, for `ros2 launch`, `run`, `replay` and `bench`. It needs no ROS.

ROS ignores a misspelt section of a parameter file, so the file is read here and not by the nodes.
"""

import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.files import lower_keys, read_yaml
from lbc_pose.nodes.parameters.node_settings import FurtherCameraSettings
from lbc_pose.nodes.parameters.rig_settings import RigSettings
from lbc_pose.nodes.parameters.sections import FURTHER_CAMERAS, NODE_SETTINGS
from lbc_pose.recordings.recording import check_camera_name
from lbc_pose.settings import checked_values, limits_of, unknown_name

EVERY_NODE = "/**"
WILDCARDS = {"*": "/[^/]+", "**": "(/[^/]+)*"}  # as patterns: one part of a name, and any number of them
FROM_THE_GRAPH = {*limits_of(RigSettings), "graph"}  # a file cannot give these

Parameters = dict[str, dict[str, Any]]  # by node


def configure(
    nodes: Collection[str], config: Path | None, overrides: Parameters, namespace: str
) -> Parameters:
    """Checked parameters of `nodes`: those in the file, then `overrides`, which has sections as it does."""
    parameters: Parameters = {node: {} for node in nodes}
    if config:
        sections = read_yaml(config)
        try:
            unused = _apply(sections, config.parent, namespace, parameters)
            if unused and len(unused) == len(sections):
                raise InputError(f"no section is for the namespace /{namespace.strip('/')}")
        except InputError as error:
            raise InputError(f"{config}: {error}") from error
        if unused:
            print(f"lbc-pose: note: {config}: for other namespaces: {', '.join(unused)}", file=sys.stderr)
    _apply(overrides, Path(), namespace, parameters)
    return parameters


def configured_cameras(config: Path | None, namespace: str) -> Parameters:
    """The further cameras' values, by name, from a file that `configure` has accepted."""
    if not config:
        return {}
    sections = {name: each for name, each in read_yaml(config).items() if name.endswith(FURTHER_CAMERAS)}
    parameters: Parameters = {FURTHER_CAMERAS: {}}
    _apply(sections, config.parent, namespace, parameters)
    return parameters[FURTHER_CAMERAS]


def _apply(sections: dict[str, Any], folder: Path, namespace: str, parameters: Parameters) -> list[str]:
    """Every section is checked, used or not. Returns those that are for other namespaces."""
    unused = []
    taken: dict[tuple, str] = {}  # the section of each node and rank
    for name in sorted(sections, key=_rank):
        values = _checked_section(name, sections[name], parameters, folder)
        matched = [node for node in values if _matches(name, f"/{namespace}/{node}")]
        if not matched:
            unused.append(name)
        for node in matched:
            if (other := taken.setdefault((node, _rank(name)), name)) != name:
                raise InputError(f"{node} has two sections, {other} and {name}")
            parameters.get(node, {}).update(values[node])
    return unused


def _rank(name: str) -> tuple[bool, bool]:
    """Naming the node counts for more than naming its namespace."""
    *namespace, node = name.split("/")
    return node not in WILDCARDS, any(part and part not in WILDCARDS for part in namespace)


def _matches(name: str, node_name: str) -> bool:
    """As in ROS, except that a bare name is that node in any namespace."""
    parts = filter(None, name.split("/")) if "/" in name else ("**", name)
    pattern = "".join(WILDCARDS.get(part, f"/{re.escape(part)}") for part in parts)
    return bool(re.fullmatch(pattern, re.sub("/+", "/", node_name), re.IGNORECASE))


def _checked_section(name: str, content: Any, graph_nodes: Collection[str], folder: Path) -> Parameters:
    *namespace, node = name.split("/")
    if node not in (*NODE_SETTINGS, FURTHER_CAMERAS, *WILDCARDS):
        raise unknown_name("node", node, (*NODE_SETTINGS, FURTHER_CAMERAS, EVERY_NODE))
    if not all(re.fullmatch(r"\w*|\*\*?", part) for part in namespace):
        raise InputError(f"{name}: each part of a namespace must be a word, * or **")
    values = _values(name, content)
    if node == FURTHER_CAMERAS:
        return {
            node: {camera: _checked_camera(name, camera, each, folder) for camera, each in values.items()}
        }
    if FURTHER_CAMERAS in values:
        raise InputError(f"{name}: {FURTHER_CAMERAS} is a section of its own: do not indent it")
    limits = {each: limits_of(NODE_SETTINGS[each]) for each in (graph_nodes if node in WILDCARDS else [node])}
    try:
        known = {key for names in limits.values() for key in names} - FROM_THE_GRAPH
        for key in (key for key in values if key not in known):
            raise unknown_name(
                "parameter", key, {*known, "ros__parameters"} if key.startswith("ros") else known
            )
        return {
            each: checked_values(
                NODE_SETTINGS[each], {key: values[key] for key in values if key in names}, folder
            )
            for each, names in limits.items()
        }
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _checked_camera(section: str, name: str, content: Any, folder: Path) -> dict[str, Any]:
    """No other section reaches it, so it takes nothing over from the first camera."""
    if not isinstance(content, dict):
        raise InputError(f"{section}: {name}: expected a camera's name, with its settings indented under it")
    values = _values(f"{section}: {name}", content)
    try:
        check_camera_name(name)
        return checked_values(FurtherCameraSettings, values, folder)
    except InputError as error:
        raise InputError(f"{section}: {name}: {error}") from error


def _values(name: str, content: Any) -> dict[str, Any]:
    if not isinstance(content, dict | None):
        raise InputError(f"{name}: expected indented 'name: value' lines")
    values = lower_keys(content or {}, name)
    if "ros__parameters" in values and len(values) > 1:
        outside = next(key for key in values if key != "ros__parameters")
        raise InputError(f"{name}: {outside!r} is beside ros__parameters, not indented under it")
    return _values(name, values["ros__parameters"]) if "ros__parameters" in values else values
