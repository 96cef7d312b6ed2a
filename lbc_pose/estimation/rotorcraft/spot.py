"""Follows the landing spot in the odometer's frame, and foresees it over the autopilot's lag.

The pose filter's velocity will not do: it trails the aircraft's own manoeuvres, so that feeding it forward
would undamp the loop. Over the ground the spot moves smoothly, whatever the aircraft does.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import expm

from lbc_pose.measurements import NS_PER_S

# Each axis is a steady course plus a swell, which is an oscillator pushed by a slowly changing force.
PLACE, COURSE, SWELL, SWELL_VELOCITY, PUSH = range(5)
SWELL_RATE, SWELL_DAMPING, PUSH_SECONDS = 1.15, 0.15, 2.0
DYNAMICS = np.zeros((5, 5))
DYNAMICS[PLACE, [COURSE, SWELL_VELOCITY]] = DYNAMICS[SWELL, SWELL_VELOCITY] = 1.0
DYNAMICS[SWELL_VELOCITY, SWELL:] = -(SWELL_RATE**2), -2 * SWELL_DAMPING * SWELL_RATE, 1.0
DYNAMICS[PUSH, PUSH] = -1 / PUSH_SECONDS
PUSHES = 0.4, 0.4, 1.8  # east, north and up: a spot near the stern heaves far more than it sways
NOISE = np.array([np.diag([0.01, 0.08, 0.0, 0.0, push]) for push in PUSHES]) ** 2  # in a second
FIRST_SIGMAS = np.array([1e3, 10.0, 0.5, 0.5, 0.25])
SETTLED_SIGMA = 0.8  # m/s, of the course
HORIZON_S = 3.0  # beyond which the swell cannot be foreseen


class SpotFilter:
    def __init__(self, stamp_ns: int, place: np.ndarray, course: np.ndarray) -> None:
        """Vague, and still to be corrected by that same place."""
        self.stamp_ns = stamp_ns
        self._state = np.vstack([place, course, np.zeros((3, 3))])
        self._covariance = np.tile(np.diag(FIRST_SIGMAS**2), (3, 1, 1))  # of each axis

    @property
    def is_settled(self) -> bool:
        return bool(self._covariance[0, COURSE, COURSE] < SETTLED_SIGMA**2)

    @property
    def course(self) -> np.ndarray:
        """The ship's velocity, without the waves."""
        return self._state[COURSE]

    def correct(self, stamp_ns: int, place: np.ndarray, sigma: float) -> None:
        transition, seconds = self._transition(stamp_ns), (stamp_ns - self.stamp_ns) / NS_PER_S
        state, noise = transition @ self._state, NOISE * seconds / 2
        covariance = transition @ (self._covariance + noise) @ transition.T + noise
        gain = covariance[:, PLACE] / (covariance[:, PLACE, PLACE, None] + sigma**2)
        self._state = state + gain.T * (place - state[PLACE])
        covariance -= gain[:, :, None] * covariance[:, None, PLACE]
        self.stamp_ns, self._covariance = stamp_ns, (covariance + covariance.swapaxes(1, 2)) / 2

    def foresee(self, stamp_ns: int) -> tuple[np.ndarray, np.ndarray]:
        """The spot's place and velocity, at most HORIZON_S after the last correction."""
        state = self._transition(stamp_ns) @ self._state
        return state[PLACE], state[COURSE] + state[SWELL_VELOCITY]

    def _transition(self, stamp_ns: int) -> np.ndarray:
        return _transition(round(1e3 * min(max((stamp_ns - self.stamp_ns) / NS_PER_S, 0.0), HORIZON_S)))


@lru_cache(maxsize=4096)
def _transition(milliseconds: int) -> np.ndarray:
    return expm(DYNAMICS * milliseconds / 1e3)
