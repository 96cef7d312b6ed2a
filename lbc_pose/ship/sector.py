"""The directions from which a ship is approached."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.rotation import approach_direction


@dataclass(frozen=True)
class Sector:
    """Where a straight approach comes from, in degrees. Bearing 0 is dead astern; positive is to port."""

    slopes: tuple[float, float] = (3.0, 5.0)
    bearings: tuple[float, float] = (-6.0, 6.0)
    all_round: bool = False  # the ship must also be found from everywhere else, down to its deck

    def __post_init__(self) -> None:
        if not 0 < self.slopes[0] <= self.slopes[1] <= 85:
            raise InputError("the slope must be two angles from above 0 to 85 degrees, the lower first")
        if not -360 <= self.bearings[0] <= self.bearings[1] <= 360:
            raise InputError("the bearing must be two angles from -360 to 360 degrees, the lower first")

    def directions(self, slopes: int, bearings: int) -> np.ndarray:
        """Unit vectors from the landing spot to the aircraft, on a grid; a count of 1 gives the middle."""
        grids = [
            np.linspace(*span, count) if count > 1 else [np.mean(span)]
            for span, count in ((self.slopes, slopes), (self.bearings, bearings))
        ]
        return approach_direction(*np.radians(list(product(*grids))).T)
