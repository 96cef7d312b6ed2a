"""`lbc-pose ship`: from a CAD mesh to a ship folder with trained networks."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.ship.convert import AXES, METRES_PER_UNIT, Placement, place_ship
from lbc_pose.ship.folder import write_ship
from lbc_pose.ship.landmarks import FEWEST_LANDMARKS, choose_landmarks
from lbc_pose.ship.mesh import Mesh, load_textured_mesh
from lbc_pose.ship.model import MAX_LANDMARKS, Ship
from lbc_pose.ship.paint import PLAIN_GREY, Texture
from lbc_pose.ship.sector import Sector

MESH_NAME = "mesh.ply"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    new = actions.add_parser("new", help="make a ship folder from a mesh")
    new.set_defaults(ship_action=_new)
    new.add_argument("mesh", type=Path, help="OBJ, STL, PLY, glTF, GLB or DAE")
    new.add_argument("--out", type=Path, required=True, metavar="SHIP_DIR")
    for name in ("up", "bow"):
        summary = f"the file's {name} axis: x, y or z, or --{name}=-x and so on"
        new.add_argument(
            f"--{name}", type=str.lower, choices=AXES, required=True, metavar="AXIS", help=summary
        )
    size = new.add_mutually_exclusive_group()
    size.add_argument(
        "--units", type=str.lower, choices=METRES_PER_UNIT, help="default: a DAE file's own, or m"
    )
    size.add_argument("--length", type=float, metavar="METRES", help="the real ship's overall length")
    water = new.add_mutually_exclusive_group(required=True)
    water.add_argument("--waterline", type=float, help="its coordinate on the up axis, in the file's units")
    water.add_argument("--draught", type=float, metavar="METRES", help="from the mesh's lowest point")
    spot = new.add_mutually_exclusive_group(required=True)
    spot.add_argument(
        "--spot", type=float, nargs=3, metavar=("X", "Y", "Z"), help="in the file's coordinates"
    )
    spot.add_argument("--spot-from-stern", type=float, metavar="METRES", help="on the top surface there")
    new.add_argument(
        "--spot-to-port", type=float, default=0.0, metavar="METRES", help="with --spot-from-stern"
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
        add_sector_options(command)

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
    if (folder / MESH_NAME).resolve() == arguments.mesh.resolve():
        raise InputError(f"{arguments.mesh} would be overwritten by its conversion: choose another --out")
    for name in ("ship.yaml", MESH_NAME, "preview.png"):
        if (folder / name).exists() and not arguments.overwrite:
            raise InputError(f"{folder / name} exists: choose another --out, or give --overwrite")

    mesh, textures, metres_per_unit = load_textured_mesh(arguments.mesh)
    mesh = _painted(mesh, textures, arguments.plain)
    if not arguments.units and arguments.length is None and metres_per_unit != 1:
        arguments.length = metres_per_unit * np.ptp(
            mesh.vertices[np.unique(mesh.faces)] @ AXES[arguments.bow]
        )
    arguments.units = arguments.units or "m"
    ship = place_ship(mesh, Placement(**{f.name: getattr(arguments, f.name) for f in fields(Placement)}))
    landmarks = choose_landmarks(ship, sector, arguments.landmarks)
    ship.landmarks, ship.landmark_names = np.round(list(landmarks.values()), 3), tuple(landmarks)
    write_ship(folder, MESH_NAME, ship.mesh, ship.waterline_z, landmarks, sector)
    _present(ship, sector, folder)


def _painted(mesh: Mesh, textures: list[Texture], plain: bool) -> Mesh:
    if plain:
        mesh.colours = np.full_like(mesh.colours, PLAIN_GREY)
    elif textures:
        from lbc_pose.ship.inlay import inlay_markings  # nothing else needs shapely

        return inlay_markings(mesh, textures)
    return mesh


def _preview(arguments: argparse.Namespace) -> None:
    ship = Ship.load(arguments.out)
    _present(ship, chosen_sector(arguments, ship.sector), arguments.out)


def _train(arguments: argparse.Namespace) -> int | None:
    from lbc_pose.cli import ship_train

    parser = argparse.ArgumentParser(prog="lbc-pose ship train", description=ship_train.__doc__)
    ship_train.add_arguments(parser)
    return ship_train.run(parser.parse_args(arguments.words))


def _present(ship: Ship, sector: Sector, folder: Path) -> None:
    from lbc_pose.ship.preview import draw_preview, review  # matplotlib is slow to import

    if not len(ship.edges.ends):
        raise InputError(f"{folder}: the mesh has no edges above the waterline")
    draw_preview(ship, sector, folder / "preview.png")
    length, beam, height = np.ptp(ship.mesh.vertices, axis=0)
    print(
        f"{length:.1f} m long, {beam:.1f} m wide, {height:.1f} m high; {len(ship.mesh.faces):,} triangles, "
        f"{len(ship.edges.ends):,} edges, {len(ship.landmarks)} landmarks\n"
        f"Check {folder / 'preview.png'}, then train with `lbc-pose ship train`."
    )
    for warning in review(ship, sector):
        print(f"warning: {warning}", file=sys.stderr)
