"""One unbroken track: where the ship was, how it moves, and how much of it the edges usually show."""

import math

import numpy as np

from lbc_pose.compiled import kernel
from lbc_pose.estimation.fitting.fit import Fit, Fitter, Start
from lbc_pose.estimation.tracking.appearance import Appearance
from lbc_pose.estimation.tracking.history import PoseHistory
from lbc_pose.geometry.pose import Pose, Rigid, rigid_of, viewpoint_of
from lbc_pose.geometry.rotation import matrix_of_turn
from lbc_pose.geometry.vectors import cross, norm, plus, product, scaled, unit
from lbc_pose.measurements import NS_PER_S, Frame

MAX_SPEED, MAX_ACCELERATION = 80.0, 10.0  # of closing, whatever the ship's size: m/s and m/s²
PLACE_RATE, TWIST_RATE, LOSS_RATE, EVIDENCE_RATE = 0.5, 0.18, 0.1, 0.3
PLACE_SLACK = 0.002  # of the distance: how far one frame's noise puts the camera from its place
NEAR = 6.0  # steps
CALM = 4.0  # while predictions miss by fewer steps, the near search goes first
FIRST_LOSS, LEAST_SCATTER = 0.05, 0.025  # the share of edges lost from frame to frame, and its sigma


class Course:
    def __init__(self, frame: Frame, fit: Fit, fitter: Fitter, twist: np.ndarray | None = None) -> None:
        stamp_ns, self._fitter = frame.stamp_ns, fitter
        self.stamp_ns, self.pose, self.twist = stamp_ns, fit.pose, np.zeros(6) if twist is None else twist
        self._smooth = fit.pose  # a noisy start would lead the next frame's lines to the wrong edges
        self.steps = int(twist is not None)  # from one frame to another, which is what shows the twist
        self.evidence = fit.evidence  # averaged, as frames from one place add none
        self.merit = fit.merit
        self.miss = 0.0  # the usual error of a prediction's pointing, in radians
        self.history = PoseHistory()
        self.history.add(stamp_ns, fit.pose)
        self.appearance = Appearance(frame, fit, self.twist, fitter)
        self._miss_steps, self._loss, self._scatter = 0.0, FIRST_LOSS, FIRST_LOSS**2

    @property
    def range_rate(self) -> float:
        return float(self.twist[:3] @ self.pose.translation) / (self.pose.distance + 1e-9)

    def start(self, stamp_ns: int) -> Start:
        seconds = (stamp_ns - self.stamp_ns) / NS_PER_S
        pose = self._smooth.stepped(self.twist, seconds)
        slack = PLACE_SLACK + self.unforeseen(stamp_ns) / 3
        return Start(pose, self.twist, slack, NEAR if self._miss_steps < CALM else math.inf)

    def unforeseen(self, stamp_ns: int) -> float:
        """The most that the aircraft can have flown beyond the prediction, as a share of the distance."""
        seconds = abs(stamp_ns - self.stamp_ns) / NS_PER_S
        speed = MAX_SPEED / (1 + self.steps) ** 2 + MAX_ACCELERATION * seconds
        return min(speed * seconds / (self.pose.distance + 1e-9), 0.5)

    def shortfall(self, fit: Fit) -> float:
        """By how many sigmas the fit has lost more of the last frame's edges than is usual."""
        return (fit.lost - self._loss) / math.sqrt(self._scatter + LEAST_SCATTER**2)

    def extend(self, frame: Frame, fit: Fit, predicted: Pose) -> None:
        stamp_ns, focal = frame.stamp_ns, frame.camera.fx
        seconds = (stamp_ns - self.stamp_ns) / NS_PER_S
        self.steps += 1
        self.twist = self.twist + max(1 / self.steps, TWIST_RATE) / seconds * fit.pose.minus(predicted)
        if self.steps * TWIST_RATE < 1 and abs(rate := self.range_rate) > MAX_SPEED:
            # The first fits still settle, which must not be taken for a speed that no aircraft has.
            self.twist[:3] -= (
                (rate - math.copysign(MAX_SPEED, rate)) / self.pose.distance * self.pose.translation
            )
        fitted = fit.pose.rotation, fit.pose.translation, predicted.rotation, predicted.translation
        self._smooth = Pose(*_drawn_back(*fitted, 1 - max(2 / (1 + self.steps), PLACE_RATE)))
        (x, y, z), (was_x, was_y, was_z) = fit.pose.translation.tolist(), predicted.translation.tolist()
        if z > 0 and was_z > 0:
            miss = math.hypot(x / z - was_x / was_z, y / z - was_y / was_z)
            self.miss += max(1 / self.steps, 0.2) * (miss - self.miss)
            self._miss_steps += 0.2 * (min(focal * miss / fit.view.step, 3 * CALM) - self._miss_steps)
        self.evidence += EVIDENCE_RATE * (fit.evidence - self.evidence)
        rate = max(1 / (1 + self.steps), LOSS_RATE)
        self._scatter += rate * ((fit.lost - self._loss) ** 2 - self._scatter)
        self._loss += rate * (fit.lost - self._loss)
        self.appearance = Appearance(frame, fit, self.twist, self._fitter)
        self.stamp_ns, self.pose, self.merit = stamp_ns, fit.pose, fit.merit
        self.history.add(stamp_ns, fit.pose)


@kernel
def _drawn_back(
    rotation: np.ndarray,
    translation: np.ndarray,
    to_rotation: np.ndarray,
    to_translation: np.ndarray,
    share: float,
) -> Rigid:
    """The camera goes this share of the way to the other pose's place, with the spot fixed in its image."""
    pose = rigid_of(rotation, translation)
    place = viewpoint_of(pose)
    moved = plus(place, plus(viewpoint_of(rigid_of(to_rotation, to_translation)), place, -1.0), share)
    return product(pose[0], matrix_of_turn(cross(unit(moved), unit(place)))), scaled(
        pose[1], norm(moved) / norm(place)
    )
