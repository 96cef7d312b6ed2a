import json
from dataclasses import replace

import numpy as np
import pytest

from lbc_pose.cli.main import main
from lbc_pose.estimation.deck import voyage
from lbc_pose.estimation.deck.monitor import NO_MOTION, DeckMonitor, DeckSettings
from lbc_pose.estimation.deck.odometer import Odometer
from lbc_pose.estimation.deck.report import HORIZONS_S
from lbc_pose.estimation.deck.spectrum import HERTZ, likelihood_slopes
from lbc_pose.evaluation.benchmark import deck_course
from lbc_pose.evaluation.benchmark.deck import EXACT
from lbc_pose.evaluation.benchmark.deck_flights import Truth, inputs
from lbc_pose.geometry.rotation import exp_rotation, rotation_from_euler
from lbc_pose.measurements import NS_PER_S, AircraftMotion
from lbc_pose.recordings.motion_log import read_motion_log

SIZES, RATES = np.array([0.05, 0.02, 0.8]), np.array([0.6, 0.9, 0.7])


def hover(seconds, sizes=SIZES, seed=None):
    times = np.arange(0.0, seconds, 0.2)
    truth = Truth.under_way(times, sizes * np.sin(RATES * times[:, None]), np.full_like(times, 3.1), 6.0)
    return truth, list(inputs(truth, seed))


def reports(pairs, monitor):
    return [(monitor.add_motion(motion), monitor.update(estimate))[1] for motion, estimate in pairs]


def test_a_swell_and_its_rates_are_forecast_and_the_window_ends_at_the_limit():
    truth, pairs = hover(59.3)
    last = reports(pairs, DeckMonitor(replace(EXACT, max_heave_rate=0.5)))[-1]
    phases = RATES * (truth.times[-1] + HORIZONS_S[:, None])
    expected, sizes = (
        SIZES * np.hstack([np.sin(phases), RATES * np.cos(phases)]).reshape(-1, 2, 3),
        np.tile(SIZES, 2),
    )
    errors = np.abs(last.forecast - expected.reshape(-1, 6))
    assert (errors < 0.1 * sizes).all() and (errors < 3 * last.forecast_sigmas).all()
    np.testing.assert_allclose(last.ship_velocity, truth.ship_velocity[-1], atol=0.15)
    np.testing.assert_allclose(last.level_from_ship, rotation_from_euler(*truth.motion[-1, :2], 0), atol=1e-9)
    ends = HORIZONS_S[np.argmax(np.abs(expected[:, 1, 2]) > 0.5)]
    assert 0 < ends - 1 <= last.window_s < ends


def test_the_window_starts_shut_and_opens_only_in_a_calm_sea():
    calm, rough = (
        [report.window_s for report in reports(hover(20, scale * SIZES, seed=1)[1], DeckMonitor()) if report]
        for scale in (0.1, 4.0)
    )
    assert calm[0] == 0 and calm[-1] == 5 and max(rough) < 1


def test_a_still_deck_with_exact_poses_stays_well_conditioned():
    _, pairs = hover(120, np.zeros(3))
    last = reports(pairs, DeckMonitor(EXACT))[-1]
    assert last.window_s == 5 and np.isfinite(last.forecast_sigmas).all()


@pytest.mark.parametrize(
    ("case", "most"),
    [
        ("Hover, ship starts to turn at 2°/s", 0.3),
        ("Hover, no pose for 10 s", 0.5),
        ("From 2 km astern at 30 m/s", 1.5),
    ],
)
def test_the_ship_s_velocity_comes_soon_and_keeps_within_its_sigma(case, most):
    error, sigma, *_ = deck_course.fly(None, deck_course.CASES[case], seed=0)[100:].T
    assert (error < 3 * sigma).all() and np.sqrt(np.mean(error**2)) < most


def test_a_long_gap_shuts_the_window_and_then_ends_the_reports():
    _, pairs = hover(20, 0.1 * SIZES)
    monitor = DeckMonitor()
    last = reports(pairs, monitor)[-1]
    soon, later, never = (monitor.report(last.stamp_ns + seconds * NS_PER_S) for seconds in (2, 3, 50))
    assert soon.window_s > 0 and soon.level_from_ship is None
    assert later.window_s == 0 and later.velocity_sigma > soon.velocity_sigma > last.velocity_sigma
    assert never is None


@pytest.mark.parametrize("fault", ["pose jumps", "motion pauses", "frames swap"])
def test_a_break_in_the_inputs_is_taken_for_no_motion(fault):
    truth, pairs = hover(24, 0.1 * SIZES)
    if fault == "pose jumps":
        step = np.array([4.0, 0, 0, 0, 0, 0])
        pairs[100:] = [(motion, replace(seen, pose=seen.pose.stepped(step))) for motion, seen in pairs[100:]]
    elif fault == "motion pauses":
        del pairs[90:105]
    else:
        pairs[100], pairs[101] = pairs[101], pairs[100]
    after = reports(pairs, DeckMonitor())[80:]
    assert max(np.linalg.norm(report.spot_velocity - truth.ship_velocity[0]) for report in after) < 0.2
    assert after[-1].window_s == 5


