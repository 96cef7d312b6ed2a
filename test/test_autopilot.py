import os
import select
import socket
import tty
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot import Autopilot, AutopilotSettings
from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import rotation_from_euler

NOW_NS = 1_700_000_000_000_000_000
# The spot is 100 m ahead, 5 m to the left and 7 m below. The ship heads 10 degrees to the left.
BODY_FROM_SHIP = Pose(rotation_from_euler(0.0, 0.0, np.radians(10)), np.array([100.0, 5.0, -7.0]))
FACING_EAST = (np.sqrt(0.5), 0, 0, np.sqrt(0.5))


class FlightController:
    """The other end of the link, on loopback."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"
        self.mavlink = common.MAVLink(self, 1, 1)

    def write(self, data):
        self.socket.sendto(data, self.peer)

    def received(self, kind):
        messages = []
        while select.select([self.socket], [], [], 0)[0]:
            data, self.peer = self.socket.recvfrom(1000)
            assert data[0] == 0xFD  # MAVLink 2
            messages += self.mavlink.parse_buffer(data)
        return [message for message in messages if message.get_type() == kind]

    def close(self):
        self.socket.close()


@pytest.fixture
def controller():
    with closing(FlightController()) as controller:
        yield controller


@pytest.fixture
def px4(controller):
    with closing(Autopilot(AutopilotSettings("px4", controller.url))) as autopilot:
        autopilot.poll(NOW_NS)
        requests = controller.received("COMMAND_LONG")
        assert {(request.command, request.param1) for request in requests} == {(511, 31), (511, 32)}
        yield autopilot


def test_ardupilot_gets_the_spot_forward_right_and_down(controller):
    with closing(Autopilot(AutopilotSettings("ardupilot", controller.url))) as autopilot:
        autopilot.poll(NOW_NS)
        autopilot.send_target(NOW_NS, BODY_FROM_SHIP)
    [target] = controller.received("LANDING_TARGET")
    assert (target.frame, target.position_valid, target.type, target.time_usec) == (12, 1, 3, NOW_NS // 1000)
    assert (target.x, target.y, target.z) == (100, -5, 7)
    assert target.distance == pytest.approx(np.linalg.norm([100, 5, 7]))
    assert target.q == pytest.approx([np.cos(np.radians(5)), 0, 0, -np.sin(np.radians(5))])


def test_ardupilot_s_angles_point_at_the_spot_and_one_above_the_body_is_dropped(controller):
    with closing(Autopilot(AutopilotSettings("ardupilot", controller.url))) as autopilot:
        autopilot.poll(NOW_NS)
        autopilot.send_target(NOW_NS, BODY_FROM_SHIP)
        autopilot.send_target(NOW_NS, Pose(np.eye(3), np.array([100.0, 0.0, 1.0])))
        [target] = controller.received("LANDING_TARGET")
        controller.mavlink.heartbeat_send(2, 3, 0, 0, 4)
        autopilot.poll(NOW_NS)
    assert (-np.tan(target.angle_y), np.tan(target.angle_x)) == pytest.approx((100 / 7, -5 / 7), rel=1e-4)
    assert (autopilot.sent, autopilot.dropped) == (1, 1) and "above the body" in autopilot.problem


def test_the_ground_station_is_told_each_change_once(controller, monkeypatch):
    monkeypatch.setattr("lbc_pose.devices.autopilot.time", SimpleNamespace(monotonic=count(0, 2).__next__))
    with closing(Autopilot(AutopilotSettings("ardupilot", controller.url))) as autopilot:
        autopilot.stand_by("lost, frozen")
        autopilot.poll(NOW_NS)
        autopilot.poll(NOW_NS)
        autopilot.send_target(NOW_NS, BODY_FROM_SHIP)
        autopilot.poll(NOW_NS)
    told = [(message.severity, message.text) for message in controller.received("STATUSTEXT")]
    assert told == [(4, "Deck: lost, frozen"), (6, "Deck: tracking")]


def test_a_second_sender_is_refused_until_the_first_has_gone(controller):
    settings = AutopilotSettings("ardupilot", controller.url)
    with closing(Autopilot(settings)), pytest.raises(InputError, match="already sends"):
        Autopilot(settings)
    Autopilot(settings).close()


def test_px4_gets_the_spot_in_its_own_frame_at_the_target_s_time(controller, px4):
    controller.mavlink.local_position_ned_send(0, 1000, 2000, -30, 0, 50, 0)
    controller.mavlink.attitude_quaternion_send(0, *FACING_EAST, 0, 0, 0.1)
    px4.poll(NOW_NS)
    px4.send_target(NOW_NS + 100_000_000, BODY_FROM_SHIP)
    [target] = controller.received("LANDING_TARGET")
    assert (target.frame, target.position_valid) == (1, 1)
    # Left of east is north. In 0.1 s the aircraft flew 5 m, and turned right by 1 m at the spot.
    assert (target.x, target.y, target.z) == pytest.approx((1004.0, 2105.05, -23), abs=0.01)


@pytest.mark.parametrize("fault", ["no attitude", "stale", "not a number", "another aircraft"])
def test_px4_gets_nothing_without_its_own_fresh_state(controller, px4, fault):
    controller.mavlink.srcSystem = 2 if fault == "another aircraft" else 1
    controller.mavlink.local_position_ned_send(0, np.nan if fault == "not a number" else 0, 0, 0, 0, 0, 0)
    if fault != "no attitude":
        controller.mavlink.attitude_quaternion_send(0, *FACING_EAST, 0, 0, 0)
    px4.poll(NOW_NS)
    px4.send_target(NOW_NS + (300_000_000 if fault == "stale" else 0), BODY_FROM_SHIP)
    assert not controller.received("LANDING_TARGET")
    assert px4.problem


def test_time_requests_are_answered_after_noise(controller, px4):
    assert "no heartbeat" in px4.problem
    controller.write(bytes(range(200)))
    controller.mavlink.heartbeat_send(2, 12, 0, 0, 4)
    controller.mavlink.timesync_send(0, 1234)
    px4.poll(NOW_NS)
    assert [(answer.tc1, answer.ts1) for answer in controller.received("TIMESYNC")] == [(NOW_NS, 1234)]
    assert px4.problem == ""


def test_a_listening_link_answers_whoever_spoke(controller):
    with closing(FlightController()) as spare:
        controller.peer = spare.socket.getsockname()
    with closing(
        Autopilot(AutopilotSettings("ardupilot", f"udpin:127.0.0.1:{controller.peer[1]}"))
    ) as autopilot:
        autopilot.poll(NOW_NS)
        controller.mavlink.heartbeat_send(2, 3, 0, 0, 4)
        autopilot.poll(NOW_NS)
        autopilot.send_target(NOW_NS, BODY_FROM_SHIP)
    assert len(controller.received("LANDING_TARGET")) == 1


def test_a_serial_link_sends_and_survives_unplugging():
    master, slave = os.openpty()
    tty.setraw(slave)
    with closing(Autopilot(AutopilotSettings("ardupilot", os.ttyname(slave)))) as autopilot:
        autopilot.poll(NOW_NS)
        autopilot.send_target(NOW_NS, BODY_FROM_SHIP)
        parser, kinds = common.MAVLink(None), []
        while len(kinds) < 3 and select.select([master], [], [], 5)[0]:
            kinds += [message.get_type() for message in parser.parse_buffer(os.read(master, 1000)) or ()]
        assert kinds == ["HEARTBEAT", "STATUSTEXT", "LANDING_TARGET"]
        os.close(master)
        os.close(slave)
        autopilot.send_target(NOW_NS, BODY_FROM_SHIP)
        assert "write failed" in autopilot.problem


@pytest.mark.parametrize("url", ["", "udp:127.0.0.1:14550", "udpout:127.0.0.1:99999", "firmware.elf"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="mavlink_url"):
        Autopilot(AutopilotSettings("px4", url))
