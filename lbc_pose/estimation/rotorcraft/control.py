"""Makes a lagging autopilot fly a velocity relative to the spot.

We are not told whether it obeys. So all that is remembered here stays near what the aircraft really does.
"""

import math

import numpy as np

from lbc_pose.estimation.rotorcraft.reckoning import Situation
from lbc_pose.estimation.rotorcraft.route import limited

VELOCITY_GAIN = 1.2  # more than halves the lag, and what a gust does
# Seconds, east, north and up. A multirotor must tilt before it accelerates: without this the loop rings.
ACCELERATION_GAINS, SMOOTHING_S = np.array([0.2, 0.2, 0.1]), 0.04
ACCELERATION, LEASH = 1.5, 1.0  # m/s², and m/s from the aircraft's own velocity
TRIM_GAIN, TRIM_SECONDS, MOST_TRIM = 0.8, 10.0, 0.6
OBEYED = 0.8  # m/s: a larger error is a manoeuvre or the pilot, and teaches the trim nothing
FOLLOW_WAVES = (5.0, 12.0)  # metres from the spot: wholly, and not at all


class VelocityControl:
    def __init__(self) -> None:
        self._level: np.ndarray | None = None
        self._trim = np.zeros(3)
        self._smoothed: np.ndarray | None = None  # the aircraft's velocity

    def command(self, now: Situation, relative: np.ndarray, seconds: float) -> np.ndarray:
        share = np.interp(now.distance, FOLLOW_WAVES, (1.0, 0.0))
        present, coming = (
            now.ship_velocity + share * (velocity - now.ship_velocity)
            for velocity in (now.spot_velocity, now.coming_spot_velocity)
        )
        flown = now.velocity - present
        level = flown[:2] if self._level is None else self._level
        level = level + limited(relative[:2] - level, ACCELERATION * seconds)
        self._level = flown[:2] + limited(level - flown[:2], LEASH)
        wanted = np.append(self._level, relative[2])
        error = wanted - flown
        if math.hypot(*error) < OBEYED:
            self._trim = limited(
                self._trim + (TRIM_GAIN * error - self._trim / TRIM_SECONDS) * seconds, MOST_TRIM
            )
        else:
            self._trim *= math.exp(-seconds)
        damping = limited(ACCELERATION_GAINS * self._acceleration(now.velocity, seconds), LEASH)
        return coming + wanted + VELOCITY_GAIN * limited(error, LEASH) + self._trim - damping

    def _acceleration(self, velocity: np.ndarray, seconds: float) -> np.ndarray:
        smoothed = velocity if self._smoothed is None else self._smoothed
        acceleration = (velocity - smoothed) / (SMOOTHING_S + seconds)
        self._smoothed = smoothed + acceleration * seconds
        return acceleration
