"""`lbc-pose replay`."""

import argparse
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lbc_pose.cli.flight import Flight, add_flight_options, open_flight
from lbc_pose.cli.flight_inputs import INPUT_HELP
from lbc_pose.cli.rtk_options import add_rtk_options, open_reference
from lbc_pose.errors import InputError
from lbc_pose.evaluation.report.video import OverlayVideo
from lbc_pose.evaluation.report.writer import REPORT, RESULT_FILES, RunReport
from lbc_pose.evaluation.summary import summary_text
from lbc_pose.files import written_together
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.recordings.bags.results import ResultBagWriter

OUTPUT_OPTIONS = ("command", "input", "out", "bag", "video")
REPLAYED_NODES = ("landmark_detector", "region_tracker", "ekf_filter", "landing_guidance")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help=INPUT_HELP)
    parser.add_argument("--out", type=Path, required=True, help="folder for the results")
    parser.add_argument("--ship", type=Path, help="ship folder (default: the bundled ship)")
    parser.add_argument("--bag", type=Path, help="also write the results as a bag, in this new folder")
    parser.add_argument("--video", type=Path, help="also write the overlay to this .mp4 or .avi file")
    add_flight_options(parser)
    add_rtk_options(parser)


def run(arguments: argparse.Namespace) -> None:
    _protect_inputs(arguments)
    stop_on_hangup()
    flight = open_flight(arguments.input, arguments)
    recording, ship, mounting = flight.recording, flight.ship, flight.mounting
    reference = open_reference(arguments, flight)
    camera_from_first = {source: pose.inverse() @ mounting for source, pose in flight.further.items()}
    video_paths = _video_paths(arguments.video, flight.further)
    unreadable, first_problem = 0, ""
    with written_together(), ExitStack() as stack:
        bag = arguments.bag and stack.enter_context(
            ResultBagWriter(arguments.bag, recording.frame_id, mounting)
        )
        videos = {
            source: stack.enter_context(OverlayVideo(path, ship)) for source, path in video_paths.items()
        }
        report = stack.enter_context(
            RunReport(
                arguments.out, ship, str(arguments.input), recording.frame_count, _given(arguments, flight)
            )
        )
        estimator = flight.estimator()
        for result in flight.results(estimator):
            frame, estimate, guidance, ms, stage_ms, source, *_ = result
            truth, to_draw = recording.truth(estimate.stamp_ns), result.to_draw(camera_from_first)
            report.add(estimate, guidance, ms, truth, frame, stage_ms, source, to_draw)
            if reference:
                reference.add(estimate)
            if bag:
                bag.add(estimate, guidance)
            if frame is None:
                unreadable, first_problem = unreadable + 1, first_problem or result.problem
            elif videos:
                videos[source].add(frame, to_draw)
        report.add_link_traffic(tqdm(recording.link_traffic(), "MAVLink", disable=None, leave=False, delay=1))
        report.notes = recording.notes + recording.faults
        report.summary.update(unreadable_frames=unreadable, provider=estimator.detector.provider)
        report.summary["readings"] = estimator.readings()
        if reference:
            report.summary["rtk"] = reference.figures()
    for note in (note for note in report.notes if note not in recording.faults):
        print(f"lbc-pose: note: {note}", file=sys.stderr)
    print(f"{summary_text(report.summary)}\n{'Report':<30}{arguments.out / REPORT}")
    faults = [f"{first_problem} (unreadable frames: {unreadable})"] * bool(unreadable) + recording.faults
    if faults:
        raise InputError(f"{'; '.join(faults)}; the rest was processed")


def _given(arguments: argparse.Namespace, flight: Flight) -> dict[str, Any]:
    """What the user set, by option or in the configuration."""
    options = {name: value for name, value in vars(arguments).items() if name not in OUTPUT_OPTIONS}
    given = {name: value for name, value in options.items() if value not in (None, "") and value is not True}
    return given | {name: value for node in REPLAYED_NODES for name, value in flight.parameters[node].items()}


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
