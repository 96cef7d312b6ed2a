"""`lbc-pose ship`: from a CAD mesh to a ship folder with trained networks."""

import argparse
import sys
from collections import defaultdict
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.ship.cad import CadModel, load_cad
from lbc_pose.ship.convert import AXES, METRES_PER_UNIT, Placement, set_upright
from lbc_pose.ship.folder import write_ship
from lbc_pose.ship.formats import CURVED, FORMATS
from lbc_pose.ship.landmarks import FEWEST_LANDMARKS, choose_landmarks
from lbc_pose.ship.mesh import Mesh
from lbc_pose.ship.model import MAX_LANDMARKS, Ship
from lbc_pose.ship.paint import PLAIN_GREY
from lbc_pose.ship.sector import Sector
from lbc_pose.ship.spot import spot_fault, usual_radius

MESH_NAME = "mesh.ply"
CHOOSER_NAME = "choose_spot.png"
SPOT_RADII = (0.25, 50.0)  # metres


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    new = actions.add_parser("new", help="make a ship folder from a mesh")
    new.set_defaults(ship_action=_new)
    new.add_argument("mesh", type=Path, help=FORMATS)
    new.add_argument("--out", type=Path, required=True, metavar="SHIP_DIR")
    for name, default in (("up", "; default: the one it declares"), ("bow", "")):
        summary = f"the file's {name} axis: x, y or z, or --{name}=-x and so on{default}"
        new.add_argument(
            f"--{name}", type=str.lower, choices=AXES, required=not default, metavar="AXIS", help=summary
        )
    size = new.add_mutually_exclusive_group()
    size.add_argument(
        "--units", type=str.lower, choices=METRES_PER_UNIT, help="default: the file's own, or m"
    )
    size.add_argument("--length", type=float, metavar="METRES", help="the real ship's overall length")
    water = new.add_mutually_exclusive_group(required=True)
    water.add_argument("--waterline", type=float, help="its coordinate on the up axis, in the file's units")
    water.add_argument("--draught", type=float, metavar="METRES", help="from the mesh's lowest point")
    spot = new.add_mutually_exclusive_group()
    spot.add_argument(
        "--spot", type=float, nargs=3, metavar=("X", "Y", "Z"), help="in the file's coordinates"
    )
    spot.add_argument("--spot-from-stern", type=float, metavar="METRES", help="on the top surface there")
    new.add_argument(
        "--spot-to-port", type=float, default=0.0, metavar="METRES", help="with --spot-from-stern"
    )
    new.add_argument(
        "--drop",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="parts to leave out; * matches any text",
    )
    new.add_argument("--landmarks", type=int, default=20, metavar="COUNT", help="default: 20")
    new.add_argument(
        "--plain", action="store_true", help="drop the mesh's colours, if they are not real paint"
    )
    new.add_argument("--trust-axes", action="store_true", help="skip the checks of --up and --bow")
    new.add_argument("--overwrite", action="store_true", help="replace an existing ship folder's files")

    preview = actions.add_parser("preview", help="check a ship folder and draw its preview again")
    preview.set_defaults(ship_action=_preview)
    preview.add_argument("out", type=Path, metavar="SHIP_DIR")
    for command in (new, preview):
        command.add_argument(
            "--spot-radius",
            type=float,
            metavar="METRES",
            help="how far the deck must be flat and clear; default: 2, or a quarter of the beam if less",
        )
        add_sector_options(command)

    parts = actions.add_parser("parts", help="list a mesh's parts, for --drop")
    parts.set_defaults(ship_action=_parts)
    parts.add_argument("mesh", type=Path, help=FORMATS)

    # With no option prefix this parser passes everything on, so only `train` imports the training code.
    train = actions.add_parser("train", help="train a ship's networks", add_help=False, prefix_chars="\0")
    train.set_defaults(ship_action=_train)
    train.add_argument("words", nargs="*")


def add_sector_options(command: argparse.ArgumentParser) -> None:
    for name, default, meaning in (
        ("slope", Sector.slopes, "above the deck"),
        ("bearing", Sector.bearings, "from dead astern, positive to port"),
    ):
        summary = (
            f"the approach, in degrees {meaning}; default: ship.yaml's, or {default[0]:g} {default[1]:g}"
        )
        command.add_argument(f"--{name}", type=float, nargs=2, metavar=("MIN", "MAX"), help=summary)


def chosen_sector(arguments: argparse.Namespace, usual: Sector) -> Sector:
    return Sector(arguments.slope or usual.slopes, arguments.bearing or usual.bearings)


def run(arguments: argparse.Namespace) -> int | None:
    return arguments.ship_action(arguments)


