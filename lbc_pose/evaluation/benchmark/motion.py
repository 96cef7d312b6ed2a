"""Large motion: image jumps, shake, dropped frames and steep bank, up to where tracking breaks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lbc_pose.evaluation.benchmark.faults.scene import turned
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.clips import Step
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.evaluation.benchmark.harness.trial import Staging, Trial, faulty, indices_of, play_cases
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.simulation.scene import Scene

JUMP_EVERY_S = 0.75
ROLL_IN_S = 1.0


def cases(plan: Plan) -> dict[str, Staging]:
    return {
        **{f"Jumps of {pixels} px": partial(_jumps, pixels) for pixels in (5, 20, 80, 160, 320)},
        **{f"Shake of σ {pixels} px in every frame": partial(_shake, pixels) for pixels in (5, 20)},
        **{f"Bursts of {count} dropped frames": partial(_dropped, count) for count in (3, 10, 20, 40)},
        **{f"Rolling into {degrees}° of bank": partial(_bank, degrees) for degrees in (30, 60)},
        **{f"Starting at {degrees}° of bank": partial(_banked, degrees, -np.inf) for degrees in (30, 60, 90)},
    }


def run(plan: Plan) -> Outcome:
    runs, renderings = play_cases(plan, cases)
    table = Table("Large motion", [_row(name, case) for name, case in scores.by_case(runs).items()])
    return scores.outcome_of([table], runs, renderings)


def _jumps(pixels: int, trial: Trial) -> Iterator[Step]:
    """The view jumps aside and back in turn. The frame of each jump is marked."""
    steps, period = trial.during + trial.after, round(JUMP_EVERY_S * trial.clip.approach.frame_rate)
    yield from trial.before
    for number, start in enumerate(range(0, len(steps) - period // 2, period)):
        block = steps[start : start + period]
        if number % 2 == 0:
            block = trial.staged(f"jump {pixels}", indices_of(block), edit=turned(trial, pixels))
        yield from faulty(block[:1])
        yield from block[1:]


def _shake(pixels: int, trial: Trial) -> Iterator[Step]:
    scenario = replace(trial.clip.scenario, shake=np.degrees(pixels / trial.clip.scenario.camera.fx))
    return trial.spliced(trial.staged(f"shake {pixels}", indices_of(trial.during), scenario=scenario))


def _dropped(count: int, trial: Trial) -> Iterator[Step]:
    """The laser runs on through each burst. The first frame after it is marked."""
    steps, kept = trial.during + trial.after, round(JUMP_EVERY_S * trial.clip.approach.frame_rate)
    yield from trial.before
    for start in range(count, len(steps) - kept // 2, count + kept):
        ranges = tuple(reading for step in steps[start - count : start + 1] for reading in step.ranges)
        yield replace(steps[start], ranges=ranges, faulty=True)
        yield from steps[start + 1 : start + kept]


def _bank(degrees: float, trial: Trial) -> Iterator[Step]:
    yield from trial.before
    yield from _banked(degrees, trial.during[0].time, trial)


def _banked(degrees: float, since: float, trial: Trial) -> Iterator[Step]:
    full = np.radians(degrees) * trial.rng.choice([-1, 1])

    def edit(scene: Scene) -> Scene:
        share = np.sin(np.pi / 2 * np.clip((scene.time - since) / ROLL_IN_S, 0, 1)) ** 2
        bank = Pose(exp_rotation(np.array([0.0, 0.0, share * full])), np.zeros(3))
        return replace(scene, camera_from_world=bank @ scene.camera_from_world)

    return faulty(trial.staged(f"bank {degrees} {since}", indices_of(trial.during), edit=edit))


def _row(name: str, runs: list[Run]) -> dict[str, Any]:
    ends = [run.records[run.records["faulty"].argmax() :] for run in runs]
    records = np.concatenate(ends)
    events = records[records["faulty"] == 1]
    return {
        "Case": name,
        **scores.availability(records),
        "Valid in the frame itself %": 100 * scores.mean(events["valid"]),
        "By the tracker alone %": 100 * scores.mean(events["valid"] * (events["networks"] == 0)),
        "Longest outage, frames": max(_longest_outage(end["valid"]) for end in ends),
        **scores.errors(records),
        "In 3σ %": scores.honesty(records)["In 3σ %"],
    }


def _longest_outage(valid: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(np.r_[1, valid, 1])).max()) - 1
