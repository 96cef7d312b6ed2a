"""Faults inside the estimator: a wrong start pose, and landmarks that cannot fix a pose."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.results import Candidates
from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.trial import Staging, Trial, faulty
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import Frame
from lbc_pose.perception.detector import LandmarkDetector, Landmarks
from lbc_pose.ship.model import Ship

COLLINEAR_COUNT = 6
WrongPose = Callable[[Trial, Pose], Pose]


def cases() -> dict[str, Staging]:
    starts = {
        "10° off": _ten_off,
        "bow for stern": _reversed,
        "on the mirror pose": _mirror,
        "on the wake": _wake,
    }
    stagings: dict[str, Staging] = {}
    for name, wrong in starts.items():
        stagings[f"Tracker started {name}"] = partial(_started, wrong, False)
        stagings[f"Tracker restarted {name}"] = partial(_started, wrong, True)
    return stagings | {
        "Only coplanar landmarks": partial(_only, _on_deck),
        "Only nearly collinear landmarks": partial(_only, _nearest_to_a_line),
        "Detector 0.5 s late": partial(_tampered, lambda victim: setattr(victim, "detector_delay_s", 0.5)),
        "Each answer of the detector offered again and again": partial(_tampered, _echoing),
    }


def _started(wrong: WrongPose, midway: bool, trial: Trial) -> Iterator[Step]:
    first = trial.during[0]
    pose = wrong(trial, first.truth)
    yield from trial.before if midway else ()
    yield replace(first, faulty=True, tamper=lambda victim: victim.tracker.start(pose))
    yield from trial.during[1:]


def _tampered(tamper: Callable[[Estimator], None], trial: Trial) -> Iterator[Step]:
    return faulty([replace(trial.steps[0], tamper=tamper), *trial.steps[1:]])


def _echoing(victim: Estimator) -> None:
    offer, answers = victim.tracker.offer, []

    def offer_all(candidates: Candidates) -> None:
        answers.append(candidates)
        for answer in reversed(answers):
            offer(answer)

    victim.tracker.offer = offer_all  # type: ignore[method-assign]


def _turned_in_place(ship: Ship, truth: Pose, rotation: np.ndarray) -> Pose:
    """The middle of the ship stays where it is, so that the two outlines overlap."""
    middle = (ship.landmarks.min(axis=0) + ship.landmarks.max(axis=0)) / 2
    return Pose(rotation, truth.apply(middle) - rotation @ middle)


def _ten_off(trial: Trial, truth: Pose) -> Pose:
    axis = trial.rng.normal(size=3)
    turn = exp_rotation(np.radians(10) * axis / np.linalg.norm(axis))
    return _turned_in_place(trial.ship, truth, turn @ truth.rotation)


def _reversed(trial: Trial, truth: Pose) -> Pose:
    return _turned_in_place(trial.ship, truth, truth.rotation @ np.diag([-1.0, -1.0, 1.0]))


def _mirror(trial: Trial, truth: Pose) -> Pose:
    """Reflected in depth and fore and aft, which puts the camera under the deck."""
    rotation = np.diag([1.0, 1.0, -1.0]) @ truth.rotation @ np.diag([-1.0, 1.0, 1.0])
    return _turned_in_place(trial.ship, truth, rotation)


def _wake(trial: Trial, truth: Pose) -> Pose:
    """At the same range, with the landing spot on the line of sight to the wake."""
    wake = truth.apply(trial.ship.stern[0] - (min(0.5 * trial.ship.length, 0.2 * truth.distance), 0, 0))
    return Pose(truth.rotation, wake * truth.distance / np.linalg.norm(wake))


class _PartialDetector:
    def __init__(self, detector: LandmarkDetector, kept: np.ndarray) -> None:
        self._detector, self._kept = detector, kept

    def detect(self, frame: Frame) -> Landmarks:
        found = self._detector.detect(frame)
        points = found.points.copy()
        if len(points):
            points[~self._kept, 2] = 0.0
        return replace(found, points=points)


def _only(subset: Callable[[Ship], np.ndarray], trial: Trial) -> Iterator[Step]:
    def blinker(victim: Estimator) -> None:
        victim.chains[""].detector = _PartialDetector(victim.detector, subset(trial.ship))  # type: ignore[assignment]

    return faulty([replace(trial.during[0], tamper=blinker), *trial.during[1:]])


def _on_deck(ship: Ship) -> np.ndarray:
    return np.abs(ship.landmarks[:, 2]) < 1e-3 * ship.length


def _nearest_to_a_line(ship: Ship) -> np.ndarray:
    points = ship.landmarks
    distances = (
        np.linalg.norm(np.cross(points - a, b - a), axis=1) / np.linalg.norm(b - a)
        for a, b in combinations(points, 2)
    )
    best = min(distances, key=lambda away: np.sort(away)[:COLLINEAR_COUNT].max())
    return np.argsort(np.argsort(best)) < COLLINEAR_COUNT
