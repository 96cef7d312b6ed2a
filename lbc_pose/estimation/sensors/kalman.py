"""The one gated update, through which every sensor corrects a state."""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper
from lbc_pose.geometry.small_matrices import add_product, factorise, inner, whiten


@allocating_helper
def update(
    state: np.ndarray,
    covariance: np.ndarray,
    innovation: np.ndarray,
    jacobian: np.ndarray,
    noise: np.ndarray,
    gate: float,
) -> tuple[float, float]:
    """Correct `state` and `covariance` in place, unless the innovation's chi-square exceeds `gate`.

    Gives that chi-square, and the log of the innovation's probability density.
    """
    measured, size = jacobian.shape
    gains, spread, white = np.zeros((measured, size)), np.zeros((measured, measured)), np.zeros(measured)
    add_product(gains, jacobian, covariance)
    for i in range(measured):
        white[i] = innovation[i]
        for j in range(i + 1):
            spread[i, j] = noise[i, j] + inner(gains[i], jacobian[j])
    factorise(spread)
    whiten(spread, white, 0)
    chi_square = inner(white, white)
    log_density = -0.5 * chi_square
    for i in range(measured):
        log_density -= math.log(spread[i, i] * math.sqrt(2 * math.pi))
    if not chi_square <= gate:
        return chi_square, log_density
    for i in range(measured):
        gain = gains[i]
        for j in range(i):
            for k in range(size):
                gain[k] -= spread[i, j] * gains[j, k]
        for k in range(size):
            gain[k] /= spread[i, i]
            state[k] += gain[k] * white[i]
        for j in range(size):
            for k in range(size):
                covariance[j, k] -= gain[j] * gain[k]
    return chi_square, log_density
