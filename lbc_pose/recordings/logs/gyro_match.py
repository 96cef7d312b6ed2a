"""Where in a log the gyro turns as a stretch of frames does. The camera's mounting need not be known.

A correlation over the whole log names candidates. Each is then judged band by band of the spectrum, by how
much of the frames' turning the gyro explains. So one steady swaying proves little, and neither vibration that
the frames alias nor the flow of the camera's travel spoils more than its own bands.
"""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks, oaconvolve
from scipy.signal.windows import hann, tukey

from lbc_pose.recordings.logs.flight_log import is_covered
from lbc_pose.recordings.logs.image_turns import best_rotation

STEP_S = 0.05  # of the correlation
SMOOTHING_S = 0.025  # of the gyro, which takes out vibration: its own filters delay and weaken that
LEVELLING_S = 0.3
MAX_HERTZ, BAND_BINS = 5.0, 5
SPOILT = 0.1  # the share of bands in which the gyro may mislead, as one that is logged slowly does
CANDIDATES, APART_S = 30, 0.3
AROUND_S = 1.0  # of the best candidate, where every shift is judged
MIN_FRAMES, MIN_SECONDS = 40, 2.0
# Logarithms of likelihood ratios: to no match, and to the match a frame earlier or later.
MIN_EVIDENCE, MIN_SHARPNESS = 40.0, 4.5
MAX_RIVALRY = 0.5  # the next best match's share of the evidence


class Match(NamedTuple):
    shift: float  # seconds from the frames' times to the log's
    evidence: float
    rival_shift: float
    rival_evidence: float
    sharpness: float

    @property
    def is_found(self) -> bool:
        return self.evidence >= MIN_EVIDENCE

    @property
    def is_alone(self) -> bool:
        return self.rival_evidence <= MAX_RIVALRY * self.evidence

    @property
    def is_sure(self) -> bool:
        return self.is_found and self.is_alone and self.sharpness >= MIN_SHARPNESS


class Gyro:
    def __init__(self, times: np.ndarray, rates: np.ndarray) -> None:
        rates = gaussian_filter1d(rates, SMOOTHING_S / np.median(np.diff(times)), 0)
        self._times = np.ascontiguousarray(times)
        self._angles = np.ascontiguousarray(cumulative_trapezoid(rates, times, axis=0, initial=0).T)
        self._grid = np.arange(times[0], times[-1] + 3 * STEP_S, STEP_S)
        rates, covered = self._rates(self._grid[:-1], self._grid[1:])
        self._changes = np.diff(rates, axis=0) * (covered[1:] & covered[:-1])[:, None]

    def match(self, starts: np.ndarray, ends: np.ndarray, turns: np.ndarray) -> Match:
        """Each turn is the camera's, from a start to an end. They must reach MIN_FRAMES and MIN_SECONDS."""
        period, seen = float(np.median(ends - starts)), turns / (ends - starts)[:, None]

        def judged(shift: float) -> tuple[float, float]:
            sensed, covered = self._rates(starts + shift, ends + shift)
            if covered.sum() < MIN_FRAMES:
                return 0.0, shift
            both = _evenly((starts + ends)[covered] / 2, np.hstack((seen, sensed))[covered], period)
            return _evidence(*np.hsplit(_spectra(_levelled(both, period), period), 2)), shift

        def best_near(shift: float, reach: float) -> tuple[float, float]:
            return max(map(judged, shift + np.linspace(-reach, reach, 9)))

        rough = [best_near(shift, 1.5 * STEP_S) for shift in self._candidates((starts + ends) / 2, seen)]
        rough += map(judged, max(rough)[1] + np.arange(-AROUND_S, AROUND_S, STEP_S / 2))
        evidence, shift = best_near(max(rough)[1], STEP_S / 2)
        rival_evidence, rival_shift = max(each for each in rough if abs(each[1] - shift) > APART_S)
        beside = max(judged(shift - period), judged(shift + period))[0]
        return Match(shift, evidence, rival_shift, rival_evidence, evidence - beside)

    def _rates(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over each interval, and whether the log covers it."""
        turns = [
            np.interp(ends, self._times, axis) - np.interp(starts, self._times, axis) for axis in self._angles
        ]
        return (turns / (ends - starts)).T, is_covered(self._times, starts) & is_covered(self._times, ends)

    def _candidates(self, times: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The shifts at which the gyro, turned as fits best, correlates most once both are whitened."""
        changes = _levelled(_evenly(times, seen, STEP_S), STEP_S)
        power = _powers(_spectra(changes, STEP_S)).sum(axis=1, keepdims=True)
        whitening = np.fft.fftshift(np.fft.irfft(power**-0.5, len(changes), 0)) * hann(len(changes))[:, None]
        sensed, changes = (oaconvolve(each, whitening, "same", 0) for each in (self._changes, changes))
        products = oaconvolve(sensed[:, None, :], changes[::-1, :, None], axes=0)
        strengths = np.linalg.svd(products, compute_uv=False)
        strengths[:, 2] *= np.sign(np.linalg.det(products))
        energies = oaconvolve(np.sum(sensed**2, axis=1), np.ones(len(changes)))
        fits = strengths.sum(axis=1) / np.sqrt(np.maximum(energies, 1e-6 * energies.max()) + 1e-30)
        peaks = find_peaks(np.pad(fits, 1, constant_values=-1), distance=APART_S / STEP_S)[0] - 1
        best = peaks[np.argsort(fits[peaks])[-CANDIDATES:]]
        return self._grid[0] + (best - len(changes) + 1.5) * STEP_S - times[0]


def _evenly(times: np.ndarray, values: np.ndarray, step: float) -> np.ndarray:
    grid = np.arange(times[0], times[-1] + step / 2, step)
    return np.column_stack([np.interp(grid, times, column) for column in values.T])


def _levelled(rates: np.ndarray, step: float) -> np.ndarray:
    """Their changes, over the size of all at that time: one sharp manoeuvre is much like another."""
    changes = np.diff(rates, axis=0)
    sizes = np.sum(gaussian_filter1d(changes, STEP_S / step, 0) ** 2, axis=1, keepdims=True)
    return changes / np.sqrt(gaussian_filter1d(sizes, LEVELLING_S / step, 0) + 1e-10)


def _spectra(values: np.ndarray, step: float) -> np.ndarray:
    spectra = np.fft.rfft(values * tukey(len(values), 0.3)[:, None], axis=0)
    return spectra[np.fft.rfftfreq(len(values), step) <= MAX_HERTZ]


def _powers(spectra: np.ndarray) -> np.ndarray:
    """Of the band around each frequency."""
    return np.abs(uniform_filter1d(np.abs(spectra) ** 2, BAND_BINS, 0)) + 1e-12


def _evidence(seen: np.ndarray, sensed: np.ndarray) -> float:
    """Whittle's likelihood ratio of two spectra, with a noise of unknown size in each band and axis."""
    weights = 1 / (_powers(seen) + _powers(sensed)).sum(axis=1, keepdims=True)
    for _ in range(3):
        left = seen - sensed @ best_rotation(((weights * seen).T @ sensed.conj()).real).T
        weights = 1 / _powers(left).sum(axis=1, keepdims=True)
    # Frequency by frequency, or one strong line that fits would speak for its whole band.
    floor = _powers(left) / 4
    gains = uniform_filter1d(np.log((np.abs(seen) ** 2 + floor) / (np.abs(left) ** 2 + floor)), BAND_BINS, 0)
    return float(np.logaddexp(BAND_BINS * gains + np.log1p(-SPOILT), np.log(SPOILT)).sum() / BAND_BINS)
