"""The deck's forecast and landing window on real ships' logs, scored at the logs' own samples."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import CubicSpline

from lbc_pose.errors import InputError
from lbc_pose.estimation.deck.monitor import LIMITED, DeckMonitor, DeckSettings, window_s
from lbc_pose.estimation.deck.report import HORIZONS_S, MOTIONS
from lbc_pose.evaluation.benchmark import deck_course
from lbc_pose.evaluation.benchmark.deck_flights import Truth, inputs
from lbc_pose.evaluation.benchmark.harness.outcome import Outcome, Table
from lbc_pose.evaluation.benchmark.harness.plan import Plan
from lbc_pose.recordings.motion_log import MotionLog, read_motion_log

AHEAD, LAGS, FITTED, COLD = 3, 10, 120, 30  # samples, a second apart
AHEAD_ROW = HORIZONS_S.tolist().index(AHEAD)
MAX_SHARE, MIN_IN_3_SIGMA, ERROR_BY_SIGMA = 0.4, 0.97, (0.45, 0.9)  # an honest median is 0.67
FRAMES = 10  # a second, with an ordinary pose's errors
TIGHT = 2.0  # limits of this many times a log's RMS, so that a calm log's window shuts too
EXACT = DeckSettings(tilt_sigma_deg=0.0, yaw_sigma_deg=0.0, velocity_sigma=0.0)


def run(plan: Plan) -> Outcome:
    paths = {
        f"{folder}/{path.relative_to(plan.data / folder).with_suffix('')}".removesuffix("/motion"): path
        for folder in ("motion", "calm_motion")
        for path in plan.data_files(folder, ".csv")
        if plan.data
    }
    chosen = plan.chosen([*paths, *deck_course.CASES])
    forecasts, windows = Table(f"Errors {AHEAD} s ahead, as shares of the standard deviation", []), []
    outcome = Outcome([forecasts])
    for name in filter(paths.__contains__, chosen):
        log = _read(paths[name])
        exact, *noisy = plan.map(forecasts_of, [(log, seed) for seed in (None, *plan.seeds)])
        cold = plan.map(_cold_start, [(log, start) for start in range(0, len(log.times) - 2 * COLD, COLD)])
        scored = np.arange(FITTED, len(log.times) - AHEAD)
        late = scored[scored >= len(log.times) // 2]
        runs = {
            "Exact": (scored, exact[scored]),
            "Exact, second half": (late, exact[late]),
            "Ordinary": (np.tile(scored, len(noisy)), np.concatenate([each[scored] for each in noisy])),
            f"Ordinary, first {COLD} s": tuple(map(np.concatenate, zip(*cold, strict=True))),
        }
        for case, (samples, forecast) in runs.items():
            label = {"Log": name, "Input": case}
            rows = _forecast_rows(log, samples, forecast, baselines=case.startswith("Exact"))
            if case == "Exact":
                for row in rows:
                    misses = _misses(row, calm=name.startswith("calm"))
                    outcome.failures += [f"{name}, {row['Motion']}: {miss}" for miss in misses]
                    row["Met"] = not misses
            forecasts.rows += [label | row for row in rows]
            windows += [label | row for row in _window_rows(log, samples, forecast, case == "Exact")]
    cases = [name for name in chosen if name not in paths]
    outcome.tables += [Table(f"Windows of {AHEAD} s", windows), deck_course.table(plan, cases)]
    if not paths:
        outcome.notes.append("No recorded deck motion was found, so the forecast was left out: see --data.")
    return outcome


def forecasts_of(_: Plan, log: MotionLog, seed: int | None) -> np.ndarray:
    """At each sample, the forecast and its sigmas. Without a seed, the monitor sees only the samples."""
    step = 1 if seed is None else FRAMES
    times = np.interp(np.arange((len(log.times) - 1) * step + 1) / step, range(len(log.times)), log.times)
    truth = Truth.under_way(times, CubicSpline(*log)(times), np.zeros_like(times), speed=5.0)
    monitor = DeckMonitor(EXACT if seed is None else DeckSettings())
    forecasts = np.zeros((len(log.times), 2, len(HORIZONS_S), len(MOTIONS)))
    forecasts[:, 1] = np.inf  # until the first report
    for index, (aircraft, estimate) in enumerate(inputs(truth, seed)):
        monitor.add_motion(aircraft)
        if (report := monitor.update(estimate)) and index % step == 0:
            forecasts[index // step] = report.forecast, report.forecast_sigmas
    return forecasts


def autoregression(past: np.ndarray) -> float:
    rows = sliding_window_view(past - past.mean(), LAGS + 1)
    weights, latest = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0], rows[-1, 1:]
    for _ in range(AHEAD):
        latest = np.append(latest[1:], weights @ latest)
    return float(latest[-1] + past.mean())


def _read(path: Path) -> MotionLog:
    log = read_motion_log(path)
    if len(log.times) < 2 * FITTED or np.abs(np.diff(log.times) - 1).max() > 0.05:
        raise InputError(f"{path}: needs at least {2 * FITTED} rows, each a second after the last")
    if not np.ptp(log.motion, axis=0).all():
        raise InputError(f"{path}: roll, pitch or heave never changes")
    return log


def _cold_start(plan: Plan, log: MotionLog, start: int) -> tuple[np.ndarray, np.ndarray]:
    samples = np.arange(start, start + COLD)
    part = MotionLog(log.times[samples], log.motion[samples])
    return samples[1:], forecasts_of(plan, part, plan.seeds[0] + start)[1:]


def _forecast_rows(
    log: MotionLog, samples: np.ndarray, forecasts: np.ndarray, baselines: bool
) -> list[dict[str, Any]]:
    rows = []
    for axis, values in enumerate(log.motion.T):
        truth, (means, sigmas) = values[samples + AHEAD], forecasts[:, :, AHEAD_ROW, axis].T
        guesses = {"Ours": means}
        if baselines:
            guesses["Autoregression"] = [autoregression(values[at + 1 - FITTED : at + 1]) for at in samples]
            guesses["Last value"] = values[samples]
        row = {name: np.sqrt(np.mean((guess - truth) ** 2)) / truth.std() for name, guess in guesses.items()}
        ratios = np.abs(means - truth) / sigmas
        honesty = {"In 3σ %": 100 * np.mean(ratios <= 3), "Error/σ": np.median(ratios)}
        size = row["Ours"] * truth.std() * (1.0 if MOTIONS[axis] == "heave" else 180 / np.pi)
        rows.append({"Motion": MOTIONS[axis], "RMS ° or m": size, **row, **honesty})
    return rows


def _misses(row: dict[str, Any], calm: bool) -> list[str]:
    most = row["Autoregression"] if calm else np.inf if row["Motion"] == "roll" else MAX_SHARE
    low, high = ERROR_BY_SIGMA
    targets = {
        f"the error is {row['Ours']:.3f} of the standard deviation, over {most:.3f}": row["Ours"] <= most,
        f"only {row['In 3σ %']:.1f} % of errors are within 3σ": row["In 3σ %"] >= 100 * MIN_IN_3_SIGMA,
        f"the median error is {row['Error/σ']:.2f} σ, not {low} to {high}": low <= row["Error/σ"] <= high,
    }
    return [miss for miss, met in targets.items() if not met]


def _window_rows(
    log: MotionLog, samples: np.ndarray, forecasts: np.ndarray, exact: bool
) -> list[dict[str, Any]]:
    spline, times = CubicSpline(*log), log.times[samples, None] + HORIZONS_S
    truths = np.concatenate([spline(times), spline(times, 1)], axis=-1)
    roll, pitch, heave_rate = TIGHT * np.sqrt(np.mean(truths[:, 0, LIMITED] ** 2, axis=0))
    tight = replace(
        EXACT, max_roll_deg=np.degrees(roll), max_pitch_deg=np.degrees(pitch), max_heave_rate=heave_rate
    )
    rows = []
    for name, settings in ({"default": DeckSettings()} | ({"tight": tight} if exact else {})).items():
        called = np.array([window_s(means, sigmas, settings) >= AHEAD for means, sigmas in forecasts])
        safe = np.array([window_s(truth, 0.0, settings) >= AHEAD for truth in truths])
        rows.append(
            {
                "Limits": name,
                "Truly open %": 100 * safe.mean(),
                "Called open %": 100 * called.mean(),
                "Wrong, of those called open %": 100 * np.mean(~safe[called]) if called.any() else np.nan,
                "Missed, of those truly open %": 100 * np.mean(~called[safe]) if safe.any() else np.nan,
            }
        )
    return rows
