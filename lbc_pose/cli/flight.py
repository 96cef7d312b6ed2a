"""A recorded flight with its ship and settings, for every command that reads one."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lbc_pose.cli.flight_inputs import add_input_options
from lbc_pose.cli.options import add_settings, given_settings
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings, LandingGuidance
from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.evaluation.replay import FrameResult, replay
from lbc_pose.formats.mounting import Mounting
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import ImuSample
from lbc_pose.nodes.graphs.as_flown import add_recorded_settings, check_ship
from lbc_pose.nodes.graphs.further_cameras import recorded_cameras
from lbc_pose.nodes.graphs.graph import GraphOptions
from lbc_pose.nodes.graphs.landing import landing_parameters
from lbc_pose.nodes.parameters.configuration import EVERY_NODE, Parameters, configured_cameras
from lbc_pose.nodes.parameters.node_settings import FilterNodeSettings, GuidanceNodeSettings
from lbc_pose.nodes.parameters.rig_settings import further_inputs
from lbc_pose.nodes.parameters.shared_settings import recorded_mounting
from lbc_pose.nodes.parameters.tracker_settings import TrackerNodeSettings
from lbc_pose.recordings.bags.setup import read_setup
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BODY_FRAME, Recording, RecordingOptions
from lbc_pose.settings import limits_of
from lbc_pose.ship.model import Ship

THREADS = 2
CONFIGURED_TOPICS = ("image_topic", "range_topic", "imu_topic")
SETTINGS = {
    "camera mounting": Mounting,
    "glide path and wave-off": GuidanceSettings,
    "errors that repeat, and the tracker": TrackerSettings,
    "alert limits and filter": FilterSettings,
}


@dataclass(frozen=True, eq=False)
class Flight:
    recording: Recording
    ship: Ship
    mounting: Pose  # body_from_camera
    further: dict[str, Pose]  # that of each further camera
    parameters: Parameters
    tracking: TrackerNodeSettings

    def estimator(self) -> Estimator:
        settings = FilterNodeSettings(
            **self.parameters["ekf_filter"], body_from_camera=self.mounting, further_cameras=self.further
        )
        threads = self.parameters["landmark_detector"].get("threads", THREADS)
        return Estimator(self.ship, self.recording.laser, threads, settings, tracker_settings=self.tracking)

    def results(self, estimator: Estimator) -> Iterator[FrameResult]:
        """Replays it, showing progress."""
        settings = GuidanceNodeSettings(**self.parameters["landing_guidance"], body_from_camera=self.mounting)
        delay_ns = FilterNodeSettings(**self.parameters["ekf_filter"]).camera_delay_ns
        entries = (  # the IMU is moved, so that the results keep the frames' stamps
            replace(entry, stamp_ns=entry.stamp_ns + delay_ns) if isinstance(entry, ImuSample) else entry
            for entry in self.recording.entries()
        )
        results = replay(entries, estimator, LandingGuidance(settings))
        return iter(tqdm(results, total=self.recording.frame_count, unit="frame", disable=None, leave=False))


def add_flight_options(parser: argparse.ArgumentParser) -> None:
    """The command itself adds the recording and `ship`."""
    parser.add_argument(
        "--config",
        type=Path,
        help="take ship, mounting, glide path, tracker and filter from the nodes' YAML file",
    )
    parser.add_argument("--namespace", default="", help="whose sections of --config to take")
    parser.add_argument(
        "--threads",
        type=int,
        choices=range(1, 65),
        metavar="N",
        help=f"for the networks (default: {THREADS})",
    )
    add_input_options(parser)
    for title, kind in SETTINGS.items():
        add_settings(parser.add_argument_group(title), kind)


def open_flight(path: Path, arguments: argparse.Namespace) -> Flight:
    parameters = _parameters(arguments)
    configured = configured_cameras(arguments.config, arguments.namespace)
    recording = _recording(path, arguments, parameters, configured)
    folder = parameters["region_tracker"].get("ship")
    ship = Ship.load(folder)
    if setup := read_setup(path):
        add_recorded_settings(setup, parameters, recording.notes)
        check_ship(setup, ship, bool(folder), recording.notes)
    mounting = Mounting(**recorded_mounting(recording, parameters["ekf_filter"])).mounting
    further = {
        source: Mounting(*(values[name] for name in limits_of(Mounting))).mounting
        for source, values in recorded_cameras(recording, configured).items()
    }
    tracking = TrackerNodeSettings(**parameters["region_tracker"])
    return Flight(recording, ship, mounting, further, parameters, tracking)


def _parameters(arguments: argparse.Namespace) -> Parameters:
    """As the nodes would get them, with our options in place of launch arguments."""
    given = {name: value for name in ("ship", "threads", "body_frame") if (value := getattr(arguments, name))}
    given |= {f"bag_{name}": value for name in CONFIGURED_TOPICS if (value := getattr(arguments, name))}
    for kind in SETTINGS.values():
        given |= given_settings(arguments, kind)
    namespace = GraphOptions(namespace=arguments.namespace).namespace
    return landing_parameters(arguments.config, {EVERY_NODE: given}, namespace)


def _recording(
    path: Path, arguments: argparse.Namespace, parameters: Parameters, cameras: Parameters
) -> Recording:
    given: dict[str, Any] = vars(arguments) | {"further_cameras": further_inputs(cameras)}
    options = {field.name: given[field.name] for field in fields(RecordingOptions)}
    options |= {name: parameters["camera"].get(f"bag_{name}") for name in CONFIGURED_TOPICS}
    options["body_frame"] = parameters["ekf_filter"].get("body_frame", BODY_FRAME)
    recording = open_recording(path, RecordingOptions(**options))
    for name, option in (("calibration", "camera"), ("laser", "laser")):
        if (file := parameters["camera"].get(name)) and not options[option]:
            recording.notes.append(f"the configuration's {file.name} is not used: give it with --{option}")
    return recording
