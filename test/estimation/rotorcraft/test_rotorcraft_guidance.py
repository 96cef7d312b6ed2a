"""Rotorcraft guidance, in closed loop with a point mass."""

import math
from dataclasses import replace

import numpy as np
import pytest
from point_mass import START_NS, Flight, mounted, small_ship

from lbc_pose.errors import InputError
from lbc_pose.estimation.deck.odometer import Odometer
from lbc_pose.estimation.rotorcraft.guidance import RotorcraftGuidance
from lbc_pose.estimation.rotorcraft.obstacles import Obstacles
from lbc_pose.estimation.rotorcraft.set_point import Phase
from lbc_pose.estimation.rotorcraft.settings import RotorcraftSettings
from lbc_pose.geometry.rotation import euler_of, rotation_from_euler
from lbc_pose.measurements import AircraftMotion

MASTHEAD = 9.0


def near(seed, camera_pitch_deg=45.0):
    return Flight(seed, camera_pitch_deg, bearing_deg=0.0, distance=6.0, sea=0.3)  # a window comes soon


def reach(flight, phase, below=math.inf):
    flight.fly(90, lambda flight: flight.set_point.phase is phase and flight.on_ship[2] < below)
    assert flight.set_point.phase is phase
    return flight


def assert_lands(flight):
    contact = flight.fly(120).contact
    assert contact and contact.miss < 0.3 and contact.sink < 1.0
    assert flight.set_point.phase is Phase.TOUCHDOWN
    assert flight.nearest > 1.5


@pytest.mark.parametrize("camera_pitch_deg, bearing_deg", [(45, 90), (30, -170), (90, 180)])
def test_it_lands_from_any_bearing_with_the_ship_in_view(camera_pitch_deg, bearing_deg):
    flight = Flight(1, camera_pitch_deg, bearing_deg, distance=30.0)
    assert_lands(flight)
    assert {Phase.APPROACH, Phase.DESCEND} <= flight.phases
    assert flight.unseen_s < 1.0
    assert abs(math.remainder(flight.heading - flight.course, math.tau)) < 0.2


def test_it_climbs_over_a_superstructure_in_its_way():
    flight = Flight(2, 15.0, bearing_deg=175.0, distance=40.0, height=4.0, sea=0.3)
    assert_lands(flight)


def test_it_is_idle_without_a_pose_or_on_another_clock():
    flight = near(3)
    flight.sees = False
    assert flight.fly(2).phases == {Phase.IDLE} and flight.set_point.reason == "no pose has come"
    flight = near(3)
    flight.navigates = False
    flight.guidance.add_motion(AircraftMotion(0, np.eye(3), np.zeros(3)))
    assert flight.fly(2).phases == {Phase.IDLE} and "another clock" in flight.set_point.reason


def test_it_holds_until_the_deck_is_reported():
    flight = near(4)
    flight.reports = False
    flight.fly(12)
    assert Phase.DESCEND not in flight.phases and "no report" in flight.set_point.reason
    assert flight.on_ship == pytest.approx([0, 0, 2], abs=0.6)
    flight.reports = True
    reach(flight, Phase.DESCEND).reports = False
    assert not flight.fly(6).contact and flight.set_point.phase is Phase.HOLD


def test_a_closing_window_ends_a_descent():
    flight = reach(near(5), Phase.DESCEND, below=1.2)
    add_deck = flight.guidance.add_deck
    flight.guidance.add_deck = lambda report: add_deck(replace(report, window_s=0.0))
    assert not flight.fly(5).contact
    assert flight.set_point.reason == "waiting for a landing window" and flight.on_ship[2] > 1.5


def test_a_protection_level_that_serves_aloft_waves_off_lower_down():
    flight = near(6)
    flight.protection = 0.6
    reach(flight, Phase.WAVE_OFF)
    assert Phase.DESCEND in flight.phases and 0.4 < flight.on_ship[2] < 1.8
    assert "may be wrong" in flight.set_point.reason
    assert not flight.fly(3).contact
    flight.protection = 0.25
    assert_lands(flight)


@pytest.mark.parametrize("camera_pitch_deg, lost", [(90, "sees"), (45, "navigates")])
def test_blind_it_climbs_and_backs_away_and_then_tries_again(camera_pitch_deg, lost):
    flight = reach(near(7, camera_pitch_deg), Phase.DESCEND, below=1.5)
    flight.turn_rate, flight.reports = 0.0, False
    setattr(flight, lost, False)
    first = len(reach(flight, Phase.WAVE_OFF).set_points)
    flight.fly(15)
    assert all(each.phase is Phase.WAVE_OFF and each.velocity[2] >= 0 for each in flight.set_points[first:])
    assert flight.on_ship[0] < -2 and flight.on_ship[2] > MASTHEAD + 2 and not flight.contact
    assert flight.set_point.velocity[:2] == pytest.approx(flight.ship_velocity[:2], abs=0.7)
    flight.sees = flight.navigates = flight.reports = True
    reach(flight, Phase.DESCEND)


