"""Keeps one course on the ship: extends it, refuses a frame, or gives it up for a better one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lbc_pose.estimation.cues.cue import Cue
from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.cues.texture import Carried
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.fit import Errors, Fit, Fitter, Start
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.integrity.agreement import RARE, agree, vagueness
from lbc_pose.estimation.integrity.identity import LIMITS, Identity, Sighting
from lbc_pose.estimation.results import (
    Candidates,
    Hint,
)
from lbc_pose.estimation.sensors.ranging import Ranging
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.estimation.tracking.course import NEAR, Course
from lbc_pose.estimation.tracking.follower import BUDGET, Follower
from lbc_pose.estimation.tracking.last_metres import AMPLE_EVIDENCE, LastMetres, edges_suffice
from lbc_pose.estimation.tracking.novelty import Novelty
from lbc_pose.estimation.tracking.rivalry import RIVAL_MERIT, Rivalry
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.ship.model import Ship

MIN_SIZE_PX = 30  # on a smaller ship the lines share a few pixels, and any speck fits them
CHANCE_EVIDENCE = math.log(1000)  # by Wald's bound, one chance fit in a thousand has more
SHORTFALL_SIGMAS = 3.7  # one false alarm in 10,000 frames
RESUME_NS, COAST_NS = NS_PER_S // 4, NS_PER_S // 2  # after a gap: as the same track; as a place to look
LEAP = 0.05  # of the distance

NO_SHIP = Objection(Cause.NO_SHIP, "no ship is seen")
PARTLY_HIDDEN = Objection(Cause.OBSCURED, "something, such as a rotor blade, is in front of the lens")
CATCHING_UP = Objection(Cause.DETECTOR, "the detector's answer was late, and the tracker is catching up")


class Pursuit:
    """`on_begin` is called for each new track."""

    def __init__(
        self,
        ship: Ship,
        model: Model,
        cues: Sequence[Cue],
        ranging: Ranging | None,
        on_begin: Callable[[], None],
    ) -> None:
        self._ship, self._model, self._ranging, self._on_begin = ship, model, ranging, on_begin
        self.can_vouch = any(isinstance(cue, EdgeCue) for cue in cues)
        self._fitter = Fitter(model, cues)
        self._follower, self._low, self._novelty = Follower(ship, self._fitter), LastMetres(ship), Novelty()
        self.course: Course | None = None
        self.identity = Identity(0, ship.length)
        self.errors: Errors  # of the course's last fit
        self._fit_sigmas = model.sigmas  # the units of its unknowns
        self.rivalry = Rivalry(self._follower)
        self._hinted_ns = 0  # when a hint was last tried

    @property
    def has_budget(self) -> bool:
        return self._follower.budget > 0

    def renew_budget(self) -> None:
        self._follower.budget = BUDGET

    def use(self, camera: Camera) -> None:
        self._model.use(camera)
        self._novelty = Novelty()
        self._low.forget()
        if self._ranging:
            self._ranging.use(camera)

    def follow(self, frame: Frame) -> Fit | Objection:
        course, follower = self.course, self._follower
        if not course or frame.stamp_ns - course.stamp_ns > COAST_NS:
            self.course = None
            return NO_SHIP
        start, manner = course.start(frame.stamp_ns), follower.manner
        resting = self._low.is_resting
        if not resting and (carried := self._low.carry(frame, course, start.pose)):
            return self._follow_low(frame, course, start, carried)
        fit = follower.follow(frame, course, start)
        short = course.shortfall(fit) > SHORTFALL_SIGMAS
        faltered = resting and (short or fit.evidence < AMPLE_EVIDENCE)
        if faltered and (carried := self._low.carry(frame, course, start.pose)):
            return self._follow_low(frame, course, start, carried)
        interrupted = frame.stamp_ns - course.stamp_ns > RESUME_NS
        fit = follower.adapt(frame, fit, start, (short and interrupted) or not self.identity.confirmed)
        if not self._shows_ship(fit):
            return _unseen(fit)
        if interrupted or (follower.manner.handicap > manner.handicap):
            return self._begin(frame, fit, course.twist)
        leap = abs(fit.pose.distance / start.pose.distance - 1)
        if leap > LEAP + course.unforeseen(frame.stamp_ns):
            return Objection(Cause.OBSCURED, f"the edges put the range {leap:.0%} from where it should be")
        if short and fit.evidence < CHANCE_EVIDENCE:
            return _obscured(fit)
        if short:
            rest = replace(fit, lost=course.appearance.lost_beside_blade(frame, fit))
            return _obscured(fit) if course.shortfall(rest) > SHORTFALL_SIGMAS else PARTLY_HIDDEN
        course.extend(frame, fit, start.pose)
        self._accept(fit, afresh=False)
        return fit

    def _follow_low(self, frame: Frame, course: Course, start: Start, carried: Carried) -> Fit | Objection:
        """The deck's texture leads the edges to their places, and stands in while they tell less."""
        self._follower.budget = 1
        fit = self._follower.follow(frame, course, start._replace(pose=carried.pose, error=NEAR))
        errors = self._fitter.errors(fit)
        covariance, seen = errors.by_pose[:, :6], fit.evidence > CHANCE_EVIDENCE
        if seen and not agree(fit.pose, carried.pose, covariance + carried.covariance, RARE):
            self._low.forget()  # the texture drifts, and the edges do not
            apart = math.dist(fit.pose.viewpoint, carried.pose.viewpoint)
            return Objection(Cause.OBSCURED, f"the edges and the deck's texture disagree by {apart:.2f} m")
        if edges_suffice(fit, errors, self.identity) or (
            seen and vagueness(covariance) < vagueness(carried.covariance)
        ):
            course.extend(frame, fit, start.pose)
            self._accept(fit, afresh=False, errors=errors)
            return fit
        fit = replace(fit, pose=carried.pose, evidence=course.evidence)
        course.extend(frame, fit, start.pose)
        self.errors = Errors(carried.covariance, errors.variances, carried.changing, carried.faults)
        self._low.carried = carried
        self._range(0.0)
        return fit

    def begin_at(self, frame: Frame, pose: Pose) -> Fit | Objection:
        return self._begin(frame, self._follower.acquire(frame, pose))

    def take_hint(self, frame: Frame, hint: Hint, pose: Pose, now: Fit | Objection) -> Fit | Objection:
        """`pose` is the other camera's, carried to this frame."""
        followed = isinstance(now, Objection) and now.cause is Cause.OBSCURED
        if isinstance(now, Fit):
            own = self.errors.by_pose[:, :6]
            agrees = agree(now.pose, pose, hint.covariance + own)
            followed = self.identity.hear_other_camera(agrees, vagueness(hint.covariance) < vagueness(own))
        if not followed and abs(frame.stamp_ns - self._hinted_ns) > RESUME_NS:
            self._hinted_ns = frame.stamp_ns
            if self._shows_ship(fit := self._follower.acquire(frame, pose)):
                return self._begin(frame, fit, hint.twist)
        return now

    def hear(self, answer: Candidates, frame: Frame, now_ns: int, now: Fit | Objection) -> Fit | None:
        """Check the course against the landmarks, or else try their poses. None if the course stands.

        `frame` is the one that they are of, and `now` is the outcome of the newest.
        """
        model = self._model
        tolerance = model.roughness * model.sigmas[un.SHAPE_SIGMA]
        sighting = Sighting(self._ship, answer.landmarks, frame.camera, tolerance / 2)
        tracked = self.course.history.at(answer.stamp_ns) if self.course else None
        if tracked:
            self.identity.check(answer.stamp_ns, sighting, tracked, answer.poses)
        if now is CATCHING_UP or (self.identity.stands if tracked else isinstance(now, Fit)):
            return None
        # While the course stands, a rival must suit the landmarks better, and the edges about as well.
        to_beat = tracked if isinstance(now, Fit) or self.identity.confirmed else None
        poses = [pose for pose in answer.poses if not to_beat or sighting.is_rival(pose, to_beat)]
        best = max(
            (self._follower.acquire(frame, pose) for pose in poses), key=lambda fit: fit.merit, default=None
        )
        if not best or not self._shows_ship(best):
            return None
        if to_beat and not sighting.prefers(best.pose, to_beat):
            return None
        return self._replace(frame, best, tracked, now_ns, to_beat is not None)

    def challenge(self, frame: Frame, fit: Fit) -> Fit | Objection:
        if not (self.course and self.course.steps):
            return fit
        better = self.rivalry.challenge(frame, fit, self.course, self._model.is_rough)
        return self._begin(frame, better) if better else fit

    def hold(self, frame: Frame, fit: Fit, trusted: bool) -> None:
        """Close to the deck, a trusted frame is the anchor for its texture."""
        assert self.course
        self._low.see(frame, fit, self.errors, self.course.twist, self._fit_sigmas, self.identity, trusted)

    def _replace(
        self, frame: Frame, rival: Fit, tracked: Pose | None, now_ns: int, contested: bool
    ) -> Fit | None:
        """The fit, if the rival takes the course's place. One near a trusted course keeps that trust."""
        course = self.course
        trusted = course and self.identity.confirmed and now_ns - course.stamp_ns <= RESUME_NS
        if course and (trusted or contested) and rival.merit < RIVAL_MERIT * course.merit:
            return None
        ours = tracked or (course and course.start(frame.stamp_ns).pose)
        if not (course and trusted and ours) or LIMITS.exceeded_by(rival.pose, ours):
            self._begin(frame, rival)
            return rival
        # The landmarks are too rough to choose between near poses that the edges tell apart.
        alike = not tracked or agree(rival.pose, ours, 2 * self.errors.by_pose[:, :6])
        if self._low.is_anchored or not (alike or RIVAL_MERIT * rival.merit > course.merit):
            return None
        self.course = Course(frame, rival, self._fitter, course.twist)
        self._accept(rival, afresh=False)
        return rival

    def _begin(self, frame: Frame, fit: Fit, twist: np.ndarray | None = None) -> Fit | Objection:
        """A new track, which must earn its trust."""
        if not self._shows_ship(fit):
            return _unseen(fit)
        last, self.course = self.course, Course(frame, fit, self._fitter, twist)
        if not self.identity.confirmed:
            self._model.doubt_sizes()
        self.identity = Identity(frame.stamp_ns, self._ship.length)
        self._low.forget()
        self.rivalry = Rivalry(self._follower)
        self._on_begin()
        if self._ranging:
            # What the laser said against edges that chance had put there is nothing against this track.
            was_ship = last and last.evidence > CHANCE_EVIDENCE
            is_near = last and abs(last.pose.distance / fit.pose.distance - 1) < LEAP
            self._ranging.restart(keep_doubt=bool(was_ship and is_near))
        self._accept(fit, afresh=True)
        return fit

    def _shows_ship(self, fit: Fit) -> bool:
        """Likelier than not, which is enough to follow it. The region cue has no test against chance."""
        return fit.view.size >= MIN_SIZE_PX and (fit.evidence > 0 or not self.can_vouch)

    def _accept(self, fit: Fit, afresh: bool, errors: Errors | None = None) -> None:
        self.identity.see(fit.pose)
        self.errors, self._low.carried = errors or self._fitter.errors(fit), None
        self._fit_sigmas = self._model.sigmas.copy()
        novelty = self._novelty.of(fit.pose) if self.identity.confirmed else 0.0
        self._model.learn(fit.solution, fit.factor, self.errors.variances, fit.misfit, novelty)
        for cue in self._fitter.cues:
            cue.learn(fit.search, afresh)
        self._range(novelty)

    def _range(self, novelty: float) -> None:
        assert self.course
        if self._ranging:
            variance = self.errors.changing.item(2, 2) / self.course.pose.distance**2
            self._ranging.follow(self.course, novelty, variance, learn=self.identity.confirmed)


def _unseen(fit: Fit) -> Objection:
    if fit.view.size < MIN_SIZE_PX:
        return Objection(Cause.NO_SHIP, f"the ship spans {fit.view.size:.0f} pixels, and needs {MIN_SIZE_PX}")
    return Objection(Cause.NO_SHIP, f"no ship is seen: {fit.support:.0%} of its edges fit, as chance might")


def _obscured(fit: Fit) -> Objection:
    reason = f"{fit.lost:.0%} of the edges that were seen a moment ago are hidden or out of place"
    return Objection(Cause.OBSCURED, reason)
