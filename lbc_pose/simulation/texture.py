"""One tiling noise texture, for waves, clouds and stains."""

import numpy as np
from numba import njit

SIZE = 256


def noise_texture(rng: np.random.Generator, roughness: float = 1.0) -> np.ndarray:
    """Unit-variance noise with detail from about 4 to 40 texels; `roughness` favours the fine end."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(SIZE), np.fft.fftfreq(SIZE)))
    spectrum = np.exp(-((frequency / 0.22) ** 2)) / (frequency + 0.025) ** (2.2 - roughness)
    texture = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((SIZE, SIZE))) * spectrum)
    return ((texture - texture.mean()) / texture.std()).astype(np.float32)


@njit(fastmath=True, inline="always")
def lookup(texture: np.ndarray, u: float, v: float) -> float:
    column, row = int(np.floor(u)), int(np.floor(v))
    a, b = u - column, v - row
    left, right = np.uint64(column & (SIZE - 1)), np.uint64((column + 1) & (SIZE - 1))
    top, bottom = np.uint64(row & (SIZE - 1)), np.uint64((row + 1) & (SIZE - 1))
    upper = texture[top, left] + a * (texture[top, right] - texture[top, left])
    lower = texture[bottom, left] + a * (texture[bottom, right] - texture[bottom, left])
    return upper + b * (lower - upper)
