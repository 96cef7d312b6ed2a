"""Is it our ship? A likelihood ratio against look-alikes and wrong poses, gathered over distinct views."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from lbc_pose.estimation.acquisition.solver import SHARED_ERROR
from lbc_pose.estimation.integrity.agreement import USUAL
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.estimation.tracking.novelty import Novelty
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.perception.detector import MIN_LANDMARKS, confident
from lbc_pose.ship.model import Ship

FALSE_ACCEPTANCE = 0.01  # of a look-alike whose first landmarks also gave a pose, by Wald's bound
LANDMARK_SIGMAS = 4.0
# The share of the landmarks in view that the networks put in their place, as mixtures of beta distributions
# (weight, a, b). On our ship they sometimes fail altogether; on another they mostly do.
ON_OURS = ((0.88, 5.0, 1.0), (0.12, 0.5, 3.0))
ON_ANOTHER = ((0.7, 0.5, 8.0), (0.3, 2.0, 6.0))
MEMORY, MOST_VIEWS = 0.7, 3.0
CHECK_EVERY_S, RECHECK_EVERY_S = 1.0, 0.2
LIMITS = AlertLimits()
TURN_SHARE = 0.5  # of the alert limit
# Chi-squares of a pose's six degrees of freedom. The first is low, as a false alarm costs only a fit.
PREFERENCE, DECISIVE = 12.6, SHARED_ERROR**2 * USUAL


class Sighting:
    """The networks' landmarks in one frame. They looked at it afresh, and no fit of edges uses them."""

    def __init__(self, ship: Ship, points: np.ndarray, camera: Camera, tolerance: float) -> None:
        """`tolerance` is how far a landmark may be from its drawn place, in metres."""
        points = points if len(points) == len(ship.landmarks) else np.zeros((len(ship.landmarks), 4))
        self._landmarks, self._points = ship.landmarks[ship.telling], points[ship.telling]
        self._camera, self._tolerance, self._confident = camera, tolerance, confident(self._points)

    def count(self, pose: Pose) -> tuple[int, int]:
        """Of the landmarks that are in their place, and of those that the pose puts in view."""
        squares, in_view = self._squares(pose)
        return int((in_view & self._confident & (squares < LANDMARK_SIGMAS**2)).sum()), int(in_view.sum())

    @property
    def found(self) -> int:
        return int(self._confident.sum())

    def prefers(self, pose: Pose, other: Pose, by: float = PREFERENCE) -> bool:
        """Whether `pose` suits them better than `other` by more than chance."""
        mine, theirs = (np.fmin(self._squares(each)[0], LANDMARK_SIGMAS**2) for each in (pose, other))
        return bool((theirs - mine)[self._confident].sum() > by)

    def is_rival(self, pose: Pose, tracked: Pose) -> bool:
        """Whether `pose` is worth a fit. One by which the track would mislead needs less in its favour."""
        return self.prefers(
            pose, tracked, PREFERENCE * (1 if LIMITS.exceeded_by(pose, tracked) else SHARED_ERROR**2)
        )

    def contests(self, pose: Pose, rivals: Iterable[Pose]) -> bool:
        """Whether they fit far better a rival by which `pose` would mislead. A count of hits misses that."""
        return any(self.prefers(rival, pose, DECISIVE) for rival in rivals if LIMITS.exceeded_by(rival, pose))

    def _squares(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        placed = pose.apply(self._landmarks)
        expected = self._camera.project(placed)
        variances = self._points[:, 3] ** 2 + (self._tolerance * self._camera.fx / placed[:, 2]) ** 2 + 1e-12
        return ((self._points[:, :2] - expected) ** 2).sum(axis=1) / variances, self._camera.contains(
            expected
        )


class Identity:
    def __init__(self, since_ns: int, ship_length: float) -> None:
        self._since_ns, self._ship_length = since_ns, ship_length
        self._total = self._checks = 0.0
        self._views, self._novelty = 1.0, Novelty()
        self._checked_from = np.zeros(3)  # the direction of the camera from the spot
        self.confirmed = False
        self.agreed = False  # at the last check
        self.in_place = self.in_view = 0  # the landmarks then
        self._vouched = False  # by another camera, which serves where this one sees too few landmarks
        self._earned = False  # confirmed by its own landmarks
        self.stands = False  # unchecked, for that same lack

    def check_every_s(self, pose: Pose) -> float:
        """Edges that slip to their neighbours turn the pose, so a turn is checked before it could mislead."""
        if not self.confirmed:
            return 0.0
        turned = math.dist((pose.viewpoint / pose.distance).tolist(), self._checked_from.tolist())
        due = not self.agreed or turned > TURN_SHARE * LIMITS.rotation(pose.distance)
        return RECHECK_EVERY_S if due else CHECK_EVERY_S

    @property
    def objection(self) -> Objection | None:
        if self.confirmed:
            return None
        count = f": {self.in_place} of {self.in_view} are in place" if self.in_view else ""
        return Objection(Cause.IDENTITY, f"the landmarks have not confirmed that this is our ship{count}")

    def see(self, pose: Pose) -> None:
        if self._views < MOST_VIEWS:
            self._views = min(self._views + self._novelty.of(pose), MOST_VIEWS)

    def hear_other_camera(self, agrees: bool, is_surer: bool) -> bool:
        """Whether the track is still worth following."""
        self._vouched = agrees
        if is_surer and not (agrees or self._earned):
            self.confirmed = self.stands = False
        return agrees or self.confirmed

    def check(self, stamp_ns: int, sighting: Sighting, pose: Pose, rivals: Iterable[Pose] = ()) -> None:
        """`pose` is the track's in the frame of that stamp, and `rivals` are the landmarks' own."""
        agreeing, in_view = sighting.count(pose)
        self._checked_from = pose.viewpoint / pose.distance
        if self.confirmed and self._views == MOST_VIEWS and pose.distance < self._ship_length:
            # It is our ship. Only a slipped pose is left to find, and a missed landmark does not show one.
            in_view = max(min(in_view, sighting.found), agreeing)
        self.in_place, self.in_view = agreeing, in_view
        self.stands = in_view < MIN_LANDMARKS + 2 and (self.confirmed or self._vouched)
        if self.stands:  # over the deck
            self.agreed = self.confirmed = True
            return
        evidence = landmark_evidence(agreeing, in_view)
        self.agreed = evidence > 0
        if stamp_ns <= self._since_ns:
            return
        # Asked often enough about one view, the networks will once agree with a look-alike. So answers are
        # averaged, and only a new view multiplies their weight.
        self._total, self._checks = MEMORY * self._total + evidence, MEMORY * self._checks + 1
        evidence, enough = self._views * self._total / self._checks, -math.log(FALSE_ACCEPTANCE)
        if self.confirmed:
            self.confirmed = evidence > 0
        else:
            self.confirmed = evidence > enough and not sighting.contests(pose, rivals)
        self._earned = self.confirmed and (self._earned or evidence > enough)


def landmark_evidence(agreeing: int, in_view: int) -> float:
    return math.log(_chance(agreeing, in_view, ON_OURS) / _chance(agreeing, in_view, ON_ANOTHER))


@cache
def _chance(hits: int, tries: int, mixture: tuple[tuple[float, float, float], ...]) -> float:
    """Of one particular order of the hits."""

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    return sum(w * math.exp(log_beta(a + hits, b + tries - hits) - log_beta(a, b)) for w, a, b in mixture)
