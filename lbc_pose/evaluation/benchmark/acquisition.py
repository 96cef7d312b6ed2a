"""From how far, and how well, a camera picks a ship up from a cold start."""

from dataclasses import replace
from typing import Any

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.simulation.renderer import RasterRenderer
from lbc_pose.simulation.scenario import Scenario
from lbc_pose.simulation.world import world_named

FRAMES, RANGES = 5, 9
LEAST_SECONDS_OUT = 4.0  # close in, an aircraft has slowed
RELIABLE = 80.0  # per cent of starts


def run(plan: Plan, scenario: Scenario, ranges: tuple[float, float]) -> Outcome:
    distances = np.geomspace(ranges[1], ranges[0], RANGES)
    runs = plan.map(_start, [(scenario, distance, seed) for distance in distances for seed in plan.seeds])
    rows: list[dict[str, Any]] = []
    for distance, starts in zip(distances, scores.by_case(runs).values(), strict=True):
        acquired = 100 * float(np.mean([start.records["valid"].any() for start in starts]))
        records = scores.pooled(starts)
        size = round(2 * plan.ship.stern[1] * scenario.camera.fx / distance)
        row = {"Range m": float(distance), "Stern px": size, "Acquired %": acquired}
        rows.append(row | scores.availability(records) | scores.errors(records))
    outcome = scores.outcome_of([Table("From a cold start", rows)], runs, len(runs) * FRAMES)
    reliable = [row["Range m"] for row in rows if row["Acquired %"] >= RELIABLE]
    outcome.notes += [
        f"Of these ranges, the camera acquires the ship from {reliable[0]:.0f} m in to {reliable[-1]:.0f} m."
        if reliable
        else "This camera does not acquire this ship reliably at any of these ranges: train for more steps.",
        f"Simulated: {len(plan.seeds)} starts of {FRAMES} frames at each range, without the laser.",
    ]
    return outcome


def _start(plan: Plan, scenario: Scenario, distance: float, seed: int) -> Run:
    scenario = replace(
        scenario,
        seed=seed,
        start_range=distance,
        end_range=0.0,
        speed=min(distance / LEAST_SECONDS_OUT, scenario.speeds[1]),
        world=world_named(plan.world),
        max_frames=FRAMES,
        laser=None,
    )
    estimator, result = Estimator(plan.ship, None, threads=1), Run(f"{distance:.4g} m", seed)
    for step in Clip(plan.ship, scenario, RasterRenderer(plan.ship, scenario)):
        result.play(estimator, step)
    return result
