"""The beacon and the velocity set-points."""

import math

import numpy as np
import pytest
from autopilot_emulators import Copter, Flight, Px4, QuadPlane
from scipy.spatial.transform import Rotation

from lbc_pose.errors import InputError
from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint

SET_POINT = "SET_POSITION_TARGET_LOCAL_NED"
SHIP_LANDING = dict(SHIP_ENABLE=1, FOLL_ENABLE=1, FOLL_SYSID=200)
SHIP_VELOCITY = np.array([-3.0, 4.0, 0.0])


def with_beacon(vehicle, age_s=0, velocity=SHIP_VELOCITY, **settings):
    flight = Flight(vehicle, send_spot="beacon", **settings)
    flight.meanwhile = lambda: flight.autopilot.add_deck(
        DeckReport(flight.now_ns - age_s * 10**9, velocity, np.ones(3), math.radians(120), 0.0)
    )
    return flight


def steered(vehicle, phase=Phase.DESCEND, velocity=(1, 2, -0.5), heading=math.pi, age_s=0, **settings):
    flight = Flight(vehicle, **{"send_set_points": True} | settings)
    flight.meanwhile = lambda: flight.autopilot.steer(
        SetPoint(flight.now_ns - int(age_s * 1e9), phase, np.array(velocity, float), heading)
    )
    return flight


@pytest.mark.parametrize("seed", range(4))
def test_ardupilot_finds_the_beacon_on_the_spot(seed):
    rng, vehicle = np.random.default_rng(seed), QuadPlane(30, **SHIP_LANDING)
    vehicle.attitude, vehicle.velocity[:2] = Rotation.random(rng=rng), rng.uniform(-5, 5, 2)
    flight = with_beacon(vehicle, step_s=0.02)
    flight.spot = rng.uniform([-200, 20, -5], [200, 200, 5])  # across the date line
    flight.fly(0.5)
    assert vehicle.followed == pytest.approx(flight.spot, abs=0.03)
    beacons = vehicle.received("GLOBAL_POSITION_INT")
    assert (beacons[-1].vx, beacons[-1].vy, beacons[-1].vz, beacons[-1].hdg) == (400, -300, 0, 33000)
    assert len(beacons) == 5 and beacons[-1].lon < 0 and not vehicle.received("LANDING_TARGET")


@pytest.mark.parametrize(
    ("age_s", "velocity", "origin", "cause"),
    [
        (2, SHIP_VELOCITY, QuadPlane.origin, "no fresh report"),
        (0, np.full(3, np.nan), QuadPlane.origin, "no course"),
        (0, SHIP_VELOCITY, (0, 0), "no fresh GLOBAL_POSITION_INT"),
    ],
)
def test_a_beacon_that_cannot_be_placed_is_dropped_and_named(age_s, velocity, origin, cause):
    vehicle = QuadPlane(**SHIP_LANDING)
    vehicle.origin = origin
    flight = with_beacon(vehicle, age_s, velocity).fly(0.5)
    assert cause in flight.autopilot.problem and not vehicle.received("GLOBAL_POSITION_INT")


@pytest.mark.parametrize(("mode", "ends_in"), [(QuadPlane.QRTL, QuadPlane.HOLD), (QuadPlane.LAND,) * 2])
def test_a_wave_off_ends_the_beacon_and_stops_only_a_landing_that_follows_it(mode, ends_in):
    flight = with_beacon(vehicle := QuadPlane(**SHIP_LANDING)).fly(2).fly(1.2, mode=mode)
    sent = flight.autopilot.beacon.sent
    flight.fly(1.5, sees=False)
    assert (vehicle.mode, flight.autopilot.beacon.sent) == (ends_in, sent)


@pytest.mark.parametrize(("vehicle", "system"), [(Px4(), 200), (Copter(), 1)])
def test_a_beacon_that_would_be_ignored_is_refused(vehicle, system):
    with pytest.raises(InputError, match="beacon"):
        with_beacon(vehicle, beacon_system=system)


@pytest.mark.parametrize("kind", [Copter, Px4])
def test_set_points_are_flown_only_once_the_pilot_selects_their_mode(kind):
    flight = steered(vehicle := kind()).fly(1)
    assert len(vehicle.received(SET_POINT)) == 10 and not vehicle.velocity.any()
    flight.fly(0.5, mode=kind.GUIDED).fly(2, sees=False)
    assert vehicle.velocity == pytest.approx([2, 1, 0.5]) and not vehicle.mode_commands
    sent = vehicle.received(SET_POINT)[-1]
    assert (sent.type_mask, sent.yaw) == (0b100111000111, pytest.approx(-math.pi / 2))


def test_without_a_heading_the_nose_is_left_alone():
    [sent] = steered(Px4(), heading=math.nan).fly(0.1).vehicle.received(SET_POINT)
    assert sent.type_mask == 0b110111000111


@pytest.mark.parametrize(
    ("change", "dropped"),
    [
        ({"send_set_points": False}, 0),
        ({"phase": Phase.IDLE}, 0),
        ({"age_s": 0.4}, 3),
        ({"age_s": -0.4}, 3),
        ({"velocity": (0, 0, math.nan)}, 3),
        ({"velocity": (1e300, 0, 0)}, 3),
        ({"velocity": (1, 2)}, 3),
    ],
)
def test_an_unwanted_stale_or_senseless_set_point_is_not_sent(change, dropped):
    flight = steered(vehicle := Copter(), **change).fly(0.3)
    assert not vehicle.received(SET_POINT) and flight.autopilot.dropped.total() == dropped


@pytest.mark.parametrize(
    ("vehicle", "spot", "named"),
    [
        (Copter(), "none", ["GUID_TIMEOUT 3"]),
        (Px4(), "none", ["COM_OF_LOSS_T 1", "COM_OBL_RC_ACT 0"]),
        (
            QuadPlane(FOLL_ENABLE=1, FOLL_SYSID=0),
            "beacon",
            ["no SHIP_ENABLE", "a QuadPlane ignores velocity set-points", "FOLL_SYSID 0"],
        ),
    ],
)
def test_the_parameters_that_are_named_follow_the_outputs(vehicle, spot, named):
    findings = steered(vehicle, send_spot=spot, step_s=0.25).fly(15).autopilot.findings
    assert [finding.split(":")[0] for finding in findings] == named
    assert all(f"Deck: {finding}" in vehicle.texts for finding in findings)
    assert not vehicle.received("LANDING_TARGET")


def test_a_refuted_mounting_ends_the_beacon():
    flight = with_beacon(vehicle := QuadPlane(**SHIP_LANDING)).fly(0.5)
    sent, flight.mounting_fault = len(vehicle.received("GLOBAL_POSITION_INT")), "the deck slopes 45°"
    flight.fly(1)
    assert len(vehicle.received("GLOBAL_POSITION_INT")) == sent > 0


@pytest.mark.parametrize(("phase", "sent"), [(Phase.DESCEND, 0), (Phase.HOLD, 0), (Phase.WAVE_OFF, 10)])
def test_only_a_wave_off_is_steered_until_a_valid_pose_clears_the_mounting(phase, sent):
    flight = steered(vehicle := Copter(), phase)
    flight.mounting_fault = "the deck slopes 45°"
    flight.fly(0.1)
    vehicle.heard.clear()
    flight.fly(0.5).fly(0.5, sees=False)
    assert len(vehicle.received(SET_POINT)) == sent == 10 - flight.autopilot.dropped.total()
    flight.mounting_fault = ""
    flight.fly(0.2, sees=True)
    assert len(vehicle.received(SET_POINT)) > sent