def test_a_looping_bag_starts_afresh():
    _, pairs = hover(6)
    twice = reports(pairs * 2, DeckMonitor())
    np.testing.assert_allclose(twice[-1].forecast, twice[len(pairs) - 1].forecast)
    np.testing.assert_allclose(twice[-1].ship_velocity, twice[len(pairs) - 1].ship_velocity)


def test_motion_on_another_clock_is_named():
    monitor = DeckMonitor(DeckSettings())
    late = [(replace(motion, stamp_ns=motion.stamp_ns - NS_PER_S), seen) for motion, seen in hover(2)[1]]
    assert not any(reports(late, monitor)) and monitor.problem == NO_MOTION


def test_the_aircraft_is_found_between_and_just_after_its_samples():
    rng, odometer = np.random.default_rng(0), Odometer()
    first, spin, velocity = exp_rotation(rng.normal(size=3)), *rng.normal(size=(2, 3))
    for tenth in range(5):
        odometer.add(AircraftMotion(tenth * 10**8, exp_rotation(spin * tenth / 10) @ first, velocity))
    for time in rng.uniform(0, 0.5, 10):
        pose, rate, _ = odometer.at(round(time * NS_PER_S))
        np.testing.assert_allclose(pose.rotation, exp_rotation(spin * time) @ first, atol=1e-7)
        np.testing.assert_allclose([pose.translation, rate], [velocity * time, spin], atol=1e-7)


def test_the_voyage_s_jacobians_match_finite_differences():
    rng, step = np.random.default_rng(0), 1e-6
    offset, state = 100 * rng.normal(size=3), rng.normal(size=voyage.SIZE) * 0.1
    nudges = step * np.eye(voyage.SIZE)

    def sighted(state):
        seen = (1 + state[voyage.SCALE]) * exp_rotation(state[voyage.ATTITUDE]) @ offset - offset
        return state[voyage.MEAN] + state[voyage.WAVE] + np.append(seen[:2], state[voyage.ATTITUDE][2])

    differences = np.array([sighted(nudge) for nudge in nudges]).T / step
    np.testing.assert_allclose(voyage.sighting_jacobian(offset), differences, atol=1e-3)

    def after(state):
        return voyage.Voyage(state, np.eye(voyage.SIZE), np.zeros_like(nudges)).after(0.05)

    state[voyage.VELOCITY] = 6.0, -3.0
    slopes = np.array([after(state + nudge).state - after(state).state for nudge in nudges]).T / step
    np.testing.assert_allclose(after(state).covariance, slopes @ slopes.T, atol=5e-3)


def test_the_spectrum_s_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    sines, values = rng.normal(size=(3, 8, 2 * len(HERTZ))), rng.normal(size=(3, 8, 1))

    def covariance(logs):
        return sines * np.exp(logs[:-1]).repeat(2) @ sines.swapaxes(1, 2) + np.exp(logs[-1]) * np.eye(8)

    def likelihood(logs):
        squares = (values * np.linalg.solve(covariance(logs), values)).sum(axis=(1, 2))
        return -(squares + np.linalg.slogdet(covariance(logs))[1]) / 2

    nudges = 1e-5 * np.eye(len(HERTZ) + 1)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance(0 * nudges[0])))
    gradient, _ = likelihood_slopes(whiten @ sines, whiten @ whiten.swapaxes(1, 2), whiten @ values)
    differences = [(likelihood(nudge) - likelihood(-nudge)) / 2e-5 for nudge in nudges]
    np.testing.assert_allclose(gradient.T, differences, atol=1e-7)


def test_a_log_s_signs_become_the_ship_frame_s(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("heave_m;t_s;roll_deg;pitch_deg\n" + "".join(f"0,5;{t};180;90\n" for t in range(7, 11)))
    times, motion = read_motion_log(path)
    assert times.tolist() == [0, 1, 2, 3] and motion[0] == pytest.approx([np.pi, -np.pi / 2, -0.5])


def test_the_benchmark_fails_on_a_log_that_cannot_be_forecast(tmp_path, monkeypatch):
    monkeypatch.setattr("lbc_pose.evaluation.benchmark.deck.FRAMES", 1)
    (tmp_path / "motion").mkdir()
    rows = np.column_stack([np.arange(240), np.random.default_rng(0).normal(size=(240, 3))])
    np.savetxt(tmp_path / "motion/noise.csv", rows, delimiter=",", header="t_s,roll_deg,pitch_deg,heave_m")
    options = ["--data", str(tmp_path), "--out", str(tmp_path), "--only", "noise", "--seeds", "1"]
    assert main(["benchmark", "deck", *options]) == 1
    failures = json.loads((tmp_path / "deck.json").read_text())["failures"]
    assert sum("over 0.400" in failure for failure in failures) == 2
