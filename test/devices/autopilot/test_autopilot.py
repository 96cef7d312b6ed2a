import os
import tty
from contextlib import closing

import numpy as np
import pytest
from autopilot_emulators import Copter, Flight, Px4
from flight_controller import FlightController

from lbc_pose.devices.autopilot.link import Link
from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_from_euler

# The spot is 100 m ahead, 5 m to the left and 7 m below. The ship heads 10 degrees to the left.
BODY_FROM_SHIP = Pose(rotation_from_euler(0.0, 0.0, np.radians(10)), np.array([100.0, 5.0, -7.0]))
FACING_EAST = (np.sqrt(0.5), 0, 0, np.sqrt(0.5))


@pytest.fixture
def controller():
    with closing(FlightController()) as controller:
        yield controller


def test_ardupilot_gets_the_spot_forward_right_and_down_with_true_angles():
    flight = Flight(vehicle := Copter())
    assert flight.autopilot.targets.send(flight.now_ns, BODY_FROM_SHIP) == ""
    [target] = vehicle.received("LANDING_TARGET")
    assert (target.frame, target.position_valid, target.type) == (12, 1, 3)
    assert (target.time_usec, target.x, target.y, target.z) == (flight.now_ns // 1000, 100, -5, 7)
    assert target.distance == pytest.approx(np.linalg.norm([100, 5, 7]))
    assert target.q == pytest.approx([np.cos(np.radians(5)), 0, 0, -np.sin(np.radians(5))])
    assert (-np.tan(target.angle_y), np.tan(target.angle_x)) == pytest.approx((100 / 7, -5 / 7), rel=1e-4)


def test_the_ground_station_is_told_each_change_once():
    Flight(vehicle := Copter()).fly(0.1).fly(2.4, sees=False).fly(2.5, sees=True)
    told = [(message.severity, message.text) for message in vehicle.received("STATUSTEXT")]
    waiting = [(4, f"Deck: {why}") for why in ("starting", "lost, frozen", "waiting for a steady pose")]
    assert told == [*waiting, (6, "Deck: tracking")]
    assert [heartbeat.system_status for heartbeat in vehicle.received("HEARTBEAT")] == [3, 3, 3, 3, 4]


def test_px4_gets_the_spot_in_its_own_frame_at_the_target_s_time():
    flight = Flight(px4 := Px4())
    px4.mavlink.local_position_ned_send(100_000, 1000, 2000, -30, 0, 50, 0)
    px4.mavlink.attitude_quaternion_send(100_000, *FACING_EAST, 0, 0, 0.1)
    flight.autopilot.poll()
    flight.autopilot.targets.send(flight.now_ns + 100_000_000, BODY_FROM_SHIP)
    [target] = px4.received("LANDING_TARGET")
    assert (target.frame, target.position_valid) == (1, 1)
    # Left of east is north. In 0.1 s the aircraft flew 5 m, and turned right by 1 m at the spot.
    assert (target.x, target.y, target.z) == pytest.approx((1004.0, 2105.05, -23), abs=0.01)


@pytest.mark.parametrize("fault", ["no attitude", "stale", "not a number", "another aircraft"])
def test_px4_gets_nothing_without_its_own_fresh_state(fault):
    flight = Flight(px4 := Px4())
    px4.mavlink.srcSystem = 2 if fault == "another aircraft" else 1
    px4.mavlink.local_position_ned_send(100_000, np.nan if fault == "not a number" else 0, 0, 0, 0, 0, 0)
    if fault != "no attitude":
        px4.mavlink.attitude_quaternion_send(100_000, *FACING_EAST, 0, 0, 0)
    flight.autopilot.poll()
    stamp_ns = flight.now_ns + (300_000_000 if fault == "stale" else 0)
    assert "no fresh" in flight.autopilot.targets.send(stamp_ns, BODY_FROM_SHIP)
    assert not px4.received("LANDING_TARGET")


def test_time_requests_are_answered_after_noise():
    flight = Flight(px4 := Px4())
    assert "no heartbeat" in flight.autopilot.problem
    px4.outbox.append(bytes(range(200)))
    px4.send(0)
    px4.mavlink.timesync_send(0, 1234)
    flight.autopilot.poll()
    assert (flight.now_ns, 1234) in [(answer.tc1, answer.ts1) for answer in px4.received("TIMESYNC")]
    assert flight.autopilot.problem == ""


def test_a_second_sender_is_refused_until_the_first_has_gone(controller):
    with closing(Link(controller.url, 0)), pytest.raises(InputError, match="already sends"):
        Link(controller.url, 0)
    Link(controller.url, 0).close()


def test_a_listening_link_answers_whoever_spoke(controller):
    with closing(FlightController()) as spare:
        controller.peer = spare.socket.getsockname()
    with closing(Link(f"udpin:127.0.0.1:{controller.peer[1]}", 0)) as link:
        controller.mavlink.heartbeat_send(2, 3, 0, 0, 4)
        link.write(link.read())
    assert len(controller.received("HEARTBEAT")) == 1


def test_a_serial_link_sends_and_survives_unplugging():
    master, slave = os.openpty()
    tty.setraw(slave)
    with closing(Link(os.ttyname(slave), 921600)) as link:
        link.write(b"\xfd")
        assert os.read(master, 1000) == b"\xfd"
        os.close(master)
        os.close(slave)
        link.write(b"\xfd")
        assert "Input/output error" in link.problem and link.read() == b""


@pytest.mark.parametrize("url", ["", "udp:127.0.0.1:14550", "udpout:127.0.0.1:99999", "firmware.elf"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="mavlink_url"):
        Link(url, 921600)
