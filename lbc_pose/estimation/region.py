"""The plain sparse region cue (Stoiber et al. 2022): the outline between two histograms."""

import numpy as np
from numba import float64, int64, types

from lbc_pose.compiled import compiled, helper, kernel, kernel_for, scratch
from lbc_pose.estimation.edge_fit import Assessment, Fit, assess
from lbc_pose.estimation.lines import LINE_SIZE, NORMAL_U, NORMAL_V, U, V, project_lines, write_row
from lbc_pose.estimation.residuals import ROW_SIZE, SIGMA, refit
from lbc_pose.geometry.pose import Pose, rigid_of
from lbc_pose.measurements import Frame
from lbc_pose.perception.pixels import IMAGE_TYPES, with_channel_axis
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import OUTWARD, View, ViewCache

BINS = 16  # a colour channel; grey has four times as many
LEARNING_RATE = 0.2
AGREEING_PIXELS = 2.0
SCALES = (6, 4, 2, 1, 1)
PLACES, SEGMENTS = 12, 8  # where the contour may be on a line, and the segments that vote on each place
HISTOGRAM_PIXELS = np.arange(2, 14)
# The probability that a segment this far outside the contour looks like the ship.
SMOOTHED_STEP = 0.5 - 0.43 * np.tanh(np.arange(SEGMENTS) - (SEGMENTS - 1) / 2)


class RegionFollower:
    """Stands in for `EdgeFollower`, to show what the plain method reaches."""

    STANDING_OBJECTION = "the region cue alone cannot vouch for a pose"

    def __init__(self, ship: Ship) -> None:
        self._views = ViewCache(ship, outline_only=True)
        self._histograms: np.ndarray | None = None
        self._levels = (0.0, 1.0)

    def objection(self, fit: Fit) -> str:
        return ""

    def has_collapsed(self, fit: Fit) -> bool:
        return False

    def accept(self, fit: Fit) -> None:
        """The histograms have already learnt from it."""

    def search(self, frame: Frame, start: Pose, landmark_rows: np.ndarray, moved: bool) -> Fit:
        self._histograms = None
        return self.follow(frame, start, 0.0)

    def follow(self, frame: Frame, pose: Pose, closed: float) -> Fit:
        view = self._views.get(frame.camera, pose)
        image, lens = with_channel_axis(frame.image), frame.camera.lens
        histograms = self._learn(frame, view, pose) if self._histograms is None else self._histograms
        shipness = (histograms[0] + 1e-6) / (histograms.sum(axis=0) + 2e-6)
        for scale in SCALES:
            rows = np.zeros((len(view.points), ROW_SIZE))
            rows[:, SIGMA] = np.inf
            _contour_rows(
                image, view.points, _lines(frame, view, pose), lens, shipness, self._levels, scale, rows
            )
            pose = refit(rows, pose, (2, 1))
        self._learn(frame, view, pose)
        covariance = np.empty((6, 6))
        assessment = _assess(rows, pose.rotation, pose.translation, covariance)
        return Fit(pose, covariance, rows, view, int(np.isfinite(rows[:, SIGMA]).sum()), *assessment)

    def _learn(self, frame: Frame, view: View, pose: Pose) -> np.ndarray:
        lines = _lines(frame, view, pose)
        outward = lines[:, NORMAL_U : NORMAL_V + 1] * view.points[:, OUTWARD, None]
        sides = []
        for sign in (-1, 1):
            offsets = sign * HISTOGRAM_PIXELS[:, None] * outward[:, None]
            pixels = (lines[:, None, : V + 1] + offsets).reshape(-1, 2)
            columns, rows = np.rint(pixels[frame.camera.contains(pixels)]).astype(int).T
            sides.append(with_channel_axis(frame.image)[rows, columns].astype(float))
        if self._histograms is None and sides[0].size:
            # The bins span the levels that are really there, whatever the bit depth and contrast.
            low, high = np.percentile(np.concatenate(sides), (1, 99))
            self._levels = (low - 0.3 * (high - low), 1.6 * (high - low) + 1.0)
        fresh = np.stack([_histogram(colours, self._levels) for colours in sides])
        known = fresh if self._histograms is None else self._histograms
        self._histograms = known + LEARNING_RATE * (fresh - known)
        return self._histograms


