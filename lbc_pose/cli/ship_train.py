"""Train a ship's networks. After an interruption, run the same command again."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from lbc_pose.cli.ship_options import add_sector_options, chosen_sector
from lbc_pose.errors import InputError
from lbc_pose.evaluation.benchmark import acquisition
from lbc_pose.evaluation.benchmark.plan import Plan
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.recordings.calibration import read_camera
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import WORLDS
from lbc_pose.training.course import DEFAULT_STEPS, can_train, train_ship
from lbc_pose.training.envelope import FIELDS_OF_VIEW, RANGES_IN_LENGTHS, Envelope
from lbc_pose.training.examples import Examples
from lbc_pose.training.inputs import read_backgrounds, read_posed_frames

FIRST_REPORT_SEED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR")
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS, help="default: %(default)s")
    parser.add_argument("--world", choices=WORLDS, default="ordinary", help="default: %(default)s")
    lens = parser.add_mutually_exclusive_group()
    lens.add_argument("--camera", type=Path, metavar="FILE", help="its calibration")
    lens.add_argument(
        "--field-of-view",
        type=float,
        nargs=2,
        default=FIELDS_OF_VIEW,
        metavar=("MIN", "MAX"),
        help="degrees across, in place of --camera; default: {:g} to {:g}".format(*FIELDS_OF_VIEW),
    )
    parser.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("MIN", "MAX"),
        help="metres from the spot; default: {:g} to {:g} ship lengths".format(*RANGES_IN_LENGTHS),
    )
    add_sector_options(parser)
    parser.add_argument("--backgrounds", type=Path, metavar="DIR", help="your photos of sea and coast")
    parser.add_argument("--real", type=Path, metavar="RECORDING", help="images of this ship, with truth")
    parser.add_argument("--from-scratch", action="store_true", help="do not start from the bundled weights")
    parser.add_argument("--restart", action="store_true", help="ignore the checkpoint")
    parser.add_argument(
        "--report-starts",
        type=int,
        default=10,
        metavar="N",
        help="at each range, or 0 for no report; default: 10",
    )


def run(arguments: argparse.Namespace) -> int:
    ship = Ship.load(arguments.ship)
    sector = ship.sector = chosen_sector(arguments, ship.sector)
    near, far = arguments.range or ship.length * np.array(RANGES_IN_LENGTHS)
    if len(ship.landmarks) < MIN_LANDMARKS:
        raise InputError(
            f"{arguments.ship}: ship.yaml needs {MIN_LANDMARKS} or more landmarks; 'ship new' picks them"
        )
    if not 0 < near < far < 100 * ship.length:
        raise InputError("--range must be two distances from above 0 to 100 ship lengths, the nearer first")
    if not 1 <= arguments.field_of_view[0] <= arguments.field_of_view[1] <= 120:
        raise InputError("--field-of-view must be two angles from 1 to 120 degrees, the narrower first")
    if arguments.steps < 1 or arguments.report_starts < 0:
        raise InputError("--steps must be 1 or more, and --report-starts 0 or more")
    if not can_train():
        raise InputError("training needs the 'train' extra: pip install '.[train]' in the checkout")
    camera = read_camera(arguments.camera) if arguments.camera else None
    examples = Examples(
        ship,
        Envelope.around(sector, (near, far), camera, arguments.field_of_view),
        arguments.world,
        read_backgrounds(arguments.backgrounds) if arguments.backgrounds else [],
        read_posed_frames(arguments.real) if arguments.real else [],
    )
    steps = train_ship(
        ship, arguments.ship, examples, arguments.steps, arguments.restart, arguments.from_scratch
    )
    if not arguments.report_starts:
        return 0

    seeds = range(FIRST_REPORT_SEED, FIRST_REPORT_SEED + arguments.report_starts)
    plan, scenario = Plan(seeds, arguments.ship, world=arguments.world), Scenario(sector=sector)
    outcome = acquisition.run(plan, replace(scenario, camera=camera or scenario.camera), (near, far))
    outcome.save(
        arguments.ship / "training" / "report", {"steps": steps, "ship_fingerprint": ship.fingerprint}
    )
    print(outcome.markdown())
    return int(bool(outcome.failures))