def _new(arguments: argparse.Namespace) -> None:
    folder, sector = arguments.out, chosen_sector(arguments, Sector())
    if not FEWEST_LANDMARKS <= arguments.landmarks <= MAX_LANDMARKS:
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
    _present(ship, sector, radius, folder)


def _placement(cad: CadModel, arguments: argparse.Namespace) -> Placement:
    """The options, and where they are silent, what the file declares."""
    settled = {
        "up": arguments.up or cad.up,
        "metres_per_unit": METRES_PER_UNIT.get(arguments.units) or cad.metres_per_unit or 1.0,
    }
    if not settled["up"]:
        raise InputError(f"{arguments.mesh} does not say which axis is up: give --up")
    given = vars(arguments) | settled
    return Placement(**{field.name: given[field.name] for field in fields(Placement)})


def _landed(cad: CadModel, arguments: argparse.Namespace) -> tuple[Ship, float]:
    """The ship about its landing spot, and the radius that is clear there."""
    placement = _placement(cad, arguments)
    if arguments.plain:
        cad.mesh.colours[:] = PLAIN_GREY
    painted = bare = set_upright(cad.mesh, placement)  # only the bare mesh's faces have names
    radius = _spot_radius(arguments, bare.mesh)
    if cad.textures and not arguments.plain:
        from lbc_pose.ship.inlay import inlay_markings  # nothing else needs shapely

        painted = set_upright(inlay_markings(cad.mesh, cad.textures), replace(placement, trust_axes=True))
    try:
        ship = bare.at_spot()
        if fault := spot_fault(ship, radius, cad.names):
            raise InputError(f"{fault}: move the spot, or --drop what does not belong")
        return ship if painted is bare else painted.at_spot(), radius
    except InputError as error:
        from lbc_pose.ship.preview import draw_spot_chooser

        draw_spot_chooser(painted, radius, arguments.out / CHOOSER_NAME)
        raise InputError(f"{error} (see {arguments.out / CHOOSER_NAME})") from error


def _spot_radius(arguments: argparse.Namespace, mesh: Mesh) -> float:
    if arguments.spot_radius is None:
        return usual_radius(mesh)
    if not SPOT_RADII[0] <= arguments.spot_radius <= SPOT_RADII[1]:
        raise InputError(f"--spot-radius must be {SPOT_RADII[0]:g} to {SPOT_RADII[1]:g} metres")
    return arguments.spot_radius


def _parts(arguments: argparse.Namespace) -> None:
    cad, faces_of = load_cad(arguments.mesh), defaultdict(list)
    for face, name in enumerate(cad.names()):
        faces_of[name].append(face)
    print(f"{'triangles':>10}{'x':>22}{'y':>22}{'z':>22}  name")
    for name, faces in sorted(faces_of.items()):
        corners = cad.mesh.vertices[cad.mesh.faces[faces]].reshape(-1, 3)
        spans = (f"{values.min():.5g} to {values.max():.5g}" for values in corners.T.round(4))
        print(f"{len(faces):>10,}{''.join(f' {span:>21}' for span in spans)}  {name}")


def _preview(arguments: argparse.Namespace) -> None:
    ship = Ship.load(arguments.out)
    radius = _spot_radius(arguments, ship.mesh)
    _present(ship, chosen_sector(arguments, ship.sector), radius, arguments.out)
    if fault := spot_fault(ship, radius):
        print(f"warning: {fault}", file=sys.stderr)


def _train(arguments: argparse.Namespace) -> int | None:
    from lbc_pose.cli import ship_train

    parser = argparse.ArgumentParser(prog="lbc-pose ship train", description=ship_train.__doc__)
    ship_train.add_arguments(parser)
    return ship_train.run(parser.parse_args(arguments.words))


def _present(ship: Ship, sector: Sector, radius: float, folder: Path) -> None:
    from lbc_pose.ship.preview import draw_preview, review  # matplotlib is slow to import

    if not len(ship.edges.ends):
        raise InputError(f"{folder}: the mesh has no edges above the waterline")
    draw_preview(ship, sector, radius, folder / "preview.png")
    length, beam, height = np.ptp(ship.mesh.vertices, axis=0)
    print(
        f"{length:.1f} m long, {beam:.1f} m wide, {height:.1f} m high; {len(ship.mesh.faces):,} triangles, "
        f"{len(ship.edges.ends):,} edges, {len(ship.landmarks)} landmarks\n"
        f"The landing spot is {-ship.waterline_z:.1f} m above the waterline.\n"
        f"Check {folder / 'preview.png'}, then train with `lbc-pose ship train`."
    )
    for warning in review(ship, sector):
        print(f"warning: {warning}", file=sys.stderr)
