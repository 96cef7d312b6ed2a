"""What rotorcraft guidance asks of the autopilot."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np


class Phase(StrEnum):
    IDLE = "idle"  # nothing is asked: no set-point may be sent
    APPROACH = "approach"
    HOLD = "hold"
    DESCEND = "descend"
    TOUCHDOWN = "touchdown"
    WAVE_OFF = "wave_off"


@dataclass(slots=True, eq=False)
class SetPoint:
    stamp_ns: int
    phase: Phase
    velocity: np.ndarray  # east, north, up, over the ground: the ship's own is included
    heading: float  # of the aircraft's nose, anticlockwise from east
    reason: str = ""  # why it holds or waves off
