"""The ship's velocity from a cold start: in a hover, from far out, in a turn and across a gap."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.deck.monitor import DeckMonitor
from lbc_pose.estimation.states import State
from lbc_pose.evaluation.benchmark.deck_flights import Truth, inputs
from lbc_pose.evaluation.benchmark.harness.outcome import Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.simulation.flight import Waves

SECONDS, RATE, SPEED = 40.0, 20.0, 7.7
EARLY_S, LATE_S = 4.0, 15.0


class Case(NamedTuple):
    range: float = 17.0
    closing: float = 0.0
    bearing_deg: float = 0.0
    turn_deg: float = 0.0  # a second, reached in the 5 s after LATE_S
    gap: tuple[float, float] = (0.0, 0.0)
    sea: float = 1.0  # times amplitudes of 4°, 2° and 1 m


CASES = {
    "Hover": Case(),
    "Hover, calm sea": Case(sea=0.1),
    "Hover, no pose for 10 s": Case(gap=(20.0, 30.0)),
    "Hover, ship starts to turn at 2°/s": Case(turn_deg=2.0),
    "From 500 m astern at 10 m/s": Case(500.0, 10.0),
    "From 500 m abeam at 10 m/s": Case(500.0, 10.0, 90.0),
    "From 2 km astern at 30 m/s": Case(2000.0, 30.0),
    "From 2 km abeam at 30 m/s": Case(2000.0, 30.0, 90.0),
}


def table(plan: Plan, names: list[str]) -> Table:
    rows = []
    times = np.arange(0.0, SECONDS, 1 / RATE)
    for name in names:
        flights = np.array(plan.map(fly, [(CASES[name], seed) for seed in plan.seeds]))
        error, sigma, spot_error, window = np.moveaxis(flights, -1, 0)
        known, late = np.isfinite(error), times >= LATE_S
        rows.append(
            {
                "Case": name,
                "First report s": np.where(known, times, np.inf).min(axis=1).max(),
                f"Error at {EARLY_S:g} s, m/s": _rms(error[:, round(EARLY_S * RATE)]),
                f"After {LATE_S:g} s, m/s": _rms(error[:, late]),
                "Spot's, m/s": _rms(spot_error[:, late]),
                "In 3σ %": 100 * np.mean(error[known] <= 3 * sigma[known]),
                "First 3 s window, s": np.where(window >= 3, times, np.inf).min(axis=1).max(),
            }
        )
    return Table("The ship's velocity, from simulated motion and errors (times are the worst seed's)", rows)


def fly(_: Plan, case: Case, seed: int) -> np.ndarray:
    """For each frame: the ship's velocity's error and sigma, the spot's error, and the window. Or NaN."""
    times, rng = np.arange(0.0, SECONDS, 1 / RATE), np.random.default_rng([seed, 1])
    waves = Waves(rng, list(case.sea * np.array([0.07, 0.035, 1.0, 0.015])), (6.0, 13.0), [0.4] * 6)
    motion, first = np.array([waves(time) for time in times]), rng.uniform(-np.pi, np.pi)
    course = first + np.radians(case.turn_deg) * np.cumsum(np.clip((times - LATE_S) / 5, 0, 1)) / RATE
    slope = np.arcsin(min(8 / case.range + 0.07, 1))
    outward = approach_direction(slope, np.radians(case.bearing_deg) - first)
    truth = Truth.under_way(
        times, motion[:, :3], course, SPEED, lambda at: np.outer(case.range - case.closing * at, outward)
    )._replace(heading=course + motion[:, 3])
    spot_velocity = truth.ship_velocity + np.gradient(truth.sway, times, axis=0)
    monitor, scores = DeckMonitor(), np.full((len(times), 4), np.nan)
    for index, (aircraft, estimate) in enumerate(inputs(truth, seed)):
        monitor.add_motion(aircraft)
        hidden = case.gap[0] <= times[index] < case.gap[1]
        if report := monitor.update(replace(estimate, state=State.LOST) if hidden else estimate):
            error = np.linalg.norm(report.ship_velocity - truth.ship_velocity[index])
            spot_error = np.linalg.norm(report.spot_velocity - spot_velocity[index])
            scores[index] = error, report.velocity_sigma, spot_error, report.window_s
    return scores


def _rms(errors: np.ndarray) -> float:
    """Of the frames that had a report."""
    known = errors[np.isfinite(errors)]
    return float(np.sqrt(np.mean(known**2))) if known.size else np.nan
