"""Measures a keyframe's edges just as the tracker will, so that the offsets suit what it finds."""

from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.acquisition.residuals import ROBUST_SIGMAS
from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.adjustment import RESIDUAL, SHARED, SHARED_NOISE
from lbc_pose.estimation.fitting.fit import Fitter, Start
from lbc_pose.estimation.fitting.lines import DOUBT, FOUND, LOOKED, SIGMA
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.tracking.course import NEAR
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import EDGE, build_view
from lbc_pose.survey.keyframes import Keyframe

SLACK = 0.005  # of the distance: how far the camera may be from where it was tracked
WOBBLE_PX, NOISE = 0.3, 0.7  # see `Model`, which learns them only from frames that follow each other
REPEATED = 0.5  # the share of a line's variance that the frames of one view do not average away
IN_PLACE_STEPS = 0.6


class Readings(NamedTuple):
    """Of one keyframe, a row for each line that looked for its edge. Lengths are in pixels."""

    take: int
    share: float  # of a distinct view
    pieces: np.ndarray
    misses: np.ndarray  # from the edge as drawn to where it was found
    weights: np.ndarray  # zero where none was
    in_place: np.ndarray
    by_frame: np.ndarray  # how far the pose, and the other unknowns of this frame alone, move the edge
    by_camera: np.ndarray
    by_offset: np.ndarray


def read_edges(
    ship: Ship, settings: un.ModelSettings, keyframe: Keyframe, share: float, stretch_of: np.ndarray
) -> Readings | None:
    """Also brings the keyframe's pose up to date. None if its edges are no stronger than chance."""
    assert ship.survey
    model = Model(settings, ship.length)
    model.use(keyframe.camera)
    model.sigmas[un.WOBBLE_SIGMA], model.sigmas[un.NOISE] = WOBBLE_PX, NOISE
    view = build_view(ship, keyframe.camera, keyframe.pose)
    start = Start(keyframe.pose, keyframe.twist, SLACK, NEAR)
    fit = Fitter(model, [EdgeCue()]).fit(keyframe.frame, view, start, trust_paint=True)
    if not fit.evidence > 0:
        return None
    keyframe.pose, looked = fit.pose, fit.search.lines[:, LOOKED] > 0
    lines, misfits, jacobian = fit.search.lines[looked], fit.misfits[looked], fit.jacobian.T[looked]
    pieces, found = view.points[looked, EDGE].astype(int), np.isfinite(lines[:, SIGMA])
    by_offset = jacobian[:, :3] @ fit.pose.rotation
    misses = lines[:, FOUND] + np.vecdot(by_offset, ship.survey.offsets[pieces])

    variances, residuals = np.where(found, lines[:, SIGMA], 1.0) ** 2, misfits[:, RESIDUAL]
    belief = found / (1 + residuals**2 / (variances + misfits[:, SHARED]) / ROBUST_SIGMAS**2) ** 2
    sharing = np.bincount(stretch_of[pieces])[stretch_of[pieces]]
    weights = belief / REPEATED / (variances + sharing * (SHARED_NOISE**2 * variances + lines[:, DOUBT]))
    in_place = found & (np.abs(residuals) < IN_PLACE_STEPS * view.step)
    jacobian[:, un.WOBBLE : un.LASTING] *= share**0.5  # the frames of one view average vibration away
    moves = jacobian[:, : un.LASTING], jacobian[:, un.FOCAL : un.RIM], by_offset
    return Readings(keyframe.take, share, pieces, misses, weights, in_place, *moves)
