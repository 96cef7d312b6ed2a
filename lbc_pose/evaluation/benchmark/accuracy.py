"""Whole approaches against the accuracy and availability targets."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.evaluation.benchmark import scores
from lbc_pose.evaluation.benchmark.clips import Clip
from lbc_pose.evaluation.benchmark.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.plan import Plan
from lbc_pose.evaluation.benchmark.scores import Run


class Case(NamedTuple):
    scenario: str
    renderer: str
    targets: dict[str, float]  # by column; a lower limit for the valid share, an upper one for errors
    laser: bool = True


CASES = {
    "Reference": Case("reference", "first", {"Rotation °": 0.1, "Translation %": 0.05, "Valid %": 99}),
    "No laser": Case("reference", "first", {"Rotation °": 0.15, "Translation %": 0.3}, laser=False),
    "Second renderer": Case("reference", "second", {"Rotation °": 0.2, "Translation %": 0.1, "Valid %": 98}),
    "12-bit grey, 5 km haze": Case("haze", "first", {"Rotation °": 0.3, "Translation %": 0.2, "Valid %": 60}),
    "Touchdown": Case("touchdown", "first", {"Rotation °": 0.2, "Last second m": 0.2, "Valid %": 95}),
}
UNITS = {"Rotation °": "°", "Translation %": " %", "Last second m": " m"}


def run(plan: Plan) -> Outcome:
    sharing: dict[tuple[str, str], list[str]] = {}
    for name in plan.chosen(CASES):
        sharing.setdefault(CASES[name][:2], []).append(name)
    flights = plan.map(fly, [(names, seed) for names in sharing.values() for seed in plan.seeds])
    runs = [run for flight in flights for run in flight]
    cases = scores.by_case(runs)
    bands = [
        {"Case": name, "Range m": band, **scores.availability(part), **scores.errors(part), **_spread(part)}
        for name, case in cases.items()
        for band, part in scores.by_band(scores.pooled(case), plan.ship)
    ]
    tables = [
        Table("Against the targets", [_verdict(name, case) for name, case in cases.items()]),
        Table("By range", bands),
    ]
    return scores.outcome_of(tables, runs, sum(len(flight[0].rows) for flight in flights))


def fly(plan: Plan, names: list[str], seed: int) -> list[Run]:
    """Render one approach for all the named cases."""
    case = CASES[names[0]]
    clip = Clip.of(plan.ship, case.scenario, seed, case.renderer, plan.seconds)
    if "Last second m" in case.targets:
        clip = replace(clip, place=1.0)
    lasers = [clip.approach.laser if CASES[name].laser else None for name in names]
    estimators = [Estimator(plan.ship, laser, threads=1) for laser in lasers]
    runs = [Run(name, seed) for name in names]
    for step in clip:
        for run, estimator, laser in zip(runs, estimators, lasers, strict=True):
            run.play(estimator, step if laser else replace(step, ranges=()))
    return runs


def _spread(records: Any) -> dict[str, float]:
    unfiltered = scores.mean(records["unfiltered_deg"]), scores.mean(records["unfiltered_percent"])
    return {"Unfiltered °": unfiltered[0], "Unfiltered %": unfiltered[1], **scores.honesty(records)}


def _verdict(name: str, runs: list[Run]) -> dict[str, Any]:
    records, targets = scores.pooled(runs), CASES[name].targets
    row = {"Case": name, **scores.availability(records), **scores.errors(records), **_spread(records)}
    row["Last second m"] = np.nan
    if "Last second m" in targets:
        # An approach with no valid pose in its last second makes this NaN, which meets no target.
        ends = [run.records[run.records["time"] > run.records["time"][-1] - 1] for run in runs]
        row["Last second m"] = float(np.mean([scores.mean(end["translation_m"]) for end in ends]))
    met = [row[key] <= limit if key in UNITS else row[key] >= limit for key, limit in targets.items()]
    wording = [
        f"≤ {limit}{UNITS[key]}" if key in UNITS else f"valid ≥ {limit} %" for key, limit in targets.items()
    ]
    return row | {"Target": ", ".join(wording), "Met": all(met) and not row["Misleading"]}
