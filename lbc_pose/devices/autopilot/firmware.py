"""What differs between autopilots: which landings follow us, the safe hold, and what they lack."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.rules import (
    ARDUPILOT_TARGET_TIMEOUT_S,
    COPTER_OWN_HOLD,
    Rule,
    copter_rules,
    px4_rules,
    quadplane_rules,
)
from lbc_pose.devices.autopilot.settings import AutopilotSettings
from lbc_pose.devices.autopilot.state import AutopilotState, Status

RESUME_AFTER_STICKS = 1 << 1  # in PLND_OPTIONS
PX4_AUTO = 4
PX4_SPOT_RADIUS = 3.0  # metres; a precision landing starts down only above the target


class Mode(NamedTuple):
    number: int  # in HEARTBEAT
    selector: tuple[int, ...]  # in MAV_CMD_DO_SET_MODE


def _px4_auto(sub_mode: int) -> Mode:
    return Mode(sub_mode << 24 | PX4_AUTO << 16, (PX4_AUTO, sub_mode))


class Firmware(ABC):
    def __init__(self, settings: AutopilotSettings, parameters: Mapping[str, float]) -> None:
        self._settings, self._parameters = settings, parameters

    @staticmethod
    @abstractmethod
    def rules(settings: AutopilotSettings) -> list[Rule]: ...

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
            for rule in self.rules(self._settings)
            if (value := self._parameters.get(rule.name)) is not None and not rule.is_sound(value)
        ]


class ArduPilot(Firmware):
    def is_steered(self, state: AutopilotState) -> bool:
        channels = self._parameters.get("RCMAP_ROLL", 1), self._parameters.get("RCMAP_PITCH", 2)
        return any(state.stick_moved(int(channel)) for channel in channels)

    def findings(self) -> list[str]:
        lacking = self._lacks("target", "PLND_ENABLED", "built without precland")
        return lacking + self._lacks("beacon", "FOLL_ENABLE", "built without Follow") + super().findings()

    def _lacks(self, spot: str, name: str, cause: str) -> list[str]:
        return (
            [f"no {name}: {cause}"]
            if self._settings.send_spot == spot and name not in self._parameters
            else []
        )

    def _takes_targets(self) -> bool:
        enabled = self._parameters.get("PLND_ENABLED") == self._parameters.get("PLND_TYPE") == 1
        return enabled and self._settings.send_spot == "target"


class Copter(ArduPilot):
    BRAKE = Mode(17, (17,))  # Loiter and AltHold would sink with the throttle stick down
    rules = staticmethod(copter_rules)

    def lands_on_targets(self, status: Status, offset: float) -> bool:
        return self._takes_targets() and status.landing

    def hold(self) -> Mode:
        return self.BRAKE

    def own_hold_after_s(self) -> float:
        if not all(rule.is_sound(self._parameters.get(rule.name, math.nan)) for rule in COPTER_OWN_HOLD):
            return math.inf
        return max(ARDUPILOT_TARGET_TIMEOUT_S, self._parameters.get("PLND_TIMEOUT", math.inf))

    def is_steered(self, state: AutopilotState) -> bool:
        return bool(self._parameters["LAND_REPOSITION"]) and super().is_steered(state)

    def resumes_after_sticks(self) -> bool:
        return bool(int(self._parameters.get("PLND_OPTIONS", 0)) & RESUME_AFTER_STICKS)


class QuadPlane(ArduPilot):
    GUIDED = Mode(15, (15,))  # QLOITER and QHOVER would sink with the throttle stick down
    QLAND, QRTL = 20, 21  # older releases report no landing in EXTENDED_SYS_STATE
    rules = staticmethod(quadplane_rules)

    def lands_on_targets(self, status: Status, offset: float) -> bool:
        if self._settings.send_spot == "beacon":
            return self._parameters.get("SHIP_ENABLE") == 1 and status.hovers and status.mode == self.QRTL
        descends = status.landing or status.mode in (self.QLAND, self.QRTL)
        return self._takes_targets() and "PLND_ALT_CUTOFF" in self._parameters and status.hovers and descends

    def hold(self) -> Mode | None:
        """Without Q_GUIDED_MODE, Guided would fly off on the wing at the deck's height."""
        return self.GUIDED if self._parameters.get("Q_GUIDED_MODE") == 1 else None

    def findings(self) -> list[str]:
        return [
            *self._lacks("target", "PLND_ALT_CUTOFF", "run plane_precland.lua"),  # each script adds its own
            *self._lacks("beacon", "SHIP_ENABLE", "run plane_ship_landing.lua"),
            *(["a QuadPlane ignores velocity set-points"] if self._settings.send_set_points else []),
            *super().findings(),
        ]


class Px4(Firmware):
    HOLD, MISSION, RETURN, PRECISION_LAND = map(_px4_auto, (3, 4, 5, 9))
    rules = staticmethod(px4_rules)

    def lands_on_targets(self, status: Status, offset: float) -> bool:
        descents = {
            self.PRECISION_LAND.number: True,
            self.RETURN.number: status.landing and self._parameters.get("RTL_PLD_MD", 0) > 0,
            # PX4 does not say whether a mission's landing is a precision one.
            self.MISSION.number: status.landing and offset < PX4_SPOT_RADIUS,
        }
        return self._settings.send_spot == "target" and status.hovers and descents.get(status.mode, False)

    def hold(self) -> Mode:
        return self.HOLD


def parameter_names(settings: AutopilotSettings) -> list[str]:
    if settings.autopilot == "px4":
        return [rule.name for rule in px4_rules(settings)]
    names = dict.fromkeys(rule.name for rule in copter_rules(settings) + quadplane_rules(settings))
    return ["LAND_REPOSITION", "Q_ENABLE", "PLND_ALT_CUTOFF", "RCMAP_ROLL", "RCMAP_PITCH", *names]


def identify(settings: AutopilotSettings, maker: int, parameters: Mapping[str, float]) -> Firmware | None:
    """`maker` is HEARTBEAT's `autopilot`. Its `type` is no guide: a QuadPlane can call itself a quadrotor,
    and Copter's Brake has the number of its QSTABILIZE, in which the throttle stick drives the motors."""
    if (settings.autopilot, maker) == ("px4", common.MAV_AUTOPILOT_PX4):
        return Px4(settings, parameters)
    if (settings.autopilot, maker) != ("ardupilot", common.MAV_AUTOPILOT_ARDUPILOTMEGA):
        return None
    if parameters.get("Q_ENABLE"):
        return QuadPlane(settings, parameters)
    return Copter(settings, parameters) if "LAND_REPOSITION" in parameters else None
