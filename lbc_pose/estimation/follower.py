"""Decides how widely to search a frame for the ship's edges, and keeps the view that the search uses."""

import math

import numpy as np

from lbc_pose.estimation.edge_fit import Fit, fit_edges
from lbc_pose.estimation.integrity import edge_objection, is_worth_following
from lbc_pose.estimation.residuals import ROW_SIZE
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import ViewCache, build_view

NO_ROWS = np.empty((0, ROW_SIZE))
TIGHT, LOOSE = 0.001, 0.02  # how far the camera may be from its predicted place, in shares of the distance
NEAR_PX, ANYWHERE = 6.0, math.inf  # how far from its predicted place the ship is looked for
CALM_PX = 4.0  # while predictions miss by less, the near search goes first
LOOSE_TRIES = 3
ROUGH_RESOLUTIONS = (200.0, 500.0)  # pixels across the ship
# Shares of the usual support. Below the first, the fit may have slipped and is tried again. Below the
# second, part of the ship has gone, or it is another ship.
SLUMP, COLLAPSE = 0.85, 0.78
CLEAN_PRECISION = 0.85


class EdgeFollower:
    def __init__(self, ship: Ship) -> None:
        self._ship, self._views = ship, ViewCache(ship)
        self._usual_support, self._jitter_px = 0.0, 0.0

    def follow(self, frame: Frame, predicted: Pose) -> Fit:
        """Search no wider than needed: that is faster, and meets fewer wrong edges."""
        first, second = (NEAR_PX, ANYWHERE) if self._jitter_px < CALM_PX else (ANYWHERE, NEAR_PX)
        fit = self._refine(frame, predicted, NO_ROWS, TIGHT, first)
        if not self._is_settled(fit):
            fit = max(fit, self._refine(frame, predicted, NO_ROWS, TIGHT, second), key=Fit.support)
            if not self._is_settled(fit):
                rough = fit.pose if is_worth_following(fit) else predicted
                fit = max(fit, self.search(frame, rough, NO_ROWS, moved=False), key=Fit.support)
        (x, y, z), (was_x, was_y, was_z) = fit.pose.translation.tolist(), predicted.translation.tolist()
        if min(z, was_z) > 0:
            missed_px = frame.camera.fx * math.hypot(x / z - was_x / was_z, y / z - was_y / was_z)
            self._jitter_px += 0.2 * (min(missed_px, 3 * CALM_PX) - self._jitter_px)
        return fit

    def search(self, frame: Frame, start: Pose, landmark_rows: np.ndarray, moved: bool) -> Fit:
        """From a rough start: fit the large edges first, then all, for as long as the support grows."""
        for resolution in ROUGH_RESOLUTIONS:
            if self._views.get(frame.camera, start).size < resolution:
                break
            view = build_view(self._ship, frame.camera, start, resolution=resolution)
            start = fit_edges(
                frame, view, start, landmark_rows, LOOSE, ANYWHERE if moved else NEAR_PX * view.step
            ).pose
            moved = False
        best = self._refine(frame, start, landmark_rows, LOOSE, ANYWHERE if moved else NEAR_PX)
        for _ in range(LOOSE_TRIES):
            if best.agreeing < 0.1 * best.looked:
                break
            fit = self._refine(frame, best.pose, NO_ROWS, LOOSE, 0.0 if self._is_settled(best) else NEAR_PX)
            gain, best = fit.support() - best.support(), max(fit, best, key=Fit.support)
            if gain < 0.02:
                break
        return best

    def objection(self, fit: Fit) -> str:
        return edge_objection(fit)

    def has_collapsed(self, fit: Fit) -> bool:
        return fit.agreeing < COLLAPSE * self._usual_support * fit.looked

    def accept(self, fit: Fit) -> None:
        self._usual_support += 0.2 * (fit.agreeing / fit.looked - self._usual_support)

    def _is_settled(self, fit: Fit) -> bool:
        enough = max(SLUMP * self._usual_support * fit.looked, CLEAN_PRECISION * fit.found)
        return fit.agreeing >= enough and not edge_objection(fit)

    def _refine(self, frame: Frame, start: Pose, rows: np.ndarray, slack: float, error_px: float) -> Fit:
        view = self._views.get(frame.camera, start)
        return fit_edges(frame, view, start, rows, slack, error_px * view.step)
