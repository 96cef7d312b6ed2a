"""`lbc-pose replay`."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import fields
from difflib import get_close_matches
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
from lbc_pose.nodes.graph import EVERY_NODE, read_sections
from lbc_pose.nodes.shared_settings import Mounting, ShipSettings
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import RecordingOptions
from lbc_pose.recordings.result_bag import ResultBagWriter
from lbc_pose.settings import checked_values, limits_of, unknown_name
from lbc_pose.ship.model import Ship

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
    parser.add_argument("--bag", type=Path, help="also write the results as a bag, in this new folder")
    parser.add_argument("--video", type=Path, help="also write the overlay to this .mp4 or .avi file")
    parser.add_argument(
        "--threads", type=int, choices=range(1, 65), default=2, metavar="N", help="for the networks"
    )
    inputs = parser.add_argument_group("instead of what the recording holds")
    inputs.add_argument("--camera", type=Path, help="a ROS, OpenCV or Kalibr calibration file")
    inputs.add_argument("--laser", type=Path, help="a laser.yaml")
    inputs.add_argument("--truth", type=Path, help="a TUM file")
    inputs.add_argument("--no-laser", dest="use_laser", action="store_false", help="leave out the ranges")
    inputs.add_argument("--no-imu", dest="use_imu", action="store_false", help="leave out the IMU")
    topics = parser.add_argument_group("where a bag offers a choice")
    for role in ("image", "info", "range", "imu", "truth"):
        topics.add_argument(f"--{role}-topic", metavar="TOPIC")
    for title, kind in SETTINGS.items():
        add_settings(parser.add_argument_group(title), kind)


def run(arguments: argparse.Namespace) -> None:
    _protect_inputs(arguments)
    values = {
        kind: _configured(arguments.config, kind) | given_settings(arguments, kind)
        for kind in SETTINGS.values()
    }
    mounting = Mounting(**values[Mounting]).mounting
    options = RecordingOptions(
        **{field.name: getattr(arguments, field.name) for field in fields(RecordingOptions)}
    )
    recording = open_recording(arguments.input, options)
    ship = Ship.load(arguments.ship or _configured(arguments.config, ShipSettings).get("ship"))
    filter_settings = FilterSettings(**values[FilterSettings], body_from_camera=mounting)
    landing = LandingGuidance(GuidanceSettings(**values[GuidanceSettings], body_from_camera=mounting))
    unreadable, first_problem = 0, ""
    with ExitStack() as stack:
        bag = arguments.bag and stack.enter_context(
            ResultBagWriter(arguments.bag, recording.frame_id, mounting)
        )
        video = arguments.video and stack.enter_context(OverlayVideo(arguments.video, ship))
        report = stack.enter_context(
            RunReport(arguments.out, ship, str(arguments.input), recording.frame_count)
        )
        tracking = TrackerSettings(**values[TrackerSettings])
        estimator = Estimator(
            ship, recording.laser, arguments.threads, filter_settings, tracker_settings=tracking
        )
        report.notes = recording.notes
        results = replay(recording.entries(), estimator, landing)
        progress = tqdm(results, total=recording.frame_count, unit="frame", disable=None, leave=False)
        for frame, estimate, guidance, ms, stage_ms in stack.enter_context(progress):
            report.add(estimate, guidance, ms, recording.truth(estimate.stamp_ns), frame, stage_ms)
            if bag:
                bag.add(estimate, guidance)
            if frame is None:
                unreadable, first_problem = unreadable + 1, first_problem or estimate.reason
            elif video:
                video.add(frame, estimate)
        report.summary.update(unreadable_frames=unreadable, provider=estimator.detector.provider)
        report.summary["readings"] = estimator.readings()
    for note in recording.notes:
        print(f"lbc-pose: note: {note}", file=sys.stderr)
    print(f"{summary_text(report.summary)}\n{'Report':<30}{arguments.out / REPORT}")
    if unreadable:
        raise InputError(f"{first_problem} (unreadable frames: {unreadable}; the others were processed)")


def _configured(config: Path | None, kind: type) -> dict[str, Any]:
    """The file also holds parameters of nodes that replay does not run; only near misses are errors."""
    if config is None:
        return {}
    sections, known = read_sections(config), limits_of(kind)
    values = {}
    try:
        for node in (EVERY_NODE, "region_tracker", "ekf_filter", "landing_guidance"):
            for name, value in sections.get(node, {}).items():
                if name in known:
                    values[name] = value
                elif get_close_matches(name, known, 1, cutoff=0.85) and not _is_setting(name):
                    raise unknown_name("parameter", name, known)
        return checked_values(kind, values, config.parent)
    except InputError as error:
        raise InputError(f"{config}: {error}") from error


def _is_setting(name: str) -> bool:
    return any(name in limits_of(kind) for kind in SETTINGS.values())


def _protect_inputs(arguments: argparse.Namespace) -> None:
    if arguments.out.exists() and not arguments.out.is_dir():
        raise InputError(f"{arguments.out} is a file: --out takes a folder")
    outputs = {(arguments.out / name).resolve() for name in RESULT_FILES}
    if arguments.truth and arguments.truth.resolve() in outputs:
        raise InputError(f"{arguments.truth} would be overwritten by the results: choose another --out")
    if arguments.bag and arguments.out.resolve().is_relative_to(arguments.bag.resolve()):
        raise InputError("--bag needs a folder of its own, such as one inside --out")
    if arguments.video and arguments.video.exists():
        raise InputError(f"{arguments.video} exists already: choose a new name for the video")
