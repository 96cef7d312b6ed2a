"""Train a ship's networks. After an interruption, run the same command again."""

import argparse
from dataclasses import replace
from pathlib import Path

from lbc_pose.cli.ship.training_options import add_envelope_options, chosen_envelope
from lbc_pose.errors import InputError
from lbc_pose.evaluation.benchmark import acquisition
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.formats.calibration import read_camera
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import WORLDS
from lbc_pose.training.course import DEFAULT_STEPS, require_training, train_ship
from lbc_pose.training.examples import Examples
from lbc_pose.training.inputs import read_backgrounds, read_posed_frames

FIRST_REPORT_SEED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR")
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS, help="default: %(default)s")
    parser.add_argument("--world", choices=WORLDS, default="ordinary", help="default: %(default)s")
    lens = parser.add_mutually_exclusive_group()
    lens.add_argument("--camera", type=Path, metavar="FILE", help="its calibration")
    add_envelope_options(parser, lens)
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
    if len(ship.landmarks) < MIN_LANDMARKS:
        raise InputError(
            f"{arguments.ship}: ship.yaml needs {MIN_LANDMARKS} or more landmarks; 'ship new' picks them"
        )
    if arguments.steps < 1 or arguments.report_starts < 0:
        raise InputError("--steps must be 1 or more, and --report-starts 0 or more")
    require_training()
    camera = read_camera(arguments.camera) if arguments.camera else None
    envelope = chosen_envelope(arguments, ship, camera)
    examples = Examples(
        ship,
        envelope,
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
    plan, scenario = Plan(seeds, arguments.ship, world=arguments.world), Scenario(sector=ship.sector)
    outcome = acquisition.run(plan, replace(scenario, camera=camera or scenario.camera), envelope.ranges)
    outcome.save(
        arguments.ship / "training" / "report", {"steps": steps, "ship_fingerprint": ship.fingerprint}
    )
    print(outcome.markdown())
    return int(bool(outcome.failures))
