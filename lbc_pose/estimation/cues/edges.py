"""Finds the image edge on each correspondence line, to a fraction of a pixel.

Lines run along pixel rows or columns, so no interpolation blurs or biases them.
"""

import math

import numpy as np
from numba import boolean, float64, int64

from lbc_pose.compiled import helper, kernel_for, scratch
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
from lbc_pose.perception.pixels import IMAGE_TYPES, prefetch
from lbc_pose.ship.views import CLEARANCE, OUTWARD, PAINT

# In steps, for an edge of the usual contrast. Fittings, shadows and foam gather on outlines and creases.
PAINT_SIGMA, OUTLINE_SIGMA, CREASE_SIGMA = 0.22, 0.36, 0.45
CROWDED = 1.5  # times that, with another edge of the mesh right beside it
ROUGH_SIGMA = 0.8
LEAST_REACH, MOST_REACH = 3, 8  # steps each way
MOST_SAMPLES = 2 * MOST_REACH + 5
MIN_SIGNAL_TO_NOISE = 3.0


class EdgeCue:
    def measure(self, search: Search) -> None:
        _search_edges(*search)

    def learn(self, search: Search, afresh: bool) -> None:
        """An edge needs no memory."""


@helper
def reach_of(tolerance: float, step: int) -> int:
    """In steps. A line looks as far as the ship may differ from its mesh."""
    return min(max(int(1.5 * tolerance / step + 1.5), LEAST_REACH), MOST_REACH)


@helper
def _usual_sigma(point: np.ndarray) -> float:
    sigma = PAINT_SIGMA if point[PAINT] else OUTLINE_SIGMA if point[OUTWARD] else CREASE_SIGMA
    return sigma if point[CLEARANCE] else CROWDED * sigma


@helper
def _scan(pixels: np.ndarray, first: int, step: int, taps: int, count: int, samples: np.ndarray) -> None:
    """Along one row or column. Unsigned indices spare numba's test for negative ones."""
    for c in range(pixels.shape[1]):
        for k in range(count):
            samples[c, k] = pixels[np.uint64(first + k * step), c]
        for tap in range(1, taps):
            for k in range(count):
                samples[c, k] += pixels[np.uint64(first + k * step + tap), c]


@kernel_for([(image, float64[:, ::1], float64[:, ::1], int64, boolean, boolean) for image in IMAGE_TYPES])
def _search_edges(
    image: np.ndarray, points: np.ndarray, lines: np.ndarray, step: int, final: bool, trust_paint: bool
) -> None:
    """Nearer edges are preferred. With `trust_paint`, a marking must be lighter where the mesh is."""
    height, width, channels = image.shape
    taps = step if final else 1  # pixels summed in a sample; skipping any would cost precision
    prefetch(image, lines, 6 * step)
    contrasts, sharpnesses = scratch((len(lines),)), scratch((len(lines),))
    roughness = scratch((len(lines),), np.float32)
    strands = scratch((3, 3, MOST_SAMPLES), np.int32)  # three parallel scans of each channel
    slopes, powers = scratch((3, MOST_SAMPLES), np.float32), scratch((MOST_SAMPLES,), np.float32)
    looked = 0
    for i in range(len(lines)):
        u, v, nu, nv = lines[i, U], lines[i, V], lines[i, NORMAL_U], lines[i, NORMAL_V]
        level, reach = abs(nu) >= abs(nv), reach_of(lines[i, TOLERANCE], step)
        samples, pull = 2 * reach + 5, reach * (0.65 if final else 1.0)
        far, near = (reach + 4) * step + 1, step + 1
        margin_u, margin_v = (far, near) if level else (near, far)
        if not (margin_u <= u < width - 1 - margin_u and margin_v <= v < height - 1 - margin_v):
            continue
        lean = -nv / nu if level else -nu / nv  # of the edge, from one scan to the next
        position, lane = (u, v) if level else (v, u)
        row = int(lane + 0.5)
        position += lean * (row - lane)
        first = int(position + 1 - taps / 2) - (reach + 2) * step
        middle = first + (taps - 1) / 2  # of the first sample
        slide = int(np.rint(lean * step))
        for strand in range(3):
            across = row + (strand - 1) * step
            _scan(
                image[across] if level else image[:, across],
                first + (strand - 1) * slide,
                step,
                taps,
                samples,
                strands[strand],
            )
        for k in range(samples):
            powers[k] = 0
        for c in range(channels):
            for k in range(1, samples - 1):
                ahead = strands[0, c, k + 1] + strands[1, c, k + 1] + strands[2, c, k + 1]
                behind = strands[0, c, k - 1] + strands[1, c, k - 1] + strands[2, c, k - 1]
                slopes[c, k] = np.float32(np.int32(ahead - behind))
                powers[k] += slopes[c, k] * slopes[c, k]
        end = 0 if i % 2 else samples - 1
        roughness[looked] = abs(strands[0, 0, end] - 2 * strands[1, 0, end] + strands[2, 0, end])
        looked, lines[i, LOOKED] = looked + 1, 1.0

        forwards = 1.0 if (nu if level else nv) > 0 else -1.0
        painted = forwards * points[i, PAINT] * trust_paint
        lighter = painted or forwards * lines[i, LIGHTER]
        best, best_score, centre = 0, 0.0, (position - middle) / step
        total = moment = square = 0.0
        for k in range(2, samples - 2):
            rise = slopes[0, k] + slopes[1, k] + slopes[2, k]
            if powers[k] >= powers[k - 1] and powers[k] > powers[k + 1] and painted * rise >= 0:
                score = powers[k] / (1 + ((k - centre) / pull) ** 2) ** 3
                total, moment, square = total + score, moment + score * k, square + score * k * k
                if score > best_score and lighter * rise >= 0:
                    best, best_score = k, score
        if not best:
            continue
        lines[i, DOUBT] = max((square - 2 * best * moment) / total + best**2, 0.0) * step**2
        # Everything is measured along the edge's own change of colour.
        before, after, left, right, behind, ahead = 0.0, 0.0, 0.0, 0.0, 0, 0
        for c in range(channels):
            share = slopes[c, best] / powers[best]
            behind, ahead = behind + strands[1, c, best - 2], ahead + strands[1, c, best + 2]
            before += share * slopes[c, best - 1]
            after += share * slopes[c, best + 1]
            left += share * (strands[0, c, best + 1] - strands[0, c, best - 1])
            right += share * (strands[2, c, best + 1] - strands[2, c, best - 1])
        if min(left, right) < 0.1 or left + right < 0.4:  # a speck, or an edge that runs another way
            continue
        # A blurred step's slope is a Gaussian, whose summit three samples give whatever its height and width.
        before, after = math.log(max(before, 0.05)), math.log(max(after, 0.05))
        sharpness = max(-before - after, 1e-3)
        found = middle + (best + 0.5 * (after - before) / sharpness) * step
        lines[i, FOUND] = (found - position) * (nu if level else nv)
        contrasts[i], sharpnesses[i] = math.sqrt(powers[best]), sharpness
        rise = slopes[0, best] + slopes[1, best] + slopes[2, best]
        lines[i, LIGHTER] = forwards * rise / math.sqrt(channels * powers[best])
        lines[i, BRIGHTENING] = forwards * (ahead - behind) / (ahead + behind + 1)

    # The second differences of white noise have a median size of 1.65 sigma; a slope sums six pixels.
    noise = math.sqrt(6.0) * max(median(roughness[:looked]) / 1.65, 0.4)
    seen, seen_contrasts, seen_sharpnesses = 0, scratch((len(lines),)), scratch((len(lines),))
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
