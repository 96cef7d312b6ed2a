"""Cold starts on the textured trimaran, before and after its plain copy's networks learn from flights."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.tracker import TrackerSettings
from lbc_pose.evaluation.benchmark.accuracy import SETTLING_S
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.evaluation.benchmark.trimaran import envelope_of, trimaran
from lbc_pose.ship.model import Ship
from lbc_pose.training.labels import Label, Tracked, distinct, labels_of
from lbc_pose.training.lessons import learn

RENDERER = "second"  # training never draws with it, so it stands for real pictures
TAUGHT, LEFT_OUT = range(60, 66), 66  # the flights' seeds
BEFORE, AFTER = "Before", "After"


def run(plan: Plan) -> Outcome:
    if not (both := trimaran(plan)):
        return Outcome([], notes=["This needs the trimaran of --data, and torch."])
    ship, built = both
    with TemporaryDirectory() as folder:
        flown = distinct(chain.from_iterable(_labels(ship, built, seed) for seed in TAUGHT))
        left_out = distinct(_labels(ship, built, LEFT_OUT))
        mountings = {"": _clip(ship, built, LEFT_OUT).scenario.body_from_camera}
        lesson = learn(ship, Path(folder), envelope_of(ship), flown, left_out, mountings)
        pairs = plan.map(start, [(Path(folder), seed) for seed in plan.seeds])
    runs = [run for pair in pairs for run in pair]
    rows: list[dict[str, Any]] = [
        {
            "Networks": name,
            "Left-out frames failed %": 100 * starts.failed / starts.frames,
            "Cold starts": len(own),
            f"Not valid in {SETTLING_S} s": sum(not each.records["valid"].any() for each in own),
            **scores.availability(scores.pooled(own)),
        }
        for (name, own), starts in zip(scores.by_case(runs).items(), lesson, strict=True)
    ]
    outcome = scores.outcome_of([Table("From a cold start", rows)], runs, sum(len(p[0].rows) for p in pairs))
    before, after = (row[f"Not valid in {SETTLING_S} s"] for row in rows)
    outcome.failures += [f"failed cold starts went from {before} to {after}: not halved"] * (
        2 * after > before
    )
    return outcome


def start(plan: Plan, folder: Path, seed: int) -> list[Run]:
    both = trimaran(plan)
    assert both
    clip, runs = _clip(*both, seed, SETTLING_S), [Run(BEFORE, seed), Run(AFTER, seed)]
    ships = both[0], replace(both[0], folder=folder)
    estimators = [Estimator(ship, clip.approach.laser, threads=1) for ship in ships]
    for step in clip:
        for each, estimator in zip(runs, estimators, strict=True):
            each.play(estimator, step)
    return runs


def _clip(ship: Ship, built: Ship, seed: int, seconds: float | None = None) -> Clip:
    return Clip.of(ship, "reference", seed, RENDERER, seconds, built=built)


def _labels(ship: Ship, built: Ship, seed: int) -> Iterator[Label]:
    def tracked() -> Iterator[Tracked]:
        clip = _clip(ship, built, seed)
        estimator = Estimator(ship, clip.approach.laser, threads=1)
        for step in clip:
            step.feed(estimator)
            yield step.frame, estimator.track

    return labels_of(ship, tracked(), TrackerSettings())
