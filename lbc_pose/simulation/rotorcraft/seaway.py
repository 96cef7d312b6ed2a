"""A ship's roll, pitch and heave from a wave spectrum through a linear response, or from a log."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import spherical_jn

from lbc_pose.errors import InputError
from lbc_pose.measurements import GRAVITY
from lbc_pose.simulation.flight import DeckMotion

COMPONENTS = 96
BAND = (0.6, 3.0)  # of the peak's frequency; it holds 98 % of the variance
SPREAD = np.radians(30.0)  # sigma of the waves' directions
DRAUGHT = 1 / 18  # of the length
ROLL_PERIOD = 2.5  # seconds, times the root of the beam in metres
HEAVE_DAMPING, ROLL_DAMPING = 0.3, 0.2
LOG_LEFT = 180.0  # seconds of a log that lie ahead at the start, if it is that long


class SeaState(NamedTuple):
    significant_height: float
    peak_period: float
    wind_speed: float


SEA_STATES = (
    SeaState(0.0, 7.5, 0.0),
    SeaState(0.05, 7.5, 2.0),
    SeaState(0.3, 7.5, 4.5),
    SeaState(0.88, 7.5, 7.0),
    SeaState(1.88, 8.8, 9.5),
    SeaState(3.25, 9.7, 12.5),
    SeaState(5.0, 12.4, 19.0),
)


class Seaway:
    """A `DeckMotion`, amidships. The waves come from `bearing`, in radians from the bow towards port."""

    def __init__(
        self,
        rng: np.random.Generator,
        sea: SeaState,
        length: float,
        beam: float,
        speed: float,
        bearing: float,
    ) -> None:
        # One wave at a random place in each strip of a Bretschneider spectrum, so the sum never repeats.
        borders = np.geomspace(*BAND, COMPONENTS + 1)
        variances = (sea.significant_height / 4) ** 2 * np.diff(np.exp(-1.25 / borders**4))
        rates = rng.uniform(borders[:-1], borders[1:]) * 2 * np.pi / sea.peak_period
        numbers, bearings = rates**2 / GRAVITY, rng.normal(bearing, SPREAD, COMPONENTS)
        along, across, draught = numbers * np.cos(bearings), numbers * np.sin(bearings), DRAUGHT * length
        waves = np.sqrt(2 * variances) * np.exp(2j * np.pi * rng.random(COMPONENTS) - numbers * draught)
        self._rates = rates + speed * along
        # The hull feels the mean height and the mean slopes of the water under it.
        half = np.abs(along) * length / 2
        height, slope = waves * spherical_jn(0, half), waves * 3 * spherical_jn(1, half) / half
        bobbing = self._resonance(np.sqrt(GRAVITY / (2 * draught)), HEAVE_DAMPING)
        rolling = self._resonance(2 * np.pi / (ROLL_PERIOD * np.sqrt(beam)), ROLL_DAMPING)
        self._phasors = np.stack(
            [1j * across * height * rolling, -1j * along * slope * bobbing, height * bobbing]
        )

    def __call__(self, time: float) -> np.ndarray:
        return (self._phasors @ np.exp(1j * time * self._rates)).real

    def _resonance(self, natural_rate: float, damping: float) -> np.ndarray:
        ratio = self._rates / natural_rate
        return 1 / (1 - ratio**2 + 2j * damping * ratio)


def logged_motion(times: np.ndarray, motion: np.ndarray, seed: int) -> DeckMotion:
    """A spline through rows of roll, pitch and heave, about their means, from a place that the seed draws."""
    spline = CubicSpline(times, motion - motion.mean(axis=0))
    start = np.random.default_rng([seed, 35]).uniform(times[0], max(times[-1] - LOG_LEFT, times[0]))

    def motion_at(time: float) -> np.ndarray:
        if start + time > times[-1]:
            raise InputError(f"the deck's log ends {times[-1] - start:.0f} s into the flight")
        return np.asarray(spline(start + time))

    return motion_at
