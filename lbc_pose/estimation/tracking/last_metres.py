"""Decides when the deck's texture carries the pose, and keeps the frame that it is anchored to."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from lbc_pose.estimation.cues.texture import Anchor, Carried, carry, is_low
from lbc_pose.estimation.fitting.fit import Errors, Fit
from lbc_pose.estimation.integrity.agreement import vagueness
from lbc_pose.estimation.integrity.identity import Identity
from lbc_pose.estimation.tracking.course import Course
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.ship.model import Ship

# The texture costs several frames' time, so it rests while the edges are this plentiful and this precise.
AMPLE_EVIDENCE, AMPLE_SIGMA = math.log(1e6), 0.1  # metres


def edges_suffice(fit: Fit, errors: Errors, identity: Identity) -> bool:
    """Edges slip to their neighbours however sure they seem. Without landmarks only the texture shows it."""
    is_checked = identity.agreed and not identity.stands
    return is_checked and fit.evidence > AMPLE_EVIDENCE and vagueness(errors.by_pose[:, :6]) < AMPLE_SIGMA**2


class LastMetres:
    def __init__(self, ship: Ship) -> None:
        self._ship = ship
        self._anchor: Callable[[], Anchor] | None = None  # made only if it is needed
        self.carried: Carried | None = None  # if the texture placed the course's last frame
        self.is_resting = False  # the edges sufficed in that frame

    @property
    def is_anchored(self) -> bool:
        return self._anchor is not None

    def forget(self) -> None:
        self._anchor = None

    def carry(self, frame: Frame, course: Course, expected: Pose) -> Carried | None:
        if not self._anchor:
            return None
        return carry(self._ship, self._anchor(), frame, expected, course.twist, course.miss)

    def see(
        self,
        frame: Frame,
        fit: Fit,
        errors: Errors,
        twist: np.ndarray,
        sigmas: np.ndarray,
        identity: Identity,
        trusted: bool,
    ) -> None:
        """The course's newest frame. `sigmas` are the units of its unknowns."""
        if not is_low(fit.pose, self._ship):
            self._anchor = None
        elif carried := self.carried:
            self._anchor = (lambda: carried.anchor) if carried.is_far else self._anchor
        elif trusted:
            self._anchor = cache(lambda: Anchor.at(frame, fit, errors, twist, sigmas))
        is_anchor = trusted and self.is_anchored and not self.carried
        self.is_resting = is_anchor and edges_suffice(fit, errors, identity)
