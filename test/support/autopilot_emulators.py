"""ArduPilot and PX4 as their sources behave, with no sockets or real time.

After ArduPilot's AC_PrecLand, its state machine, GCS_Common, GCS_MAVLink_Copter, AP_Follow and
plane_precland.lua; and PX4's precland.cpp, mavlink_timesync.cpp and MAVLink streams.
The aircraft flies the velocity that it is asked for.
"""

import math
import struct
from collections import deque
from types import SimpleNamespace

import numpy as np
from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

from lbc_pose.devices.autopilot.core import Autopilot
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.estimation.guidance.glide_path import GuidanceSettings, LandingGuidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import Cause, State
from lbc_pose.geometry.pose import BODY_FROM_OPTICAL, Pose

EPOCH_NS = 1_700_000_000 * 10**9
LAND_SPEED = 0.5
METRES_PER_E7 = 0.011131884502145034
FLIP = np.diag([1.0, -1.0, -1.0])


class Vehicle:
    """`position`, `velocity` and `attitude` are north, east, down. The deck is level, at a depth of 0."""

    GUIDED, vtol_state = None, 0

    def __init__(self, height=10.0, **parameters):
        self.parameters = self.DEFAULTS | parameters
        self.position, self.velocity = np.array([0.0, 0.0, -height]), np.zeros(3)
        self.attitude, self.rates = Rotation.identity(), np.zeros(3)
        self.mode, self.failsafe, self.roll_stick = self.HOVER, False, 1500
        self.refuses_modes, self.mute = False, False
        self.time, self.seen_at = 100.0, -math.inf  # seconds since boot
        self.asked, self.asked_at = np.zeros(3), -math.inf  # the last set-point
        self.distance = dict(min_distance=20, max_distance=18000, current_distance=1234, signal_quality=0)
        self.heard, self.outbox = [], deque()
        self._intervals, self._due = {0: 1.0}, {}
        self.mavlink = common.MAVLink(SimpleNamespace(write=self.outbox.append), 1, 1)

    def read(self):
        data = b"".join(self.outbox)
        self.outbox.clear()
        return b"" if self.mute else data

    def write(self, data):
        for message in self.mavlink.parse_buffer(data) or ():
            self.heard.append(message)
            getattr(self, f"on_{message.get_type().lower()}", id)(message)

    def received(self, kind):
        return [message for message in self.heard if message.get_type() == kind]

    @property
    def texts(self):
        return [message.text for message in self.received("STATUSTEXT")]

    @property
    def mode_commands(self):
        return [message for message in self.received("COMMAND_LONG") if message.command == 176]

    @property
    def height(self):
        return -self.position[2]

    def step(self, seconds):
        self.time += seconds
        self.fly()
        self.position += seconds * self.velocity
        for number, interval in self._intervals.items():
            if self.time >= self._due.get(number, 0) - 1e-6:
                self._due[number] = self.time + interval
                self.send(number)

    def fly(self):
        if self.mode == self.GUIDED:
            self.velocity = self.asked * (self.time - self.asked_at < self.parameters[self.SET_POINT_TIMEOUT])
        else:
            self.velocity[2] = LAND_SPEED if self.sinks() and self.height > 0 else 0.0

    def send(self, number):
        mavlink, boot_ms = self.mavlink, int(self.time * 1000)
        if number == 0:
            mavlink.heartbeat_send(2, self.MAKER, 129, self.mode, 5 if self.failsafe else 4)
        elif number == 245:
            landed_state = 1 if self.height <= 0 else 4 if self.reports_landing() else 2
            mavlink.extended_sys_state_send(self.vtol_state, landed_state)
        elif number == 65:
            mavlink.rc_channels_send(boot_ms, 8, self.roll_stick, 1500, 1000, *[1500] * 5, *[0] * 10, 255)
        elif number == 31:
            mavlink.attitude_quaternion_send(boot_ms, *self.attitude.as_quat(scalar_first=True), *self.rates)
        elif number == 32:
            mavlink.local_position_ned_send(boot_ms, *self.position, *self.velocity)
        elif number == 132:
            for index, distance in enumerate((self.distance | {"current_distance": 50}, self.distance)):
                mavlink.distance_sensor_send(
                    boot_ms, type=0, id=index, orientation=25, covariance=0, **distance
                )
        else:
            self.send_own(number, self.attitude.apply([0, 0, -9.80665], inverse=True))

    def on_timesync(self, request):
        if request.tc1 == 0:
            self.mavlink.timesync_send(int(self.time * 1e6) * 1000, request.ts1)

    def on_set_position_target_local_ned(self, target):
        only_velocity = target.type_mask & 0b1111111111 == 0b0111000111
        if self.mode == self.GUIDED and target.coordinate_frame == 1 and only_velocity:
            self.asked, self.asked_at = np.array([target.vx, target.vy, target.vz]), self.time

    def on_command_long(self, command):
        result = 0
        if command.command == 511:
            self._intervals[int(command.param1)] = command.param2 / 1e6
        elif command.command == 512:
            self.send(int(command.param1))
        elif command.command == 176 and int(command.param1) & 1 and not self.refuses_modes:
            self.mode = self.mode_of(command)
        else:
            result = 4
        self.mavlink.command_ack_send(command.command, result, 0, 0, 1, command.get_srcComponent())

    def on_param_request_read(self, request):
        if request.param_id in self.parameters:
            value, kind = self.encode(self.parameters[request.param_id])
            self.mavlink.param_value_send(request.param_id.encode(), value, kind, 1000, 65535)


