"""Whole approaches against the accuracy and availability targets."""

import operator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lbc_pose.estimation.estimator import Estimator
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.clips import Clip
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.evaluation.benchmark.trimaran import trimaran
from lbc_pose.resources import bundled_ship
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.flight import Flight
from lbc_pose.simulation.renderers import RENDERERS

LEAST_COVERED_PERCENT = 97.0
LEAST_ERROR_IN_SIGMAS = 0.25  # the median; less would mean that the sigmas are padded
SETTLING_S = 0.5
CLOSE_ALLOWANCE = (0.1, 0.007)  # metres, and a share of the range
SHORTEST_CLOSE_RUN_S = 1.5

VALID, SETTLED, FIRST_VALID = "Valid %", f"Valid after {SETTLING_S} s %", "Slowest start s"
ROTATION, TRANSLATION, LAST_SECOND = "Rotation °", "Translation %", "Last second m"
ALLOWANCE_USED = f"Error / ({CLOSE_ALLOWANCE[0]} m + {100 * CLOSE_ALLOWANCE[1]:g} %)"
COVERED, ERROR_IN_SIGMAS = "In 3σ %", "Error/σ"
LOWER_LIMITS = (VALID, SETTLED, COVERED, ERROR_IN_SIGMAS)


class Case(NamedTuple):
    scenario: str
    world: str
    targets: tuple[tuple[str, float], ...] = ()  # a column and its limit
    ship: str = "ours"  # or "small" or "trimaran"
    laser: bool = True
    renderer: str = "first"


UNPADDED = (ERROR_IN_SIGMAS, LEAST_ERROR_IN_SIGMAS)
CLOSE_TARGETS = (SETTLED, 95), (FIRST_VALID, SETTLING_S), (ROTATION, 0.6), (ALLOWANCE_USED, 1), UNPADDED
CASES = {
    "Reference": Case("reference", "ordinary", ((VALID, 97), (ROTATION, 0.25), (TRANSLATION, 0.3), UNPADDED)),
    "Touchdown": Case("touchdown", "ordinary", ((VALID, 97), (LAST_SECOND, 0.15), UNPADDED)),
    "Small ship": Case("small_ship", "ordinary", CLOSE_TARGETS, "small"),
    "Trimaran": Case("reference", "ordinary", ((VALID, 95), (ROTATION, 0.3), (TRANSLATION, 0.4)), "trimaran"),
    "Rough": Case("reference", "rough", ((VALID, 70),)),
    "Exact": Case("reference", "exact", ((VALID, 99), (ROTATION, 0.04), (TRANSLATION, 0.04))),
    "No laser": Case("reference", "ordinary", laser=False),
    "12-bit grey, 5 km haze": Case("haze", "ordinary"),
}


def run(plan: Plan) -> Outcome:
    cases, notes = _cases_of(plan), []
    if any(case.ship == "trimaran" for case in cases.values()) and trimaran(plan) is None:
        cases = {name: case for name, case in cases.items() if case.ship != "trimaran"}
        notes.append("The trimaran was left out: it needs --data, and torch for its first run.")
    sharing: dict[Case, dict[str, Case]] = {}
    for name, case in cases.items():
        sharing.setdefault(case._replace(targets=(), laser=True), {})[name] = case
    flights = plan.map(fly, [(alike, seed) for alike in sharing.values() for seed in plan.seeds])
    runs = [run for flight in flights for run in flight]
    if not runs:
        return Outcome([], notes=notes)
    flown = scores.by_case(runs)
    bands = [
        {"Case": name, "Range m": band, **scores.availability(part), **scores.errors(part), **_spread(part)}
        for name, case in cases.items()
        for band, part in scores.by_band(scores.pooled(flown[name]), _ships(plan, case)[0])
    ]
    tables = [
        Table("Against the targets", [_verdict(name, case, flown[name]) for name, case in cases.items()]),
        Table("By range", bands),
    ]
    outcome = scores.outcome_of(tables, runs, sum(len(flight[0].rows) for flight in flights))
    outcome.notes += notes
    return outcome


def on_both_renderers(cases: dict[str, Case]) -> dict[str, Case]:
    return {
        f"{name}, {renderer} renderer": case._replace(renderer=renderer)
        for name, case in cases.items()
        for renderer in RENDERERS
    }


