"""The estimator's states, how one follows another, and the kinds of reason for a pose not being valid."""

from enum import StrEnum
from typing import NamedTuple


class State(StrEnum):
    SEARCHING = "searching"  # no ship has been tracked yet
    CONFIRMING = "confirming"  # a pose is being followed but a test has not passed
    TRACKING = "tracking"  # the only valid state
    COASTING = "coasting"  # the pose is a prediction, for a short time
    LOST = "lost"


class Cause(StrEnum):
    NONE = ""
    INPUT = "input"  # a frame cannot be read, or does not suit its calibration
    STAMP = "stamp"  # repeated, backwards, or far from the clock
    FROZEN = "frozen"
    SILENT = "silent"  # the camera or a node
    NO_SHIP = "no_ship"
    OBSCURED = "obscured"  # much of what was seen a moment ago is not
    DETECTOR = "detector"  # it is late or silent
    IDENTITY = "identity"  # not yet, or no longer, shown to be our ship
    LASER_WAIT = "laser_wait"
    LASER_SILENT = "laser_silent"  # or on another clock
    LASER_BLIND = "laser_blind"  # it should see the ship, and does not
    LASER_DISAGREES = "laser_disagrees"
    CAMERAS = "cameras"  # two of them disagree
    JUMP = "jump"
    PROTECTION = "protection"  # a protection level exceeds its alert limit


class Objection(NamedTuple):
    cause: Cause
    reason: str


def next_state(state: State, objection: Objection | None, followed: bool, predictable: bool) -> State:
    """`followed`: this frame gave a pose. `predictable`: a valid pose is recent enough to carry forward."""
    if objection is None:
        return State.TRACKING
    if followed:
        return State.CONFIRMING
    if predictable:
        return State.COASTING
    return State.SEARCHING if state is State.SEARCHING else State.LOST
