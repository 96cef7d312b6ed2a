"""Adds further cameras to a landing graph. Each has its own nodes, in a namespace of its name."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.estimation.sensors.rig import FIRST
from lbc_pose.formats.calibration import read_camera
from lbc_pose.formats.mounting import Mounting
from lbc_pose.nodes.graphs.graph import CAMERA_TOPICS, Graph, camera_remappings
from lbc_pose.nodes.parameters.configuration import Parameters
from lbc_pose.nodes.parameters.node_settings import CameraDevice, CameraNodeSettings, FilterNodeSettings
from lbc_pose.nodes.parameters.rig_settings import rig_text
from lbc_pose.nodes.parameters.sections import FURTHER_CAMERAS, LANDING_NODES
from lbc_pose.nodes.parameters.shared_settings import recorded_mounting
from lbc_pose.recordings.recording import Recording, camera_frame_of, camera_label
from lbc_pose.settings import limits_of

CHAIN = ("landmark_detector", "pose_solver", "region_tracker")
DEVICE = (*limits_of(CameraDevice), "calibration")  # what a further camera's own camera node takes


def with_live_cameras(graph: Graph, cameras: Parameters) -> Graph:
    """`cameras` are the configuration's. Those without an `image_topic` get a camera node."""
    if not cameras:
        return graph
    first = graph.parameters.get("camera", {})
    if first.get("recording") or first.get("scenario"):
        raise InputError(f"{FURTHER_CAMERAS} cannot join a played camera: run the replay graph")
    nodes, remappings = dict(graph.parameters), dict(graph.remappings)
    for source, values in cameras.items():
        _check_live(source, values)
        if topic := values.get("image_topic"):
            remappings |= camera_remappings(topic, values.get("info_topic", ""), source)
        else:
            own = {name: values[name] for name in DEVICE if name in values}
            nodes[f"{source}/camera"] = own | {"camera_frame": _frame(source, values)}
    graph = with_chains(replace(graph, parameters=nodes, remappings=remappings), cameras)
    devices = {node: values for node, values in nodes.items() if node.rpartition("/")[2] == "camera"}
    _refuse_shared("device", dict(_devices(devices)))
    for topic in CAMERA_TOPICS:
        names = {source: graph.full_name(f"{source}/{topic}".lstrip("/")) for source in (FIRST, *cameras)}
        _refuse_shared("topic", names)
    for node, values in devices.items():  # once started, a camera that fails is only left out
        if not values.get("calibration"):
            raise InputError(f"{node}: set 'calibration' to the camera's calibration file")
        read_camera(values["calibration"])
    return replace(
        graph, serves=graph.serves | {node: camera_label(node.rpartition("/")[0]) for node in devices}
    )


def with_chains(graph: Graph, cameras: Parameters) -> Graph:
    """A detector, a solver and a tracker for each of `cameras`, whose values include their mountings.

    A camera node that plays a recording or a simulation publishes the images of them all.
    """
    if not cameras:
        return graph
    filtering = FilterNodeSettings(**graph.parameters["ekf_filter"])
    described = {
        source: values | {"camera_frame": _frame(source, values)} for source, values in cameras.items()
    }
    described = {FIRST: vars(filtering), **described}
    _refuse_shared("camera_frame", {source: values["camera_frame"] for source, values in described.items()})
    rig = rig_text(described, filtering.mounting_sigma_deg)
    nodes = {
        node: values | {"rig": rig} if "rig" in limits_of(LANDING_NODES.get(node, Mounting)) else values
        for node, values in graph.parameters.items()
    }
    serves = dict.fromkeys(CHAIN, camera_label(FIRST))
    for source, values in cameras.items():
        for stage in CHAIN:
            nodes[f"{source}/{stage}"] = nodes[stage] | {"source": source}
            serves[f"{source}/{stage}"] = source
        nodes[f"{source}/landmark_detector"] |= {name: values[name] for name in limits_of(Mounting)}
    if awaited := nodes.get("camera", {}).get("wait_for"):
        nodes["camera"]["wait_for"] = (*awaited, *(node for node in serves if node not in awaited))
    return replace(graph, parameters=nodes, serves=serves)


def recorded_cameras(recording: Recording, configured: Parameters) -> Parameters:
    """The recording's further cameras, with the configuration's values and otherwise the recorded ones."""
    cameras, notes = {}, recording.notes
    for source, own in recording.further.items():
        given, known_notes = configured.get(source, {}), len(own.notes)
        values = cameras[source] = given | recorded_mounting(own, given) | {"time_offset": own.time_offset}
        notes += [f"camera {source!r}: {note}" for note in own.notes[known_notes:]]
        del own.notes[known_notes:]
        for name in (name for name in limits_of(Mounting) if name not in values):
            raise InputError(
                f"{own.mounting_file} does not mount the camera {source!r}: "
                f"give its {name} under {FURTHER_CAMERAS} in the configuration"
            )
        if path := given.get("calibration"):
            notes.append(f"camera {source!r}: the recording's calibration is used, not {path.name}")
    return cameras


def _check_live(source: str, values: dict[str, Any]) -> None:
    where = f"{FURTHER_CAMERAS}: {source}"
    has_topic = values.get("image_topic")
    for name in (*limits_of(Mounting), *(() if has_topic else ("device", "calibration"))):
        if not values.get(name):
            choice = ", or an image_topic" * (name in DEVICE)
            raise InputError(f"{where}: give its own {name!r}{choice}; the first camera's is not used")
    for name in (name for name in (DEVICE if has_topic else ("info_topic",)) if values.get(name)):
        raise InputError(f"{where}: {name!r} is not used {'with' if has_topic else 'without'} an image_topic")


def _frame(source: str, values: dict[str, Any]) -> str:
    return values.get("camera_frame") or camera_frame_of(source)


def _devices(nodes: Parameters) -> Iterator[tuple[str, str]]:
    settings = {node.rpartition("/")[0]: CameraNodeSettings(**values) for node, values in nodes.items()}
    drivers = [each.driver for each in settings.values()]
    for source, each in settings.items():
        if not each.device and drivers.count(each.driver) > 1:
            raise InputError(f"camera: there are several {each.driver} cameras, so give its 'device'")
        path = f"/dev/video{each.device}" if each.driver == "v4l2" and each.device.isdigit() else each.device
        yield source, each.device if each.driver == "genicam" else os.path.realpath(path)


def _refuse_shared(what: str, by_source: dict[str, str]) -> None:
    owners: dict[str, str] = {}
    for source, value in by_source.items():
        if (owner := owners.setdefault(value, source)) != source:
            raise InputError(
                f"the cameras {camera_label(owner)!r} and {source!r} have the same {what}, {value}"
            )
