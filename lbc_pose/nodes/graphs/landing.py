"""The landing graph in its three forms: live, simulated and replayed."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings
from lbc_pose.nodes.graphs.as_flown import add_recorded_settings, check_ship
from lbc_pose.nodes.graphs.further_cameras import recorded_cameras, with_chains, with_live_cameras
from lbc_pose.nodes.graphs.graph import RECORDER, Graph, GraphOptions, camera_remappings, settle_recorder
from lbc_pose.nodes.graphs.simulated_landing import aircraft_parameters, with_simulator
from lbc_pose.nodes.parameters.configuration import EVERY_NODE, Parameters, configure, configured_cameras
from lbc_pose.nodes.parameters.node_settings import CameraNodeSettings
from lbc_pose.nodes.parameters.sections import LANDING_NODES
from lbc_pose.nodes.parameters.shared_settings import recorded_mounting
from lbc_pose.nodes.parameters.sources import CLOSED_LOOP, GRAPH_SCENARIOS
from lbc_pose.recordings.bags.setup import read_setup
from lbc_pose.settings import limits_of, setting
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.world import WORLD_HELP, WORLDS

SENSORS = ("camera", "range_finder")
STAGES = ("landmark_detector", "pose_solver", "region_tracker", "ekf_filter", "landing_guidance")
MUST_AGREE = ("ship", "laser", "camera_position", "camera_rpy_deg", "body_frame")  # or the output is wrong
# Other nodes have these parameters too, but given to them alone they would not reach the result.
USED_BY = {
    "calibration": "camera",
    **dict.fromkeys(limits_of(GuidanceSettings), "landing_guidance"),
}


@dataclass(frozen=True)
class LandingOptions(GraphOptions):
    ship: Path | None = setting(None, "Ship folder, in place of the configuration's")
    visualize: bool = setting(False, "Publish the topics that RViz shows")
    send_mavlink: bool = setting(False, "Send played or simulated data too, to a simulated autopilot")


@dataclass(frozen=True)
class LiveOptions(LandingOptions):
    image_topic: str = setting(
        "", "Another driver's Image or .../compressed topic, in place of our camera node"
    )
    info_topic: str = setting(
        "", "That driver's CameraInfo topic, if it is not camera_info beside the images"
    )
    range_topic: str = setting("", "Another driver's Range topic, in place of our range finder node")
    imu_topic: str = setting("", "The aircraft's Imu topic, if it is not imu")


@dataclass(frozen=True)
class PlaybackOptions(LandingOptions):
    loop: bool = setting(False, "Start again at the end")


@dataclass(frozen=True)
class SimulationOptions(PlaybackOptions):
    scenario: str = setting("reference", "The approach to fly", choices=GRAPH_SCENARIOS)
    world: str = setting("ordinary", WORLD_HELP, choices=WORLDS)
    seed: int = setting(0, "Draws the flight, the weather and the noise", 0, 2**31)
    frames: int = setting(0, "End after this many frames; 0 flies the whole approach", 0, 10**7)


@dataclass(frozen=True)
class ReplayOptions(PlaybackOptions):
    use_sim_time: bool = setting(True, "Keep the recorded stamps, and publish them on /clock")
    recording: Path | None = setting(None, "Bag or sequence folder")
    speed: float = setting(1.0, "Playback speed", 0.01, 100)
    bag_image_topic: str = setting("", "The bag's image topic, where it has several")
    bag_range_topic: str = setting("", "The bag's range topic, where it has several")
    bag_imu_topic: str = setting("", "The bag's IMU topic, where it has several")


def live_graph(options: LiveOptions) -> Graph:
    if not (options.config or options.image_topic):
        raise InputError(
            "give config:=FILE or image_topic:=TOPIC; without a camera, run the simulation graph"
        )
    parameters = _graph_parameters(options, {}, {})
    has_laser, port = parameters["region_tracker"].get("laser"), parameters["range_finder"].get("port")
    link = parameters["landing_guidance"]
    on_autopilot = link.get("autopilot") and link.get("mavlink_range_id", -1) >= 0
    if on_autopilot and (port or options.range_topic):
        raise InputError("there are two range finders: drop mavlink_range_id, or the 'port' and range_topic")
    if link.get("autopilot") and link.get("mavlink_imu") and options.imu_topic:
        raise InputError("there are two IMUs: drop mavlink_imu or imu_topic")
    if (port or options.range_topic or on_autopilot) and not has_laser:
        raise InputError(f"a range finder needs its calibration: set 'laser' under \"{EVERY_NODE}\"")
    if has_laser and not (port or options.range_topic or on_autopilot):
        raise InputError(
            "'laser' is set but there is no range finder: give its 'port', or range_topic:=TOPIC"
        )
    camera = parameters["camera"]
    plays = camera.get("recording") or camera.get("scenario") or camera.get("driver") == "video"
    further = configured_cameras(options.config, options.namespace)
    further_plays = any(values.get("driver") == "video" for values in further.values())
    if options.image_topic:
        del parameters["camera"]
    if (further_plays or (plays and not options.image_topic)) and not parameters["landing_guidance"].get(
        "send_mavlink"
    ):
        parameters["landing_guidance"]["autopilot"] = ""
    if options.range_topic or not port:
        del parameters["range_finder"]
    remappings = {
        **camera_remappings(options.image_topic, options.info_topic),
        "range": options.range_topic,
        "imu": options.imu_topic,
    }
    remapped = {name: to for name, to in remappings.items() if to}
    graph = Graph(options, parameters, remapped, ends_with="camera" if plays else "")
    return with_live_cameras(graph, further)


def simulation_graph(options: SimulationOptions) -> Graph:
    source = {name: getattr(options, name) for name in ("scenario", "world", "seed", "frames")}
    if options.scenario == CLOSED_LOOP:
        if options.send_mavlink or options.loop:
            raise InputError(
                f"scenario:={CLOSED_LOOP} flies its own aircraft, once: drop send_mavlink and loop"
            )
        return with_simulator(_playback_graph(options, {**source, **aircraft_parameters(), "recording": ""}))
    mounting = {"camera_rpy_deg": (0, 0, 0)}  # the simulated camera is meant to look straight ahead
    return _playback_graph(options, {**source, **mounting, "recording": ""})


def replay_graph(options: ReplayOptions) -> Graph:
    if not options.recording:
        raise InputError("give recording:=PATH, a bag or a sequence folder")
    if not options.recording.exists():
        raise InputError(f"{options.recording}: no such file or folder")
    names = ("recording", "speed", "bag_image_topic", "bag_range_topic", "bag_imu_topic")
    given = {name: value for name in names if (value := getattr(options, name))}
    graph = _playback_graph(options, {"scenario": "", **given})
    configured = configured_cameras(options.config, options.namespace)
    recording = CameraNodeSettings(**graph.parameters["camera"]).open_source(configured)
    known_notes = 0 if configured else len(recording.notes)  # the camera node logs those of its own cameras
    further = recorded_cameras(recording, configured)
    mounting = recorded_mounting(recording, graph.parameters["ekf_filter"])
    if setup := read_setup(options.recording):
        folder = graph.parameters["region_tracker"].get("ship")
        add_recorded_settings(setup, graph.parameters, recording.notes)
        check_ship(setup, Ship.load(folder), bool(folder), recording.notes)
    for note in recording.notes[known_notes:]:
        print(f"lbc-pose: note: {note}", file=sys.stderr)
    for node, values in graph.parameters.items():
        values |= {name: value for name, value in mounting.items() if name in limits_of(LANDING_NODES[node])}
    return with_chains(graph, further)


GRAPHS: dict[str, tuple[type, Callable[[Any], Graph]]] = {
    "ship_landing": (LiveOptions, live_graph),
    "simulation": (SimulationOptions, simulation_graph),
    "replay": (ReplayOptions, replay_graph),
}


def _playback_graph(options: PlaybackOptions, source: dict[str, Any]) -> Graph:
    overrides: Parameters = {"camera": {"loop": options.loop}}
    if source.get("recording"):  # an aircraft's configuration must not copy each flight that is replayed
        overrides[RECORDER] = {"record": ""}
    # The autopilot's sensors are of another flight than the images.
    overrides["landing_guidance"] = {"mavlink_imu": False, "mavlink_motion": False, "mavlink_range_id": -1}
    if not options.send_mavlink:  # an aircraft must not steer by a recording
        overrides["landing_guidance"]["autopilot"] = ""
    parameters = _graph_parameters(options, source, overrides)
    awaited = "range_finder", *STAGES, RECORDER
    parameters["camera"]["wait_for"] = tuple(node for node in awaited if node in parameters)
    return Graph(options, parameters, ends_with="camera")


def landing_parameters(config: Path | None, overrides: Parameters, namespace: str) -> Parameters:
    """Of all the landing graph's nodes, whether they are started or `lbc-pose replay` stands in for them."""
    parameters = configure(LANDING_NODES, config, overrides, namespace)
    _drop_unasked(parameters, config)
    for name in MUST_AGREE:
        holders = (node for node in parameters if name in limits_of(LANDING_NODES[node]))
        if len({parameters[node].get(name) for node in holders}) > 1:
            raise InputError(f"{config}: several nodes use {name!r}: give it once, under {EVERY_NODE}")
    for name, user in USED_BY.items():
        if name not in parameters[user] and any(name in values for values in parameters.values()):
            raise InputError(f"{config}: {name!r} does not reach {user}: give it under {EVERY_NODE}")
    return parameters


def _drop_unasked(parameters: Parameters, config: Path | None) -> None:
    rotorcraft = parameters["rotorcraft_guidance"]
    if not rotorcraft.get("enabled"):
        del parameters["rotorcraft_guidance"]
        beacon = parameters["landing_guidance"].get("send_spot") == "beacon"  # it has the ship's velocity
        if not (parameters["deck_monitor"].get("enabled") or beacon):
            del parameters["deck_monitor"]
    elif rotorcraft.get("centreline_deg") != parameters["landing_guidance"].get("centreline_deg"):
        raise InputError(f"{config}: several nodes use 'centreline_deg': give it once, under {EVERY_NODE}")


def _graph_parameters(options: LandingOptions, shared: dict[str, Any], overrides: Parameters) -> Parameters:
    shared = {**shared, "ship": options.ship} if options.ship else shared
    shared = {**shared, "send_mavlink": True} if options.send_mavlink else shared
    parameters = landing_parameters(options.config, {EVERY_NODE: shared, **overrides}, options.namespace)
    if not options.visualize:
        del parameters["visualizer"]
    settle_recorder(parameters, options)
    return parameters
