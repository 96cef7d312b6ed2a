"""Forecasts roll, pitch and heave, each as a Gaussian process whose spectrum is learnt.

The process is a sum of sines. Samples may come at any times, so gaps need no filling, and rates are exact.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from lbc_pose.estimation.deck.report import HORIZONS_S
from lbc_pose.estimation.deck.spectrum import (
    HERTZ,
    MEMORY_S,
    USUAL_NOISE_SHARE,
    USUAL_SIZES,
    Spectra,
    likelihood_slopes,
)

BIN_S = 0.48  # samples are averaged over this, and each bin brings a new fit
SPAN_S = 30.0  # of the samples in a fit
LESSON_S = 0.9  # between steps of learning
MAX_AGE_S = 2.0  # of the newest sample, for a forecast
NOISE_S, WHITE_SHARE = 2.0, 0.3  # the noise's correlation time, and the share of it that has none
BIAS_S = 60.0  # over which the bias of the aircraft's vertical velocity changes
DATUM_SIGMA = 30.0  # metres; the heights' zero is unknown, so each fit finds it anew
LEVEL_S = 3.0  # the mean of T seconds of waves is off by this / T of their size
NOVICE_S = 30.0  # a spectrum learnt in T seconds errs more than it foresees: variances grow by 1 + this / T
SURPRISE_S = 8.0  # variances also grow as the squared errors over this time have, as when the sea gets up
FINEST = np.array([2e-5, 2e-5, 5e-4])  # noise that keeps a fit to exact samples well conditioned

_RATES = 2 * np.pi * HERTZ
_IS_ANGLE = np.array([1.0, 1.0, 0.0])


def _phasors(times: np.ndarray) -> np.ndarray:
    """A row for each frequency: at each time, a unit sine's value and then its rate."""
    values = np.exp(1j * np.outer(_RATES, times))
    return np.stack([values, 1j * _RATES[:, None] * values], axis=-1).reshape(len(HERTZ), -1)


def _by_time(by_axis: np.ndarray) -> np.ndarray:
    return by_axis.reshape(3, -1, 2).transpose(1, 2, 0).reshape(-1, 6)


_AT_HORIZONS = _phasors(HORIZONS_S)
_AGES_S = np.arange(0.0, HORIZONS_S[-1] + MAX_AGE_S + 2 * BIN_S + 2 * HORIZONS_S[1], HORIZONS_S[1])
_AT_AGES = np.ascontiguousarray(_phasors(_AGES_S).T).view(float).T  # a cosine's row, then its sine's


class Fit(NamedTuple):
    time: float
    amplitudes: np.ndarray  # complex, for each axis and frequency
    sigmas: np.ndarray  # a row for each of _AGES_S


