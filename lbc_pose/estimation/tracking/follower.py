"""Decides how widely to search a frame, within a budget. A wider search goes on over the next frames."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.fitting.fit import Fit, Fitter, Start
from lbc_pose.estimation.tracking.appearance import Appearance
from lbc_pose.estimation.tracking.course import NEAR, Course
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import ViewCache, build_view

BUDGET = 8  # fits a frame. It is counted and not timed, so that a replay gives the same poses every time.
SETTLED_SIGMAS = 2.0
ROUGH_SLACK = 0.02  # of the distance: how far the landmarks may put the camera from its place
ROUGH_RESOLUTIONS = (150.0, 400.0)  # pixels across the ship
SLIDE, MAX_SLIDES = 0.03, 5  # of the distance, and how many are tried
MAX_SETTLING, SETTLED_SHARE = 4, 0.004  # fits; the change of range at which they stop
MAX_STEP, FEWEST_STEPS = 5, 55  # for a soft image: pixels a step, and steps across the ship
FORGIVENESS = 0.15  # the support that a more forgiving manner must gain, as chance alone gives it some
SHARPEN_EVERY = 12  # frames


class Manner(NamedTuple):
    """What has been learnt of how this camera shows this ship."""

    least_step: int = 1  # more for a soft image
    trust_paint: bool = True

    @property
    def handicap(self) -> float:
        return FORGIVENESS * (math.log2(self.least_step) + (not self.trust_paint))


class Follower:
    def __init__(self, ship: Ship, fitter: Fitter) -> None:
        self._ship, self._fitter, self._views = ship, fitter, ViewCache(ship)
        self.manner, self.budget = Manner(), BUDGET
        self._turn = self._frames = 0
        self._appearance: Appearance | None = None

    def acquire(self, frame: Frame, pose: Pose) -> Fit:
        """From a rough pose of this very frame."""
        self._appearance = None
        best = first = self._close_in(frame, _rough(pose))
        # On a large ship the landmarks' error of range is beyond a line's reach, and the next edge is near.
        for share in (SLIDE, -SLIDE) if SLIDE * first.view.size > 2 * NEAR * first.view.step else ():
            slid = Pose(first.pose.rotation, first.pose.translation * (1 - share))
            fit = self._fit(frame, _rough(slid), self.manner)
            best = max(best, fit, key=lambda each: each.merit)
        for _ in range(MAX_SETTLING):  # or the next frames would take its settling for the aircraft's speed
            last, best = best, self._fit(frame, _rough(best.pose), self.manner)
            if best.evidence <= 0 or abs(best.pose.distance / last.pose.distance - 1) < SETTLED_SHARE:
                break
        return best

    def fit_beside(self, frame: Frame, fit: Fit, pose: Pose, twist: np.ndarray) -> Fit:
        """From another pose, to the same points, so that their merits compare."""
        self.budget -= 1
        return self._fitter.fit(frame, fit.view, _rough(pose, twist), self.manner.trust_paint)

    def follow(self, frame: Frame, course: Course, start: Start) -> Fit:
        """Search no wider than needed: that is faster, and meets fewer wrong edges."""
        self._appearance = course.appearance
        best = self._fit(frame, start, self.manner)
        retries = self._slides(frame, course, start) if not course.steps else self._wider(frame, start)
        while self.budget > 0 and course.shortfall(best) > SETTLED_SIGMAS and (fit := next(retries, None)):
            best = max(best, fit, key=lambda each: each.merit)
        return best

    def adapt(self, frame: Frame, fit: Fit, start: Start, struggling: bool) -> Fit:
        """Now and then try a stricter manner, and while the track is not trusted a more forgiving one."""
        self._frames += 1
        step, paint = self.manner
        if self.manner.handicap and self._frames % SHARPEN_EVERY == 0:
            stricter = step > 1 and (paint or self._frames // SHARPEN_EVERY % 2)
            manner = Manner(min(step, fit.view.step) - 1, paint) if stricter else Manner(step, True)
        elif struggling and paint and self._frames % 2:
            manner = Manner(step, False)
        elif struggling and fit.view.step < min(MAX_STEP, fit.view.size / FEWEST_STEPS - 1):
            manner = Manner(fit.view.step + 1, paint)
        else:
            return fit
        if self.budget <= 0 or fit.support - self.manner.handicap > 1 - manner.handicap - FORGIVENESS:
            return fit
        other = self._fit(frame, start, manner)
        if other.support - manner.handicap <= fit.support - self.manner.handicap:
            return fit
        self.manner = manner
        return other

    def _wider(self, frame: Frame, start: Start) -> Iterator[Fit]:
        yield self._fit(frame, start._replace(error=NEAR if start.error > NEAR else math.inf), self.manner)
        self._turn += 1
        yield self._close_in(frame, start._replace(slack=ROUGH_SLACK, error=(math.inf, NEAR)[self._turn % 2]))

    def _slides(self, frame: Frame, course: Course, start: Start) -> Iterator[Fit]:
        """While the speed is unknown. Over the deck, one cross line is easily taken for the next."""
        closed = course.unforeseen(frame.stamp_ns)
        for share in np.linspace(0, closed, min(int(closed / SLIDE), MAX_SLIDES) + 1)[1:]:
            slid = Pose(start.pose.rotation, start.pose.translation * (1 - share))
            yield self._fit(frame, start._replace(pose=slid, slack=SLIDE / 2, error=2 * NEAR), self.manner)
        yield from self._wider(frame, start)

    def _close_in(self, frame: Frame, start: Start) -> Fit:
        """Fit the large edges first, then all."""
        finest = self._views.get(frame.camera, start.pose, self.manner.least_step)
        for resolution in ROUGH_RESOLUTIONS:
            if (step := 1 + int(finest.size / resolution)) > finest.step:
                view = build_view(self._ship, frame.camera, start.pose, step)
                pose = self._fitter.approach(frame, view, start, self.manner.trust_paint, step)
                start = start._replace(pose=pose, error=NEAR)
                self.budget -= 1
        first = self._fit(frame, start, self.manner)
        return self._fit(frame, start._replace(pose=first.pose, error=0.0), self.manner)

    def _fit(self, frame: Frame, start: Start, manner: Manner) -> Fit:
        self.budget -= 1
        view = self._views.get(frame.camera, start.pose, manner.least_step)
        if not self._appearance:
            return self._fitter.fit(frame, view, start, manner.trust_paint)
        start = start._replace(polarities=self._appearance.polarities(view))
        fit = self._fitter.fit(frame, view, start, manner.trust_paint)
        fit.lost = self._appearance.lost_share(fit)
        return fit


def _rough(pose: Pose, twist: np.ndarray | None = None) -> Start:
    return Start(pose, np.zeros(6) if twist is None else twist, ROUGH_SLACK, NEAR)
