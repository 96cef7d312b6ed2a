"""Many edges can settle on their neighbours together, so a fit is challenged from all round.

Another place that suits the edges about as well is followed beside it until one of the two wins.
"""

import numpy as np

from lbc_pose.estimation.fitting.fit import Fit
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.tracking.course import Course
from lbc_pose.estimation.tracking.follower import Follower
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation
from lbc_pose.measurements import Frame
from lbc_pose.ship.views import POSITION

# About as far as edges slip in what they show least: a share of the range, and tilts about the image's axes.
STEPS_ASIDE = [sign * step for step in np.diag([0.04, *np.radians([2.0, 2.0])]) for sign in (1, -1)]
DISTINCT = AlertLimits(1.0, 0.25, 0.01)
RIVAL_MERIT = 0.95  # of the course's, which is within its scatter from frame to frame
CLEARLY_BETTER = 1.02
LEAD_RATE = 0.4
CHALLENGE_EVERY = 3  # frames


class Rivalry:
    """Of one track."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._untried = follower, list(STEPS_ASIDE)
        self.step: np.ndarray | None = None  # from the last fit to its rival
        self._lead = 0.0  # the rival's merit over the course's, averaged

    @property
    def is_open(self) -> bool:
        """Whether some side has yet to be tried."""
        return bool(self._untried)

    def challenge(self, frame: Frame, fit: Fit, course: Course, fits_badly: bool) -> Fit | None:
        """A clearly better fit, if there is one. A course that fits badly is challenged again and again."""
        turn, rest = divmod(course.steps, CHALLENGE_EVERY)
        steps = self._untried or [STEPS_ASIDE[turn % len(STEPS_ASIDE)]] * (fits_badly and not rest)
        if not steps and self.step is None:
            return None

        def fit_from(pose: Pose) -> list[Fit]:
            other = self._follower.fit_beside(frame, fit, pose, course.twist)
            return [other] if other.evidence > 0 and DISTINCT.exceeded_by(other.pose, fit.pose) else []

        known, rivals = [], []
        if self.step is not None:  # where two places fit alike, the right one may lie further on
            known = fit_from(fit.pose.stepped(self.step))
            rivals = known + fit_from(fit.pose.stepped(self.step, 2.0))
        while steps:
            rivals += fit_from(_aside(fit, steps.pop()))
            if self._follower.budget <= 1:
                break
        best = max(rivals, key=lambda each: each.merit, default=None)
        if best and best not in known:  # one fit leaves it part of the way there
            best = max(fit_from(best.pose) + known, key=lambda each: each.merit, default=None)
        self.step = None
        if not best:
            return None
        self._lead += (LEAD_RATE if best in known else 1.0) * (best.merit / (fit.merit + 1e-9) - self._lead)
        if self._lead > RIVAL_MERIT:
            self.step = best.pose.minus(fit.pose)
        return best if self._lead > CLEARLY_BETTER else None


def _aside(fit: Fit, step: np.ndarray) -> Pose:
    """The view's middle keeps its pixel."""
    middle = fit.view.points[:, POSITION : POSITION + 3].mean(axis=0)
    rotation = exp_rotation(np.append(step[1:], 0.0)) @ fit.pose.rotation
    return Pose(rotation, (1 + step[0]) * fit.pose.apply(middle) - rotation @ middle)
