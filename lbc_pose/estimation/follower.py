"""Decides how widely to search a frame for the ship's edges, and keeps the view that the search uses."""

import math
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.edge_fit import Fit, fit_edges
from lbc_pose.estimation.integrity import MIN_PRECISION, edge_objection, is_worth_following
from lbc_pose.estimation.residuals import ROW_SIZE
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import ViewCache, build_view

NO_ROWS = np.empty((0, ROW_SIZE))
TIGHT, LOOSE = 0.001, 0.02  # how far the camera may be from its predicted place, in shares of the distance
NEAR, ANYWHERE = 6.0, math.inf  # how far from its predicted place the ship is looked for, in a view's steps
CALM = 4.0  # while predictions miss by less, the near search goes first
LOOSE_TRIES = 3
ROUGH_RESOLUTIONS = (200.0, 400.0)  # pixels across the ship
SLUMP = 0.85  # of the usual support; below it the fit may have slipped, and is tried again
# Past the loss of this share of the usual support, or of all lines, part of the ship has gone, or it is
# another ship.
COLLAPSE_OF_USUAL, COLLAPSE_OF_ALL = 0.22, 0.14
CLEAN_PRECISION, FULL_SUPPORT, COARSE_SUPPORT = 0.85, 0.85, 0.7
SLIDE, MAX_SLIDES = 0.015, 8  # of the distance, and how many are tried
MAX_STEP, FEWEST_STEPS = 5, 55  # for a soft image: pixels a step, and steps across the ship
SHARPEN_EVERY = 12  # frames


class Manner(NamedTuple):
    """What has been learnt of how this camera shows this ship."""

    least_step: int = 1  # more for a soft image
    trust_paint: bool = True  # the markings are lighter or darker as in the mesh


def _objection(fit: Fit, manner: Manner) -> str:
    if manner.least_step == 1:
        return edge_objection(fit, MIN_PRECISION)
    # A coarser step forgives more, so more edges must be in place and fewer out of it.
    if fit.agreeing < COARSE_SUPPORT * fit.looked:
        return f"only {fit.agreeing} of {fit.looked} edges are seen in a soft image"
    return edge_objection(fit, CLEAN_PRECISION)


