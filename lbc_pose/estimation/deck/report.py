"""The deck's motion as guidance takes it. Vectors are east, north, up."""

from dataclasses import dataclass

import numpy as np


@dataclass(slots=True, eq=False)
class DeckReport:
    stamp_ns: int
    ship_velocity: np.ndarray  # without the waves
    spot_velocity: np.ndarray  # with them
    heading: float  # of the bow, anticlockwise from east
    window_s: float  # for how long the deck is forecast to keep within the landing limits; 0 if it is not now
