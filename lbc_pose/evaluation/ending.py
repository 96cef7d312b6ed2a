"""How a closed-loop landing ended."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

CRASH_SPEED = 2.0  # m/s: the legs do not survive a faster touch


class Ending(StrEnum):
    LANDED = "landed"
    SAFE_HOLD = "safe hold"
    STRUCK_SHIP = "struck ship"
    IN_SEA = "in sea"
    NOT_GUIDED = "never guided"  # the pilot kept the aircraft
    CUT_SHORT = "cut short"


@dataclass(frozen=True)
class Landing:
    stamp_ns: int
    ending: Ending
    seconds: float  # until the last touch, or without one until the end
    miss: float  # metres from the spot at the last touch; NaN unless it landed
    sink: float  # m/s against the deck, of the hardest touch; NaN without one
    blind_s: float  # in the air, since the first valid pose
    wave_offs: int
    reason: str  # the guidance's last, for waiting or waving off

    def __str__(self) -> str:
        touch = f", {self.miss:.2f} m from the spot, sinking at {self.sink:.2f} m/s"
        detail = touch if self.ending is Ending.LANDED else self.reason and f": {self.reason}"
        return f"{self.ending} after {self.seconds:.1f} s{detail}"

    def summary(self) -> dict[str, Any]:
        """For JSON, which has no NaN."""
        figures = {
            "seconds": self.seconds,
            "miss_m": self.miss,
            "sink_m_s": self.sink,
            "blind_s": self.blind_s,
        }
        known = {name: None if math.isnan(value) else round(value, 3) for name, value in figures.items()}
        return {"outcome": self.ending.value, **known, "wave_offs": self.wave_offs, "reason": self.reason}
