"""The autopilot's sensors, on our clock."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from autopilot_emulators import EPOCH_NS, Copter, Flight, Px4
from scipy.spatial.transform import Rotation

from lbc_pose.devices.autopilot.clock import AutopilotClock
from lbc_pose.measurements import AircraftMotion, ImuSample, RangeReading

ALL = dict(mavlink_imu=True, mavlink_motion=True, mavlink_range_id=1)


def last(flight, kind):
    return [reading for reading in flight.readings if isinstance(reading, kind)][-1]


@pytest.mark.parametrize("kind", [Copter, Px4])
def test_readings_come_in_our_frames_and_units(kind):
    vehicle = kind()
    vehicle.attitude = Rotation.from_euler("ZY", [90, 30], degrees=True)  # east, nose up
    vehicle.rates[:], vehicle.velocity[:2] = (0.125, 0.25, 0.5), (3, 4)
    flight = Flight(vehicle, step_s=0.01, **ALL).fly(0.2)
    imu, motion, cos = last(flight, ImuSample), last(flight, AircraftMotion), math.sqrt(0.75)
    assert imu.angular_velocity == pytest.approx([0.125, -0.25, -0.5])
    assert imu.specific_force == pytest.approx(9.80665 * np.array([0.5, 0, cos]), abs=0.011)
    for attitude in (imu.world_from_body, motion.world_from_body):
        np.testing.assert_allclose(attitude.T, [[cos, 0, 0.5], [0, 1, 0], [-0.5, 0, cos]], atol=0.01)
    assert motion.velocity == pytest.approx([4, 3, 0])
    assert last(flight, RangeReading).range == 12.34
    assert abs(imu.stamp_ns - flight.now_ns) < 10**6 and flight.autopilot.problem == ""


def test_nothing_is_read_or_asked_for_unless_it_is_configured():
    flight = Flight(vehicle := Copter()).fly(2.5)
    asked = [command.param1 for command in vehicle.received("COMMAND_LONG")]
    assert sorted(asked) == [65, 245] and not flight.readings


@pytest.mark.parametrize(
    ("fields", "metres"),
    [
        ({"current_distance": 18000}, math.inf),
        ({"current_distance": 65535, "max_distance": 65535}, math.inf),
        ({"current_distance": 0}, -math.inf),
        ({"signal_quality": 1}, math.nan),
    ],
)
def test_a_range_that_is_no_return_is_marked(fields, metres):
    flight = Flight(Px4(), mavlink_range_id=1)
    flight.vehicle.distance |= fields
    np.testing.assert_equal(last(flight.fly(0.5), RangeReading).range, metres)


def test_missing_sensors_are_named():
    assert "no usable DISTANCE_SENSOR" in Flight(Copter(), mavlink_range_id=5).fly(0.5).autopilot.problem
    vehicle = Copter()
    vehicle.on_timesync = lambda request: None
    flight = Flight(vehicle, **ALL).fly(0.5)
    assert "TIMESYNC" in flight.autopilot.problem and not flight.readings


@pytest.mark.parametrize(("ours_s", "theirs_s"), [(0, -99), (5, 0), (-5, 0)])
def test_stamps_are_right_after_a_restart_or_a_step_of_our_clock(ours_s, theirs_s):
    flight = Flight(vehicle := Px4(), step_s=0.02, mavlink_imu=True).fly(0.3)
    flight.now_ns += ours_s * 10**9
    vehicle.time += theirs_s
    vehicle._due.clear()
    flight.readings.clear()
    start_ns = flight.now_ns
    flight.fly(0.7)
    stamps = np.array([reading.stamp_ns - start_ns for reading in flight.readings]) / 1e9
    assert len(stamps) >= 15
    np.testing.assert_allclose(stamps, 0.7 - 0.02 * np.arange(len(stamps))[::-1], atol=1e-3)


def test_a_backlog_on_the_link_keeps_the_times_of_measurement():
    flight = Flight(vehicle := Px4(), step_s=0.02, mavlink_imu=True).fly(0.3)
    for _ in range(25):
        vehicle.step(0.02)
    flight.now_ns += 500_000_000
    ages = [(flight.now_ns - reading.stamp_ns) / 1e9 for reading in flight.autopilot.poll()]
    np.testing.assert_allclose(ages, 0.02 * np.arange(13)[::-1], atol=1e-3)  # older ones are left out


@pytest.mark.parametrize("seed", range(5))
def test_the_clock_is_within_two_milliseconds_through_jitter_and_drift(seed):
    """Each way takes 1 ms and a queue of 5 ms on average, and what comes in waits up to 10 ms for a poll."""
    rng, clock, errors = np.random.default_rng(seed), AutopilotClock(), []
    channel = SimpleNamespace(mavlink=SimpleNamespace(timesync_send=lambda *fields: None))
    rate = 1 + rng.uniform(-1e-4, 1e-4)

    def ours(seconds):
        return EPOCH_NS + int(seconds * 1e9)

    def arrival(seconds):
        return ours(seconds + 0.001 + rng.exponential(0.005) + rng.uniform(0, 0.01))

    for step in range(3000):
        now = step / 100
        if step % 20 == 0:
            clock.request(channel, ours(now))
            there = now + 0.001 + rng.exponential(0.005)
            clock.receive(
                channel, SimpleNamespace(tc1=int(there * rate * 1e9), ts1=ours(now)), arrival(there)
            )
            clock.receive(channel, SimpleNamespace(tc1=1, ts1=5), ours(now))  # for a ground station
        errors.append(
            clock.stamp_ns(SimpleNamespace(time_usec=int(now * rate * 1e6)), arrival(now)) - ours(now)
        )
    assert np.abs(errors[300:]).max() < 2e6