def fly(plan: Plan, cases: dict[str, Case], seed: int) -> list[Run]:
    """Render one approach for all the cases, each from a cold start."""
    clip = clip_of(plan, next(iter(cases.values())), seed)
    lasers = [clip.approach.laser if case.laser else None for case in cases.values()]
    estimators = [Estimator(clip.ship, laser, threads=1) for laser in lasers]
    runs = [Run(name, seed) for name in cases]
    for step in clip:
        for run, estimator, laser in zip(runs, estimators, lasers, strict=True):
            run.play(estimator, step if laser else replace(step, ranges=()))
    return runs


def clip_of(plan: Plan, case: Case, seed: int) -> Clip:
    ship, built = _ships(plan, case)
    clip = Clip.of(ship, case.scenario, seed, case.renderer, plan.seconds, case.world, built)
    if case.scenario == "touchdown":
        return replace(clip, place=1.0)
    if case.scenario == "small_ship":  # starts anywhere, and from close in flies slowly enough to be scored
        scenario = clip.scenario
        to_go = (1 - clip.place) * (scenario.start_range - scenario.end_range)
        assert isinstance(clip.approach.flight, Flight)
        speed = min(clip.approach.flight.speed, to_go / SHORTEST_CLOSE_RUN_S)
        scenario = replace(scenario, start_range=scenario.end_range + to_go, speed=speed)
        return replace(clip, scenario=scenario, place=0.0)
    return clip


def _cases_of(plan: Plan) -> dict[str, Case]:
    """Held to one world, a case that has no targets there flies in it without them."""
    cases = {name: case for name, case in CASES.items() if case.ship == "ours" or not plan.ship_folder}
    if not plan.other_worlds:
        own = {name: case for name, case in cases.items() if case.world == plan.world}
        moved = {
            f"{name}, {plan.world} world": case._replace(world=plan.world, targets=())
            for name, case in cases.items()
            if case.world == "ordinary" != plan.world and name != "Reference"
        }
        cases = own | moved
    cases = on_both_renderers(cases)
    return {name: cases[name] for name in plan.chosen(cases)}


def _ships(plan: Plan, case: Case) -> tuple[Ship, Ship | None]:
    """The one that the estimator is given, and the one that floats unless the world is to build it."""
    if case.ship == "trimaran" and (both := trimaran(plan)):
        return both
    return _small_ship() if case.ship == "small" else plan.ship, None


@cache
def _small_ship() -> Ship:
    return Ship.load(bundled_ship("small_ship"))


def _spread(records: Any) -> dict[str, float]:
    unfiltered = scores.mean(records["unfiltered_deg"]), scores.mean(records["unfiltered_percent"])
    return {"Unfiltered °": unfiltered[0], "Unfiltered %": unfiltered[1], **scores.honesty(records)}


def _start_and_end(flights: list[Any]) -> dict[str, float]:
    """An approach with no valid pose in its last second makes that figure NaN, which meets no target."""
    ends = [each[each["time"] > each["time"][-1] - 1] for each in flights]
    settled = np.concatenate([each[each["time"] > each["time"][0] + SETTLING_S] for each in flights])
    starts = [each["time"][each["valid"] == 1].min(initial=np.inf) - each["time"][0] for each in flights]
    records = np.concatenate(flights)
    allowed = CLOSE_ALLOWANCE[0] + CLOSE_ALLOWANCE[1] * records["range"]
    return {
        SETTLED: 100 * scores.mean(settled["valid"]),
        FIRST_VALID: float(max(starts)),
        LAST_SECOND: float(np.mean([scores.mean(end["translation_m"]) for end in ends])),
        ALLOWANCE_USED: scores.mean(records["translation_m"] / allowed),
    }


def _verdict(name: str, case: Case, runs: list[Run]) -> dict[str, Any]:
    records, targets = scores.pooled(runs), dict(case.targets) | {COVERED: LEAST_COVERED_PERCENT}
    row = {"Case": name, **scores.availability(records), **scores.errors(records), **_spread(records)}
    row[ERROR_IN_SIGMAS] = row.get(ERROR_IN_SIGMAS, np.nan)
    for column, value in _start_and_end([run.records for run in runs]).items():
        row[column] = value if column in targets else np.nan
    wording, met = [], not row["Misleading"]
    for column, limit in targets.items():
        sign, within = ("≥", operator.ge) if column in LOWER_LIMITS else ("≤", operator.le)
        wording.append(f"{column} {sign} {limit:g}")
        met = met and bool(within(row[column], limit))
    return row | {"Target": "; ".join(wording), "Met": met}
