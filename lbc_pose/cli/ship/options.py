"""Options that several actions of `lbc-pose ship` have."""

import argparse
from dataclasses import replace

from lbc_pose.errors import InputError
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.spot import usual_radius

SPOT_RADII = (0.25, 50.0)  # metres


def add_sector_options(parser: argparse.ArgumentParser) -> None:
    for name, default, meaning in (
        ("slope", Sector.slopes, "above the deck"),
        ("bearing", Sector.bearings, "from dead astern, positive to port"),
    ):
        summary = (
            f"the approach, in degrees {meaning}; default: ship.yaml's, or {default[0]:g} {default[1]:g}"
        )
        parser.add_argument(f"--{name}", type=float, nargs=2, metavar=("MIN", "MAX"), help=summary)


def chosen_sector(arguments: argparse.Namespace, usual: Sector) -> Sector:
    return replace(
        usual, slopes=arguments.slope or usual.slopes, bearings=arguments.bearing or usual.bearings
    )


def add_radius_option(parser: argparse.ArgumentParser) -> None:
    summary = "how far the deck must be flat and clear; default: 2, or a quarter of the beam if less"
    parser.add_argument("--spot-radius", type=float, metavar="METRES", help=summary)


def chosen_radius(arguments: argparse.Namespace, mesh: Mesh) -> float:
    if arguments.spot_radius is None:
        return usual_radius(mesh)
    if not SPOT_RADII[0] <= arguments.spot_radius <= SPOT_RADII[1]:
        raise InputError(f"--spot-radius must be {SPOT_RADII[0]:g} to {SPOT_RADII[1]:g} metres")
    return arguments.spot_radius
