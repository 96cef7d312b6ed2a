"""What a survey on one approach does for the next: the same ship as built, with another camera and day."""

from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.evaluation.benchmark.accuracy import (
    COVERED,
    LEAST_COVERED_PERCENT,
    ROTATION,
    TRANSLATION,
    VALID,
    Case,
    clip_of,
    on_both_renderers,
)
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.survey.keyframes import Keyframes
from lbc_pose.survey.surveyor import survey_ship

NEXT_SEED = 1_000_000  # added to the survey's, for the next flight
SCATTER = "Scatter °"
# A target is the most that a figure may be, as a share of what it was before the survey.
CASES = {
    "Reference": Case("reference", "ordinary", ((SCATTER, 0.5),)),
    "Exact": Case("reference", "exact", ((SCATTER, 1.0), (ROTATION, 1.0), (TRANSLATION, 1.0))),
    "Touchdown": Case("touchdown", "ordinary"),
    "Small ship": Case("small_ship", "ordinary", ship="small"),
}


class Flown(NamedTuple):
    run: Run
    scatter: float  # the RMS of the attitude's error about that flight's mean error


def run(plan: Plan) -> Outcome:
    cases = {name: case for name, case in CASES.items() if case.ship == "ours" or not plan.ship_folder}
    if not plan.other_worlds:
        cases = {name: case for name, case in cases.items() if name != "Exact"}
        cases = {name: case._replace(world=plan.world, targets=()) for name, case in cases.items()}
    cases = on_both_renderers(cases)
    jobs = [(name, cases[name], seed) for name in plan.chosen(cases) for seed in plan.seeds]
    flown: dict[str, list[tuple[Flown, ...]]] = {}
    seeds, notes = [], []
    for (name, _, seed), pair in zip(jobs, plan.map(fly, jobs), strict=True):
        if isinstance(pair, str):
            notes.append(f"{name}, seed {seed}, was not surveyed: {pair}.")
            continue
        flown.setdefault(name, []).append(pair)
        seeds.append({"Case": name, "Seed": str(seed), **_compared(*(_figures([each]) for each in pair))})
    if not flown:
        return Outcome([], failures=notes)
    rows = [row for name, pairs in flown.items() for row in _verdict(name, cases[name], pairs)]
    runs = [after.run for pairs in flown.values() for _, after in pairs]
    tables = [Table("The next approach", rows), Table("By seed", seeds)]
    outcome = scores.outcome_of(tables, runs, sum(len(run.rows) for run in runs))
    outcome.notes += notes
    return outcome


def fly(plan: Plan, name: str, case: Case, seed: int) -> tuple[Flown, ...] | str:
    """The next flight without the survey and with it, or why there is no survey."""
    first = clip_of(plan, case, seed)
    ship, surveyed, laser = first.ship, copy(first.ship), first.approach.laser
    estimator, keyframes = Estimator(ship, laser, threads=1), Keyframes(ship)
    keyframes.add_flight((step.frame, estimator.track) for step in first if step.feed(estimator).valid)
    try:
        surveyed.survey = survey_ship(ship, keyframes, ModelSettings())
    except InputError as error:
        return str(error)
    estimators = [Estimator(each, laser, threads=1) for each in (ship, surveyed)]
    runs = Run(name, seed), Run(name, seed)
    turns: tuple[list[np.ndarray], ...] = [], []
    for step in replace(clip_of(plan, case, seed + NEXT_SEED), built=first.approach.built):
        for estimator, run, errors in zip(estimators, runs, turns, strict=True):
            run.add(step, estimate := step.feed(estimator))
            if estimate.valid and estimate.pose:
                errors.append(np.degrees(estimate.pose.minus(step.truth)[3:]))
    scatters = (float(np.linalg.norm(np.std(errors, axis=0))) if errors else np.nan for errors in turns)
    return tuple(map(Flown, runs, scatters))


def _figures(flights: list[Flown]) -> dict[str, Any]:
    records, scatter = scores.pooled([each.run for each in flights]), [each.scatter for each in flights]
    errors = {SCATTER: scores.mean(np.array(scatter)), **scores.errors(records)}
    return scores.availability(records) | errors | scores.honesty(records)


def _compared(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    columns = VALID, SCATTER, ROTATION, TRANSLATION
    return {
        name + when: row[name] for name in columns for when, row in ((" before", before), (" after", after))
    }


def _verdict(name: str, case: Case, pairs: list[tuple[Flown, ...]]) -> list[dict[str, Any]]:
    before, after = (_figures(list(flights)) for flights in zip(*pairs, strict=True))
    met = not after["Misleading"] and after[COVERED] >= LEAST_COVERED_PERCENT
    wording = [f"{COVERED} ≥ {LEAST_COVERED_PERCENT:g}"]
    for column, share in case.targets:
        wording.append(f"{column} × {after[column] / before[column]:.2f}, at most {share:g}")
        met = met and after[column] <= share * before[column]
    return [
        {"Case": name, "Ship": "as drawn", **before},
        {"Case": name, "Ship": "surveyed", **after, "Target": "; ".join(wording), "Met": bool(met)},
    ]
