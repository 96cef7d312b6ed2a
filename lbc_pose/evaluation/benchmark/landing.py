"""Landings in closed loop, against their targets."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lbc_pose.evaluation.benchmark import landing_approach
from lbc_pose.evaluation.benchmark.harness.closed_loop import ClosedLoop, estimator_for
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run, availability, outcome_of, pooled
from lbc_pose.evaluation.ending import Ending, Landing
from lbc_pose.recordings.motion_log import read_motion_log
from lbc_pose.simulation.approach import time_of
from lbc_pose.simulation.rotorcraft.airframe import STANDING_HEIGHT
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS, for_landing
from lbc_pose.simulation.rotorcraft.seaway import logged_motion
from lbc_pose.simulation.rotorcraft.sortie import LASER, Sortie
from lbc_pose.simulation.world import world_named

MIN_LANDED, MIN_ON_SPOT, ON_SPOT, MAX_SINK = 0.98, 0.95, 0.25, 1.0
ONE, TWO = ROTORCRAFT_SCENARIOS


@dataclass(frozen=True)
class Case:
    scenario: str = ONE
    seeds: int = 20  # as published
    must_land: bool = False
    failing: tuple[str, ...] = ()  # the seeds take these sensors in turn
    world: str | None = None
    logged: bool = False


CASES = {
    "Landing": Case(seeds=100, must_land=True),
    "Two cameras": Case(TWO, must_land=True),
    "Camera fails": Case(failing=("",)),
    "One of two fails": Case(TWO, failing=("", "down")),
    "Laser fails": Case(failing=(LASER,)),
    "Rough": Case(world="rough"),
    "Deck log": Case(must_land=True, logged=True),
}


class Flown(NamedTuple):
    landing: Landing
    run: Run


def run(plan: Plan) -> Outcome:
    logs = plan.data_files("motion", ".csv")
    chosen = plan.chosen(
        [*(n for n, case in CASES.items() if logs or not case.logged), *landing_approach.CASES]
    )
    names = [name for name in chosen if name in CASES]
    flights = plan.map(fly, [(name, seed) for name in names for seed in plan.seeds_for(CASES[name].seeds)])
    rows, failures = [], []
    for name in names:
        own = [flight for flight in flights if flight.run.case == name]
        misses = missed_targets(CASES[name], [flight.landing for flight in own])
        figures = _figures(own)
        rows.append({"Case": name, **figures, "Met": not (misses or figures["Misleading"])})
        failures += [f"{name}: {miss}" for miss in misses]
    approaches, runs, misses = landing_approach.run(plan, [name for name in chosen if name not in CASES])
    tables = [Table("Landings", rows), _exceptions(flights), approaches]
    runs += [flight.run for flight in flights]
    outcome = outcome_of(tables, runs, sum(len(each.rows) for each in runs))
    outcome.failures += failures + misses
    if not logs:
        outcome.notes.append("No recorded deck motion was found, so that case was left out: see --data.")
    return outcome


def fly(plan: Plan, name: str, seed: int) -> Flown:
    case, scores = CASES[name], Run(name, seed)
    sortie = sortie_for(plan, case, seed)
    return Flown(flown(ClosedLoop(sortie, estimator_for(sortie), scores), case, plan.seconds), scores)


def sortie_for(plan: Plan, case: Case, seed: int) -> Sortie:
    world = world_named(case.world if case.world and plan.other_worlds else plan.world)
    scenario = for_landing(replace(ROTORCRAFT_SCENARIOS[case.scenario], seed=seed, world=world), plan.ship)
    logs: list[Path] = plan.data_files("motion", ".csv") if case.logged else []
    motion = logged_motion(*read_motion_log(logs[seed % len(logs)]), seed) if logs else None
    return Sortie(plan.ship, scenario, deck_motion=motion, scripted=False)


def flown(loop: ClosedLoop, case: Case, seconds: float | None = None) -> Landing:
    """A sensor fails at a distance that is even in its log, so the last metres get their share."""
    sortie, seed = loop.sortie, loop.sortie.scenario.seed
    rng = np.random.default_rng([seed, 36])
    span = np.log([STANDING_HEIGHT + ON_SPOT, 0.8 * sortie.scenario.start_range])
    fails_within, frozen = math.exp(rng.uniform(*span)), rng.random() < 0.5
    sensor = case.failing[seed % len(case.failing)] if case.failing else None
    while not (landing := loop.tick()):
        if seconds and time_of(loop.now_ns) >= seconds:
            return loop.referee.result(loop.now_ns)
        if sensor is not None and sortie.ship_from_body(loop.now_ns).distance < fails_within:
            sortie.fail(sensor, frozen)
            sensor = None
    return landing


def missed_targets(case: Case, landings: list[Landing]) -> list[str]:
    endings, count = Counter(landing.ending for landing in landings), len(landings)
    landed = endings[Ending.LANDED]
    on_spot = sum(landing.miss <= ON_SPOT for landing in landings)
    hard = sum(landing.sink > MAX_SINK for landing in landings)
    targets = {
        f"{ending}: {endings[ending]} of {count} flights": not endings[ending]
        for ending in (Ending.STRUCK_SHIP, Ending.IN_SEA, Ending.CUT_SHORT)
    }
    if case.must_land:
        targets |= {
            f"only {landed} of {count} landed": landed >= MIN_LANDED * count,
            f"only {on_spot} of {landed} landings are within {ON_SPOT} m": on_spot >= MIN_ON_SPOT * landed,
            f"{hard} touched faster than {MAX_SINK:g} m/s": not hard,
        }
    return [miss for miss, met in targets.items() if not met]


def _figures(flights: list[Flown]) -> dict[str, Any]:
    landings = [flight.landing for flight in flights]
    endings = Counter(landing.ending for landing in landings)
    landed = [landing for landing in landings if landing.ending is Ending.LANDED]
    misses = [landing.miss for landing in landed]
    sinks = [landing.sink for landing in landings if not math.isnan(landing.sink)]
    return {
        "Flights": len(flights),
        **{ending.capitalize(): endings[ending] for ending in Ending if ending is not Ending.CUT_SHORT},
        f"In {ON_SPOT} m %": 100 * np.mean(np.less_equal(misses, ON_SPOT)) if misses else math.nan,
        "Miss m": _percentile(misses, 50),
        "95 % miss m": _percentile(misses, 95),
        "Sink m/s": _percentile(sinks, 50),
        "Most sink m/s": _percentile(sinks, 100),
        "Blind s": float(np.mean([landing.blind_s for landing in landings])),
        "To land s": _percentile([landing.seconds for landing in landed], 50),
        "Wave-offs": sum(landing.wave_offs for landing in landings),
        "Misleading": availability(pooled([flight.run for flight in flights]))["Misleading"],
    }


def _percentile(values: list[float], percent: float) -> float:
    return float(np.percentile(values, percent)) if values else math.nan


def _exceptions(flights: list[Flown]) -> Table:
    rows = [
        {
            "Case": scores.case,
            "Seed": str(scores.seed),
            "Outcome": landing.ending.value,
            "At s": landing.seconds,
        }
        | {"Miss m": landing.miss, "Sink m/s": landing.sink, "Guidance's last reason": landing.reason}
        for landing, scores in flights
        if not landing.miss <= ON_SPOT or landing.sink > MAX_SINK
    ]
    return Table("Flights that did not land softly on the spot", rows)
