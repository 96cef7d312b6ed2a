"""The options that give RTK tracks as a reference."""

import argparse
from pathlib import Path

import numpy as np

from lbc_pose.cli.flight import Flight
from lbc_pose.errors import InputError
from lbc_pose.evaluation.reference import RtkReference
from lbc_pose.recordings.logs.flight_log import check_overlap
from lbc_pose.recordings.tracks import Track

NEEDED = ("rtk_aircraft", "rtk_ship", "aircraft_antenna", "ship_antenna")


def add_rtk_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("RTK tracks as a reference").add_argument
    for name in ("aircraft", "ship"):
        add(
            f"--rtk-{name}",
            type=Path,
            metavar="FILE",
            help="an RTKLIB .pos, a CSV, a DataFlash log or a ULog",
        )
        place = f"in the {name}'s frame, in metres: forward, left, up"
        add(f"--{name}-antenna", type=float, nargs=3, metavar=("X", "Y", "Z"), help=place)
    add(
        "--rtk-time-offset",
        type=float,
        metavar="SECONDS",
        help="added to the frames' UTC, to match the tracks",
    )


def open_reference(arguments: argparse.Namespace, flight: Flight) -> RtkReference | None:
    missing = [f"--{name.replace('_', '-')}" for name in NEEDED if getattr(arguments, name) is None]
    if len(missing) == len(NEEDED):
        return None
    if missing:
        raise InputError(f"an RTK reference also needs {' and '.join(missing)}")
    shift = arguments.rtk_time_offset or 0.0
    if not (np.abs([*arguments.aircraft_antenna, *arguments.ship_antenna, shift]) < 1000).all():
        raise InputError("the antennas' places and --rtk-time-offset must be numbers under 1000")

    def utc(stamp_ns: int) -> float:
        return flight.recording.utc(stamp_ns) + shift

    aircraft, ship = Track(arguments.rtk_aircraft), Track(arguments.rtk_ship)
    if aircraft.datum and ship.datum and aircraft.datum != ship.datum:
        raise InputError(
            f"the aircraft's heights are above {aircraft.datum}, but the ship's above {ship.datum}"
        )
    start, end = map(utc, flight.recording.span_ns())
    for path, track in ((arguments.rtk_aircraft, aircraft), (arguments.rtk_ship, ship)):
        remedy = "A video gets its UTC from --start-time, or from a --log with a satellite fix"
        check_overlap(path, (track.times[0], track.times[-1]), (start, end), remedy)
    on_camera = flight.mounting.inverse().apply(np.array(arguments.aircraft_antenna))
    return RtkReference(aircraft, ship, on_camera, np.array(arguments.ship_antenna), utc)