def test_the_blind_hold_is_clear_of_a_ship_that_stops():
    flight = reach(near(4), Phase.HOLD)
    assert flight.speed > 5
    flight.sees = flight.reports = False
    for _ in range(30):
        flight.speed = max(flight.fly(1).speed - 0.3, 0.0)
    assert flight.on_ship[0] > 25 and flight.nearest > 2


def test_blind_ahead_of_the_ship_it_does_not_back_into_the_mast():
    flight = Flight(8, 15.0, bearing_deg=180.0, distance=28.0, height=6.0)
    flight.pilot = (0, 0, 0)
    flight.fly(4).sees = False
    reach(flight, Phase.WAVE_OFF).pilot = None
    start = flight.on_ship
    assert (flight.fly(6).on_ship - start)[[0, 2]].min() > 4


def test_a_refuted_mounting_gives_no_set_point():
    flight = near(12)
    flight.mounting_fault = "upside down"
    assert flight.fly(4).phases == {Phase.IDLE} and flight.set_point.reason == "upside down"


def test_a_mounting_refuted_in_flight_gives_a_climb_that_uses_no_pose_and_then_nothing():
    flight = reach(near(12), Phase.DESCEND, below=1.5)
    flight.mounting_fault = "upside down"
    first = reach(flight, Phase.WAVE_OFF).set_point
    assert first.velocity == pytest.approx([*flight.velocity[:2], 2.0], abs=0.3)
    assert flight.monitor.report(first.stamp_ns) is None
    climb = [each for each in reach(flight, Phase.IDLE).set_points[:-1] if each.stamp_ns > first.stamp_ns]
    assert all((each.velocity == first.velocity).all() and each.heading == first.heading for each in climb)
    assert flight.on_ship[2] > MASTHEAD + 2 and flight.nearest > 2
    assert flight.fly(2).set_point.phase is Phase.IDLE and flight.set_point.reason == "upside down"


def test_touchdown_is_flown_blind_and_never_takes_off_again():
    flight = reach(near(9), Phase.TOUCHDOWN)
    flight.sees, first = False, len(flight.set_points)
    assert_lands(flight)
    reach(flight, Phase.IDLE).fly(3, lambda _: False)
    assert {each.phase for each in flight.set_points[first:]} == {Phase.TOUCHDOWN, Phase.IDLE}
    assert flight.on_ship[2] < 0.1


def test_it_asks_for_no_take_off():
    flight = near(10, 90.0)
    flight.place = flight.deck.translation + np.array([0.0, 0.0, 0.6])
    for _ in range(40):
        flight.pilot = flight.spot_velocity - flight.ship_velocity
        flight.velocity = flight.spot_velocity
        flight.fly(0.05)
    assert flight.phases == {Phase.IDLE} and flight.set_point.reason == "on the deck"


def test_nothing_winds_up_or_goes_stale_while_the_pilot_flies():
    flight = reach(near(11), Phase.TOUCHDOWN)
    flight.pilot = (-np.cos(flight.course), -np.sin(flight.course), 1.5)
    assert flight.fly(5).set_point.phase is Phase.APPROACH
    flight.pilot = (0, 0, 0)
    flight.fly(10)
    assert np.linalg.norm(flight.set_point.velocity[:2] - flight.velocity[:2]) < 2.7
    flight.pilot = None
    assert_lands(flight)


def test_the_obstacles_cover_the_mesh_and_leave_the_spot_free():
    mesh, obstacles, random = small_ship().mesh, Obstacles(small_ship()), np.random.default_rng(0)
    corners = mesh.vertices[mesh.faces]
    points = np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), len(corners)), corners)
    for point in points[points[:, 2] > 0.7]:
        assert obstacles.top_along(point[:2], np.zeros(2), 0.01) >= point[2]
    assert 4.0 < obstacles.room < 4.6 and MASTHEAD < obstacles.highest < MASTHEAD + 1.5
    assert obstacles.top_along(np.array([-20.0, 0.0]), np.array([20.0, 0.0]), 3.0) == -math.inf


def test_an_aircraft_too_large_for_the_deck_is_refused():
    with pytest.raises(InputError, match="aircraft_radius"):
        RotorcraftGuidance(
            small_ship(), RotorcraftSettings(aircraft_radius=4.0, body_from_camera=mounted(45))
        )


def test_the_odometer_interpolates_and_outlives_bad_samples():
    odometer, velocity = Odometer(), np.array([2.0, 0.0, 0.0])
    odometer.add(AircraftMotion(2 * START_NS, np.eye(3), velocity))
    for tenths in (0, 1, 1, 0, 2):
        odometer.add(AircraftMotion(START_NS + tenths * 10**8, rotation_from_euler(0, 0, tenths), velocity))
    odometer.add(AircraftMotion(START_NS + 3 * 10**8, np.eye(3), velocity * np.nan))
    between = odometer.at(START_NS + 15 * 10**7).world_from_body
    assert between.translation == pytest.approx([0.3, 0, 0])
    assert euler_of(between.rotation)[2] == pytest.approx(1.5)
    assert odometer.at(START_NS + 5 * 10**8) is None
