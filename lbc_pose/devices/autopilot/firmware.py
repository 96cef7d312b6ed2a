"""What differs between autopilots: which landings follow our targets, the safe hold, and the parameters."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.devices.autopilot.state import AutopilotState, Status

ARDUPILOT_TARGET_TIMEOUT_S = 2.0
MOVING_TARGET, RESUME_AFTER_STICKS = 1 << 0, 1 << 1  # bits of PLND_OPTIONS
PX4_AUTO = 4
PX4_SPOT_RADIUS = 3.0  # metres; a precision landing starts down only above the target


class Rule(NamedTuple):
    name: str
    is_sound: Callable[[float], bool]
    advice: str  # with the name and value, it must fit a STATUSTEXT


class Mode(NamedTuple):
    number: int  # in HEARTBEAT
    selector: tuple[int, ...]  # in MAV_CMD_DO_SET_MODE


def _exactly(name: str, wanted: float, harm: str) -> Rule:
    return Rule(name, lambda value: value == wanted, f"{harm}, use {wanted}")


def _unblocked(bit: int) -> Rule:
    return Rule("FLTMODE_GCSBLOCK", lambda value: not int(value) >> bit & 1, "blocks our hold")


def _px4_auto(sub_mode: int) -> Mode:
    return Mode(sub_mode << 24 | PX4_AUTO << 16, (PX4_AUTO, sub_mode))


class Firmware(ABC):
    RULES: ClassVar[tuple[Rule, ...]]

    def __init__(self, parameters: Mapping[str, float]) -> None:
        self._parameters = parameters

    @abstractmethod
    def lands_on_targets(self, status: Status, offset: float) -> bool:
        """`offset` is the distance along the deck from the spot, in metres."""

    @abstractmethod
    def hold(self) -> Mode | None:
        """A mode that keeps the height wherever the throttle stick is. None if there is none."""

    def own_hold_after_s(self) -> float:
        """For how long the aircraft goes on down after the last target, if we do nothing."""
        return math.inf

    def is_steered(self, state: AutopilotState) -> bool:
        """Whether the pilot flies the landing by the sticks, with no change of mode to show it."""
        return False

    def resumes_after_sticks(self) -> bool:
        return True

    def findings(self) -> list[str]:
        return [
            f"{rule.name} {value:g}: {rule.advice}"
            for rule in self.RULES
            if (value := self._parameters.get(rule.name)) is not None and not rule.is_sound(value)
        ]


class ArduPilot(Firmware):
    RULES: ClassVar[tuple[Rule, ...]] = (
        _exactly("PLND_ENABLED", 1, "targets ignored"),
        _exactly("PLND_TYPE", 1, "targets ignored"),
        _exactly("PLND_EST_TYPE", 1, "no deck speed"),
        Rule("PLND_OPTIONS", lambda value: bool(int(value) & MOVING_TARGET), "deck moves, set bit 0"),
        Rule("PLND_XY_DIST_MAX", lambda value: 0 < value <= 5, "sinks off the spot"),
        _exactly("PLND_YAW_ALIGN", 0, "turns spot"),
        *(_exactly(f"PLND_CAM_POS_{axis}", 0, "moves spot") for axis in "XYZ"),
    )

    def is_steered(self, state: AutopilotState) -> bool:
        channels = self._parameters.get("RCMAP_ROLL", 1), self._parameters.get("RCMAP_PITCH", 2)
        return any(state.stick_moved(int(channel)) for channel in channels)

    def findings(self) -> list[str]:
        absent = [] if "PLND_ENABLED" in self._parameters else ["no PLND_ENABLED: built without precland"]
        return absent + super().findings()

    def _takes_targets(self) -> bool:
        return self._parameters.get("PLND_ENABLED") == 1 and self._parameters.get("PLND_TYPE") == 1


class Copter(ArduPilot):
    BRAKE = Mode(17, (17,))  # Loiter and AltHold would sink with the throttle stick down
    OWN_HOLD = (
        _exactly("PLND_STRICT", 2, "lands blind"),
        _exactly("PLND_ALT_MIN", 0, "lands blind"),
        _exactly("PLND_ALT_MAX", 0, "sinks blind"),
        _exactly("PLND_RET_BEHAVE", 0, "sinks blind"),  # a retry at the spot goes down to the deck's height
    )
    RULES = (
        *ArduPilot.RULES,
        *OWN_HOLD,
        Rule("PLND_TIMEOUT", lambda value: value <= ARDUPILOT_TARGET_TIMEOUT_S, "sinks blind, use 2"),
        _unblocked(12),
    )

    def lands_on_targets(self, status: Status, offset: float) -> bool:
        return self._takes_targets() and status.landing

    def hold(self) -> Mode:
        return self.BRAKE

    def own_hold_after_s(self) -> float:
        if not all(rule.is_sound(self._parameters.get(rule.name, math.nan)) for rule in self.OWN_HOLD):
            return math.inf
        return max(ARDUPILOT_TARGET_TIMEOUT_S, self._parameters.get("PLND_TIMEOUT", math.inf))

    def is_steered(self, state: AutopilotState) -> bool:
        return bool(self._parameters["LAND_REPOSITION"]) and super().is_steered(state)

    def resumes_after_sticks(self) -> bool:
        return bool(int(self._parameters.get("PLND_OPTIONS", 0)) & RESUME_AFTER_STICKS)


class QuadPlane(ArduPilot):
    GUIDED = Mode(15, (15,))  # QLOITER and QHOVER would sink with the throttle stick down
    QLAND, QRTL = 20, 21  # older releases report no landing in EXTENDED_SYS_STATE
    RULES = (*ArduPilot.RULES, _exactly("Q_GUIDED_MODE", 1, "no safe hold"), _unblocked(13))

    def lands_on_targets(self, status: Status, offset: float) -> bool:
        descends = status.landing or status.mode in (self.QLAND, self.QRTL)
        return self._takes_targets() and self._runs_script() and status.hovers and descends

    def hold(self) -> Mode | None:
        """Without Q_GUIDED_MODE, Guided would fly off on the wing at the deck's height."""
        return self.GUIDED if self._parameters.get("Q_GUIDED_MODE") == 1 else None

    def findings(self) -> list[str]:
        return ([] if self._runs_script() else ["plane_precland.lua is not running"]) + super().findings()

    def _runs_script(self) -> bool:
        return "PLND_ALT_CUTOFF" in self._parameters  # the script adds it