class EdgeFollower:
    STANDING_OBJECTION = ""

    def __init__(self, ship: Ship) -> None:
        self._ship, self._views = ship, ViewCache(ship)
        self._manner = self._usual_manner = Manner()
        self._usual_support, self._jitter, self._frames = 0.0, 0.0, 0

    def follow(self, frame: Frame, predicted: Pose, closed: float) -> Fit:
        """Search no wider than needed: that is faster, and meets fewer wrong edges.

        `closed` is the share of the distance that the camera may have flown beyond the prediction.
        """
        first, second = (NEAR, ANYWHERE) if self._jitter < CALM else (ANYWHERE, NEAR)
        fit = self._refine(frame, predicted, NO_ROWS, TIGHT, first, self._manner)
        if closed > SLIDE:
            slides = min(int(closed / SLIDE) + 2, MAX_SLIDES)
            fit = self._slide(frame, predicted, fit, np.linspace(0, -closed, slides))
        if not self._is_settled(fit):
            fit = max(
                fit, self._refine(frame, predicted, NO_ROWS, TIGHT, second, self._manner), key=Fit.support
            )
            if not self._is_settled(fit):
                rough = fit.pose if is_worth_following(fit) else predicted
                fit = max(fit, self.search(frame, rough, NO_ROWS, moved=False), key=Fit.support)
        self._frames += 1
        if self._manner.least_step > 1 and (self._frames % SHARPEN_EVERY == 0 or self.objection(fit)):
            fit = self._sharpen(frame, fit)
        (x, y, z), (was_x, was_y, was_z) = fit.pose.translation.tolist(), predicted.translation.tolist()
        if z > 0 and was_z > 0:
            missed = (
                frame.camera.fx * math.hypot(x / z - was_x / was_z, y / z - was_y / was_z) / fit.view.step
            )
            self._jitter += 0.2 * (min(missed, 3 * CALM) - self._jitter)
        return fit

    def search(self, frame: Frame, start: Pose, landmark_rows: np.ndarray, moved: bool) -> Fit:
        """From a rough start. If the edges do not fit, the paint may not be the mesh's, or the image soft."""
        best = self._close_in(frame, start, landmark_rows, moved, self._manner)
        view = best.view
        if view.overflows and 0.2 * best.looked < best.agreeing < FULL_SUPPORT * best.looked:
            best = self._slide(frame, best.pose, best, SLIDE * np.array([-3, -1.5, 1.5, 3]))
        if self._is_settled(best) or best.agreeing < 0.1 * best.looked:
            return best
        repainted = self._manner._replace(trust_paint=not self._manner.trust_paint)
        fit = self._close_in(frame, start, landmark_rows, moved, repainted)
        if not self.objection(fit) and fit.support() > best.support() + (0 if repainted.trust_paint else 0.1):
            self._manner = repainted
            return fit
        if self.objection(best) and view.step < min(MAX_STEP, view.size / FEWEST_STEPS - 1):
            coarser = self._manner._replace(least_step=view.step + 1)
            fit = self._close_in(frame, best.pose, landmark_rows, False, coarser)
            if not _objection(fit, coarser):
                self._manner = coarser
                return fit
        return best

    def objection(self, fit: Fit) -> str:
        return _objection(fit, self._manner)

    def has_collapsed(self, fit: Fit) -> bool:
        """Also when the edges fit only in a more forgiving manner than before, which could hide the loss."""
        least = self._usual_support - min(COLLAPSE_OF_USUAL * self._usual_support, COLLAPSE_OF_ALL)
        manner, usual = self._manner, self._usual_manner
        forgiving = manner.least_step > usual.least_step or manner.trust_paint != usual.trust_paint
        return forgiving or fit.agreeing < least * fit.looked

    def accept(self, fit: Fit) -> None:
        self._usual_manner, rate = self._manner, 0.2 if self._usual_support else 1.0
        self._usual_support += rate * (fit.agreeing / fit.looked - self._usual_support)

    def _is_settled(self, fit: Fit) -> bool:
        slumped = fit.agreeing < SLUMP * self._usual_support * fit.looked
        return not slumped and not edge_objection(fit, CLEAN_PRECISION)

    def _slide(self, frame: Frame, start: Pose, best: Fit, shares: np.ndarray) -> Fit:
        """Try other distances. Over the deck, one cross line is easily taken for the next."""
        for share in shares:
            slid = Pose(start.rotation, start.translation * (1 + share))
            best = max(best, self._close_in(frame, slid, NO_ROWS, False, self._manner), key=Fit.support)
        return best

    def _sharpen(self, frame: Frame, fit: Fit) -> Fit:
        """Go back to a finer step if the image now allows it, or the coarser one no longer serves."""
        manner = self._manner._replace(least_step=self._manner.least_step - 1)
        finer = self._refine(frame, fit.pose, NO_ROWS, TIGHT, 0.0, manner)
        if not self.objection(fit) and (_objection(finer, manner) or edge_objection(finer, CLEAN_PRECISION)):
            return fit
        self._manner = manner
        return finer

    def _close_in(self, frame: Frame, start: Pose, rows: np.ndarray, moved: bool, manner: Manner) -> Fit:
        """Fit the large edges first, then all, for as long as the support grows."""
        finest = self._views.get(frame.camera, start, manner.least_step)
        for resolution in ROUGH_RESOLUTIONS:
            if (step := 1 + int(finest.size / resolution)) > finest.step:
                view = build_view(self._ship, frame.camera, start, step)
                error, moved = ANYWHERE if moved else NEAR, False
                start = fit_edges(frame, view, start, rows, LOOSE, error, manner.trust_paint).pose
        best = self._refine(frame, start, rows, LOOSE, ANYWHERE if moved else NEAR, manner)
        for _ in range(LOOSE_TRIES):
            if best.agreeing < 0.1 * best.looked:
                break
            fit = self._refine(
                frame, best.pose, NO_ROWS, LOOSE, 0.0 if self._is_settled(best) else NEAR, manner
            )
            gain, best = fit.support() - best.support(), max(fit, best, key=Fit.support)
            if gain < 0.02:
                break
        return best

    def _refine(
        self, frame: Frame, start: Pose, rows: np.ndarray, slack: float, error: float, manner: Manner
    ) -> Fit:
        view = self._views.get(frame.camera, start, manner.least_step)
        return fit_edges(frame, view, start, rows, slack, error, manner.trust_paint)
