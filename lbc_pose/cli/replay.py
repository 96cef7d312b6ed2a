"""`lbc-pose replay`."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lbc_pose.cli.options import add_settings, given_settings
from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance import GuidanceSettings, LandingGuidance
from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.evaluation.replay import replay
from lbc_pose.evaluation.report import REPORT, RESULT_FILES, RunReport
from lbc_pose.evaluation.summary import summary_text
from lbc_pose.evaluation.video import OverlayVideo
from lbc_pose.files import written_together
from lbc_pose.nodes.configuration import EVERY_NODE, Parameters, configured_cameras
from lbc_pose.nodes.further_cameras import recorded_cameras
from lbc_pose.nodes.graph import GraphOptions
from lbc_pose.nodes.landing import landing_parameters
from lbc_pose.nodes.node_settings import FilterNodeSettings, GuidanceNodeSettings, TrackerNodeSettings
from lbc_pose.nodes.rig_settings import further_inputs
from lbc_pose.nodes.shared_settings import recorded_mounting
from lbc_pose.nodes.supervisor import stop_on_hangup
from lbc_pose.recordings.mounting import Mounting
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import BODY_FRAME, Recording, RecordingOptions
from lbc_pose.recordings.result_bag import ResultBagWriter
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a sequence folder, a bag folder or one bag file")
    parser.add_argument("--out", type=Path, required=True, help="folder for the results")
    parser.add_argument("--ship", type=Path, help="ship folder (default: the bundled ship)")
    parser.add_argument(
        "--config",
        type=Path,
        help="take ship, mounting, glide path, tracker and filter from the nodes' YAML file",
    )
    parser.add_argument("--namespace", default="", help="whose sections of --config to take")
    parser.add_argument("--bag", type=Path, help="also write the results as a bag, in this new folder")
    parser.add_argument("--video", type=Path, help="also write the overlay to this .mp4 or .avi file")
    parser.add_argument(
        "--threads",
        type=int,
        choices=range(1, 65),
        metavar="N",
        help=f"for the networks (default: {THREADS})",
    )
    inputs = parser.add_argument_group("instead of what the recording holds")
    inputs.add_argument("--camera", type=Path, help="a ROS, OpenCV or Kalibr calibration file")
    inputs.add_argument("--laser", type=Path, help="a laser.yaml")
    inputs.add_argument("--truth", type=Path, help="a TUM file")
    inputs.add_argument("--no-laser", dest="use_laser", action="store_false", help="leave out the ranges")
    inputs.add_argument("--no-imu", dest="use_imu", action="store_false", help="leave out the IMU")
    inputs.add_argument(
        "--no-further-cameras", dest="use_further_cameras", action="store_false", help="use the first alone"
    )
    topics = parser.add_argument_group("where a bag offers a choice")
    for role in ("image", "info", "range", "imu", "truth"):
        topics.add_argument(f"--{role}-topic", metavar="TOPIC")
    topics.add_argument(
        "--body-frame", metavar="FRAME", help=f"the aircraft's in /tf_static (default: {BODY_FRAME})"
    )
    for title, kind in SETTINGS.items():
        add_settings(parser.add_argument_group(title), kind)


def run(arguments: argparse.Namespace) -> None:
    _protect_inputs(arguments)
    stop_on_hangup()
    parameters = _parameters(arguments)
    configured = configured_cameras(arguments.config, arguments.namespace)
    recording = _recording(arguments, parameters, configured)
    mounting = Mounting(**recorded_mounting(recording, parameters["ekf_filter"])).mounting
    further = {
        source: Mounting(*(values[name] for name in limits_of(Mounting))).mounting
        for source, values in recorded_cameras(recording, configured).items()
    }
    camera_from_first = {source: pose.inverse() @ mounting for source, pose in further.items()}
    video_paths = _video_paths(arguments.video, further)
    tracking = TrackerNodeSettings(**parameters["region_tracker"])
    filter_settings = FilterNodeSettings(
        **parameters["ekf_filter"], body_from_camera=mounting, further_cameras=further
    )
    landing = LandingGuidance(
        GuidanceNodeSettings(**parameters["landing_guidance"], body_from_camera=mounting)
    )
    ship, threads = Ship.load(tracking.ship), parameters["landmark_detector"].get("threads", THREADS)
    unreadable, first_problem = 0, ""
    with written_together(), ExitStack() as stack:
        bag = arguments.bag and stack.enter_context(
            ResultBagWriter(arguments.bag, recording.frame_id, mounting)
        )
        videos = {
            source: stack.enter_context(OverlayVideo(path, ship)) for source, path in video_paths.items()
        }
        report = stack.enter_context(
            RunReport(arguments.out, ship, str(arguments.input), recording.frame_count)
        )
        estimator = Estimator(ship, recording.laser, threads, filter_settings, tracker_settings=tracking)
        results = replay(recording.entries(), estimator, landing)
        progress = tqdm(results, total=recording.frame_count, unit="frame", disable=None, leave=False)
        for result in stack.enter_context(progress):
            frame, estimate, guidance, ms, stage_ms, source, *_ = result
            truth, to_draw = recording.truth(estimate.stamp_ns), result.to_draw(camera_from_first)
            report.add(estimate, guidance, ms, truth, frame, stage_ms, source, to_draw)
            if bag:
                bag.add(estimate, guidance)
            if frame is None:
                unreadable, first_problem = unreadable + 1, first_problem or result.problem
            elif videos:
                videos[source].add(frame, to_draw)
        report.notes = recording.notes + recording.faults
        report.summary.update(unreadable_frames=unreadable, provider=estimator.detector.provider)
        report.summary["readings"] = estimator.readings()
    for note in (note for note in report.notes if note not in recording.faults):
        print(f"lbc-pose: note: {note}", file=sys.stderr)
    print(f"{summary_text(report.summary)}\n{'Report':<30}{arguments.out / REPORT}")
    faults = [f"{first_problem} (unreadable frames: {unreadable})"] * bool(unreadable) + recording.faults
    if faults:
        raise InputError(f"{'; '.join(faults)}; the rest was processed")


def _parameters(arguments: argparse.Namespace) -> Parameters:
    """As the nodes would get them, with our options in place of launch arguments."""
    given = {name: value for name in ("ship", "threads", "body_frame") if (value := getattr(arguments, name))}
    given |= {f"bag_{name}": value for name in CONFIGURED_TOPICS if (value := getattr(arguments, name))}
    for kind in SETTINGS.values():
        given |= given_settings(arguments, kind)
    namespace = GraphOptions(namespace=arguments.namespace).namespace
    return landing_parameters(arguments.config, {EVERY_NODE: given}, namespace)


def _recording(arguments: argparse.Namespace, parameters: Parameters, cameras: Parameters) -> Recording:
    given: dict[str, Any] = vars(arguments) | {"further_cameras": further_inputs(cameras)}
    options = {field.name: given[field.name] for field in fields(RecordingOptions)}
    options |= {name: parameters["camera"].get(f"bag_{name}") for name in CONFIGURED_TOPICS}
    options["body_frame"] = parameters["ekf_filter"].get("body_frame", BODY_FRAME)
    recording = open_recording(arguments.input, RecordingOptions(**options))
    for name, option in (("calibration", "camera"), ("laser", "laser")):
        if (path := parameters["camera"].get(name)) and not options[option]:
            recording.notes.append(f"the configuration's {path.name} is not used: give it with --{option}")
    return recording


def _protect_inputs(arguments: argparse.Namespace) -> None:
    if arguments.out.exists() and not arguments.out.is_dir():
        raise InputError(f"{arguments.out} is a file: --out takes a folder")
    outputs = {(arguments.out / name).resolve() for name in RESULT_FILES}
    if arguments.truth and arguments.truth.resolve() in outputs:
        raise InputError(f"{arguments.truth} would be overwritten by the results: choose another --out")
    others = filter(None, (arguments.out, arguments.video))
    if arguments.bag and any(path.resolve().is_relative_to(arguments.bag.resolve()) for path in others):
        raise InputError("--bag needs a folder of its own, such as one inside --out")


def _video_paths(first: Path | None, further: Iterable[str]) -> dict[str, Path]:
    """One video for each camera, by source."""
    if not first:
        return {}
    paths = {
        "": first,
        **{source: first.parent / f"{first.stem}_{source}{first.suffix}" for source in further},
    }
    for path in filter(Path.exists, paths.values()):
        raise InputError(f"{path} exists already: choose a new name for the video")
    return paths
