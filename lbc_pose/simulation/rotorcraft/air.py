"""The air that the aircraft meets: the mean wind, gusts, and the ship's airwake."""

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import approach_direction
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.rotorcraft.voyage import Voyage
from lbc_pose.simulation.site import UP

GUSTS, GUST_SECONDS = np.array([0.12, 0.12, 0.06]), 3.0  # sigmas, of the wind's speed
# In full shelter, and of the wind over the deck.
DEFICIT, DOWNDRAUGHT, EDDIES, EDDY_SECONDS = 0.6, 0.15, 0.25, 0.7
WAKE_LENGTH = 3.0  # heights of the ship, over which the wake fades to 1 / e
FAN = np.radians(np.mgrid[-20:1:10, -15:16:15].reshape(2, -1))  # slopes and bearings about the way upwind


class Air:
    """The wake is wherever the ship lies upwind, which rays find for any mesh and any wind."""

    def __init__(self, ship: Ship, voyage: Voyage, rng: np.random.Generator) -> None:
        self._ship, self._voyage, self._rng = ship, voyage, rng
        self._fading = WAKE_LENGTH * (ship.mesh.vertices[:, 2].max() - ship.waterline_z)
        self._noise = rng.standard_normal((2, 3))

    def step(self, time: float, seconds: float, position: np.ndarray, ship_from_earth: Pose) -> np.ndarray:
        """The air's velocity over the ground, `seconds` after the last call."""
        kept = np.exp(-seconds / np.array([[GUST_SECONDS], [EDDY_SECONDS]]))
        self._noise = kept * self._noise + np.sqrt(1 - kept**2) * self._rng.standard_normal((2, 3))
        (gust, eddy), wind = self._noise, self._voyage.wind
        over_deck = wind - self._voyage.velocity(time)
        x, y, _ = ship_from_earth.rotation @ over_deck
        upwind = approach_direction(FAN[0], FAN[1] + np.arctan2(-y, x))
        distances = self._ship.rays.cast(ship_from_earth.apply(position), upwind)[0]
        wake = np.linalg.norm(over_deck) * (EDDIES * eddy - DOWNDRAUGHT * UP) - DEFICIT * over_deck
        return wind + np.linalg.norm(wind) * GUSTS * gust + np.exp(-distances / self._fading).mean() * wake
