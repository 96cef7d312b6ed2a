"""The deck's motion as guidance takes it. Vectors are east, north, up."""

import math
from dataclasses import dataclass

import numpy as np

HORIZONS_S = np.linspace(0.0, 5.0, 21)
# Radians from level about the ship's x and y, so positive pitch is bow down. Metres up from the spot's mean.
MOTIONS = ("roll", "pitch", "heave", "roll_rate", "pitch_rate", "heave_rate")


@dataclass(slots=True, eq=False)
class DeckReport:
    stamp_ns: int
    ship_velocity: np.ndarray  # without the waves
    spot_velocity: np.ndarray  # with them
    heading: float  # of the bow, anticlockwise from east
    window_s: float  # for how long the deck is forecast to keep within the landing limits; 0 if it is not now
    velocity_sigma: float = 0.0  # of `ship_velocity`, in its least certain direction
    turn_rate: float = 0.0
    age_s: float = 0.0  # since the last valid pose
    # A row for each of HORIZONS_S and a column for each of MOTIONS. None in a long gap.
    forecast: np.ndarray | None = None
    forecast_sigmas: np.ndarray | None = None
    # The deck's tilt: the rotation into level axes with x under the bow. It is the pose's own, unsmoothed, so
    # that the pose's error of rotation drops out of a place that is turned by it. None without a valid pose.
    level_from_ship: np.ndarray | None = None

    @property
    def speed(self) -> float:
        return math.hypot(*self.ship_velocity[:2])

    @property
    def course(self) -> float:
        """Over the ground, anticlockwise from east."""
        return math.atan2(self.ship_velocity[1], self.ship_velocity[0])
