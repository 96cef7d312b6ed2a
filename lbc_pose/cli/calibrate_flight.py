"""`lbc-pose calibrate flight`: what a recorded flight shows, as the next flight's files."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from lbc_pose.calibration.flight import (
    FlightLog,
    Term,
    Terms,
    corrected_camera,
    corrected_laser,
    corrected_mounting,
)
from lbc_pose.cli.flight import Flight, add_flight_options, open_flight
from lbc_pose.cli.flight_inputs import INPUT_HELP
from lbc_pose.errors import InputError
from lbc_pose.estimation.guidance.glide_path import LandingGuidance
from lbc_pose.estimation.sensors.rig import FIRST
from lbc_pose.estimation.tracker import MAX_OFF_CENTRE
from lbc_pose.evaluation.replay import replay
from lbc_pose.files import atomic_path
from lbc_pose.formats.calibration import write_camera, write_laser
from lbc_pose.formats.mounting import mounting_values
from lbc_pose.geometry.pose import Pose
from lbc_pose.nodes.graphs.further_cameras import DEVICE
from lbc_pose.nodes.graphs.supervisor import stop_on_hangup
from lbc_pose.nodes.parameters.configuration import configured_cameras
from lbc_pose.nodes.parameters.configuration_writer import configuration_text
from lbc_pose.nodes.parameters.node_settings import FilterNodeSettings
from lbc_pose.recordings.recording import camera_label

CONFIG, LASER, FINDINGS = "config.yaml", "laser.yaml", "calibration.txt"
DEGREES, MILLISECONDS = (math.degrees(1), "°"), (1e3, " ms")
UNITS = {"focal": (100, " %"), "laser_bias": (1, " m"), "laser_clock": MILLISECONDS, "delay": MILLISECONDS}
UNITS |= dict.fromkeys(("centre_x", "centre_y", "distortion"), (1, " px"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help=INPUT_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--ship", type=Path, help="ship folder (default: the bundled ship)")
    add_flight_options(parser)


def run(arguments: argparse.Namespace) -> None:
    stop_on_hangup()
    flight = open_flight(arguments.input, arguments)
    log, recording = _tracked(flight), flight.recording
    for note in recording.notes + recording.faults:
        print(f"lbc-pose: note: {note}", file=sys.stderr)
    mountings, lines = (
        {FIRST: flight.mounting, **flight.further},
        list[str](),
    )
    terms = {source: _learn(flight, log, source, mounting, lines) for source, mounting in mountings.items()}
    delays = {
        source: each["delay"].value
        for source, each in terms.items()
        if "delay" in each and each["delay"].is_shown
    }
    with atomic_path(arguments.out) as folder:
        folder.mkdir()
        changes = _write_camera(folder, log, FIRST, flight.mounting, terms[FIRST])
        if FIRST in delays:
            changes["camera_delay_s"] = round(_filtering(flight).camera_delay_s + delays[FIRST], 4)
        if any(
            each.camera.is_cut and each.camera.off_centre >= MAX_OFF_CENTRE for each in log.cameras.values()
        ):
            changes["image_is_cropped"] = True
        if laser := recording.laser:
            write_laser(folder / LASER, corrected_laser(laser, terms[FIRST]) if terms[FIRST] else laser)
            changes["laser"] = LASER
        further = configured_cameras(arguments.config, arguments.namespace)
        for source, mounting in flight.further.items():
            own, given = _write_camera(folder, log, source, mounting, terms[source]), further.get(source, {})
            later = delays[source] - delays[FIRST] if {source, FIRST} <= delays.keys() else 0.0
            own["time_offset"] = round(recording.further[source].time_offset - later, 4)
            # Another driver publishes its own calibration.
            further[source] = given | {
                name: own[name] for name in own if not (given.get("image_topic") and name in DEVICE)
            }
        text = configuration_text(flight.parameters, changes, further, arguments.config, arguments.out)
        (folder / CONFIG).write_text(text, "utf-8")
        (folder / FINDINGS).write_text("\n".join(lines) + "\n", "utf-8")
    print("\n".join(lines))


def _filtering(flight: Flight) -> FilterNodeSettings:
    return FilterNodeSettings(**flight.parameters["ekf_filter"])


def _tracked(flight: Flight) -> FlightLog:
    log, recording, reason = FlightLog(), flight.recording, ""
    results = replay(log.noting_gyro(recording.entries()), flight.estimator(), LandingGuidance())
    for result in tqdm(results, total=recording.frame_count, unit="frame", disable=None, leave=False):
        if result.frame and result.track:
            log.add(result.track, result.frame.camera)
        reason = result.estimate.reason
    if not log.cameras:
        raise InputError(f"no frame gave a valid pose, so the flight shows nothing; at its end: {reason}")
    return log


def _learn(flight: Flight, log: FlightLog, source: str, mounting: Pose, lines: list[str]) -> Terms:
    """Also adds to the `lines` for the user."""
    if flight.further:
        lines.append(f"Camera {camera_label(source)!r}:")
    if source not in log.cameras:
        lines.append("not shown: anything, as it gave no valid pose")
        return {}
    terms, filtering, unshown = log.lens_terms(source, flight.tracking), _filtering(flight), []
    if source == FIRST and flight.recording.laser:
        terms |= log.laser_terms(flight.ship, flight.recording.laser, flight.tracking)
    try:
        sigma = math.radians(filtering.mounting_sigma_deg)
        terms |= log.gyro_terms(source, mounting, sigma, filtering.camera_delay_s)
        if not flight.recording.imu_shares_clock:
            del terms["delay"]
            unshown = ["delay: not shown, left unchanged: the log has a clock of its own"]
    except InputError as error:
        unshown = [f"mounting and delay: not shown, left unchanged: {error}"]
    lines += [_line(name, term) for name, term in terms.items()] + unshown
    return terms


def _line(name: str, term: Term) -> str:
    scale, unit = UNITS.get(name, DEGREES)
    amount = f"corrected by {scale * term.value:+.3f} ± {scale * term.sigma:.3f}{unit}"
    return f"{name:<16}{amount if term.is_shown else 'not shown, left unchanged'}"


def _write_camera(folder: Path, log: FlightLog, source: str, mounting: Pose, terms: Terms) -> dict[str, Any]:
    """Gives the camera's new parameters."""
    if "mounting_roll" in terms:
        mounting = corrected_mounting(mounting, terms)
    values: dict[str, Any] = {
        name: (np.round(numbers, 4) + 0.0).tolist() for name, numbers in mounting_values(mounting).items()
    }
    if terms:  # the file is of the images as they come, after any binning and cropping
        camera, name = log.cameras[source].camera, f"camera_{source}.yaml" if source else "camera.yaml"
        write_camera(folder / name, corrected_camera(camera, terms))
        values |= {"calibration": name} | ({"binning": 1, "roi": (0, 0, 0, 0)} if camera.is_cut else {})
    return values
