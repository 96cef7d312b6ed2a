"""A Kalman filter of the ship's level motion: a steady run or turn, with the waves' surge, sway and yaw.

The aircraft's error of attitude and the pose's of scale are states, as they last and grow with the range.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from lbc_pose.estimation.filter.motion import SWELL_DAMPING, SWELL_RATE
from lbc_pose.geometry.rotation import skew

# The first four parts are each east, north and heading.
MEAN, RATE, WAVE, WAVE_RATE, ATTITUDE = (slice(first, first + 3) for first in range(0, 15, 3))
VELOCITY, TURN_RATE, SCALE, SIZE = slice(3, 5), 5, 15, 16

SPEED_SIGMA, DRIFT_SIGMA, TURN_SIGMA = 8.0, 1.0, math.radians(1.0)  # at first sight: ahead, abeam, turning
RATE_CHANGES = np.array([0.08, 0.08, math.radians(0.2)])  # one sigma in a second
WAVE_SIGMAS = np.array([0.5, 0.5, math.radians(0.7)])
SCALE_SIGMA, LASTING_S = 0.01, 1000.0
UNKNOWN = np.array([1e3, 1e3, 3.0]) ** 2  # variances of a place and heading that are not known
JUMP = 21.1  # chi-square of an innovation: one false alarm in ten thousand


class Sighting(NamedTuple):
    """The landing spot, in the world's axes."""

    place: np.ndarray  # east, north and heading
    covariance: np.ndarray  # of that, as white noise
    offset: np.ndarray  # from the aircraft


class Voyage(NamedTuple):
    state: np.ndarray
    covariance: np.ndarray
    diffusion: np.ndarray  # what a second adds to the covariance

    @classmethod
    def first(cls, sighting: Sighting, attitude_sigmas: np.ndarray) -> "Voyage":
        """A ship moves along its keel, which helps from far off, where a bearing says little."""
        lasting = np.append(attitude_sigmas, SCALE_SIGMA) ** 2
        rates, wave_rates = np.array([DRIFT_SIGMA, DRIFT_SIGMA, TURN_SIGMA]), SWELL_RATE * WAVE_SIGMAS
        covariance = np.diag(np.r_[UNKNOWN, rates**2, WAVE_SIGMAS**2, wave_rates**2, lasting])
        ahead = SPEED_SIGMA * np.array([math.cos(sighting.place[2]), math.sin(sighting.place[2])])
        covariance[VELOCITY, VELOCITY] += np.outer(ahead, ahead)
        swell = 4 * SWELL_DAMPING * SWELL_RATE * wave_rates**2
        diffusion = np.r_[np.zeros(3), RATE_CHANGES**2, np.zeros(3), swell, 2 * lasting / LASTING_S]
        return cls(np.r_[sighting.place, np.zeros(SIZE - 3)], covariance, np.diag(diffusion))

    @property
    def velocity_sigma(self) -> float:
        """In the least certain direction."""
        (east, both), (_, north) = self.covariance[VELOCITY, VELOCITY].tolist()
        return math.sqrt((east + north) / 2 + math.hypot((east - north) / 2, both))

    def after(self, seconds: float) -> "Voyage":
        """By Van Loan's method, so that one step spans any gap."""
        east, north, turn = self.state[RATE]
        slopes = _SLOPES.copy()
        slopes[VELOCITY, RATE] = (0.0, -turn, -north), (turn, 0.0, east)
        blocks = np.zeros((2 * SIZE, 2 * SIZE))
        blocks[:SIZE, :SIZE], blocks[:SIZE, SIZE:], blocks[SIZE:, SIZE:] = -slopes, self.diffusion, slopes.T
        blocks = expm(blocks * seconds)
        transition = blocks[SIZE:, SIZE:].T
        state = transition @ self.state
        state[_LEVEL] -= transition[_LEVEL, TURN_RATE] * turn  # the velocity's own columns have turned it
        covariance = transition @ (self.covariance @ transition.T + blocks[:SIZE, SIZE:])
        return self._replace(state=state, covariance=covariance)

    def unplaced(self) -> "Voyage":
        """For a jump in the places, which must not be taken for speed."""
        covariance = self.covariance.copy()
        covariance[MEAN, MEAN] += np.diag(UNKNOWN)
        return self._replace(covariance=covariance)

    def corrected(self, sighting: Sighting) -> "Voyage":
        jacobian = sighting_jacobian(sighting.offset)
        innovation = sighting.place - jacobian @ self.state
        innovation[2] = math.remainder(innovation[2], math.tau)
        shared = jacobian @ self.covariance
        weights = np.linalg.inv(shared @ jacobian.T + sighting.covariance)
        if innovation @ weights @ innovation > JUMP:
            state = self.state.copy()
            state[MEAN] += innovation
            return self._replace(state=state).unplaced().corrected(sighting)
        gain = shared.T @ weights
        kept = np.eye(SIZE) - gain @ jacobian
        covariance = kept @ self.covariance @ kept.T + gain @ sighting.covariance @ gain.T
        return self._replace(state=self.state + gain @ innovation, covariance=covariance)


def sighting_jacobian(offset: np.ndarray) -> np.ndarray:
    jacobian = np.zeros((3, SIZE))
    jacobian[:, MEAN] = jacobian[:, WAVE] = np.eye(3)
    jacobian[:2, ATTITUDE], jacobian[2, ATTITUDE] = -skew(offset)[:2], (0.0, 0.0, 1.0)
    jacobian[:2, SCALE] = offset[:2]
    return jacobian


def _steady_slopes() -> np.ndarray:
    slopes = np.diag(np.r_[np.zeros(9), np.full(3, -2 * SWELL_DAMPING * SWELL_RATE), [-1 / LASTING_S] * 4])
    slopes[MEAN, RATE] = slopes[WAVE, WAVE_RATE] = np.eye(3)
    slopes[WAVE_RATE, WAVE] = -(SWELL_RATE**2) * np.eye(3)
    return slopes


_SLOPES = _steady_slopes()
_LEVEL = np.array([0, 1, 3, 4])  # the mean place and its velocity