class Px4(Firmware):
    HOLD, MISSION, RETURN, PRECISION_LAND = map(_px4_auto, (3, 4, 5, 9))
    RULES = (
        Rule("PLD_BTOUT", lambda value: value <= 2, "sinks blind, use 2"),
        Rule("PLD_FAPPR_ALT", lambda value: value <= 1, "lands blind from there"),
        Rule("PLD_SRCH_TOUT", lambda value: value > 0, "lands blind, no search"),
        Rule("PLD_MAX_SRCH", lambda value: value > 0, "lands blind, no search"),
        Rule("RTL_PLD_MD", lambda value: value > 0, "Return ignores the deck"),
    )

    def lands_on_targets(self, status: Status, offset: float) -> bool:
        descents = {
            self.PRECISION_LAND.number: True,
            self.RETURN.number: status.landing and self._parameters.get("RTL_PLD_MD", 0) > 0,
            # PX4 does not say whether a mission's landing is a precision one.
            self.MISSION.number: status.landing and offset < PX4_SPOT_RADIUS,
        }
        return status.hovers and descents.get(status.mode, False)

    def hold(self) -> Mode:
        return self.HOLD


PARAMETERS = {
    "ardupilot": (
        *("LAND_REPOSITION", "Q_ENABLE", "PLND_ALT_CUTOFF", "RCMAP_ROLL", "RCMAP_PITCH"),
        *dict.fromkeys(rule.name for rule in Copter.RULES + QuadPlane.RULES),
    ),
    "px4": tuple(rule.name for rule in Px4.RULES),
}


def identify(settings: AutopilotSettings, maker: int, parameters: Mapping[str, float]) -> Firmware | None:
    """`maker` is HEARTBEAT's `autopilot`. Its `type` is no guide: a QuadPlane can call itself a quadrotor,
    and Copter's Brake has the number of its QSTABILIZE, in which the throttle stick drives the motors."""
    if (settings.autopilot, maker) == ("px4", common.MAV_AUTOPILOT_PX4):
        return Px4(parameters)
    if (settings.autopilot, maker) != ("ardupilot", common.MAV_AUTOPILOT_ARDUPILOTMEGA):
        return None
    if parameters.get("Q_ENABLE"):
        return QuadPlane(parameters)
    return Copter(parameters) if "LAND_REPOSITION" in parameters else None
