"""The loops with which an autopilot follows a velocity and a heading."""

import math

import numpy as np

from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import GRAVITY
from lbc_pose.simulation.site import UP

GAINS, INTEGRAL_GAINS = np.array([1.8, 1.8, 4.0]), np.array([0.4, 0.4, 2.0])
MAX_SPEED, MAX_CLIMB = 20.0, 4.0  # over the ground, and up or down
MAX_ACCELERATION = 4.0  # level or vertical, beyond what holds against the drag
MAX_TILT = np.radians(35.0)
THRUSTS = (0.3 * GRAVITY, 1.7 * GRAVITY)
MAX_YAW_RATE = np.radians(60.0)


class Autopilot:
    def __init__(self, velocity: np.ndarray, heading: float, drag: np.ndarray) -> None:
        """Trimmed for steady flight against `drag`, which is an acceleration."""
        self.velocity, self.heading = velocity, heading  # the set-point
        self._nose, self._trim = heading, -drag

    def steer(self, velocity: np.ndarray, heading_error: float, seconds: float) -> tuple[np.ndarray, float]:
        """The attitude and the specific thrust that it wants, given the velocity that it believes."""
        error = _limited(self.velocity, MAX_SPEED, MAX_CLIMB) - velocity
        wanted = GAINS * error + self._trim + GRAVITY * UP
        force = _limited(GAINS * error, MAX_ACCELERATION, MAX_ACCELERATION) + self._trim + GRAVITY * UP
        force[2] = min(max(force[2], THRUSTS[0]), THRUSTS[1] * math.cos(MAX_TILT))
        force = _limited(force, force[2] * math.tan(MAX_TILT), np.inf)
        self._trim = self._trim + seconds * INTEGRAL_GAINS * error * (np.abs(force - wanted) < 1e-9)
        turn = math.remainder(self.heading - self._nose, math.tau)
        self._nose += min(max(turn, -MAX_YAW_RATE * seconds), MAX_YAW_RATE * seconds)
        return attitude_along(force, self._nose - heading_error), math.hypot(*force)

    def idle(self, heading: float) -> None:
        """On the deck, which turns the aircraft as it likes."""
        self._nose = heading


def attitude_along(up: np.ndarray, heading: float) -> np.ndarray:
    level = math.hypot(up[0], up[1]) + 1e-12
    tilt = math.atan2(level, up[2]) / level * np.array([-up[1], up[0], 0.0])
    return exp_rotation(tilt) @ exp_rotation(heading * UP)


def _limited(vector: np.ndarray, level: float, vertical: float) -> np.ndarray:
    x, y, z = vector.tolist()
    scale = level / max(math.hypot(x, y), level)
    return np.array([scale * x, scale * y, min(max(z, -vertical), vertical)])
