"""The options that say which views a ship's networks are trained for."""

import argparse
from typing import Any

import numpy as np

from lbc_pose.cli.ship.options import add_sector_options, chosen_sector
from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.ship.model import Ship
from lbc_pose.training.envelope import FIELDS_OF_VIEW, RANGES_IN_LENGTHS, Envelope


def add_envelope_options(parser: argparse.ArgumentParser, lens: Any) -> None:
    """`lens` is the parser, or a group of it."""
    lens.add_argument(
        "--field-of-view",
        type=float,
        nargs=2,
        default=FIELDS_OF_VIEW,
        metavar=("MIN", "MAX"),
        help="degrees across; default: {:g} to {:g}".format(*FIELDS_OF_VIEW),
    )
    parser.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("MIN", "MAX"),
        help="metres from the spot; default: {:g} to {:g} ship lengths".format(*RANGES_IN_LENGTHS),
    )
    add_sector_options(parser)


def chosen_envelope(arguments: argparse.Namespace, ship: Ship, camera: Camera | None) -> Envelope:
    """The ship takes the chosen sector."""
    sector = ship.sector = chosen_sector(arguments, ship.sector)
    near, far = arguments.range or ship.length * np.array(RANGES_IN_LENGTHS)
    if not 0 < near < far < 100 * ship.length:
        raise InputError("--range must be two distances from above 0 to 100 ship lengths, the nearer first")
    if not 1 <= arguments.field_of_view[0] <= arguments.field_of_view[1] <= 120:
        raise InputError("--field-of-view must be two angles from 1 to 120 degrees, the narrower first")
    return Envelope.around(sector, (near, far), camera, arguments.field_of_view)
