"""Finds the image edge on each correspondence line, to a fraction of a pixel.

Lines run along pixel rows or columns, so no interpolation blurs or biases them.
"""

import numpy as np
from numba import njit

from lbc_pose.estimation.lines import NORMAL_U, NORMAL_V, U, V, write_row
from lbc_pose.estimation.residuals import ROW_SIZE, SIGMA
from lbc_pose.ship.views import CLEARANCE, PAINT

# What neighbouring edges, shading and sampling leave of an edge's position, by its clearance, in steps.
MODEL_SIGMAS = np.array([0.45, 0.22, 0.11, 0.08])
REACH = 3
MIN_SIGNAL_TO_NOISE = 3.0
# Columns of a match.
FOUND_U, FOUND_V, CONTRAST, SHARPNESS, NOISE = range(5)


@njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
def search_edges(
    image: np.ndarray,
    points: np.ndarray,
    lines: np.ndarray,
    lens: np.ndarray,
    step: int,
    pull: float,
    final: bool,
    trust_paint: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Residual rows, which lines were inside the image, and each edge's brightening along its normal.

    Each looks REACH steps of `step` pixels either way, preferring edges within about `pull` steps. With
    `trust_paint`, a marking's edge must be lighter on the side where the mesh is.
    """
    height, width, channels = image.shape
    length = 2 * REACH + 5
    taps = step if final else 1  # pixels summed in a sample; skipping any would cost precision
    matches = np.zeros((len(lines), 5))
    inside, brightening = np.zeros(len(lines), np.bool_), np.zeros(len(lines))
    strands = np.zeros((3, length, 4), np.float32)  # three parallel scans
    slopes, powers = np.zeros((length, 4), np.float32), np.zeros(length, np.float32)
    for i in range(len(lines)):
        u, v, nu, nv = lines[i, U], lines[i, V], lines[i, NORMAL_U], lines[i, NORMAL_V]
        level = abs(nu) >= abs(nv)
        far, near = (REACH + 4) * step + 1, step + 1
        margin_u, margin_v = (far, near) if level else (near, far)
        if not (margin_u <= u < width - 1 - margin_u and margin_v <= v < height - 1 - margin_v):
            continue
        inside[i] = True
        lean = -nv / nu if level else -nu / nv  # of the edge, from one scan to the next
        position, lane = (u, v) if level else (v, u)
        row = int(lane + 0.5)
        position += lean * (row - lane)
        first = int(position + 1 - taps / 2) - (REACH + 2) * step
        middle = first + (taps - 1) / 2  # of the first sample
        slide = int(np.rint(lean * step))
        for strand in range(3):
            start, across = first + (strand - 1) * slide, np.uint64(row + (strand - 1) * step)
            for k in range(length):
                along = np.uint64(start + k * step)
                y, x = (across, along) if level else (along, across)
                strands[strand, k, 0] = image[y, x, 0]
                if channels == 3:
                    strands[strand, k, 1], strands[strand, k, 2] = image[y, x, 1], image[y, x, 2]
            for tap in range(1, taps):
                for k in range(length):
                    along = np.uint64(start + k * step + tap)
                    y, x = (across, along) if level else (along, across)
                    for c in range(channels):
                        strands[strand, k, c] += image[y, x, c]
        for k in range(1, length - 1):
            power = np.float32(0)
            for c in range(4):
                slope = np.float32(0)
                for strand in range(3):
                    slope += strands[strand, k + 1, c] - strands[strand, k - 1, c]
                slopes[k, c] = slope
                power += slope * slope
            powers[k] = power
        end = 0 if i % 2 else length - 1
        matches[i, NOISE] = abs(strands[0, end, 0] - 2 * strands[1, end, 0] + strands[2, end, 0])

        forwards = 1.0 if (nu if level else nv) > 0 else -1.0
        lighter = forwards * points[i, PAINT] if trust_paint else 0.0
        best, best_score, centre = 0, 0.0, (position - middle) / step
        for k in range(2, length - 2):
            summit = powers[k] >= powers[k - 1] and powers[k] > powers[k + 1]
            if summit and lighter * (slopes[k, 0] + slopes[k, 1] + slopes[k, 2]) >= 0:
                score = powers[k] / (1 + ((k - centre) / pull) ** 2) ** 3
                if score > best_score:
                    best, best_score = k, score
        if not best:
            continue
        # Everything is measured along the edge's own change of colour.
        before, after, left, right, behind, ahead = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for c in range(3):
            share = slopes[best, c] / powers[best]
            behind, ahead = behind + strands[1, best - 2, c], ahead + strands[1, best + 2, c]
            before += share * slopes[best - 1, c]
            after += share * slopes[best + 1, c]
            left += share * (strands[0, best + 1, c] - strands[0, best - 1, c])
            right += share * (strands[2, best + 1, c] - strands[2, best - 1, c])
        if min(left, right) < 0.1 or left + right < 0.4:  # a speck, or an edge that runs another way
            continue
        # A blurred step's slope is a Gaussian, whose summit three samples give whatever its height and width.
        before, after = np.log(max(before, 0.05)), np.log(max(after, 0.05))
        sharpness = max(-before - after, 1e-3)
        found = middle + (best + 0.5 * (after - before) / sharpness) * step
        matches[i, FOUND_U], matches[i, FOUND_V] = (found, float(row)) if level else (float(row), found)
        matches[i, CONTRAST], matches[i, SHARPNESS] = np.sqrt(powers[best]), sharpness
        brightening[i] = forwards * (ahead - behind) / (ahead + behind + 1)

    # The second differences of white noise have a median size of 1.65 sigma; a slope sums six pixels.
    noise = np.sqrt(6.0) * max(np.median(matches[:, NOISE][inside]) / 1.65, 0.4) if inside.any() else 0.0
    rows = np.zeros((len(lines), ROW_SIZE))
    rows[:, SIGMA] = np.inf

    for i in range(len(lines)):
        if matches[i, CONTRAST] > (MIN_SIGNAL_TO_NOISE + 0.3 * (channels - 1)) * noise:
            scatter = noise / matches[i, CONTRAST] / min(max(matches[i, SHARPNESS], 0.2), 0.8)
            model = MODEL_SIGMAS[int(points[i, CLEARANCE])] if final else 0.8
            sigma = step * np.sqrt(model**2 + scatter**2)
            write_row(rows, i, points, lines, lens, matches[i, FOUND_U], matches[i, FOUND_V], sigma)
    return rows, inside, brightening
