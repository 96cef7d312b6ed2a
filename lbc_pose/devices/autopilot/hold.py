"""Stops a descent that was flown on our targets when they end. The pilot and any failsafe come first."""

import math
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import OUR_COMPONENT, Channel
from lbc_pose.devices.autopilot.firmware import Firmware, Mode
from lbc_pose.devices.autopilot.state import AutopilotState

RETRY_S = 0.25
PATIENCE_S = 1.0  # for a hold to show, before the pilot is told that it has not
# The autopilot's own hold is relied on only if it leaves this clearance, sinking at least this fast.
CLEARANCE, LEAST_SINK = 3.0, 1.5  # metres, and metres a second


class Phase(Enum):
    IDLE = "no landing on our targets"
    GUARDING = "guarding a landing on our targets"
    YIELDED = "failsafe or sticks, we will not hold"
    RELYING = "wave-off, the autopilot will hold"
    COMMANDING = "wave-off, commanding a hold"
    FAILING = "TAKE OVER, hold refused or unanswered"
    HELPLESS = "TAKE OVER, wave-off with no safe hold"
    HOLDING = "TAKE OVER, holding as the ship moves"
    OVERRULED = "wave-off overruled, we will not hold"

    @property
    def notable(self) -> bool:
        return self not in (Phase.IDLE, Phase.GUARDING)

    @property
    def urgent(self) -> bool:
        return self in (Phase.FAILING, Phase.HELPLESS, Phase.HOLDING)


class Descent(NamedTuple):
    """Where the last target was sent from: metres above the deck and along it, and metres a second down."""

    height: float
    offset: float
    sink: float


class Hold:
    """Call `observe` after each heartbeat, so that no change of mode is missed."""

    def __init__(self, channel: Channel, state: AutopilotState, clock: Callable[[], float]) -> None:
        self.phase = Phase.IDLE
        self.wanted = False
        self._channel, self._state, self._clock = channel, state, clock
        self._mode: int | None = None
        self._descent: Descent | None = None  # None unless the present landing follows our targets
        self._commanded: Mode | None = None
        self._attempts, self._heartbeats = 0, 0
        self._entered_at = self._asked_at = self._sent_at = -math.inf

    @property
    def pending(self) -> bool:
        return self.phase in (Phase.COMMANDING, Phase.FAILING)

    def follow(self, firmware: Firmware | None, descent: Descent | None) -> None:
        """A target has gone out. Without a `descent`, the aircraft is too low to be stopped."""
        if self.phase is Phase.OVERRULED and descent and not self._lands_on(firmware, descent):
            self._enter(Phase.IDLE)
        if self.phase not in (Phase.YIELDED, Phase.HOLDING, Phase.OVERRULED):
            self._descent = descent
            self.observe(firmware)

    def acknowledge(self, ack: Any) -> None:
        ours = ack.command == common.MAV_CMD_DO_SET_MODE and ack.target_component in (0, OUR_COMPONENT)
        if ours and self._commanded:
            if ack.result == common.MAV_RESULT_ACCEPTED:
                self._enter(Phase.HOLDING)
            elif self.pending and ack.result != common.MAV_RESULT_IN_PROGRESS:
                self._enter(Phase.FAILING)

    def observe(self, firmware: Firmware | None) -> None:
        if not (status := self._state.status):  # we would not see what the pilot does
            self._descent = None
            if self.pending or self.phase in (Phase.GUARDING, Phase.RELYING):
                self._enter(Phase.FAILING if self.pending else Phase.IDLE)
            return
        changed, self._mode = status.mode != self._mode, status.mode
        if not status.airborne:
            self._leave(Phase.IDLE)
        elif status.failsafe:  # its landing goes on after it has cleared
            self._leave(Phase.YIELDED)
        elif self._commanded and status.mode == self._commanded.number:
            self._enter(Phase.HOLDING)
        elif changed or self._hold_was_left():
            self._leave(Phase.OVERRULED if self.wanted and self.phase is not Phase.IDLE else Phase.IDLE)
        elif self.phase in (Phase.YIELDED, Phase.HOLDING, Phase.OVERRULED):
            pass
        elif not (firmware and self._descent and self._lands_on(firmware, self._descent)):
            self._leave(Phase.IDLE)
        elif firmware.is_steered(self._state):
            self._leave(Phase.IDLE if firmware.resumes_after_sticks() else Phase.YIELDED)
        elif not self.wanted:
            self._enter(Phase.GUARDING)

    def act(self, firmware: Firmware | None) -> None:
        self.observe(firmware)
        if not (self.wanted and firmware and self._descent) or self.phase is Phase.HOLDING:
            return
        blind_drop = firmware.own_hold_after_s() * max(self._descent.sink, LEAST_SINK)
        if self._descent.height - blind_drop >= CLEARANCE:
            self._enter(Phase.RELYING)
        elif mode := firmware.hold():
            self._command(mode)
        else:
            self._enter(Phase.HELPLESS)

    def _lands_on(self, firmware: Firmware | None, descent: Descent) -> bool:
        status = self._state.status
        return bool(firmware and status and firmware.lands_on_targets(status, descent.offset))

    def _hold_was_left(self) -> bool:
        """Before any heartbeat showed it. One that comes just after PX4's answer may be of the old mode."""
        heard_at = self._clock() - self._state.age_s("HEARTBEAT")
        return self.phase is Phase.HOLDING and heard_at > self._entered_at + PATIENCE_S

    def _command(self, mode: Mode) -> None:
        """Each attempt waits for a new heartbeat: the last may be a second older than the pilot's switch."""
        now = self._clock()
        if not self.pending:
            self._enter(Phase.COMMANDING)
            self._asked_at = -math.inf
        elif now - self._entered_at > PATIENCE_S:
            self._enter(Phase.FAILING)
        if self._asked_at > self._sent_at and self._state.heartbeats > self._heartbeats:
            flag = common.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
            self._channel.command(common.MAV_CMD_DO_SET_MODE, flag, *mode.selector, attempt=self._attempts)
            self._commanded, self._attempts, self._sent_at = mode, self._attempts + 1, now
        elif now - max(self._asked_at, self._sent_at) >= RETRY_S:
            self._channel.command(common.MAV_CMD_REQUEST_MESSAGE, common.MAVLINK_MSG_ID_HEARTBEAT)
            self._asked_at, self._heartbeats = now, self._state.heartbeats

    def _leave(self, phase: Phase) -> None:
        self._descent, self._commanded, self._attempts = None, None, 0
        self._enter(phase)

    def _enter(self, phase: Phase) -> None:
        if phase is self.phase:
            return
        self.phase, self._entered_at = phase, self._clock()
        if phase.notable:
            severity = common.MAV_SEVERITY_CRITICAL if phase.urgent else common.MAV_SEVERITY_WARNING
            self._channel.tell(severity, phase.value)
