"""Finds the image edge on each correspondence line, to a fraction of a pixel.

Lines run along pixel rows or columns, so no interpolation blurs or biases them.
"""

import math

import numpy as np

from lbc_pose.compiled import helper, scratch
from lbc_pose.estimation.lines import NORMAL_U, NORMAL_V, U, V, clear_row, write_row
from lbc_pose.ship.views import CLEARANCE, PAINT

# What neighbouring edges, shading and sampling leave of an edge's position, by its clearance, in steps.
MODEL_SIGMAS = np.array([0.45, 0.22, 0.11, 0.08])
ROUGH_SIGMA = 0.8
REACH = 3
SAMPLES = 2 * REACH + 5
MIN_SIGNAL_TO_NOISE = 3.0
# Columns of a match.
FOUND_U, FOUND_V, CONTRAST, SHARPNESS, MATCH_SIZE = range(5)


@helper
def search_edges(
    image: np.ndarray,
    points: np.ndarray,
    lines: np.ndarray,
    lens: np.ndarray,
    step: int,
    final: bool,
    trust_paint: bool,
    rows: np.ndarray,
    brightening: np.ndarray,
) -> int:
    """Write each line's residual row and its edge's brightening along the normal. Count those in the image.

    Each looks REACH steps of `step` pixels either way, and prefers the nearer edges. With `trust_paint`, a
    marking's edge must be lighter on the side where the mesh is.
    """
    height, width, channels = image.shape
    taps = step if final else 1  # pixels summed in a sample; skipping any would cost precision
    pull = 2.0 if final else 3.0
    matches, roughness = scratch((len(lines), MATCH_SIZE)), scratch((len(lines),), np.float32)
    strands = scratch((3, 3, SAMPLES), np.int32)  # three parallel scans of each channel
    slopes, powers = scratch((3, SAMPLES), np.float32), scratch((SAMPLES,), np.float32)
    looked = 0
    for i in range(len(lines)):
        u, v, nu, nv = lines[i, U], lines[i, V], lines[i, NORMAL_U], lines[i, NORMAL_V]
        level = abs(nu) >= abs(nv)
        far, near = (REACH + 4) * step + 1, step + 1
        margin_u, margin_v = (far, near) if level else (near, far)
        brightening[i] = 0.0
        if not (margin_u <= u < width - 1 - margin_u and margin_v <= v < height - 1 - margin_v):
            continue
        lean = -nv / nu if level else -nu / nv  # of the edge, from one scan to the next
        position, lane = (u, v) if level else (v, u)
        row = int(lane + 0.5)
        position += lean * (row - lane)
        first = int(position + 1 - taps / 2) - (REACH + 2) * step
        middle = first + (taps - 1) / 2  # of the first sample
        slide = int(np.rint(lean * step))
        for strand in range(3):
            across = row + (strand - 1) * step
            _scan(
                image[across] if level else image[:, across],
                first + (strand - 1) * slide,
                step,
                taps,
                strands[strand],
            )
        for k in range(SAMPLES):
            powers[k] = 0
        for c in range(channels):
            for k in range(1, SAMPLES - 1):
                ahead = strands[0, c, k + 1] + strands[1, c, k + 1] + strands[2, c, k + 1]
                behind = strands[0, c, k - 1] + strands[1, c, k - 1] + strands[2, c, k - 1]
                slopes[c, k] = np.float32(np.int32(ahead - behind))
                powers[k] += slopes[c, k] * slopes[c, k]
        end = 0 if i % 2 else SAMPLES - 1
        roughness[looked] = abs(strands[0, 0, end] - 2 * strands[1, 0, end] + strands[2, 0, end])
        looked += 1

        forwards = 1.0 if (nu if level else nv) > 0 else -1.0
        lighter = forwards * points[i, PAINT] if trust_paint else 0.0
        best, best_score, centre = 0, 0.0, (position - middle) / step
        for k in range(2, SAMPLES - 2):
            summit = powers[k] >= powers[k - 1] and powers[k] > powers[k + 1]
            if summit and lighter * (slopes[0, k] + slopes[1, k] + slopes[2, k]) >= 0:
                score = powers[k] / (1 + ((k - centre) / pull) ** 2) ** 3
                if score > best_score:
                    best, best_score = k, score
        if not best:
            continue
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
        matches[i, FOUND_U], matches[i, FOUND_V] = (found, float(row)) if level else (float(row), found)
        matches[i, CONTRAST], matches[i, SHARPNESS] = math.sqrt(powers[best]), sharpness
        brightening[i] = forwards * (ahead - behind) / (ahead + behind + 1)

    # The second differences of white noise have a median size of 1.65 sigma; a slope sums six pixels.
    noise = math.sqrt(6.0) * max(_median(roughness[:looked]) / 1.65, 0.4)
    for i in range(len(lines)):
        if matches[i, CONTRAST] > (MIN_SIGNAL_TO_NOISE + 0.3 * (channels - 1)) * noise:
            scatter = noise / matches[i, CONTRAST] / min(max(matches[i, SHARPNESS], 0.2), 0.8)
            model = MODEL_SIGMAS[int(points[i, CLEARANCE])] if final else ROUGH_SIGMA
            sigma = step * math.sqrt(model**2 + scatter**2)
            write_row(rows[i], points[i], lines[i], lens, matches[i, FOUND_U], matches[i, FOUND_V], sigma)
        else:
            clear_row(rows[i])
    return looked


@helper
def _scan(pixels: np.ndarray, first: int, step: int, taps: int, samples: np.ndarray) -> None:
    """Along one row or column. Unsigned indices spare numba's test for negative ones."""
    for c in range(pixels.shape[1]):
        for k in range(SAMPLES):
            samples[c, k] = pixels[np.uint64(first + k * step), c]
        for tap in range(1, taps):
            for k in range(SAMPLES):
                samples[c, k] += pixels[np.uint64(first + k * step + tap), c]


@helper
def _median(values: np.ndarray) -> float:
    """The upper one, of values that are not negative. Numba's own would allocate."""
    low, high = -1.0, math.inf  # it is above the first and no more than the second
    for value in values:
        if low < value < high:
            no_larger = 0
            for k in range(len(values)):
                no_larger += values[k] <= value
            low, high = (low, float(value)) if no_larger > len(values) // 2 else (float(value), high)
    return high
