"""Make a ship folder from a mesh."""

import argparse
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from lbc_pose.cli.ship.options import add_radius_option, add_sector_options, chosen_radius, chosen_sector
from lbc_pose.cli.ship.preview import present
from lbc_pose.errors import InputError
from lbc_pose.ship.cad import CadModel, load_cad
from lbc_pose.ship.convert import AXES, METRES_PER_UNIT, Placement, set_upright
from lbc_pose.ship.folder import write_ship
from lbc_pose.ship.formats import CURVED, FORMATS
from lbc_pose.ship.inlay import inlay_markings
from lbc_pose.ship.landmarks import ALL_ROUND_LANDMARKS, FEWEST_LANDMARKS, SECTOR_LANDMARKS, choose_landmarks
from lbc_pose.ship.model import MAX_LANDMARKS, Ship
from lbc_pose.ship.paint import PLAIN_GREY
from lbc_pose.ship.preview import draw_spot_chooser
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.spot import spot_fault

MESH_NAME = "mesh.ply"
CHOOSER_NAME = "choose_spot.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mesh", type=Path, help=FORMATS)
    parser.add_argument("--out", type=Path, required=True, metavar="SHIP_DIR")
    for name, default in (("up", "; default: the one it declares"), ("bow", "")):
        summary = f"the file's {name} axis: x, y or z, or --{name}=-x and so on{default}"
        parser.add_argument(
            f"--{name}", type=str.lower, choices=AXES, required=not default, metavar="AXIS", help=summary
        )
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--units", type=str.lower, choices=METRES_PER_UNIT, help="default: the file's own, or m"
    )
    size.add_argument("--length", type=float, metavar="METRES", help="the real ship's overall length")
    water = parser.add_mutually_exclusive_group(required=True)
    water.add_argument("--waterline", type=float, help="its coordinate on the up axis, in the file's units")
    water.add_argument("--draught", type=float, metavar="METRES", help="from the mesh's lowest point")
    spot = parser.add_mutually_exclusive_group()
    spot.add_argument(
        "--spot", type=float, nargs=3, metavar=("X", "Y", "Z"), help="in the file's coordinates"
    )
    spot.add_argument("--spot-from-stern", type=float, metavar="METRES", help="on the top surface there")
    parser.add_argument(
        "--spot-to-port", type=float, default=0.0, metavar="METRES", help="with --spot-from-stern"
    )
    parser.add_argument(
        "--drop",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="parts to leave out; * matches any text",
    )
    add_radius_option(parser)
    add_sector_options(parser)
    parser.add_argument(
        "--narrow",
        action="store_true",
        help="only for the approach's slopes and bearings, not from all round",
    )
    counts = f"default: {ALL_ROUND_LANDMARKS}, or {SECTOR_LANDMARKS} with --narrow"
    parser.add_argument("--landmarks", type=int, metavar="COUNT", help=counts)
    parser.add_argument(
        "--plain", action="store_true", help="drop the mesh's colours, if they are not real paint"
    )
    parser.add_argument("--trust-axes", action="store_true", help="skip the checks of --up and --bow")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing ship folder's files")


def run(arguments: argparse.Namespace) -> None:
    folder, sector = arguments.out, chosen_sector(arguments, Sector(all_round=not arguments.narrow))
    if arguments.landmarks is not None and not FEWEST_LANDMARKS <= arguments.landmarks <= MAX_LANDMARKS:
        raise InputError(f"--landmarks must be {FEWEST_LANDMARKS} to {MAX_LANDMARKS}")
    if arguments.spot and arguments.spot_to_port:
        raise InputError("--spot-to-port goes with --spot-from-stern, not with --spot")
    if arguments.units and arguments.mesh.suffix.lower() in CURVED:
        raise InputError("STEP and IGES are read in their own unit: leave out --units, or give --length")
    if (folder / MESH_NAME).resolve() == arguments.mesh.resolve():
        raise InputError(f"{arguments.mesh} would be overwritten by its conversion: choose another --out")
    for name in ("ship.yaml", MESH_NAME, "preview.png"):
        if (folder / name).exists() and not arguments.overwrite:
            raise InputError(f"{folder / name} exists: choose another --out, or give --overwrite")

    ship, radius = _landed(load_cad(arguments.mesh).without(arguments.drop), arguments)
    landmarks = choose_landmarks(ship, sector, arguments.landmarks)
    ship.landmarks, ship.landmark_names = np.round(list(landmarks.values()), 3), tuple(landmarks)
    write_ship(folder, MESH_NAME, ship.mesh, ship.waterline_z, landmarks, sector)
    (folder / CHOOSER_NAME).unlink(missing_ok=True)
    present(ship, sector, radius, folder)


def _placement(cad: CadModel, arguments: argparse.Namespace) -> Placement:
    """The options, and where they are silent, what the file declares."""
    settled = {
        "up": arguments.up or cad.up,
        "metres_per_unit": METRES_PER_UNIT.get(arguments.units) or cad.metres_per_unit or 1.0,
    }
    if not settled["up"]:
        raise InputError(f"{arguments.mesh} does not say which axis is up: give --up")
    given: dict[str, Any] = vars(arguments) | settled
    return Placement(**{field.name: given[field.name] for field in fields(Placement)})


def _landed(cad: CadModel, arguments: argparse.Namespace) -> tuple[Ship, float]:
    """The ship about its landing spot, and the radius that is clear there."""
    placement = _placement(cad, arguments)
    if arguments.plain:
        cad.mesh.colours[:] = PLAIN_GREY
    painted = bare = set_upright(cad.mesh, placement)  # only the bare mesh's faces have names
    radius = chosen_radius(arguments, bare.mesh)
    if cad.textures and not arguments.plain:
        painted = set_upright(inlay_markings(cad.mesh, cad.textures), replace(placement, trust_axes=True))
    try:
        ship = bare.at_spot()
        if fault := spot_fault(ship, radius, cad.names):
            raise InputError(f"{fault}: move the spot, or --drop what does not belong")
        return ship if painted is bare else painted.at_spot(), radius
    except InputError as error:
        draw_spot_chooser(painted, radius, arguments.out / CHOOSER_NAME)
        raise InputError(f"{error} (see {arguments.out / CHOOSER_NAME})") from error
