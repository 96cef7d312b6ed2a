"""Tells an autopilot where the landing spot is, and when to stop."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import Channel, Port
from lbc_pose.devices.autopilot.firmware import PARAMETERS, Firmware, identify
from lbc_pose.devices.autopilot.hold import Descent, Hold
from lbc_pose.devices.autopilot.parameters import Parameters
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.devices.autopilot.state import AutopilotState
from lbc_pose.devices.autopilot.targets import Targets
from lbc_pose.estimation.guidance import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.measurements import NS_PER_S

MAX_TARGET_GAP_S = 1.5  # ArduPilot gives a target up after 2 s


class Autopilot:
    """Call `poll` every few milliseconds, and `guide` with each estimate.

    `now_ns` is the clock of the estimates' stamps. Give `steady_ns` for the timeouts if it can stop or step.
    """

    def __init__(
        self,
        settings: AutopilotSettings,
        port: Port,
        now_ns: Callable[[], int],
        steady_ns: Callable[[], int] | None = None,
    ) -> None:
        self._settings, self._now_ns = settings, now_ns
        self._clock = clock = lambda: (steady_ns or now_ns)() / NS_PER_S
        self._channel = channel = Channel(port, settings.mavlink_system)
        self._state = state = AutopilotState(settings, clock)
        self._parameters = Parameters(PARAMETERS[settings.autopilot], settings.autopilot == "px4", clock)
        self.hold = Hold(channel, state, clock)
        self.targets = Targets(settings.autopilot, channel, state)
        self.dropped: Counter[str] = Counter()  # by cause
        self._refusal, self._waved_off = "", False
        self._idle_because, self._announced = "starting", "nothing yet"
        self._told: set[str] = set()  # of the findings
        self._greeted_at = self._sent_at = -math.inf

    @property
    def problem(self) -> str:
        if not self._state.fresh("HEARTBEAT"):
            return f"no heartbeat from system {self._settings.mavlink_system}"
        return self._refusal and f"not sent: {self._refusal}"

    @property
    def findings(self) -> list[str]:
        """What is unsafe or wrong in the autopilot's setup."""
        if not self._parameters.complete:
            return ["the parameters are not read yet"]
        unread = [] if self._parameters.values else ["parameter requests are not answered"]
        if not (firmware := self._firmware):
            return [*unread, f"no hold: not a known {self._settings.autopilot} rotorcraft"]
        unseen = [] if self._state.status else ["no hold: no EXTENDED_SYS_STATE"]
        return unread + unseen + firmware.findings()

    def poll(self) -> None:
        # Targets can also end with no wave-off, as when they are dropped.
        self.hold.wanted = self._waved_off or self._clock() - self._sent_at > MAX_TARGET_GAP_S
        self.hold.observe(self._firmware)  # before new messages hide that there was a gap
        for message in self._channel.received():
            self._receive(message)
        if self._clock() - self._greeted_at >= 1.0:
            self._greeted_at = self._clock()
            self._greet()
        if self._state.fresh("HEARTBEAT"):
            self._parameters.request(self._channel)
        else:  # it may be restarting with others
            self._parameters.forget()
        self.hold.act(self._firmware)

    def guide(self, estimate: Estimate, guidance: Guidance) -> None:
        """`guidance` was computed from `estimate`."""
        if guidance.committed:
            self.hold.follow(self._firmware, None)
        if guidance.vertical_reason:
            brief = f"{estimate.state.value}, {estimate.cause.value}"
            self.stand_by(guidance.vertical_reason if estimate.valid else brief, guidance.vertical_wave_off)
            return
        assert guidance.ship_from_aircraft and guidance.velocity is not None
        self._waved_off = False
        self._refusal = self.targets.send(guidance.stamp_ns, guidance.ship_from_aircraft.inverse())
        if self._refusal:
            self.dropped[self._refusal] += 1
            self._idle_because = self._refusal
            return
        self._sent_at, self.hold.wanted, self._idle_because = self._clock(), False, "guidance is silent"
        if not guidance.committed:
            *along, height = guidance.ship_from_aircraft.translation
            self.hold.follow(self._firmware, Descent(height, math.hypot(*along), -guidance.velocity[2]))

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

    def _receive(self, message: Any) -> None:
        kind = message.get_type()
        if kind == "TIMESYNC" and message.tc1 == 0:  # PX4 converts our stamps by these answers
            self._channel.mavlink.timesync_send(self._now_ns(), message.ts1)
        elif kind == "PARAM_VALUE":
            self._parameters.receive(message)
        elif kind == "COMMAND_ACK":
            self.hold.acknowledge(message)
        elif kind == "HEARTBEAT":
            was_armed = self._state.armed
            self._state.receive(message, self._now_ns())
            if self._state.armed and not was_armed:  # the ground station may have come since they were told
                self._told.clear()
            self.hold.observe(self._firmware)
        elif kind in self._state.streams:
            self._state.receive(message, self._now_ns())
