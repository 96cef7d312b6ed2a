"""The filter's gain and lag, re-run on stored tracks: with and without an IMU, late and out of order."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.filter import PoseFilter
from lbc_pose.estimation.results import Estimate, Track
from lbc_pose.evaluation.benchmark.harness import scores
from lbc_pose.evaluation.benchmark.harness.clips import Clip, Step
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.evaluation.benchmark.harness.scores import Run
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.motion_log import read_motion_log
from lbc_pose.simulation.flight import DeckMotion

SECONDS, IMU_RATE = 8.0, 200.0
SIMULATED, UNFILTERED = "simulated", "Unfiltered"
# The least and the greatest delay of a track, in seconds.
DELAYS = {
    "On time": (0.0, 0.0),
    "50 ms late": (0.05, 0.05),
    "200 ms late": (0.2, 0.2),
    "50–200 ms late, out of order": (0.05, 0.2),
}


def run(plan: Plan) -> Outcome:
    records = {f"recorded ({path.parent.name})": path for path in plan.data_files("motion", ".csv")}
    tables, live_runs, failures = [], [], []
    for motion in plan.chosen([SIMULATED, *records]):
        lives, variants, lags = zip(
            *plan.map(_fly, [(records.get(motion), seed) for seed in plan.seeds]), strict=True
        )
        live_runs += lives
        failures += [f"{motion}, {text}" for flight in variants for run in flight for text in run.failures()]
        rows = []
        for name, runs in scores.by_case(run for flight in variants for run in flight).items():
            pooled, (turn, shift) = scores.pooled(runs), np.sum([flight[name] for flight in lags], axis=0)
            rows.append(
                {"Tracks": name, "Valid %": 100 * scores.mean(pooled["valid"]), **scores.errors(pooled)}
            )
            rows[-1] |= {"Lag of rotation ms": _lag_ms(*turn), "Lag of aircraft ms": _lag_ms(*shift)}
            rows[-1] |= scores.honesty(pooled) | {"Misleading": scores.availability(pooled)["Misleading"]}
        tables.append(Table(f"Filter, {motion} deck motion", rows))
    outcome = scores.outcome_of(tables, live_runs, sum(len(run.rows) for run in live_runs))
    outcome.failures += failures
    if not records:
        outcome.notes.append("No recorded deck motion was found, so it was left out: see --data.")
    return outcome


def recorded_motion(path: Path, seed: int, duration: float) -> DeckMotion:
    """A stretch of a motion sensor's log."""
    times, motion = read_motion_log(path)
    if times[-1] <= duration:
        raise InputError(f"{path}: needs over {duration:.0f} s of motion")
    spline = CubicSpline(times, motion)
    start = np.random.default_rng(seed).uniform(0.0, times[-1] - duration)
    return lambda time: spline(start + time)


def _fly(plan: Plan, motion: Path | None, seed: int) -> tuple[Run, list[Run], dict[str, np.ndarray]]:
    clip = Clip.of(plan.ship, "reference", seed, seconds=plan.seconds or SECONDS, world=plan.world)
    deck_motion = recorded_motion(motion, seed, clip.approach.flight.duration) if motion else None
    clip = replace(clip, scenario=replace(clip.scenario, imu_rate=IMU_RATE), deck_motion=deck_motion)
    live = Run(f"Filter, {motion.parent.name if motion else SIMULATED} motion", seed)
    estimator, unfiltered = Estimator(plan.ship, clip.approach.laser, threads=1), Run(UNFILTERED, seed)
    steps: list[Step] = []
    tracks, raw_poses = [], []
    for step in clip:
        live.play(estimator, replace(step, imu=()))
        tracks.append(estimator.track)
        raw_poses.append(estimator.track.pose if estimator.track.trusted else None)
        unfiltered.add_pose(step, raw_poses[-1])
        # The replays need no pixels, so all steps share one image.
        steps.append(replace(step, frame=replace(step.frame, image=steps[0].frame.image)) if steps else step)

    runs, lags = [unfiltered], {UNFILTERED: lag_sums(steps, raw_poses)}
    for imu in (False, True):
        for name, delays in DELAYS.items():
            runs.append(Run(name + (", with IMU" if imu else ""), seed))
            estimates = list(
                _replay(steps, tracks, np.random.default_rng(seed).uniform(*delays, len(steps)), imu)
            )
            for step, estimate in zip(steps, estimates, strict=True):
                runs[-1].add(step, estimate)
            lags[runs[-1].case] = lag_sums(steps, [each.pose if each.valid else None for each in estimates])
    return live, runs, lags


def _replay(steps: list[Step], tracks: list[Track], delays: np.ndarray, imu: bool) -> Iterator[Estimate]:
    """At each frame's stamp, the prediction from the tracks that have arrived by then."""
    pose_filter = PoseFilter()
    arrivals = np.array([track.stamp_ns for track in tracks]) + (delays * NS_PER_S).astype(int)
    waiting = list(np.argsort(arrivals)[::-1])
    for step in steps:
        for sample in step.imu if imu else ():
            pose_filter.add_imu(sample)
        while waiting and arrivals[waiting[-1]] <= step.frame.stamp_ns:
            pose_filter.update(tracks[waiting.pop()])
        yield pose_filter.predict(step.frame.stamp_ns)


def lag_sums(steps: list[Step], poses: list[Pose | None]) -> np.ndarray:
    """Sums for fitting error = bias − lag × true rate: of rotation, and of position in the ship frame."""
    samples = [
        (
            (pose.minus(now.truth)[3:], after.truth.minus(before.truth)[3:] / (after.time - before.time)),
            (
                pose.viewpoint - now.truth.viewpoint,
                (after.truth.viewpoint - before.truth.viewpoint) / (after.time - before.time),
            ),
        )
        for before, now, after, pose in zip(steps, steps[1:], steps[2:], poses[1:], strict=False)
        if pose is not None
    ]
    if not samples:
        return np.zeros((2, 2))
    centred = samples - np.mean(samples, axis=0)
    return np.einsum("nqki,nqi->qk", centred, centred[:, :, 1])


def _lag_ms(error_by_rate: float, rate_squared: float) -> float:
    return float(-1e3 * error_by_rate / rate_squared) if rate_squared else np.nan
