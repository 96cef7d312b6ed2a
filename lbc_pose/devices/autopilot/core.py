"""Tells an autopilot where the landing spot is, how to fly and when to stop, and reads its sensors."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.beacon import Beacon
from lbc_pose.devices.autopilot.channel import Channel, Port, Tap
from lbc_pose.devices.autopilot.clock import AutopilotClock
from lbc_pose.devices.autopilot.firmware import Firmware, identify, parameter_names
from lbc_pose.devices.autopilot.hold import Descent, Hold
from lbc_pose.devices.autopilot.parameters import Parameters
from lbc_pose.devices.autopilot.sensors import Reading, Sensors
from lbc_pose.devices.autopilot.set_points import SetPoints
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.devices.autopilot.state import AutopilotState
from lbc_pose.devices.autopilot.targets import Targets
from lbc_pose.estimation.deck.report import DeckReport
from lbc_pose.estimation.guidance.glide_path import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.rotorcraft.set_point import Phase, SetPoint
from lbc_pose.measurements import NS_PER_S

MAX_TARGET_GAP_S = 1.5  # ArduPilot gives a target up after 2 s
TIMESYNC_PERIOD_S = 0.2
WRONG_MOUNTING = "wrong mounting, check camera_rpy_deg"


class Autopilot:
    """Call `poll` every few milliseconds, `guide` with each estimate, and the others as their data comes.

    `now_ns` is the clock of the estimates' stamps. Give `steady_ns` for the timeouts if it can stop or step.
    """

    def __init__(
        self,
        settings: AutopilotSettings,
        port: Port,
        now_ns: Callable[[], int],
        steady_ns: Callable[[], int] | None = None,
        tap: Tap | None = None,
    ) -> None:
        settings.check_beacon()
        self._settings, self._now_ns = settings, now_ns
        self._clock = clock = lambda: (steady_ns or now_ns)() / NS_PER_S
        self._channel = channel = Channel(port, settings.mavlink_system, tap)
        self._state = state = AutopilotState(settings, clock)
        self._parameters = Parameters(parameter_names(settings), settings.autopilot == "px4", clock)
        self._their_clock, self._sensors = AutopilotClock(), Sensors(settings, state, clock)
        self.hold = Hold(channel, state, clock)
        self.targets = Targets(settings.autopilot, channel, state)
        self.beacon, self.set_points = Beacon(settings.beacon_system, channel, state), SetPoints(channel)
        self.dropped: Counter[str] = Counter()  # by cause
        self._refusal, self._set_point_refusal, self._waved_off = "", "", False
        self._mounting_refuted = False
        self._idle_because, self._announced = "starting", "nothing yet"
        self._told: set[str] = set()  # of the findings
        self._greeted_at = self._synced_at = self._sent_at = -math.inf

    @property
    def armed(self) -> bool | None:
        """None without a heartbeat."""
        return self._state.armed if self._state.fresh("HEARTBEAT") else None

    @property
    def problem(self) -> str:
        if not self._state.fresh("HEARTBEAT"):
            return f"no heartbeat from system {self._settings.mavlink_system}"
        if refusal := self._refusal or self._set_point_refusal:
            return f"not sent: {refusal}"
        if not self._sensors.silent:
            return ""
        if not self._their_clock.synchronised:
            return "its sensors are not used: TIMESYNC is not answered, or too slowly"
        return f"no usable {', '.join(self._sensors.silent)}"

    @property
    def findings(self) -> list[str]:
        """What is unsafe or wrong in the autopilot's setup."""
        if not self._parameters.complete:
            return ["the parameters are not read yet"]
        unread = ["parameter requests are not answered"] if self._parameters.unanswered else []
        if not (firmware := self._firmware):
            return [*unread, f"no hold: not a known {self._settings.autopilot} rotorcraft"]
        unseen = [] if self._state.status else ["no hold: no EXTENDED_SYS_STATE"]
        return unread + unseen + firmware.findings()

    def poll(self) -> list[Reading]:
        """Returns the readings that the settings ask for, as they came."""
        # Targets can also end with no wave-off, as when they are dropped.
        self.hold.wanted = self._waved_off or self._clock() - self._sent_at > MAX_TARGET_GAP_S
        self.hold.observe(self._firmware)  # before new messages hide that there was a gap
        readings = [reading for message in self._channel.received() if (reading := self._receive(message))]
        if self._clock() - self._synced_at >= TIMESYNC_PERIOD_S:
            self._synced_at = self._clock()
            self._their_clock.request(self._channel, self._now_ns())
        if self._clock() - self._greeted_at >= 1.0:
            self._greeted_at = self._clock()
            self._greet()
        if self._state.fresh("HEARTBEAT"):
            self._parameters.request(self._channel)
        else:  # it may be restarting with others
            self._parameters.forget()
        self.hold.act(self._firmware)
        return readings

    def guide(self, estimate: Estimate, guidance: Guidance) -> None:
        """`guidance` was computed from `estimate`."""
        if estimate.mounting_fault or estimate.valid:  # losing the ship does not clear the mounting
            self._mounting_refuted = bool(estimate.mounting_fault)
        if guidance.committed:
            self.hold.follow(self._firmware, None)
        if self._mounting_refuted:
            self.beacon.deck = None
            self.stand_by(WRONG_MOUNTING, guidance.vertical_wave_off)
            return
        if guidance.vertical_reason:
            brief = f"{estimate.state.value}, {estimate.cause.value}"
            self.stand_by(guidance.vertical_reason if estimate.valid else brief, guidance.vertical_wave_off)
            return
        assert guidance.ship_from_aircraft and guidance.velocity is not None
        self._waved_off = False
        if self._settings.send_spot != "none":
            output = self.beacon if self._settings.send_spot == "beacon" else self.targets
            self._refusal = output.send(guidance.stamp_ns, guidance.ship_from_aircraft.inverse())
        if self._refusal:
            self.dropped[self._refusal] += 1
            self._idle_because = self._refusal
            return
        self._sent_at, self.hold.wanted, self._idle_because = self._clock(), False, "guidance is silent"
        if not guidance.committed:
            *along, height = guidance.ship_from_aircraft.translation
            self.hold.follow(self._firmware, Descent(height, math.hypot(*along), -guidance.velocity[2]))

    def add_deck(self, report: DeckReport) -> None:
        self.beacon.deck = report

    def steer(self, set_point: SetPoint) -> None:
        """While the mounting is refuted, a wave-off must rest on the aircraft's own navigation alone."""
        if not self._settings.send_set_points:
            return
        if self._mounting_refuted and set_point.phase not in (Phase.IDLE, Phase.WAVE_OFF):
            self._set_point_refusal = WRONG_MOUNTING
        else:
            self._set_point_refusal = self.set_points.send(set_point, self._now_ns())
        if self._set_point_refusal:
            self.dropped[self._set_point_refusal] += 1

    def stand_by(self, why: str, wave_off: bool = True) -> None:
        """In place of `guide`. The ground station is shown `why`, which should be a few words."""
        self._idle_because, self._waved_off, self._refusal = why, wave_off, ""

    @property
    def _firmware(self) -> Firmware | None:
        heartbeat = self._state.fresh("HEARTBEAT")
        return heartbeat and identify(self._settings, heartbeat.autopilot, self._parameters.values)

    def _greet(self) -> None:
        channel, why = self._channel, self._idle_because if self.hold.wanted else ""
        state = common.MAV_STATE_STANDBY if why else common.MAV_STATE_ACTIVE
        channel.mavlink.heartbeat_send(
            common.MAV_TYPE_ONBOARD_CONTROLLER, common.MAV_AUTOPILOT_INVALID, 0, 0, state
        )
        if why != self._announced:
            self._announced = why
            channel.tell(common.MAV_SEVERITY_WARNING if why else common.MAV_SEVERITY_INFO, why or "tracking")
        findings = self.findings if self._parameters.complete else []
        self._told &= set(findings)
        if untold := next((finding for finding in findings if finding not in self._told), ""):
            self._told.add(untold)
            channel.tell(common.MAV_SEVERITY_WARNING, untold)
        self._state.request_streams(channel)

    def _receive(self, message: Any) -> Reading | None:
        kind, now_ns = message.get_type(), self._now_ns()
        if kind == "TIMESYNC":
            self._their_clock.receive(self._channel, message, now_ns)
        elif kind == "PARAM_VALUE":
            self._parameters.receive(message)
        elif kind == "COMMAND_ACK":
            self.hold.acknowledge(message)
        elif kind == "HEARTBEAT":
            was_armed = self._state.armed
            self._state.receive(message, now_ns)
            if self._state.armed and not was_armed:  # the ground station may have come since they were told
                self._told.clear()
            self.hold.observe(self._firmware)
        elif kind in self._state.streams:
            stamp_ns = self._their_clock.stamp_ns(message, now_ns)
            self._state.receive(message, stamp_ns)
            if self._their_clock.synchronised:
                return self._sensors.read(message, stamp_ns, now_ns)
        return None
