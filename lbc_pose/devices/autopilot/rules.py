"""The values of the autopilots' parameters that a landing on a moving deck needs."""

from collections.abc import Callable
from typing import NamedTuple

from lbc_pose.devices.autopilot.settings import AutopilotSettings

ARDUPILOT_TARGET_TIMEOUT_S = 2.0
MOVING_TARGET = 1 << 0  # in PLND_OPTIONS


class Rule(NamedTuple):
    name: str
    is_sound: Callable[[float], bool]
    advice: str  # with the name and value, it must fit a STATUSTEXT


def _exactly(name: str, wanted: float, harm: str) -> Rule:
    return Rule(name, lambda value: value == wanted, f"{harm}, use {wanted}")


def _at_most(name: str, limit: float, harm: str) -> Rule:
    return Rule(name, lambda value: value <= limit, f"{harm}, use {limit:g}")


def _unblocked(bit: int) -> Rule:
    return Rule("FLTMODE_GCSBLOCK", lambda value: not int(value) >> bit & 1, "blocks our hold")


PRECLAND = (
    _exactly("PLND_ENABLED", 1, "targets ignored"),
    _exactly("PLND_TYPE", 1, "targets ignored"),
    _exactly("PLND_EST_TYPE", 1, "no deck speed"),
    Rule("PLND_OPTIONS", lambda value: bool(int(value) & MOVING_TARGET), "deck moves, set bit 0"),
    Rule("PLND_XY_DIST_MAX", lambda value: 0 < value <= 5, "sinks off the spot"),
    _exactly("PLND_YAW_ALIGN", 0, "turns spot"),
    *(_exactly(f"PLND_CAM_POS_{axis}", 0, "moves spot") for axis in "XYZ"),
)
COPTER_OWN_HOLD = (
    _exactly("PLND_STRICT", 2, "lands blind"),
    _exactly("PLND_ALT_MIN", 0, "lands blind"),
    _exactly("PLND_ALT_MAX", 0, "sinks blind"),
    _exactly("PLND_RET_BEHAVE", 0, "sinks blind"),  # a retry at the spot goes down to the deck's height
)


def _follow(system: int) -> list[Rule]:
    return [_exactly("FOLL_ENABLE", 1, "beacon ignored"), _exactly("FOLL_SYSID", system, "not our beacon")]


def copter_rules(settings: AutopilotSettings) -> list[Rule]:
    rules = _follow(settings.beacon_system) if settings.send_spot == "beacon" else []
    if settings.send_spot == "target":
        timeout = _at_most("PLND_TIMEOUT", ARDUPILOT_TARGET_TIMEOUT_S, "sinks blind")
        rules += *PRECLAND, *COPTER_OWN_HOLD, timeout, _unblocked(12)
    if settings.send_set_points:
        rules.append(_at_most("GUID_TIMEOUT", 0.5, "flies on blind"))
    return rules


def quadplane_rules(settings: AutopilotSettings) -> list[Rule]:
    hold = _exactly("Q_GUIDED_MODE", 1, "no safe hold"), _unblocked(13)
    if settings.send_spot == "beacon":
        return [
            _exactly("SHIP_ENABLE", 1, "beacon ignored"),
            *_follow(settings.beacon_system),
            *(_exactly(f"FOLL_OFS_{axis}", 0, "moves spot") for axis in "XYZ"),
            *hold,
        ]
    return [*PRECLAND, *hold] if settings.send_spot == "target" else []


def px4_rules(settings: AutopilotSettings) -> list[Rule]:
    rules: list[Rule] = []
    if settings.send_spot == "target":
        rules += (
            _at_most("PLD_BTOUT", 2, "sinks blind"),
            _at_most("PLD_FAPPR_ALT", 1, "lands blind"),
            Rule("PLD_SRCH_TOUT", lambda value: value > 0, "lands blind, no search"),
            Rule("PLD_MAX_SRCH", lambda value: value > 0, "lands blind, no search"),
            Rule("RTL_PLD_MD", lambda value: value > 0, "Return ignores the deck"),
        )
    if settings.send_set_points:
        rules += (
            _exactly("MAV_FWDEXTSP", 1, "set-points ignored"),
            _at_most("COM_OF_LOSS_T", 0.5, "flies on blind"),
            _exactly("COM_OBL_RC_ACT", 5, "may not hold"),
        )
    return rules