class Forecaster:
    """`velocity_bias` is one sigma of the rate at which the heights that it is given drift, in m/s."""

    def __init__(self, velocity_bias: float) -> None:
        self._watched_s, self._learnt_s = 0.0, np.ones(3)  # samples that noise drowns count only in the first
        self._spectra, self._bias = Spectra(), velocity_bias
        self._drift = np.zeros((3, len(HERTZ)))
        self._drift[2] = DATUM_SIGMA**2, *(4 * velocity_bias**2 * HERTZ[1] / BIAS_S / _RATES[1:] ** 4)
        self._levels = np.zeros(3)  # the ship's list and trim
        self._samples: list[tuple[float, ...]] = []
        self._bins: deque[np.ndarray] = deque()  # their means, and the variance of their times
        self._fit = Fit(-math.inf, np.empty(0), np.empty(0))
        self._binned_at = self._taught_at = -math.inf

    def add(self, time: float, values: tuple[float, ...], variances: tuple[float, ...]) -> None:
        """Roll, pitch and height, at rising times."""
        if self._samples and time - self._samples[-1][0] > BIN_S:
            self._samples.clear()  # no bin spans a gap
        self._samples.append((time, *values, *variances))
        if time - self._binned_at >= BIN_S:
            samples = np.array(self._samples)
            self._bins.append(np.append(samples.mean(axis=0), samples[:, 0].var()))
            self._samples, self._binned_at = [], time
            while self._bins[0][0] < time - SPAN_S:
                self._bins.popleft()
            self._refit(np.array(self._bins))

    def forget_samples(self) -> None:
        """For when later heights have another zero. The spectra stay."""
        self._samples.clear()
        self._bins.clear()
        self._binned_at = -math.inf

    def forecast(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Means and sigmas of roll, pitch, heave and their rates: a row for each of HORIZONS_S.

        `time` is that of the newest sample, or up to MAX_AGE_S later.
        """
        age = time - self._fit.time
        means = (self._fit.amplitudes * np.exp(1j * age * _RATES) @ _AT_HORIZONS).real
        row, fraction = divmod(max(age, 0.0) / HORIZONS_S[1], 1)
        sigmas = self._fit.sigmas[int(row) : int(row) + len(HORIZONS_S) + 1]
        return _by_time(means), (1 - fraction) * sigmas[:-1] + fraction * sigmas[1:]

    def _refit(self, bins: np.ndarray) -> None:
        now = bins[-1, 0]
        times, values, stated = bins[:, 0] - now, bins[:, 1:4].T, bins[:, 4:7].T
        lesson_s = min(now - self._taught_at, 1.0) * (now - self._taught_at >= LESSON_S)
        self._watched_s += lesson_s
        self._learnt_s += lesson_s / (1 + USUAL_NOISE_SHARE * stated[:, -1] / USUAL_SIZES**2)
        self._levels += (_IS_ANGLE * values[:, -1] - self._levels) * lesson_s / min(self._watched_s, MEMORY_S)
        values = values - np.append(self._levels[:2], values[2].mean())[:, None]
        learnt, noise_shares = self._spectra.variances
        waves = learnt.copy()
        waves[:, 0] += _IS_ANGLE * learnt.sum(axis=1) * (LEVEL_S / self._watched_s) ** 2

        # Averaging over a bin weakens the faster sines.
        sines = np.exp(1j * np.outer(times, _RATES) - 0.5 * np.outer(bins[:, 7], _RATES**2)).view(float)
        noise = _noise_covariance(times, noise_shares * stated)
        covariance = sines * (waves + self._drift).repeat(2, axis=1)[:, None] @ sines.T + noise
        # The heights' stated error mostly lasts, but shrinks as the aircraft closes in: that is no heave.
        lasting = np.sqrt(np.outer(stated[2], stated[2])) * np.exp(-np.abs(times[:, None] - times) / BIAS_S)
        covariance[2] += self._bias**2 * np.outer(times, times) + lasting
        covariance += FINEST[:, None, None] ** 2 * np.eye(len(times))
        whiten = np.array([lapack.dtrtri(factor, lower=True)[0] for factor in np.linalg.cholesky(covariance)])
        sines, values = whiten @ sines, whiten @ values[..., None]

        waves = waves.repeat(2, axis=1)
        gains = sines * waves[:, None]
        amplitudes = (values.swapaxes(1, 2) @ gains)[:, 0].view(complex).conj()
        amplitudes[:, 0] += self._levels
        unexplained = waves @ _AT_AGES**2 - ((gains @ _AT_AGES) ** 2).sum(axis=1)
        surprise = (values[:, times > -SURPRISE_S, 0] ** 2).mean(axis=1)  # whitened, they are innovations
        growth = np.maximum(surprise, 1.0) * (1 + NOVICE_S / self._learnt_s)
        self._fit = Fit(now, amplitudes, _by_time(np.sqrt(unexplained * growth[:, None])))
        if lesson_s:
            self._taught_at = now
            scaled = sines * np.sqrt(learnt).repeat(2, axis=1)[:, None]
            slopes = likelihood_slopes(scaled, whiten @ noise @ whiten.swapaxes(1, 2), values)
            self._spectra.learn(*slopes, lesson_s, SPAN_S)


def _noise_covariance(times: np.ndarray, variances: np.ndarray) -> np.ndarray:
    correlation = (1 - WHITE_SHARE) * np.exp(-np.abs(times[:, None] - times) / NOISE_S)
    np.fill_diagonal(correlation, 1.0)
    sigmas = np.sqrt(variances)
    return sigmas[:, :, None] * correlation * sigmas[:, None]
