"""Finds the image edge on each correspondence line, to a fraction of a pixel.

Lines run along pixel rows or columns, so no interpolation blurs or biases them.
"""

import math
from typing import Any

import numpy as np
from numba import boolean, float64, int64

from lbc_pose.compiled import inner_helper, kernel_for
from lbc_pose.estimation.cues.cue import Search
from lbc_pose.estimation.fitting.lines import (
    BRIGHTENING,
    CONTRAST,
    DOUBT,
    FOUND,
    LIGHTER,
    LOOKED,
    NORMAL_U,
    NORMAL_V,
    SIGMA,
    TOLERANCE,
    U,
    V,
)
from lbc_pose.geometry.small_matrices import median
from lbc_pose.geometry.vectors import Vector, dot, vector_at
from lbc_pose.perception.pixels import IMAGE_TYPES
from lbc_pose.ship.views import CLEARANCE, OUTWARD, PAINT

# In steps, for an edge of the usual contrast. Fittings, shadows and foam gather on outlines and creases.
PAINT_SIGMA, OUTLINE_SIGMA, CREASE_SIGMA = 0.22, 0.36, 0.45
CROWDED = 1.5  # times that, with another edge of the mesh right beside it
ROUGH_SIGMA = 0.8
LEAST_REACH, MOST_REACH = 3, 8  # steps each way
MOST_SAMPLES = 2 * MOST_REACH + 5
MIN_SIGNAL_TO_NOISE = 3.0
POWER = 3  # the column of a slope after its channels


class EdgeCue:
    def measure(self, search: Search) -> None:
        _search_edges(*search)

    def learn(self, search: Search, afresh: bool) -> None:
        """An edge needs no memory."""


@inner_helper
def reach_of(tolerance: float, step: int) -> int:
    """In steps. A line looks as far as the ship may differ from its mesh."""
    return min(max(int(1.5 * tolerance / step + 1.5), LEAST_REACH), MOST_REACH)


@inner_helper
def _usual_sigma(point: np.ndarray) -> float:
    sigma = PAINT_SIGMA if point[PAINT] else OUTLINE_SIGMA if point[OUTWARD] else CREASE_SIGMA
    return sigma if point[CLEARANCE] else CROWDED * sigma


@inner_helper
def _pixel(pixels: np.ndarray, lane: int, at: int) -> tuple[Any, Any, Any]:
    """Unsigned indices spare numba's test for negative ones."""
    pixel = pixels[np.uint64(lane), np.uint64(at)]
    if len(pixel) == 3:
        return np.int64(pixel[0]), np.int64(pixel[1]), np.int64(pixel[2])
    return np.int64(pixel[0]), 0, 0


@inner_helper
def _sample(pixels: np.ndarray, lane: int, first: int, taps: int) -> tuple[int, int, int]:
    """Of each channel, the sum of `taps` pixels along a lane."""
    a, b, c = _pixel(pixels, lane, first)
    while taps > 1:
        taps -= 1
        more = _pixel(pixels, lane, first + taps)
        a, b, c = a + more[0], b + more[1], c + more[2]
    return a, b, c


@inner_helper
def _rise(pixels: np.ndarray, lane: int, at: int, step: int, taps: int) -> Vector:
    ahead, behind = _sample(pixels, lane, at + step, taps), _sample(pixels, lane, at - step, taps)
    return float(ahead[0] - behind[0]), float(ahead[1] - behind[1]), float(ahead[2] - behind[2])


@inner_helper
def _scan(
    pixels: np.ndarray,
    lane: int,
    first: int,
    slide: int,
    step: int,
    taps: int,
    count: int,
    slopes: np.ndarray,
) -> None:
    """Write each sample's slope in every channel, and its POWER, summed over three parallel strands."""
    last = before = (0, 0, 0)
    for k in range(count):
        at = first + k * step
        left, right = (
            _sample(pixels, lane - step, at - slide, taps),
            _sample(pixels, lane + step, at + slide, taps),
        )
        own = _sample(pixels, lane, at, taps)
        now = left[0] + own[0] + right[0], left[1] + own[1] + right[1], left[2] + own[2] + right[2]
        if k > 1:
            slope = slopes[np.uint64(k - 1)]
            a, b, c = float(now[0] - before[0]), float(now[1] - before[1]), float(now[2] - before[2])
            slope[0], slope[1], slope[2], slope[POWER] = a, b, c, a * a + b * b + c * c
        before, last = last, now


@inner_helper
def _strongest(
    slopes: np.ndarray, centre: float, pull: float, painted: float, lighter: float
) -> tuple[int, float]:
    """The best peak (0 for none), and the variance of all peaks about it. Nearer ones are preferred."""
    best, best_score, total, moment, square = 0, 0.0, 0.0, 0.0, 0.0
    for k in range(2, len(slopes) - 2):
        power, rise = slopes[k, POWER], slopes[k, 0] + slopes[k, 1] + slopes[k, 2]
        is_peak = (power >= slopes[k - 1, POWER]) & (power > slopes[k + 1, POWER]) & (painted * rise >= 0)
        score = is_peak * power / (1 + ((k - centre) / pull) ** 2) ** 3
        total, moment, square = total + score, moment + score * k, square + score * k * k
        if (score > best_score) & (lighter * rise >= 0):
            best, best_score = k, score
    return best, max((square - 2 * best * moment) / total + best**2, 0.0) if best else 0.0


