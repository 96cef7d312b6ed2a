"""Check a ship folder and draw its preview again."""

import argparse
import sys
from pathlib import Path

import numpy as np

from lbc_pose.cli.ship.options import add_radius_option, add_sector_options, chosen_radius, chosen_sector
from lbc_pose.errors import InputError
from lbc_pose.ship.model import Ship
from lbc_pose.ship.preview import draw_preview
from lbc_pose.ship.review import review
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.spot import spot_fault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR")
    add_radius_option(parser)
    add_sector_options(parser)


def run(arguments: argparse.Namespace) -> None:
    ship = Ship.load(arguments.ship)
    radius = chosen_radius(arguments, ship.mesh)
    present(ship, chosen_sector(arguments, ship.sector), radius, arguments.ship)
    if fault := spot_fault(ship, radius):
        print(f"warning: {fault}", file=sys.stderr)


def present(ship: Ship, sector: Sector, radius: float, folder: Path) -> None:
    if not len(ship.edges.ends):
        raise InputError(f"{folder}: the mesh has no edges above the waterline")
    draw_preview(ship, sector, radius, folder / "preview.png")
    length, beam, height = np.ptp(ship.mesh.vertices, axis=0)
    print(
        f"{length:.1f} m long, {beam:.1f} m wide, {height:.1f} m high; {len(ship.mesh.faces):,} triangles, "
        f"{len(ship.edges.ends):,} edges, {len(ship.landmarks)} landmarks\n"
        f"The landing spot is {-ship.waterline_z:.1f} m above the waterline.\n"
        f"Check {folder / 'preview.png'}, then go on with `lbc-pose ship coverage` and `ship train`."
    )
    for warning in review(ship, sector):
        print(f"warning: {warning}", file=sys.stderr)
