"""How the ship's edges looked in the last accepted frame.

That keeps each line on the same edge among fittings and shadows, and shows when part of the ship goes.
"""

import math

import numpy as np

from lbc_pose.compiled import kernel
from lbc_pose.estimation.fitting.adjustment import RESIDUAL, SHARED
from lbc_pose.estimation.fitting.fit import Fit, Fitter
from lbc_pose.estimation.fitting.lines import CONTRAST, FOUND, LIGHTER, LOOKED, SIGMA, U, V
from lbc_pose.geometry.small_matrices import median
from lbc_pose.measurements import Frame
from lbc_pose.perception.blade import newly_covered
from lbc_pose.ship.views import View

CLEAR_POLARITY = 0.5  # below it an edge is one of hue, and its lighter side may change
NEAR_STEPS = 1.5
FAINT = 0.4  # of the usual contrast, an edge that is not worth missing; of its own, one that has gone


class Appearance:
    def __init__(self, frame: Frame, fit: Fit, twist: np.ndarray, fitter: Fitter) -> None:
        self._frame, self._fit, self._twist, self._fitter = frame, fit, twist, fitter
        self._view, self._lines = fit.view, fit.search.lines
        self._polarities = np.empty(len(self._lines))
        _remember(self._lines, fit.misfits[:, RESIDUAL].copy(), fit.view.step, self._polarities)

    def polarities(self, view: View) -> np.ndarray:
        """For each point, +1 or -1 for the side that was lighter; 0 if its edge was not clearly in place."""
        if view is not self._view:  # look for the new view's points in the old frame
            fitter, old = self._fitter, self._fit
            search, _ = fitter.project(
                self._frame, view, old.pose, self._twist, None, view.step, old.search.trust_paint
            )
            fitter.cues[0].measure(search)
            self._view, self._lines, self._polarities = view, search.lines, np.empty(len(view.points))
            _remember(self._lines, self._lines[:, FOUND].copy(), view.step, self._polarities)
        return self._polarities

    def lost_share(self, fit: Fit) -> float:
        """Of the edges that were clear and are still in the image."""
        return self._lost_of(self.polarities(fit.view), fit)

    def lost_beside_blade(self, frame: Frame, fit: Fit) -> float:
        covered = newly_covered(self._frame, frame, fit.search.lines[:, [U, V]])
        return self._lost_of(self.polarities(fit.view) * ~covered, fit)

    def _lost_of(self, polarities: np.ndarray, fit: Fit) -> float:
        return _lost_share(self._lines, polarities, fit.search.lines, fit.misfits, fit.view.step)


@kernel
def _remember(lines: np.ndarray, residuals: np.ndarray, step: int, polarities: np.ndarray) -> None:
    for i, line in enumerate(lines):
        clear = abs(line[LIGHTER]) > CLEAR_POLARITY and line[CONTRAST] > 0
        polarities[i] = math.copysign(1.0, line[LIGHTER]) * (clear and abs(residuals[i]) < NEAR_STEPS * step)


@kernel
def _lost_share(
    was: np.ndarray, polarities: np.ndarray, now: np.ndarray, misfits: np.ndarray, step: int
) -> float:
    count, contrasts, gains = 0, np.zeros(len(now)), np.zeros(len(now))
    for i in range(len(now)):
        if polarities[i] and now[i, LOOKED]:
            contrasts[count], gains[count] = was[i, CONTRAST], now[i, CONTRAST] / was[i, CONTRAST]
            count += 1
    usual = median(contrasts[:count])
    gain = max(median(gains[:count]), FAINT)  # the exposure may have changed
    clear = lost = 0
    for i in range(len(now)):
        if polarities[i] and now[i, LOOKED] and was[i, CONTRAST] > FAINT * usual:
            tolerance = (
                NEAR_STEPS * step + 2 * math.sqrt(misfits[i, SHARED]) if now[i, SIGMA] < math.inf else 0.0
            )
            kept = (
                now[i, CONTRAST] > FAINT * gain * was[i, CONTRAST] and abs(misfits[i, RESIDUAL]) < tolerance
            )
            clear, lost = clear + 1, lost + (not kept)
    return lost / (clear + 4)