class ArduPilot(Vehicle):
    MAKER, NAME = 3, "ardupilot"
    PRECLAND = dict(PLND_ENABLED=1, PLND_TYPE=1, PLND_EST_TYPE=1, PLND_OPTIONS=0, PLND_XY_DIST_MAX=2.5)  # noqa: RUF012

    origin = (60 * 10**7, 1_799_999_000)  # near the date line, where a degree east is half as long
    followed = None  # north, east and down of the origin

    def send_own(self, number, force):
        if number == 27:
            values = (int(1000 * value) for value in (*force / 9.80665, *self.rates))
            self.mavlink.raw_imu_send(int(self.time * 1e6), *values, 0, 0, 0)
        elif number == 33:
            north, east, _ = self.position / METRES_PER_E7
            place = self.origin[0] + north, self.origin[1] + 2 * east, *[1000 * self.height] * 2
            values = map(round, (*place, *100 * self.velocity))
            self.mavlink.global_position_int_send(int(self.time * 1000), *values, 0)

    def on_global_position_int(self, beacon):
        if beacon.get_srcSystem() == self.parameters.get("FOLL_SYSID") != 1:
            east = math.remainder(beacon.lon - self.origin[1], 36e8) / 2
            self.followed = (
                METRES_PER_E7 * (beacon.lat - self.origin[0]),
                METRES_PER_E7 * east,
                -beacon.alt / 1e3,
            )

    def encode(self, value):
        return value, 9

    def mode_of(self, command):
        return int(command.param2)

    def on_landing_target(self, target):
        if self.parameters["PLND_ENABLED"] and target.frame in (12, 20) and target.distance > 0 < target.z:
            self.seen_at = self.time


class Copter(ArduPilot):
    HOVER, LAND, HOLD, GUIDED = 5, 9, 17, 4
    SET_POINT_TIMEOUT = "GUID_TIMEOUT"
    DEFAULTS = ArduPilot.PRECLAND | dict(
        LAND_REPOSITION=1, PLND_STRICT=1, PLND_ALT_MIN=0.75, PLND_ALT_MAX=8, PLND_TIMEOUT=4, PLND_RET_BEHAVE=0
    )
    DEFAULTS |= dict(GUID_TIMEOUT=3)

    def reports_landing(self):
        return self.mode == self.LAND

    def sinks(self):
        """It has no range finder, so either limit of height puts a lost target out of range."""
        values, blind_s = self.parameters, self.time - self.seen_at
        out_of_range = values["PLND_ALT_MIN"] or values["PLND_ALT_MAX"]
        gives_up = values["PLND_STRICT"] == 2 and not values["PLND_RET_BEHAVE"] and not out_of_range
        return self.mode == self.LAND and not (gives_up and blind_s > max(2, values["PLND_TIMEOUT"]))


