"""Faults of the range finder. The frames are the clean ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lbc_pose.evaluation.benchmark.harness.clips import Clip, Step
from lbc_pose.evaluation.benchmark.harness.trial import Staging, Trial, faulty, midway, throughout
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import NS_PER_S

MISALIGNMENT = np.radians(0.3)
UNITS = {"feet": 1 / 0.3048, "yards": 1 / 0.9144, "centimetres": 100.0}


def cases() -> dict[str, Staging]:
    return {
        "Laser silent": midway(_silent),
        "Laser silent, from the start": throughout(_silent),
        "Laser on another clock": throughout(_on_another_clock),
        "Laser never returns": throughout(_reading(lambda trial, _: np.inf)),
        "Laser stuck": midway(_reading(lambda trial, _: _last_echo(trial))),
        "Laser NaN": midway(_reading(lambda trial, _: np.nan)),
        "Laser ±infinity": midway(_reading(lambda trial, _: float(trial.rng.choice([-np.inf, np.inf])))),
        "Laser reads the sea": _sea,
        "Laser reads spray": midway(_reading(lambda trial, true: true * trial.rng.uniform(0.9, 1.0))),
        "Laser reads rain": midway(_reading(lambda trial, true: true * trial.rng.uniform(0.01, 0.9))),
        "Laser 0.3° out of line": _misaligned,
        **{
            f"Laser in {unit}": throughout(_reading(partial(_scaled, scale))) for unit, scale in UNITS.items()
        },
    }


def _silent(trial: Trial, step: Step) -> Step:
    return replace(step, ranges=())


def _on_another_clock(trial: Trial, step: Step) -> Step:
    ranges = (replace(reading, stamp_ns=reading.stamp_ns - 37 * NS_PER_S) for reading in step.ranges)
    return replace(step, ranges=tuple(ranges))


def _scaled(scale: float, trial: Trial, true: float) -> float:
    return scale * true


def _reading(value: Callable[[Trial, float], float]) -> Callable[[Trial, Step], Step]:
    def edit(trial: Trial, step: Step) -> Step:
        ranges = (replace(reading, range=float(value(trial, reading.range))) for reading in step.ranges)
        return replace(step, ranges=tuple(ranges))

    return edit


def _last_echo(trial: Trial) -> float:
    """The last one that is near the ship's range: a stuck sea echo would be easier to notice."""
    echoes = [(reading.range, step.truth.distance) for step in trial.before for reading in step.ranges]
    near = [echo for echo, distance in echoes if abs(echo - distance) < trial.ship.length / 2]
    return near[-1] if near else trial.before[-1].truth.distance


def _ranged_by(clip: Clip, steps: list[Step]) -> Iterator[Step]:
    return (replace(step, ranges=clip.ranges[step.index]) for step in steps)


def _sea(trial: Trial) -> Iterator[Step]:
    clip = replace(trial.clip, scenario=replace(trial.clip.scenario, sea_echoes=1.0))
    return trial.spliced(_ranged_by(clip, trial.during))


def _misaligned(trial: Trial) -> Iterator[Step]:
    laser, around = trial.clip.scenario.laser, trial.rng.uniform(0, 2 * np.pi)
    assert laser is not None
    turn = exp_rotation(MISALIGNMENT * np.array([np.cos(around), np.sin(around), 0.0]))
    scenario = replace(trial.clip.scenario, laser=replace(laser, direction=turn @ laser.direction))
    return faulty(_ranged_by(replace(trial.clip, scenario=scenario), trial.steps))
