"""A ship under way and turning, and the wind that it sails in."""

import math
from functools import lru_cache

import numpy as np

from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, rotation_from_euler
from lbc_pose.ship.model import Ship
from lbc_pose.simulation.flight import DeckMotion
from lbc_pose.simulation.rotorcraft.scenario import RotorcraftScenario
from lbc_pose.simulation.rotorcraft.seaway import SEA_STATES, Seaway
from lbc_pose.simulation.site import UP

KNOT = 1852 / 3600
TOP_KNOTS = 15.0
WIND_OFF_BOW = np.radians(60.0)  # at the most, at the start: a ship turns into the wind for flying


class Voyage:
    """The hull turns about the middle of its waterline, so pitch heaves the spot and roll sways it."""

    def __init__(
        self, ship: Ship, scenario: RotorcraftScenario, deck_motion: DeckMotion | None = None
    ) -> None:
        rng, sea = np.random.default_rng([scenario.seed, 30]), SEA_STATES[scenario.sea_state]
        knots, turning, self._heading, off_bow, windiness = rng.uniform(
            [0, -1, -np.pi, -WIND_OFF_BOW, 0.6], [TOP_KNOTS, 1, np.pi, WIND_OFF_BOW, 1.2]
        )
        knots = knots if scenario.ship_knots is None else scenario.ship_knots
        self.speed = knots * KNOT
        self.turn_rate = np.radians(
            turning * knots / TOP_KNOTS if scenario.turn_rate is None else scenario.turn_rate
        )
        wind_speed = windiness * sea.wind_speed if scenario.wind_speed is None else scenario.wind_speed
        self.wind = -wind_speed * _level(self._heading + off_bow)
        low, high = ship.mesh.vertices.min(axis=0), ship.mesh.vertices.max(axis=0)
        self._pivot = np.append((low + high)[:2] / 2, ship.waterline_z)
        self._deck = -ship.waterline_z * UP
        self.deck_motion = deck_motion or Seaway(rng, sea, ship.length, high[1] - low[1], self.speed, off_bow)
        self.earth_from_ship = lru_cache(64)(self._earth_from_ship)  # every sensor asks for the same times

    def heading(self, time: float) -> float:
        """Of the bow, anticlockwise from east. The spot travels the way that the bow points."""
        return float(self._heading + self.turn_rate * time)

    def velocity(self, time: float) -> np.ndarray:
        """Of the spot, were the sea calm."""
        return self.speed * _level(self.heading(time))

    def earth_from_calm_ship(self, time: float) -> Pose:
        half_turn = self.turn_rate * time / 2
        chord = self.speed * time * (math.sin(half_turn) / half_turn if half_turn else 1.0)
        return Pose(
            exp_rotation(self.heading(time) * UP), chord * _level(self.heading(time / 2)) + self._deck
        )

    def _earth_from_ship(self, time: float) -> Pose:
        roll, pitch, heave = self.deck_motion(time)
        tilt = rotation_from_euler(roll, pitch, 0.0)
        return self.earth_from_calm_ship(time) @ Pose(tilt, self._pivot - tilt @ self._pivot + heave * UP)

    def velocity_of(self, point: np.ndarray, time: float) -> np.ndarray:
        """Over the ground, of a point that is fixed in the ship frame."""
        before, after = (self.earth_from_ship(time + offset).apply(point) for offset in (-0.005, 0.005))
        return (after - before) / 0.01

    def earth_from_world(self, time: float) -> Pose:
        """The renderers' world. Its flat sea rises with the spot, as the waves that lift a ship do."""
        return Pose(
            exp_rotation(self.heading(time) * UP), self.earth_from_ship(time).translation - self._deck
        )


def _level(heading: float) -> np.ndarray:
    return np.array([np.cos(heading), np.sin(heading), 0.0])