class QuadPlane(ArduPilot):
    HOVER, LAND, HOLD, QRTL = 19, 20, 15, 21
    DEFAULTS = ArduPilot.PRECLAND | dict(Q_ENABLE=1, Q_GUIDED_MODE=1, PLND_ALT_CUTOFF=0)
    vtol_state = 3

    def reports_landing(self):
        """Older releases never do."""
        return False

    def sinks(self):
        return self.mode in (self.LAND, self.QRTL)


class Px4(Vehicle):
    MAKER, NAME = 12, "px4"
    HOVER, LAND, HOLD, PLAIN_LAND = 0x00030000, 0x09040000, 0x03040000, 0x06040000
    DEFAULTS = dict(PLD_BTOUT=5.0, PLD_FAPPR_ALT=0.1, PLD_SRCH_TOUT=10.0, PLD_MAX_SRCH=3, RTL_PLD_MD=0)  # noqa: RUF012
    DEFAULTS |= dict(COM_OF_LOSS_T=1.0, COM_OBL_RC_ACT=0, MAV_FWDEXTSP=1)
    GUIDED, SET_POINT_TIMEOUT = 0x00060000, "COM_OF_LOSS_T"

    def send_own(self, number, force):
        if number == 105:
            self.mavlink.highres_imu_send(int(self.time * 1e6), *force, *self.rates, *[0] * 7, 63)

    def encode(self, value):
        return (struct.unpack("<f", struct.pack("<i", value))[0], 6) if type(value) is int else (value, 9)

    def mode_of(self, command):
        return int(command.param2) << 16 | int(command.param3) << 24

    def reports_landing(self):
        return self.sinks()

    def sinks(self):
        """The search between PLD_BTOUT and the blind landing is left out."""
        return self.mode in (self.LAND, self.PLAIN_LAND)

    def on_landing_target(self, target):
        if target.position_valid and target.frame == 1:
            self.seen_at = self.time


class Flight:
    """Our guidance and link, flown with a vehicle. The ship heads north, with its spot at `spot`."""

    def __init__(self, vehicle, glide_slope_deg=4.0, step_s=0.1, **settings):
        self.vehicle, self.step_s = vehicle, step_s
        self.spot, self.sees, self.now_ns = np.zeros(3), True, EPOCH_NS
        self.readings, self.meanwhile, self.mounting_fault = [], lambda: None, ""
        self.guidance = LandingGuidance(GuidanceSettings(glide_slope_deg=glide_slope_deg))
        self._steady_ns, link = 0, AutopilotSettings(vehicle.NAME, **settings)
        self.autopilot = Autopilot(link, vehicle, lambda: self.now_ns, lambda: self._steady_ns)

    def estimate(self):
        if not self.sees:
            return Estimate(self.now_ns, State.LOST, "the image has not changed", cause=Cause.FROZEN)
        vehicle = self.vehicle
        turn = FLIP @ vehicle.attitude.as_matrix() @ FLIP @ BODY_FROM_OPTICAL
        pose = Pose(turn, FLIP @ (vehicle.position - self.spot)).inverse()
        moving = {"velocity": FLIP @ vehicle.velocity, "velocity_covariance": 0.01 * np.eye(3)}
        return Estimate(
            self.now_ns,
            State.TRACKING,
            "",
            pose,
            1e-8 * np.eye(6),
            **moving,
            mounting_fault=self.mounting_fault,
        )

    def fly(self, seconds, sees=None, mode=None):
        self.sees = self.sees if sees is None else sees
        self.vehicle.mode = self.vehicle.mode if mode is None else mode
        for _ in range(round(seconds / self.step_s)):
            self.now_ns += round(self.step_s * 1e9)
            self._steady_ns += round(self.step_s * 1e9)
            self.vehicle.step(self.step_s)
            self.readings += self.autopilot.poll()
            self.meanwhile()
            estimate = self.estimate()
            self.autopilot.guide(estimate, self.guidance.compute(estimate))
        return self
