"""Trains a ship's networks further on labelled flights, and keeps them only if they do better on another."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from lbc_pose.estimation.acquisition.solver import PoseSolver
from lbc_pose.files import atomic_path, written_together
from lbc_pose.geometry.pose import Pose
from lbc_pose.perception.detector import LandmarkDetector
from lbc_pose.ship.model import Ship
from lbc_pose.training.course import WEIGHTS, train_ship
from lbc_pose.training.envelope import Envelope
from lbc_pose.training.examples import Examples
from lbc_pose.training.labels import Label

DEFAULT_STEPS = 1500
UNFINISHED = "learning"  # in the new folder: the checkpoint, and the networks until they are judged
FLOWN_SHARE = 0.35  # of the examples. The rest keep up the views and the other vessels that no flight showed.
PACE = 0.4  # of the learning rate that trains a new ship
# A start this near leads the tracker to the ship: radians, and a share of the range.
NEAR_TURN, NEAR_SHARE = math.radians(3.0), 0.05
FAR = 4.0  # times that; a start so far off could begin a wrong track


class Starts(NamedTuple):
    """What the networks and the solver alone make of each frame of a flight."""

    frames: int
    failed: int  # with no pose near the label
    wrong: int  # of those, with a pose far from it


class Lesson(NamedTuple):
    before: Starts
    after: Starts

    @property
    def helped(self) -> bool:
        return self.after.failed < self.before.failed and self.after.wrong <= self.before.wrong


def learn(
    ship: Ship,
    out: Path,
    envelope: Envelope,
    taught: Sequence[Label],
    left_out: Sequence[Label],
    mountings: dict[str, Pose],
    steps: int = DEFAULT_STEPS,
) -> Lesson:
    """Makes `out` a ship folder with the better networks. `mountings` are the left-out flight's."""
    assert ship.folder
    pupil = replace(ship, folder=out / UNFINISHED)
    assert pupil.folder
    examples = Examples(ship, envelope, real=taught, real_share=FLOWN_SHARE)
    train_ship(ship, pupil.folder, examples, steps, weights=ship.folder / WEIGHTS, pace=PACE)
    lesson = Lesson(*(cold_starts(each, left_out, mountings) for each in (ship, pupil)))
    sources = [ship.folder, *[pupil.folder] * lesson.helped]
    files = {path.name: path for folder in sources for path in folder.iterdir() if path.is_file()}
    with written_together():
        for name, path in files.items():
            with atomic_path(out / name) as scratch:
                shutil.copyfile(path, scratch)
    shutil.rmtree(pupil.folder)
    return lesson


def cold_starts(ship: Ship, labels: Sequence[Label], mountings: dict[str, Pose]) -> Starts:
    detectors = {source: LandmarkDetector(ship, 1, mounting) for source, mounting in mountings.items()}
    solver, misses = PoseSolver(ship, None), []
    for frame, label in tqdm(labels, unit="frame", disable=None, leave=False):
        poses = solver.solve(detectors[frame.source].search(frame)).poses
        misses.append(min((_miss(pose, label) for pose in poses), default=math.nan))
    return Starts(len(misses), sum(not miss <= 1 for miss in misses), sum(miss > FAR for miss in misses))


def _miss(pose: Pose, label: Pose) -> float:
    shift, turn = np.linalg.norm(pose.minus(label).reshape(2, 3), axis=1).tolist()
    return max(shift / (NEAR_SHARE * label.distance), turn / NEAR_TURN)
