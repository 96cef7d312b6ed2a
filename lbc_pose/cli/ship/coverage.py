"""Draw where the cameras see enough of a ship to find it. It needs no trained networks."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from lbc_pose.errors import InputError
from lbc_pose.evaluation.coverage import Coverage, MountedCamera
from lbc_pose.evaluation.report.coverage import FARTHEST_LENGTHS, describe_coverage, draw_coverage
from lbc_pose.formats.calibration import read_camera
from lbc_pose.geometry.camera import Camera
from lbc_pose.nodes.parameters.shared_settings import Mounting
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.settings import limits_of, make_settings
from lbc_pose.ship.model import Ship

LENSES = {"camera", "field_of_view"}
IMAGE_SIZE = (1280, 1024)
REACH_LENGTHS = 1.5
MAX_TILT = 60.0


class _OfCamera(argparse.Action):
    """Gathers the options of each camera in `cameras`. A second lens starts the next camera."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if self.dest in LENSES and LENSES & namespace.cameras[-1].keys():
            namespace.cameras.append({})
        if self.dest in namespace.cameras[-1]:
            parser.error(f"{option_string} is given twice for one camera: give each lens before its mounting")
        namespace.cameras[-1][self.dest] = values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR")
    parser.set_defaults(cameras=[{}])
    add = parser.add_argument_group("for each camera: its lens, and then its mounting").add_argument
    add("--camera", action=_OfCamera, type=Path, metavar="FILE", help="its calibration")
    add("--field-of-view", action=_OfCamera, type=float, metavar="DEGREES", help="across, in place of a file")
    size = "with --field-of-view; default: {} {}".format(*IMAGE_SIZE)
    add("--image-size", action=_OfCamera, type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help=size)
    for name, limits in limits_of(Mounting).items():
        add(f"--{name.replace('_', '-')}", action=_OfCamera, nargs=3, metavar="N", help=limits.description)
    for name, default, unit, summary in (
        ("tilt", 10.0, "DEGREES", "how far the aircraft leans, in any direction; default: 10"),
        ("height", 10.0, "METRES", "of the plan, above the deck; default: 10"),
        ("reach", None, "METRES", f"of the picture, from the spot; default: {REACH_LENGTHS} ship lengths"),
    ):
        parser.add_argument(f"--{name}", type=float, default=default, metavar=unit, help=summary)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: coverage.png in SHIP_DIR")


def run(arguments: argparse.Namespace) -> None:
    cameras, ship = list(map(_mounted, arguments.cameras)), Ship.load(arguments.ship)
    reach = REACH_LENGTHS * ship.length if arguments.reach is None else arguments.reach
    out, farthest = arguments.out or arguments.ship / "coverage.png", FARTHEST_LENGTHS * ship.length
    if len(ship.landmarks) < MIN_LANDMARKS:
        raise InputError(f"{arguments.ship}: ship.yaml needs {MIN_LANDMARKS} or more landmarks")
    if not 0 <= arguments.tilt <= MAX_TILT:
        raise InputError(f"--tilt must be 0 to {MAX_TILT:g} degrees")
    if not (1 <= reach <= farthest and 0 < arguments.height <= farthest):
        raise InputError(f"--reach must be 1 to {farthest:.0f} metres, and --height above 0 and no more")
    if out.suffix.lower() != ".png":
        raise InputError("--out must name a .png file")
    coverage = Coverage(ship, cameras, math.radians(arguments.tilt))
    draw_coverage(coverage, reach, arguments.height, out)
    print(f"Distances from the spot at which enough is in view:\n{describe_coverage(coverage)}\nSee {out}.")
    if not ship.sector.all_round:
        print("warning: this ship is not all_round, so training covers only its approach", file=sys.stderr)


def _mounted(given: dict[str, Any]) -> MountedCamera:
    mounting = make_settings(Mounting, {name: given[name] for name in limits_of(Mounting) if name in given})
    return MountedCamera(_lens(given), mounting.mounting)


def _lens(given: dict[str, Any]) -> Camera:
    if "camera" in given:
        if "image_size" in given:
            raise InputError("--image-size goes with --field-of-view: a calibration has its own")
        return read_camera(given["camera"])
    if "field_of_view" not in given:
        raise InputError("give --camera or --field-of-view")
    if not 1 <= given["field_of_view"] <= 120:
        raise InputError("--field-of-view must be 1 to 120 degrees; give a wider lens as --camera")
    width, height = given.get("image_size", IMAGE_SIZE)
    if min(width, height) < 1:
        raise InputError("--image-size must be two positive numbers of pixels")
    return Camera.pinhole(width, height, width / 2 / math.tan(math.radians(given["field_of_view"]) / 2))
