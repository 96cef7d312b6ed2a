"""`lbc-pose compile`."""

import argparse

from lbc_pose.code_cache import writable_folder
from lbc_pose.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The code serves every ship, camera and kind of image. Run this again after an update."


def run(arguments: argparse.Namespace) -> None:
    if not (folder := writable_folder()):
        raise InputError("nothing was compiled")
    print("Compiling. The first time, this takes a minute or two.", flush=True)
    # Importing compiles too, so it comes after the words.
    from lbc_pose.estimation.estimator import Estimator
    from lbc_pose.measurements import Laser
    from lbc_pose.ship.model import Ship

    Estimator(Ship.load(), Laser(), threads=1)  # each stage runs its kernels when it is made
    print(f"Done. New code is kept in {folder}")
