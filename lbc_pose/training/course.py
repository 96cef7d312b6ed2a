"""Takes a ship folder from its checkpoint, or the bundled weights, to exported networks."""

import importlib.util
import sys
from pathlib import Path

from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.training.examples import Examples

DEFAULT_STEPS = 6000


def can_train() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "onnx", "onnxscript")))


def train_ship(
    ship: Ship,
    folder: Path,
    examples: Examples,
    steps: int,
    restart: bool = False,
    from_scratch: bool = False,
) -> int:
    """Returns the steps trained in all, which a checkpoint may put above `steps`."""
    from lbc_pose.training.trainer import Trainer  # torch is optional

    checkpoint = folder / "training" / "checkpoint.pt"
    trainer = Trainer(examples, len(ship.landmarks), ship.fingerprint, checkpoint)
    if checkpoint.exists() and not restart:
        trainer.resume()
    elif not from_scratch:
        trainer.start_from(bundled_ship() / "weights.pt", Ship.load().fingerprint == ship.fingerprint)
    print(f"Training on {trainer.device.type}, from step {trainer.step}.", file=sys.stderr)
    trainer.train(steps)
    trainer.export(folder)
    return trainer.step
