"""The poses on a rotorcraft's scripted flight, from the first valid one until the wheels are down."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.benchmark.harness.closed_loop import estimator_for, step_of
from lbc_pose.evaluation.benchmark.harness.outcome import Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run, availability, honesty, mean, pooled
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame, ImuSample
from lbc_pose.simulation.renderers import RENDERERS
from lbc_pose.simulation.rotorcraft.contact import Contact
from lbc_pose.simulation.rotorcraft.scenario import ROTORCRAFT_SCENARIOS
from lbc_pose.simulation.rotorcraft.sortie import Sortie
from lbc_pose.simulation.world import world_named

SEEDS = 4  # as published
MIN_VALID, MAX_GAP_S, MAX_LAST_ERROR, MIN_IN_3_SIGMA, MAX_JUMP = 98.0, 0.5, 0.1, 97.0, 3.0
CASES = {
    f"Approach, {cameras}, {renderer} renderer": (scenario, renderer)
    for cameras, scenario in zip(("1 camera", "2 cameras"), ROTORCRAFT_SCENARIOS, strict=True)
    for renderer in RENDERERS
}


class Flown(NamedTuple):
    run: Run
    jumps: list[float]  # at each change of the leading camera, in sigmas


def run(plan: Plan, names: list[str]) -> tuple[Table, list[Run], list[str]]:
    """The table, the runs and the missed targets."""
    flights = plan.map(fly, [(name, seed) for name in names for seed in plan.seeds_for(SEEDS)])
    rows, failures = [], []
    for name in names:
        row = figures([flight for flight in flights if flight.run.case == name])
        misses = missed_targets(row)
        rows.append({"Case": name, **row, "Met": not (misses or row["Misleading"])})
        failures += [f"{name}: {miss}" for miss in misses]
    return Table("Scripted approaches", rows), [flight.run for flight in flights], failures


def fly(plan: Plan, name: str, seed: int) -> Flown:
    case, renderer = CASES[name]
    scenario = replace(ROTORCRAFT_SCENARIOS[case], seed=seed, world=world_named(plan.world))
    scenario = replace(scenario, start_range=max(scenario.start_range, 2 * plan.ship.length))
    sortie = Sortie(
        plan.ship, replace(scenario, duration=plan.seconds), RENDERERS[renderer](plan.ship, scenario)
    )
    estimator, flown = estimator_for(sortie), Flown(Run(name, seed), [])
    last: tuple[Estimate, Pose] | None = None
    for measurement in sortie.measurements():
        if sortie.contact(measurement.stamp_ns) is not Contact.AIRBORNE:
            break
        if isinstance(measurement, Frame):
            step = step_of(sortie, measurement, len(flown.run.rows))
            flown.run.add(step, estimate := estimator.process(measurement))
            if estimate.valid:
                if last and last[0].source != estimate.source:
                    flown.jumps.append(jump_in_sigmas(last, (estimate, step.truth)))
                last = estimate, step.truth
        elif isinstance(measurement, ImuSample):
            estimator.add_imu(measurement)
        else:
            estimator.add_range(measurement)
    return flown


def jump_in_sigmas(*pair: tuple[Estimate, Pose]) -> float:
    """The change in the error between two estimates, on the worst axis, in sigmas of that difference."""
    errors, variances = [], np.zeros(6)
    for estimate, truth in pair:
        assert estimate.pose and estimate.covariance is not None
        errors.append(estimate.pose.minus(truth))
        variances += np.diag(estimate.covariance)
    return float((np.abs(errors[1] - errors[0]) / np.sqrt(variances)).max())


def figures(flights: list[Flown]) -> dict[str, Any]:
    """Of the worst flight where the column is a gap, an error or a jump."""
    seen = [records for flight in flights if (records := flight.run.records)["valid"].any()]
    scored = [records[records["valid"].argmax() :] for records in seen]
    everything = pooled([flight.run for flight in flights])
    last_errors = [_last_error(records) for records in scored]
    return {
        "Flights": len(flights),
        "With a pose": len(seen),
        "First pose m": mean(np.array([records["range"][0] for records in scored])),
        "Valid %": availability(np.concatenate(scored))["Valid %"] if scored else math.nan,
        "Longest gap s": max(map(_longest_gap_s, scored), default=math.nan),
        "Last second m": float(np.max(last_errors)) if scored else math.nan,
        "Misleading": availability(everything)["Misleading"],
        "In 3σ %": honesty(everything)["In 3σ %"],
        "Hand-overs": sum(len(flight.jumps) for flight in flights),
        "Jump σ": max((jump for flight in flights for jump in flight.jumps), default=math.nan),
    }


def missed_targets(row: dict[str, Any]) -> list[str]:
    if not row["With a pose"]:
        return ["no flight had a valid pose"]
    valid, gap, error, covered, jump = (
        row[name] for name in ("Valid %", "Longest gap s", "Last second m", "In 3σ %", "Jump σ")
    )
    last = "no pose" if math.isnan(error) else f"an error of {error:.2f} m"
    targets = {
        f"only {row['With a pose']} of {row['Flights']} had a pose": row["With a pose"] == row["Flights"],
        f"only {valid:.1f} % of frames are valid": valid >= MIN_VALID,
        f"a gap lasts {gap:.2f} s": gap <= MAX_GAP_S,
        f"{last} in a flight's last second": error <= MAX_LAST_ERROR,
        f"only {covered:.1f} % of errors are within 3σ": covered >= MIN_IN_3_SIGMA,
        f"a hand-over jumps by {jump:.1f} σ": not jump > MAX_JUMP,
    }
    return [miss for miss, met in targets.items() if not met]


def _longest_gap_s(records: Any) -> float:
    times = records["time"]
    return float(np.diff(np.append(times[records["valid"] == 1], times[-1])).max())


def _last_error(records: Any) -> float:
    """The mean, of the camera's place in the ship frame. NaN without a valid pose."""
    return mean(records["viewpoint_m"][records["time"] > records["time"][-1] - 1.0])
