"""The sparse region cue (after Stoiber et al. 2022): the outline lies between two histograms.

It needs no sharp edge, so it places the outline where blur, haze or noise hides one.
"""

import math

import numpy as np
from numba import float64, int64

from lbc_pose.compiled import helper, kernel_for
from lbc_pose.estimation.cues.cue import Search
from lbc_pose.estimation.fitting.lines import FOUND, LOOKED, NORMAL_U, NORMAL_V, SIGMA, U, V
from lbc_pose.perception.pixels import IMAGE_TYPES
from lbc_pose.ship.views import OUTWARD

BINS, GREY_BINS = 8, 48  # of a colour channel, and of the only one
LEARNING_RATE, TURNS = 0.2, 4
PLACES, SEGMENTS = 12, 8  # where the contour may be on a line, and the segments that vote on each place
NEAREST, FARTHEST = 2, 7  # steps from the outline, of the pixels that the histograms learn from
# The probability that a segment this far outside the contour looks like the ship.
SMOOTHED_STEP = 0.5 - 0.43 * np.tanh(np.arange(SEGMENTS) - (SEGMENTS - 1) / 2)
# In steps. Blur moves a border between histograms, which the spread along a line does not show.
BLUR_SIGMA, WIDEST_SPREAD = 0.8, 1.5

_M, _V = float64[:, ::1], float64[::1]


class RegionCue:
    def __init__(self) -> None:
        self._histograms = np.zeros((2, BINS**3))  # of the ship and of its background
        self._levels = np.array([0.0, 1.0])  # the lowest that the bins cover, and their span
        self._turn = 0

    def measure(self, search: Search) -> None:
        _place_outline(search.image, search.points, search.lines, search.step, self._histograms, self._levels)

    def learn(self, search: Search, afresh: bool) -> None:
        self._turn = 0 if afresh else self._turn % TURNS + 1
        _learn(*search[:4], self._histograms, self._levels, self._turn)


@helper
def _bin(colour: np.ndarray, levels: np.ndarray) -> int:
    bins, index = BINS if len(colour) == 3 else GREY_BINS, 0
    for level in colour:
        index = index * bins + min(max(int((level - levels[0]) / levels[1] * bins), 0), bins - 1)
    return index


@helper
def _on_outline(image: np.ndarray, point: np.ndarray, line: np.ndarray, step: int) -> bool:
    margin = (PLACES + SEGMENTS) * step // 2 + 2
    inside = margin < line[U] < image.shape[1] - margin and margin < line[V] < image.shape[0] - margin
    return bool(point[OUTWARD]) and inside


@helper
def _pixel(point: np.ndarray, line: np.ndarray, outside: float) -> tuple[int, int]:
    along = point[OUTWARD] * outside
    return int(line[V] + along * line[NORMAL_V] + 0.5), int(line[U] + along * line[NORMAL_U] + 0.5)


@kernel_for([(image, _M, _M, int64, _M, _V, int64) for image in IMAGE_TYPES])
def _learn(
    image: np.ndarray,
    points: np.ndarray,
    lines: np.ndarray,
    step: int,
    histograms: np.ndarray,
    levels: np.ndarray,
    turn: int,
) -> None:
    """Turn 0 starts afresh from every line. Each later one learns from its own share of them."""
    afresh = not turn
    first, stride = (0, 1) if afresh else (turn - 1, TURNS)
    if afresh:  # the bins span the levels that are really there, whatever the bit depth and contrast
        low, high = math.inf, 0.0
        for i in range(len(lines)):
            if _on_outline(image, points[i], lines[i], step):
                for outside in (-FARTHEST, -NEAREST, NEAREST, FARTHEST):
                    for level in image[_pixel(points[i], lines[i], outside * step)]:
                        low, high = min(low, float(level)), max(high, float(level))
        levels[0], levels[1] = (low, high - low + 1.0) if low <= high else (0.0, 1.0)
    for side in range(2):
        for index in range(histograms.shape[1]):
            histograms[side, index] *= 0.0 if afresh else 1 - LEARNING_RATE
    for i in range(first, len(lines), stride):
        if _on_outline(image, points[i], lines[i], step):
            for steps in range(NEAREST, FARTHEST + 1):
                for side in range(2):
                    colour = image[_pixel(points[i], lines[i], (2 * side - 1) * steps * step)]
                    histograms[side, _bin(colour, levels)] += stride


@kernel_for([(image, _M, _M, int64, _M, _V) for image in IMAGE_TYPES])
def _place_outline(
    image: np.ndarray,
    points: np.ndarray,
    lines: np.ndarray,
    step: int,
    histograms: np.ndarray,
    levels: np.ndarray,
) -> None:
    """From the mean and spread of the contour's distribution along each line."""
    segments = np.zeros(PLACES + SEGMENTS - 1)
    middle = (len(segments) - 1) / 2
    for i in range(len(lines)):
        point, line = points[i], lines[i]
        if line[SIGMA] < math.inf or not _on_outline(image, point, line, step):
            continue
        line[LOOKED] = 1.0
        for segment in range(len(segments)):
            index = _bin(image[_pixel(point, line, (segment - middle) * step)], levels)
            ship, background = histograms[0, index], histograms[1, index]
            segments[segment] = (ship + 0.5) / (ship + background + 1.0)
        total = mean = square = 0.0
        for place in range(PLACES):
            likelihood = 1.0
            for k in range(SEGMENTS):
                ship = segments[place + k]
                likelihood *= SMOOTHED_STEP[k] * ship + (1 - SMOOTHED_STEP[k]) * (1 - ship)
            total, mean, square = (
                total + likelihood,
                mean + likelihood * place,
                square + likelihood * place**2,
            )
        variance = square / total - (mean / total) ** 2
        if variance < WIDEST_SPREAD**2:
            line[FOUND] = point[OUTWARD] * (mean / total + (SEGMENTS - 1) / 2 - middle) * step
            line[SIGMA] = step * math.sqrt(variance + BLUR_SIGMA**2)
