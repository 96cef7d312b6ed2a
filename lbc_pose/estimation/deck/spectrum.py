"""Learns the spectra of roll, pitch and heave: Fisher scoring of their logs, under a prior of smoothness."""

import numpy as np

HERTZ = np.arange(41) / 80  # the sines repeat after 80 s, over twice what a fit and its forecast span
USUAL_SIZES = np.array([np.radians(2.0), np.radians(1.0), 0.5])  # RMS
USUAL_BAND_HERTZ = 0.06, 0.16
USUAL_NOISE_SHARE = 0.2  # of a sample's stated variance, most of which lasts and so is no noise
# One sigma of the log of a whole spectrum's power, and of one part's, which is as wide as PART_WIDTH in the
# log of the frequency.
SIZE_SIGMA, PART_SIGMA, PART_WIDTH = 2.0, 3.0, 0.3
MEMORY_S = 600.0
UNCOUNTED_SHARE = 0.5  # of a fit's samples: on average they have been through half of their fits
LONGEST_STEP = 1.0


class Spectra:
    def __init__(self) -> None:
        low, high = USUAL_BAND_HERTZ
        rise = (HERTZ / low) ** 3 + 0.01
        shape = rise / (1 + rise) / (1 + (HERTZ / high) ** 8)
        waves = np.outer(USUAL_SIZES**2, shape / shape.sum())
        self._usual = np.log(np.column_stack([waves, np.full(3, USUAL_NOISE_SHARE)]))
        places = np.log(HERTZ + 2 * HERTZ[1]) / PART_WIDTH
        apart = np.abs(places[:, None] - places)
        covariance = SIZE_SIGMA**2 * np.eye(len(HERTZ) + 1)
        covariance[:-1, :-1] = SIZE_SIGMA**2 + PART_SIGMA**2 * (1 + apart) * np.exp(-apart)
        self._prior = np.linalg.inv(covariance)
        self._offsets = np.zeros_like(self._usual)
        # The log likelihood of earlier samples, as a quadratic in the offsets.
        self._curvature, self._slope = np.zeros((3, *covariance.shape)), np.zeros_like(self._usual)

    @property
    def variances(self) -> tuple[np.ndarray, np.ndarray]:
        """For each axis: the variance at each of HERTZ, and the share of a stated variance that is noise."""
        variances = np.exp(self._usual + self._offsets)
        return variances[:, :-1], variances[:, -1:]

    def learn(self, gradient: np.ndarray, information: np.ndarray, seconds: float, span_s: float) -> None:
        """One step, from a fit to the last `span_s` of samples, of which `seconds` are new."""
        slope = gradient + (information @ self._offsets[..., None])[..., 0]
        kept = np.exp(-seconds / MEMORY_S)
        self._curvature = kept * self._curvature + seconds / span_s * information
        self._slope = kept * self._slope + seconds / span_s * slope
        curvature = self._prior + self._curvature + UNCOUNTED_SHARE * information
        best = np.linalg.solve(curvature, (self._slope + UNCOUNTED_SHARE * slope)[..., None])[..., 0]
        step = best - self._offsets
        self._offsets += step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1.0)


def likelihood_slopes(
    sines: np.ndarray, noise: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and Fisher information of the log likelihood, by the logs of `Spectra.variances`.

    All are whitened, with a leading axis of three: the cosine and sine of each frequency as columns, scaled
    by their sigma; the noise's covariance; and the values as a column.
    """
    gradient, information = np.empty((3, len(HERTZ) + 1)), np.empty((3, len(HERTZ) + 1, len(HERTZ) + 1))
    products, row = sines.swapaxes(1, 2) @ sines, values.swapaxes(1, 2)
    gradient[:, :-1] = _paired((row @ sines)[:, 0] ** 2 - products.diagonal(0, 1, 2))
    gradient[:, -1] = (row @ noise @ values)[:, 0, 0] - noise.trace(0, 1, 2)
    information[:, :-1, :-1] = _paired(_paired(products**2).swapaxes(1, 2))
    information[:, -1, :-1] = information[:, :-1, -1] = _paired((noise @ sines * sines).sum(axis=1))
    information[:, -1, -1] = (noise**2).sum(axis=(1, 2))
    return gradient / 2, information / 2


def _paired(columns: np.ndarray) -> np.ndarray:
    return columns[..., ::2] + columns[..., 1::2]
