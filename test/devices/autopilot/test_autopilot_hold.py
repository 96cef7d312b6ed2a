"""A wave-off stops the descent, and the pilot and the failsafes come first."""

import pytest
from autopilot_emulators import LAND_SPEED, Copter, Flight, Px4, QuadPlane
from scipy.spatial.transform import Rotation

from lbc_pose.devices.autopilot.hold import Phase

OWN_HOLD = dict(PLND_STRICT=2, PLND_ALT_MIN=0, PLND_ALT_MAX=0, PLND_TIMEOUT=2, PLND_OPTIONS=1)
BOTH = pytest.mark.parametrize("kind", [Copter, Px4])


def landing(vehicle, **settings):
    flight = Flight(vehicle, **settings).fly(1.5).fly(1.2, mode=vehicle.LAND)
    assert flight.autopilot.hold.phase is Phase.GUARDING
    return flight


@pytest.mark.parametrize("kind", [Copter, QuadPlane, Px4])
def test_a_wave_off_stops_the_descent_within_a_second(kind):
    flight = landing(vehicle := kind())
    height = vehicle.height
    flight.fly(3, sees=False)
    assert vehicle.mode == kind.HOLD and len(vehicle.mode_commands) == 1
    assert height - vehicle.height <= 1.0 * LAND_SPEED
    assert {"Deck: lost, frozen", "Deck: TAKE OVER, holding as the ship moves"} <= set(vehicle.texts)
    flight.fly(2, sees=True)
    assert vehicle.mode == kind.HOLD  # only the pilot starts a landing


@BOTH
def test_a_refuted_mounting_ends_the_targets_at_once_and_stops_the_descent(kind):
    flight = landing(vehicle := kind())
    sent, flight.mounting_fault = len(vehicle.received("LANDING_TARGET")), "the deck slopes 45°"
    flight.fly(2)
    assert vehicle.mode == kind.HOLD and len(vehicle.received("LANDING_TARGET")) == sent
    assert "Deck: wrong mounting, check camera_rpy_deg" in vehicle.texts


def test_a_short_gap_is_ridden_out():
    flight = landing(vehicle := Copter()).fly(0.3, sees=False).fly(2, sees=True)
    assert not vehicle.mode_commands and flight.autopilot.hold.phase is Phase.GUARDING


@pytest.mark.parametrize(
    ("height", "changes", "commands"), [(10, {}, 0), (4, {}, 1), (10, {"PLND_RET_BEHAVE": 1}, 1)]
)
def test_copter_s_own_hold_is_used_where_it_is_set_and_has_room(height, changes, commands):
    landing(vehicle := Copter(height, **OWN_HOLD | changes)).fly(3, sees=False)
    assert len(vehicle.mode_commands) == commands and vehicle.velocity[2] == 0


def test_dropped_targets_are_counted_and_named_and_end_in_a_hold():
    flight = landing(vehicle := Copter())
    flight.spot[0], vehicle.attitude = 100, Rotation.from_euler("y", -10, degrees=True)
    flight.fly(2)
    assert flight.autopilot.dropped == {"the spot is above the body's plane": 20}
    assert "above the body" in flight.autopilot.problem and vehicle.mode == Copter.HOLD
    assert flight.fly(1) and "Deck: the spot is above the body's plane" in vehicle.texts


@BOTH
def test_a_failsafe_s_landing_is_left_alone_even_after_it_clears(kind):
    flight = landing(vehicle := kind())
    vehicle.failsafe = True
    flight.fly(1, sees=False)
    vehicle.failsafe = False
    flight.fly(2, sees=True).fly(2, sees=False)
    assert not vehicle.mode_commands


@BOTH
def test_a_switch_thrown_just_before_the_hold_wins(kind):
    landing(vehicle := kind()).fly(0.6, sees=False).fly(2, mode=kind.HOVER)
    assert not vehicle.mode_commands


@BOTH
def test_a_landing_chosen_during_the_wave_off_is_the_pilot_s(kind):
    flight = landing(vehicle := kind()).fly(2, sees=False).fly(1, mode=kind.HOVER).fly(1, mode=kind.LAND)
    flight.fly(2, sees=True).fly(2, sees=False)
    assert vehicle.mode == kind.LAND and len(vehicle.mode_commands) == 1


@pytest.mark.parametrize("between", [Copter.HOLD, Copter.HOVER])
def test_a_second_landing_on_our_targets_is_guarded_too(between):
    flight = landing(vehicle := Copter()).fly(2, sees=False).fly(1, mode=between)
    flight.fly(2, sees=True).fly(1.2, mode=Copter.LAND).fly(1, sees=False)
    assert vehicle.mode == Copter.HOLD and len(vehicle.mode_commands) == 2


def test_the_sticks_take_the_landing_over():
    flight = landing(vehicle := Copter())
    vehicle.roll_stick = 1700
    flight.fly(0.3)
    vehicle.roll_stick = 1500
    flight.fly(0.5).fly(2, sees=False)
    assert not vehicle.mode_commands


@pytest.mark.parametrize(
    ("vehicle", "mode", "sees"),
    [(Copter(), 9, False), (Copter(PLND_ENABLED=0), 9, True), (Px4(), Px4.PLAIN_LAND, True)],
)
def test_a_landing_that_is_not_on_our_targets_goes_on(vehicle, mode, sees):
    Flight(vehicle).fly(1.5, sees=sees).fly(1.2, mode=mode).fly(2, sees=False)
    assert vehicle.mode == mode and not vehicle.mode_commands


def test_a_touchdown_is_not_stopped():
    landing(vehicle := Copter(1.5)).fly(0.5).fly(2, sees=False)
    assert vehicle.height <= 0 and not vehicle.mode_commands


def test_a_refused_hold_is_told_and_tried_again():
    flight = landing(vehicle := Copter())
    vehicle.refuses_modes = True
    flight.fly(1.5, sees=False)
    assert "Deck: TAKE OVER, hold refused or unanswered" in vehicle.texts
    vehicle.refuses_modes = False
    flight.fly(1)
    assert vehicle.mode == Copter.HOLD


def test_no_hold_is_commanded_unless_the_mode_is_known_and_the_hold_is_safe():
    deaf, winged = landing(Copter()), landing(QuadPlane(Q_GUIDED_MODE=0))
    deaf.vehicle.mute = True
    for flight in (deaf, winged):
        flight.fly(4, sees=False)
        assert not flight.vehicle.mode_commands and any("TAKE OVER" in text for text in flight.vehicle.texts)


@pytest.mark.parametrize(
    ("vehicle", "named"),
    [
        (Copter(), "PLND_OPTIONS 0, PLND_STRICT 1, PLND_ALT_MIN 0.75, PLND_ALT_MAX 8, PLND_TIMEOUT 4"),
        (Copter(**OWN_HOLD, PLND_CAM_POS_X=0.25), "PLND_CAM_POS_X 0.25"),
        (Px4(PLD_MAX_SRCH=0, RTL_PLD_MD=2), "PLD_BTOUT 5, PLD_MAX_SRCH 0"),
    ],
)
def test_unsafe_parameters_are_named_whole_and_never_written(vehicle, named):
    findings = Flight(vehicle, step_s=0.25).fly(25).autopilot.findings
    assert ", ".join(finding.split(":")[0] for finding in findings) == named
    assert all(vehicle.texts.count(f"Deck: {finding}") == 1 for finding in findings)
    assert not vehicle.received("PARAM_SET")