def _lines(frame: Frame, view: View, pose: Pose) -> np.ndarray:
    lines = np.empty((len(view.points), LINE_SIZE))
    _project(view.points, frame.camera.lens, pose.rotation, pose.translation, lines)
    return lines


@kernel
def _project(
    points: np.ndarray, lens: np.ndarray, rotation: np.ndarray, translation: np.ndarray, lines: np.ndarray
) -> None:
    project_lines(points, lens, rigid_of(rotation, translation), lines)


@kernel
def _assess(
    rows: np.ndarray, rotation: np.ndarray, translation: np.ndarray, covariance: np.ndarray
) -> Assessment:
    return assess(rows, rigid_of(rotation, translation), AGREEING_PIXELS, covariance)


@helper
def _bin(colour: np.ndarray, levels: tuple[float, float]) -> int:
    bins, index = BINS if len(colour) == 3 else 4 * BINS, 0
    for level in colour:
        index = index * bins + min(max(int((level - levels[0]) / levels[1] * bins), 0), bins - 1)
    return index


@compiled()
def _histogram(colours: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
    histogram = np.zeros(BINS**3)
    for colour in colours:
        histogram[_bin(colour, levels)] += 1 / len(colours)
    return histogram


_M, _V = float64[:, ::1], float64[::1]


@kernel_for([(image, _M, _M, _V, _V, types.UniTuple(float64, 2), int64, _M) for image in IMAGE_TYPES])
def _contour_rows(
    image: np.ndarray,
    points: np.ndarray,
    lines: np.ndarray,
    lens: np.ndarray,
    shipness: np.ndarray,
    levels: tuple[float, float],
    scale: int,
    rows: np.ndarray,
) -> None:
    """Write the mean and spread of the contour's distribution along each line as its residual row."""
    segments, likelihoods = scratch((PLACES + SEGMENTS - 1,)), scratch((PLACES,))
    half = (len(segments) * scale - 1) / 2
    for i in range(len(lines)):
        u, v, nu, nv = lines[i, U], lines[i, V], lines[i, NORMAL_U], lines[i, NORMAL_V]
        if not (half + 1 < u < image.shape[1] - half - 2 and half + 1 < v < image.shape[0] - half - 2):
            continue
        stride = 1 / max(abs(nu), abs(nv))  # one pixel along the nearer axis
        du, dv = points[i, OUTWARD] * nu * stride, points[i, OUTWARD] * nv * stride
        first = u - half * du if abs(nu) > abs(nv) else v - half * dv
        start = (np.rint(first) - first) * (du if abs(nu) > abs(nv) else dv) - half
        for segment in range(len(segments)):
            ship, background = 1.0, 1.0
            for k in range(segment * scale, (segment + 1) * scale):
                chance = shipness[
                    _bin(image[int(v + (start + k) * dv + 0.5), int(u + (start + k) * du + 0.5)], levels)
                ]
                ship, background = ship * chance, background * (1 - chance)
            segments[segment] = ship / (ship + background)
        total = mean = square = 0.0
        for place in range(PLACES):
            likelihoods[place] = 1.0
            for k in range(SEGMENTS):
                ship = segments[place + k]
                likelihoods[place] *= SMOOTHED_STEP[k] * ship + (1 - SMOOTHED_STEP[k]) * (1 - ship)
            total += likelihoods[place]
            mean += likelihoods[place] * place
            square += likelihoods[place] * place**2
        along = start + (mean / total + SEGMENTS / 2) * scale - 0.5
        spread = np.sqrt(max(square / total - (mean / total) ** 2, 0.4)) * scale * stride
        write_row(rows[i], points[i], lines[i], lens, u + along * du, v + along * dv, spread)