@inner_helper
def _search_line(
    image: np.ndarray,
    columns: np.ndarray,
    line: np.ndarray,
    paint: float,
    step: int,
    final: bool,
    end: int,
    slopes: np.ndarray,
) -> tuple[float, float, float]:
    """The roughness at one `end` (negative outside the image), and the edge's contrast and sharpness."""
    height, width, channels = image.shape
    taps = step if final else 1  # pixels summed in a sample; skipping any would cost precision
    u, v, nu, nv = line[U], line[V], line[NORMAL_U], line[NORMAL_V]
    level, reach = abs(nu) >= abs(nv), reach_of(line[TOLERANCE], step)
    samples, far, near = 2 * reach + 5, (reach + 4) * step + 1, step + 1
    margin_u, margin_v = (far, near) if level else (near, far)
    if not (margin_u <= u < width - 1 - margin_u and margin_v <= v < height - 1 - margin_v):
        return -1.0, 0.0, 0.0
    pixels, position, lane_at, along = (image, u, v, nu) if level else (columns, v, u, nv)
    lean = -(nv if level else nu) / along  # of the edge, from one strand to the next
    lane = int(lane_at + 0.5)
    position += lean * (lane - lane_at)
    first = int(position + 1 - taps / 2) - (reach + 2) * step
    middle, slide = first + (taps - 1) / 2, int(np.rint(lean * step))  # of the first sample
    if taps == 1:  # the usual case, which the compiler makes much quicker when it knows
        _scan(pixels, lane, first, slide, step, 1, samples, slopes)
    else:
        _scan(pixels, lane, first, slide, step, taps, samples, slopes)
    at = first + end * (samples - 1) * step
    outer = (
        _sample(pixels, lane - step, at - slide, taps)[0] + _sample(pixels, lane + step, at + slide, taps)[0]
    )
    roughness, line[LOOKED] = float(abs(outer - 2 * _sample(pixels, lane, at, taps)[0])), 1.0

    forwards, pull = 1.0 if along > 0 else -1.0, reach * (0.65 if final else 1.0)
    lighter = forwards * (paint or line[LIGHTER])
    best, doubt = _strongest(slopes[:samples], (position - middle) / step, pull, forwards * paint, lighter)
    if not best:
        return roughness, 0.0, 0.0
    line[DOUBT] = doubt * step**2
    # Everything is measured along the edge's own change of colour.
    slope, power, at = vector_at(slopes[best], 0), slopes[best, POWER], first + best * step
    left = dot(slope, _rise(pixels, lane - step, at - slide, step, taps)) / power
    right = dot(slope, _rise(pixels, lane + step, at + slide, step, taps)) / power
    if min(left, right) < 0.1 or left + right < 0.4:  # a speck, or an edge that runs another way
        return roughness, 0.0, 0.0
    # A blurred step's slope is a Gaussian, whose summit three samples give whatever its height and width.
    before = math.log(max(dot(slope, vector_at(slopes[best - 1], 0)) / power, 0.05))
    after = math.log(max(dot(slope, vector_at(slopes[best + 1], 0)) / power, 0.05))
    sharpness = max(-before - after, 1e-3)
    line[FOUND] = (middle + (best + 0.5 * (after - before) / sharpness) * step - position) * along
    line[LIGHTER] = forwards * (slope[0] + slope[1] + slope[2]) / math.sqrt(channels * power)
    ahead, behind = (
        sum(_sample(pixels, lane, at + 2 * step, taps)),
        sum(_sample(pixels, lane, at - 2 * step, taps)),
    )
    line[BRIGHTENING] = forwards * (ahead - behind) / (ahead + behind + 1)
    return roughness, math.sqrt(power), sharpness


@kernel_for([(image, float64[:, ::1], float64[:, ::1], int64, boolean, boolean) for image in IMAGE_TYPES])
def _search_edges(
    image: np.ndarray, points: np.ndarray, lines: np.ndarray, step: int, final: bool, trust_paint: bool
) -> None:
    """With `trust_paint`, a marking must be lighter where the mesh is."""
    channels, columns, slopes = image.shape[2], image.transpose(1, 0, 2), np.empty((MOST_SAMPLES, POWER + 1))
    contrasts, sharpnesses, roughness = (
        np.empty(len(lines)),
        np.empty(len(lines)),
        np.empty(len(lines), np.float32),
    )
    looked = 0
    for i in range(len(lines)):
        paint = points[i, PAINT] * trust_paint
        rough, contrasts[i], sharpnesses[i] = _search_line(
            image, columns, lines[i], paint, step, final, 1 - i % 2, slopes
        )
        roughness[looked] = rough
        looked += rough >= 0

    # The second differences of white noise have a median size of 1.65 sigma; a slope sums six pixels.
    noise = math.sqrt(6.0) * max(median(roughness[:looked]) / 1.65, 0.4)
    seen, seen_contrasts, seen_sharpnesses = 0, np.zeros(len(lines)), np.zeros(len(lines))
    for i in range(len(lines)):
        if contrasts[i] > (MIN_SIGNAL_TO_NOISE + 0.3 * (channels - 1)) * noise:
            seen_contrasts[seen], seen_sharpnesses[seen], seen = contrasts[i], sharpnesses[i], seen + 1
        else:
            contrasts[i] = 0.0
    usual_contrast, usual_sharpness = median(seen_contrasts[:seen]), median(seen_sharpnesses[:seen])
    for i in range(len(lines)):
        if contrasts[i]:
            scatter = noise / contrasts[i] / min(max(sharpnesses[i], 0.2), 0.8)
            model = _usual_sigma(points[i]) if final else ROUGH_SIGMA
            # A faint edge is easily pushed by clutter. One lens blurs all alike, so an odd width is a stray.
            model *= math.sqrt(0.55 + 0.45 * usual_contrast / contrasts[i])
            model *= 1 + 0.5 * abs(math.log(sharpnesses[i] / usual_sharpness))
            lines[i, CONTRAST], lines[i, SIGMA] = contrasts[i], step * math.sqrt(model**2 + scatter**2)
