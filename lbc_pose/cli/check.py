"""`lbc-pose check`: go or no-go for the graph that `run` would start."""

import argparse
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

from lbc_pose.cli.run import given_arguments
from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.sensors.rig import FIRST
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.nodes.graphs.graph import Graph, needing_ros
from lbc_pose.nodes.graphs.landing import LiveOptions, live_graph
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.nodes.parameters.node_settings import (
    CameraNodeSettings,
    DetectorSettings,
    FilterNodeSettings,
    GuidanceNodeSettings,
)
from lbc_pose.nodes.parameters.tracker_settings import TrackerNodeSettings
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.preflight import computer, picture, sensors
from lbc_pose.preflight.findings import Finding, Status, Verdict, conclusion
from lbc_pose.preflight.heard import Heard
from lbc_pose.preflight.mounting import judge_mounting
from lbc_pose.preflight.ship import judge_sector
from lbc_pose.settings import make_settings
from lbc_pose.ship.model import Ship

NO_SHIP = Verdict(Status.UNCHECKED, "it needs the ship", "mend that first")
NO_IMAGES = Verdict(Status.UNCHECKED, "it needs the camera's images", "mend that first")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 go, 1 no-go, 3 nothing failed but something could not be checked."
    parser.add_argument("config", type=Path, help="the nodes' YAML file")
    parser.add_argument("rules", nargs="*", metavar="NAME:=VALUE", help="as for `lbc-pose run ship_landing`")


def run(arguments: argparse.Namespace) -> int:
    stop_on_hangup()
    findings = []
    for finding in _findings(arguments):
        findings.append(finding)
        print(finding, flush=True)
    status, text = conclusion(findings)
    print(text)
    return status


def _findings(arguments: argparse.Namespace) -> Iterator[Finding]:
    try:
        given = given_arguments(arguments.rules) | {"config": arguments.config}
        graph = live_graph(make_settings(LiveOptions, given))
        with needing_ros():
            from lbc_pose.nodes.probes.preflight import gather
        ship = yield from _ship(graph)
        heard, autopilot = gather(graph)
    except InputError as error:
        yield Finding(
            "configuration",
            Verdict(Status.FAILED, str(error), "`run` would not start; no sensor was checked"),
        )
        return
    tracking = TrackerNodeSettings(**graph.parameters["region_tracker"])
    filtering = FilterNodeSettings(**graph.parameters["ekf_filter"])
    guidance = GuidanceNodeSettings(**graph.parameters["landing_guidance"])
    threads = DetectorSettings(**graph.parameters["landmark_detector"]).threads
    mountings = {FIRST: filtering.mounting} | {
        name: each.mounting for name, each in filtering.further.items()
    }

    def estimator(ship: Ship, mounting: Pose) -> Estimator:
        return Estimator(
            ship, None, threads, FilterSettings(body_from_camera=mounting), tracker_settings=tracking
        )

    new_estimator = partial(estimator, ship) if ship else None
    for source, mounting in mountings.items():
        for item, verdict in _camera(graph, heard, source, mounting, new_estimator):
            yield Finding(f"{source} {item}".lstrip(), verdict)
    yield Finding("laser", sensors.judge_laser(heard.ranges))
    yield Finding("IMU", sensors.judge_imu(heard.imu, heard.needs_imu, guidance.level_glide_path))
    yield Finding("navigation", sensors.judge_navigation(heard.motion))
    yield Finding("clocks", sensors.judge_clocks(heard.used, filtering.timeout_s))
    yield from autopilot
    cameras = heard.cameras.values()
    all_seen = all(frames.flows for frames in cameras)
    flow = sum(frames.rate * frames.readings[-1].image.nbytes for frames in cameras) if all_seen else 0.0
    yield Finding("disk", computer.judge_disk(graph.parameters.get("recorder", {}).get("record"), flow))
    if ship and all_seen:
        timings = [computer.rehearse(ship, estimator(ship, FORWARD_CAMERA), frames) for frames in cameras]
        yield Finding("frame time", computer.judge_speed(timings))
    else:
        yield Finding("frame time", NO_IMAGES if ship else NO_SHIP)


def _ship(graph: Graph) -> Generator[Finding, None, Ship | None]:
    folder = graph.parameters["region_tracker"].get("ship")
    try:
        ship = Ship.load(folder)
        provider = LandmarkDetector(ship, 1).provider
    except InputError as error:
        yield Finding("ship", Verdict(Status.FAILED, str(error), "correct 'ship', or its folder"))
        yield Finding("sector", NO_SHIP)
        return None
    if folder:
        yield Finding(
            "ship", Verdict(Status.OK, f"{folder.name}, {ship.length:.0f} m; its networks run on {provider}")
        )
    else:
        yield Finding(
            "ship", Verdict(Status.CAUTION, "the bundled example", "set 'ship' to your ship's folder")
        )
    guidance = GuidanceNodeSettings(**graph.parameters["landing_guidance"])
    yield Finding("sector", judge_sector(ship.sector, guidance, "rotorcraft_guidance" in graph.parameters))
    return ship


def _camera(
    graph: Graph, heard: Heard, source: str, mounting: Pose, new_estimator: Callable[[Pose], Estimator] | None
) -> Iterator[tuple[str, Verdict]]:
    frames, parameters = heard.cameras[source], graph.parameters
    device = CameraNodeSettings(**parameters.get(f"{source}/camera".lstrip("/"), {}))
    if device.plays or device.driver == "video":
        yield (
            "source",
            Verdict(Status.FAILED, "the images are played, not live", "configure the aircraft's camera"),
        )
    yield (
        "camera",
        sensors.judge_camera(frames, TrackerNodeSettings(**parameters["region_tracker"]).image_is_cropped),
    )
    if not frames.flows:
        yield from ((item, NO_IMAGES) for item in ("frame rate", "exposure", "focus", "mounting"))
        return
    timeout_s = FilterNodeSettings(**parameters["ekf_filter"]).timeout_s
    yield "frame rate", sensors.judge_frame_rate(frames, device.frame_rate, timeout_s)
    yield "exposure", picture.judge_exposure(frames.readings[-1].image)
    yield "focus", picture.judge_focus(frames.readings[-1].image)
    yield (
        "mounting",
        judge_mounting(frames, heard.imu, mounting.rotation, new_estimator and new_estimator(mounting)),
    )
