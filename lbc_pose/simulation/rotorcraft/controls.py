"""Who flies an unscripted sortie: the pilot until the first set-point, and then the set-points."""

import math

import numpy as np

from lbc_pose.simulation.rotorcraft.sortie import Sortie

SET_POINT_TIMEOUT = 0.5  # seconds


class Controls:
    """When set-points stop, the aircraft stops over the ground, as an autopilot's failsafe does."""

    def __init__(self, sortie: Sortie) -> None:
        self._sortie, self._steered_at = sortie, -math.inf
        self._heading = 0.0

    @property
    def handed_over(self) -> bool:
        return self._steered_at > -math.inf

    def is_guided(self, time: float) -> bool:
        return time - self._steered_at <= SET_POINT_TIMEOUT

    def steer(self, time: float, velocity: np.ndarray, heading: float | None) -> None:
        self._steered_at, self._heading = time, self._heading if heading is None else heading
        self._sortie.command(velocity, self._heading)

    def tick(self, time: float) -> None:
        sortie = self._sortie
        if not self.handed_over:
            place = sortie.aircraft.state(time).earth_from_body.translation
            self._heading = sortie.pilot.heading(time, place)
            sortie.command(sortie.voyage.velocity(time), self._heading)
        elif not self.is_guided(time):
            sortie.command(np.zeros(3), self._heading)
