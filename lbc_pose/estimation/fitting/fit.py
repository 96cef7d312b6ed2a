"""Fits the pose to the ship's outline, creases and markings in one frame, coarse to fine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.cues.cue import Cue, Search
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.adjustment import MISFIT_SIZE, adjust_all, adjust_pose
from lbc_pose.estimation.fitting.assessment import (
    DECOYS,
    count_support,
    decoy_evidence,
    move_aside,
    spread_errors,
)
from lbc_pose.estimation.fitting.lines import JACOBIAN_ROWS, LIGHTER, LINE_SIZE, project_lines
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.fitting.shift import find_shift
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import Frame
from lbc_pose.perception.pixels import with_channel_axis
from lbc_pose.ship.parts import PARTS
from lbc_pose.ship.views import View

CELLS_ACROSS_SHIP = 44
COARSE_POINTS = 100
COARSE_SLACK = 0.2  # coarse lines often meet the wrong edges, all together, so they may move the camera less


class Start(NamedTuple):
    pose: Pose
    twist: np.ndarray
    slack: float  # how far the camera may be from its place, as a share of the distance
    error: float  # how far the ship may be from its place in the image, in steps; infinite if anywhere near
    polarities: np.ndarray | None = None  # of the view's points, as `Appearance` remembers them


@dataclass(slots=True, eq=False)
class Fit:
    pose: Pose
    view: View
    search: Search
    jacobian: np.ndarray
    misfits: np.ndarray  # see `adjustment`
    solution: np.ndarray  # of every unknown
    factor: np.ndarray  # of their information
    evidence: float  # the log of the likelihood ratio against chance edges
    support: float  # the share of the lines in the image that are in place
    merit: float  # how near and how strong their edges are, to compare fits to one frame
    misfit: float  # the median residual, in sigmas
    lost: float = 0.0  # see `Appearance.lost_share`


class Errors(NamedTuple):
    """See `assessment.spread_errors`."""

    by_pose: np.ndarray
    variances: np.ndarray
    changing: np.ndarray
    part_faults: np.ndarray


class Fitter:
    def __init__(self, model: Model, cues: Sequence[Cue]) -> None:
        self._model, self.cues = model, cues

    def approach(self, frame: Frame, view: View, start: Start, trust_paint: bool, finest: int) -> Pose:
        """The pose alone, in ever finer steps down to `finest`, by the first cue."""
        pose = Pose(start.pose.rotation.copy(), start.pose.translation.copy())
        error, hold, count = (
            start.error * view.step,
            _hold(start, COARSE_SLACK),
            min(COARSE_POINTS, len(view.points)),
        )
        if error == math.inf:
            error = max(min(view.size / CELLS_ACROSS_SHIP, 8.0), view.size / (2 * CELLS_ACROSS_SHIP), 2.0)
            search, _ = self.project(frame, view, pose, start.twist, count, 1, trust_paint)
            du, dv = find_shift(search.image, search.lines, error)
            turn = exp_rotation(np.array([-dv / frame.camera.fy, du / frame.camera.fx, 0.0]))
            pose = Pose(turn @ pose.rotation, turn @ pose.translation)
        step = int(error / 2.8 + 0.5)
        while step >= finest:
            search, jacobian = self.project(frame, view, pose, start.twist, count, step, trust_paint)
            _expect(search, start)
            self.cues[0].measure(search)
            adjust_pose(search.lines, jacobian, hold, pose.rotation, pose.translation)
            step = max((step + 1) // 2, finest) if step > finest else 0
        return pose

    def fit(self, frame: Frame, view: View, start: Start, trust_paint: bool) -> Fit:
        pose, model = self.approach(frame, view, start, trust_paint, 2 * view.step), self._model
        search, jacobian = self.project(frame, view, pose, start.twist, None, view.step, trust_paint)
        _expect(search, start)
        decoys = search.lines[:DECOYS].copy()
        move_aside(decoys, view.step)
        self.cues[0].measure(search._replace(lines=decoys))
        for cue in self.cues:
            cue.measure(search)
        step, factor = np.empty(un.UNKNOWNS), np.empty((un.UNKNOWNS, un.UNKNOWNS))
        misfits = np.empty((len(view.points), MISFIT_SIZE))
        adjust_all(
            *(view.points, search.lines, jacobian, view.step, _hold(start, 1.0)),
            *(model.prior, model.pull, model.sigmas),
            *(pose.rotation, pose.translation, step, factor, misfits),
        )
        scores = decoy_evidence(search.lines, decoys), *count_support(search.lines, misfits)
        return Fit(pose, view, search, jacobian, misfits, model.guess + step, factor, *scores)

    def errors(self, fit: Fit) -> Errors:
        errors = Errors(
            np.zeros((6, un.UNKNOWNS)), np.ones(un.UNKNOWNS), np.empty((6, 6)), np.empty((PARTS, 4, 6))
        )
        seen = fit.view.points, fit.search.lines, fit.jacobian, fit.misfits
        spread_errors(*seen, fit.factor, fit.solution, self._model.part_sizes, *errors)
        return errors

    def project(
        self,
        frame: Frame,
        view: View,
        pose: Pose,
        twist: np.ndarray,
        count: int | None,
        step: int,
        trust_paint: bool,
    ) -> tuple[Search, np.ndarray]:
        """The lines of the first `count` points, or of all for the final pass, and their Jacobian."""
        camera, model, rows = frame.camera, self._model, len(view.points) if count is None else count
        lines, jacobian = np.empty((rows, LINE_SIZE)), np.empty((JACOBIAN_ROWS if count is None else 6, rows))
        project_lines(
            *(
                view.points,
                camera.lens,
                (camera.width, camera.height),
                pose.rotation,
                pose.translation,
                twist,
            ),
            *(model.sigmas, model.roughness, model.guess, lines, jacobian),
        )
        image = with_channel_axis(frame.image)
        return Search(image, view.points, lines, step, count is None, trust_paint), jacobian


def _expect(search: Search, start: Start) -> None:
    if start.polarities is not None:
        search.lines[:, LIGHTER] = start.polarities[: len(search.lines)]


def _hold(start: Start, share: float) -> np.ndarray:
    return np.array([*start.pose.viewpoint.tolist(), share * start.slack * start.pose.distance + 1e-9])
