"""Takes a ship folder from its checkpoint, or the bundled weights, to exported networks."""

import importlib.util
import sys
from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.training.examples import Examples

DEFAULT_STEPS = 6000
WEIGHTS, CHECKPOINT = "weights.pt", Path("training", "checkpoint.pt")


def can_train() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "onnx", "onnxscript")))


def require_training() -> None:
    if not can_train():
        raise InputError("training needs the 'train' extra: pip install '.[train]' in the checkout")


def forerunner_of(ship: Ship) -> Path:
    """The bundled ship whose networks have learnt views most like this one's."""
    return bundled_ship("small_ship" if ship.sector.all_round else "demo_ship")


def train_ship(
    ship: Ship,
    folder: Path,
    examples: Examples,
    steps: int,
    restart: bool = False,
    from_scratch: bool = False,
    weights: Path | None = None,
    pace: float = 1.0,
) -> int:
    """Returns the steps trained in all, which a checkpoint may put above `steps`.

    `weights` are this ship's own, to go on from at `pace` times the usual learning rate.
    """
    from lbc_pose.training.trainer import Trainer  # torch is optional

    checkpoint = folder / CHECKPOINT
    trainer = Trainer(examples, len(ship.landmarks), ship.fingerprint, checkpoint)
    if checkpoint.exists() and not restart:
        trainer.resume()
    elif weights:
        trainer.start_from(weights, same_landmarks=True)
    elif not from_scratch:
        forerunner = forerunner_of(ship)
        trainer.start_from(forerunner / WEIGHTS, Ship.load(forerunner).fingerprint == ship.fingerprint)
    print(f"Training on {trainer.device.type}, from step {trainer.step}.", file=sys.stderr)
    trainer.train(steps, pace)
    trainer.export(folder)
    return trainer.step
