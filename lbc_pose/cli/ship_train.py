"""Train a ship's networks. After an interruption, run the same command again."""

import argparse
import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from lbc_pose.cli.ship import add_sector_options, chosen_sector
from lbc_pose.errors import InputError
from lbc_pose.evaluation.benchmark import acquisition
from lbc_pose.evaluation.benchmark.plan import Plan
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.recordings.calibration import read_camera
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.training.envelope import RANGES_IN_LENGTHS, Envelope
from lbc_pose.training.examples import Examples
from lbc_pose.training.inputs import read_backgrounds, read_posed_frames

FIRST_REPORT_SEED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ship", type=Path, metavar="SHIP_DIR")
    parser.add_argument("--steps", type=int, default=2500, help="default: %(default)s")
    parser.add_argument(
        "--camera", type=Path, metavar="FILE", help="its calibration; default: a span of lenses"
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
        "--report-starts", type=int, default=10, metavar="N", help="at each range; default: 10"
    )


def run(arguments: argparse.Namespace) -> int:
    ship = Ship.load(arguments.ship)
    sector = chosen_sector(arguments, ship.sector)
    near, far = arguments.range or ship.length * np.array(RANGES_IN_LENGTHS)
    if len(ship.landmarks) < MIN_LANDMARKS:
        raise InputError(
            f"{arguments.ship}: ship.yaml needs {MIN_LANDMARKS} or more landmarks; 'ship new' picks them"
        )
    if not 0 < near < far < 100 * ship.length:
        raise InputError("--range must be two distances from above 0 to 100 ship lengths, the nearer first")
    if arguments.steps < 1 or arguments.report_starts < 1:
        raise InputError("--steps and --report-starts must be 1 or more")
    if not all(map(importlib.util.find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError("training needs the 'train' extra: pip install '.[train]' in the checkout")
    camera = read_camera(arguments.camera) if arguments.camera else None
    examples = Examples(
        ship,
        Envelope.around(sector, (near, far), camera),
        read_backgrounds(arguments.backgrounds) if arguments.backgrounds else [],
        read_posed_frames(arguments.real) if arguments.real else [],
    )

    from lbc_pose.training.trainer import Trainer

    checkpoint = arguments.ship / "training" / "checkpoint.pt"
    trainer = Trainer(examples, len(ship.landmarks), ship.fingerprint, checkpoint)
    if checkpoint.exists() and not arguments.restart:
        trainer.resume()
    elif not arguments.from_scratch:
        trainer.start_from(bundled_ship() / "weights.pt")
    print(f"Training on {trainer.device.type}, from step {trainer.step}.", file=sys.stderr)
    trainer.train(arguments.steps)
    trainer.export(arguments.ship)

    plan = Plan(range(FIRST_REPORT_SEED, FIRST_REPORT_SEED + arguments.report_starts), arguments.ship)
    scenario = Scenario(sector=sector)
    outcome = acquisition.run(plan, replace(scenario, camera=camera or scenario.camera), (near, far))
    outcome.save(checkpoint.parent / "report", {"steps": trainer.step, "ship_fingerprint": ship.fingerprint})
    print(outcome.markdown())
    return int(bool(outcome.failures))
