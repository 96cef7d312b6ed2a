import numpy as np
import pytest
from autopilot_emulators import Copter, Flight
from estimates import estimate_at

from lbc_pose.estimation.guidance.glide_path import LandingGuidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import State

STEP_NS = 50_000_000


@pytest.mark.parametrize(
    ("eye", "reason"),
    [
        ([-200, 20, 18], ""),
        ([-200, 0, 30], "too far above the glide path: 16.0 m, and the limit is 12.3 m"),
        ([-200, 0, 1], "too far below the glide path"),
        ([-200, 40, 14], "too far to port of the glide path"),
        ([-200, -40, 14], "too far to starboard of the glide path"),
        ([-20, 0, -0.5], "below the deck"),
        ([-10, 2, 3], ""),
        ([-1000, 400, 14], ""),
    ],
)
def test_a_large_deviation_near_the_deck_is_waved_off(eye, reason):
    guidance = LandingGuidance().compute(estimate_at(eye))
    assert (guidance.valid, guidance.wave_off) == (True, bool(reason))
    assert guidance.reason.startswith(reason) and bool(guidance.reason) == bool(reason)
    assert guidance.vertical_wave_off == (eye[2] < 0)


def test_the_glide_path_does_not_gate_a_hover_astern():
    flight = Flight(vehicle := Copter(20), glide_slope_deg=89)
    flight.spot[0] = 100
    flight.fly(1)
    assert flight.guidance.compute(flight.estimate()).wave_off
    targets = [(target.x, target.y, target.z) for target in vehicle.received("LANDING_TARGET")]
    np.testing.assert_allclose(targets, [(100, 0, 20)] * 10, atol=1e-4)


def vertical_wave_offs(pattern, height=10):
    guidance = LandingGuidance()
    estimates = (
        estimate_at([0, 0, height], stamp_ns=at * STEP_NS) if seen else Estimate(at * STEP_NS, State.LOST, "")
        for at, seen in enumerate(pattern)
    )
    return [guidance.compute(estimate).vertical_wave_off for estimate in estimates]


def test_a_vertical_wave_off_starts_after_half_a_second_and_ends_after_one():
    assert vertical_wave_offs([1] + [0] * 20 + [1] * 25) == [False] * 11 + [True] * 30 + [False] * 5


def test_a_pose_that_is_mostly_missing_is_waved_off_and_one_mostly_there_is_not():
    assert vertical_wave_offs([1, 0, 0, 0] * 10)[-1]
    assert not any(vertical_wave_offs([1, 1, 1, 0] * 10))


def test_a_touchdown_has_ten_seconds_without_a_pose():
    assert vertical_wave_offs([1] + [0] * 220, height=0.5).index(True) == 210
