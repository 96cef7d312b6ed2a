"""Follows the ship from frame to frame, and says whether the result can be trusted."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.acquisition.requests import MAX_DELAY_NS, Acquisition
from lbc_pose.estimation.cues.cue import Cue
from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.cues.region import RegionCue
from lbc_pose.estimation.cues.texture import Carried
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.assessment import median_residual
from lbc_pose.estimation.fitting.fit import Errors, Fit, Fitter, Start
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.fitting.surveyed import as_surveyed, frame_covariance
from lbc_pose.estimation.integrity.agreement import RARE, agree, vagueness
from lbc_pose.estimation.integrity.frames import BACKWARDS, FrameCheck
from lbc_pose.estimation.integrity.identity import LIMITS, Identity, Sighting
from lbc_pose.estimation.results import (
    CAMERA_TERMS,
    LASER_TERMS,
    Candidates,
    Hint,
    LastingError,
    Residuals,
    Track,
)
from lbc_pose.estimation.sensors.ranging import WAITING, Ranging
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.estimation.tally import Tally
from lbc_pose.estimation.tracking.course import NEAR, Course
from lbc_pose.estimation.tracking.follower import BUDGET, Follower
from lbc_pose.estimation.tracking.last_metres import AMPLE_EVIDENCE, LastMetres, edges_suffice
from lbc_pose.estimation.tracking.novelty import Novelty
from lbc_pose.estimation.warm_up import warm_up
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, Laser, RangeReading
from lbc_pose.perception.detector import MIN_LANDMARKS
from lbc_pose.settings import setting
from lbc_pose.ship.model import Ship

CUES: dict[str, tuple[type[Cue], ...]] = {
    "both": (EdgeCue, RegionCue),
    "edges": (EdgeCue,),
    "region": (RegionCue,),
}
MIN_SIZE_PX = 30  # on a smaller ship the lines share a few pixels, and any speck fits them
CHANCE_EVIDENCE = math.log(1000)  # by Wald's bound, one chance fit in a thousand has more
SHORTFALL_SIGMAS = 3.7  # one false alarm in 10,000 frames
RESUME_NS, COAST_NS = NS_PER_S // 4, NS_PER_S // 2  # after a gap: as the same track; as a place to look
LEAP = 0.05  # of the distance
RIVAL_MERIT = 0.95  # of the course's, which is within its scatter from frame to frame
DETECTOR_TIMEOUT_S = 2.0
MAX_OFF_CENTRE = 0.1  # of the image's side; a lens sits within a few hundredths

NO_SHIP = Objection(Cause.NO_SHIP, "no ship is seen")
PARTLY_HIDDEN = Objection(Cause.OBSCURED, "something, such as a rotor blade, is in front of the lens")
UNANSWERED = Objection(Cause.DETECTOR, "waiting for the detector's first answer")
CATCHING_UP = Objection(Cause.DETECTOR, "the detector's answer was late, and the tracker is catching up")
REGION_ONLY = Objection(Cause.IDENTITY, "the region cue alone cannot vouch for a pose")


@dataclass(frozen=True)
class TrackerSettings(un.ModelSettings):
    laser_timeout_s: float = setting(
        1.5, "Seconds without a range reading before the pose is invalid; 0 goes on by camera alone", 0, 60
    )
    may_stop_dead: bool = setting(False, "For a bench only: a picture that stops at once is not frozen")
    image_is_cropped: bool = setting(
        False, "The image is cut from a larger one, so its centre may be anywhere"
    )


class Tracker:
    """After `track`, pass any `request` to the networks, and `offer` their answer when it comes."""

    def __init__(
        self,
        ship: Ship,
        laser: Laser | None,
        cues: str = "both",
        settings: TrackerSettings = TrackerSettings(),
    ) -> None:
        if cues not in CUES:
            raise InputError(f"unknown cues {cues!r}: use {', '.join(CUES)}")
        ship, settings = as_surveyed(ship, settings)
        self._ship, self._model, self._settings = ship, Model(settings, ship.length), settings
        self._cues, self._can_vouch = [kind() for kind in CUES[cues]], EdgeCue in CUES[cues]
        self._fitter = Fitter(self._model, self._cues)
        self._follower = Follower(ship, self._fitter)
        self._ranging = laser and Ranging(ship, laser, settings, settings.laser_timeout_s)
        self._frame_check = FrameCheck(laser.sigma if laser else 1.0, settings.may_stop_dead)
        self._acquisition, self._novelty = Acquisition(), Novelty()
        self._course: Course | None = None
        self._identity = Identity(0, ship.length)
        self._backlog: deque[Frame] = deque()
        self._given: Pose | None = None
        self._hint: Hint | None = None
        self._hinted_ns = 0  # when a hint was last tried
        self._errors: Errors  # of the course's last fit
        self._fit_sigmas = self._model.sigmas  # the units of its unknowns
        self._low = LastMetres(ship)
        warm_up(ship)

    @property
    def request(self) -> Frame | None:
        return self._acquisition.request

    @property
    def laser_tally(self) -> Tally:
        return self._ranging.tally if self._ranging else Tally()

    def offer(self, candidates: Candidates) -> None:
        self._acquisition.offer(candidates)

    def add_range(self, reading: RangeReading) -> None:
        if self._ranging:
            self._ranging.add(reading)
            self._frame_check.add_range(reading)

    def start(self, pose: Pose) -> None:
        """Follow this pose from the next frame on. Like any other, it is not trusted until the tests pass."""
        self._given = pose

    def take_hint(self, hint: Hint) -> None:
        self._hint = hint

    def track(self, frame: Frame) -> Track:
        track = self._track(frame)
        track.source = frame.source
        if track.pose:
            track.sees_spot = frame.camera.sees(track.pose.translation)
        return track

    def _track(self, frame: Frame) -> Track:
        self._acquisition.request = None
        if objection := self._misdescribed(frame.camera) or self._frame_check.objection(frame):
            if objection is BACKWARDS:
                self._course, self._acquisition, self._backlog = None, Acquisition(), deque()
            return _refusal(frame, objection)
        if frame.camera is not self._model.camera and frame.camera != self._model.camera:
            self._change_camera(frame.camera)
        self._follower.budget = BUDGET
        self._acquisition.add(frame)
        self._backlog.append(frame)
        outcome = self._catch_up()
        if self._given:
            outcome, self._given = self._begin(frame, self._follower.acquire(frame, self._given)), None
        elif answer := self._acquisition.take():
            outcome = self._hear(*answer, outcome) or outcome
        worth_asking = not self._backlog and outcome is not PARTLY_HIDDEN
        if worth_asking and self._hint and abs(frame.stamp_ns - self._hint.stamp_ns) < RESUME_NS:
            outcome, worth_asking = self._use_hint(frame, self._hint, outcome)
        if worth_asking:
            self._acquisition.ask(
                frame, self._identity.check_every_s(outcome.pose) if isinstance(outcome, Fit) else 0.0
            )
        if isinstance(outcome, Fit):
            return self._conclude(frame, outcome)
        return _refusal(frame, self._detector_fault(frame, MAX_DELAY_NS / NS_PER_S) or outcome)

    def _use_hint(self, frame: Frame, hint: Hint, now: Fit | Objection) -> tuple[Fit | Objection, bool]:
        """Also whether the networks could find anything."""
        pose = hint.pose.stepped(hint.twist, (frame.stamp_ns - hint.stamp_ns) / NS_PER_S)
        followed = isinstance(now, Objection) and now.cause is Cause.OBSCURED
        if isinstance(now, Fit):
            own = self._errors.by_pose[:, :6]
            agrees = agree(now.pose, pose, hint.covariance + own)
            followed = self._identity.hear_other_camera(agrees, vagueness(hint.covariance) < vagueness(own))
        if not followed and abs(frame.stamp_ns - self._hinted_ns) > RESUME_NS:
            self._hinted_ns = frame.stamp_ns
            if self._shows_ship(fit := self._follower.acquire(frame, pose)):
                now = self._begin(frame, fit, hint.twist)
        in_view = frame.camera.contains(frame.camera.project(pose.apply(self._ship.landmarks))).sum()
        return now, isinstance(now, Fit) or bool(in_view >= MIN_LANDMARKS)

    def _catch_up(self) -> Fit | Objection:
        """Follow the course through the waiting frames, of which there is usually just the newest."""
        outcome: Fit | Objection = CATCHING_UP
        while self._backlog and (self._follower.budget > 0 or len(self._backlog) == 1):
            outcome = self._follow(self._backlog.popleft())
        return CATCHING_UP if self._backlog else outcome

    def _follow(self, frame: Frame) -> Fit | Objection:
        course, follower = self._course, self._follower
        if not course or frame.stamp_ns - course.stamp_ns > COAST_NS:
            self._course = None
            return NO_SHIP if self._acquisition.has_answered else UNANSWERED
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
        fit = follower.adapt(frame, fit, start, (short and interrupted) or not self._identity.confirmed)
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
        if edges_suffice(fit, errors) or (seen and vagueness(covariance) < vagueness(carried.covariance)):
            course.extend(frame, fit, start.pose)
            self._accept(fit, afresh=False, errors=errors)
            return fit
        fit = replace(fit, pose=carried.pose, evidence=course.evidence)
        course.extend(frame, fit, start.pose)
        self._errors = Errors(carried.covariance, errors.variances, carried.changing, carried.faults)
        self._low.carried = carried
        self._range(0.0)
        return fit

    def _hear(self, answer: Candidates, frames: list[Frame], now: Fit | Objection) -> Fit | Objection | None:
        """Check the course against the landmarks, or else try their poses. None if the course stands."""
        frame, model = frames[0], self._model
        tolerance = model.roughness * model.sigmas[un.SHAPE_SIGMA]
        sighting = Sighting(self._ship, answer.landmarks, frame.camera, tolerance / 2)
        tracked = self._course.history.at(answer.stamp_ns) if self._course else None
        if tracked:
            self._identity.check(answer.stamp_ns, sighting, tracked, answer.poses)
        if now is CATCHING_UP or (self._identity.stands if tracked else isinstance(now, Fit)):
            return None
        # While the course stands, a rival must suit the landmarks better, and the edges about as well.
        to_beat = tracked if isinstance(now, Fit) or self._identity.confirmed else None
        poses = [pose for pose in answer.poses if not to_beat or sighting.is_rival(pose, to_beat)]
        best = max(
            (self._follower.acquire(frame, pose) for pose in poses), key=lambda fit: fit.merit, default=None
        )
        if not best or not self._shows_ship(best):
            return None
        if to_beat and not sighting.prefers(best.pose, to_beat):
            return None
        if not (taken := self._replace(frame, best, tracked, frames[-1].stamp_ns, to_beat is not None)):
            return None
        self._backlog = deque(frames[1:])
        return self._catch_up() if self._backlog else taken

    def _replace(
        self, frame: Frame, rival: Fit, tracked: Pose | None, now_ns: int, contested: bool
    ) -> Fit | None:
        """The fit, if the rival takes the course's place. One that is near a trusted course keeps that trust."""
        course = self._course
        trusted = course and self._identity.confirmed and now_ns - course.stamp_ns <= RESUME_NS
        if course and (trusted or contested) and rival.merit < RIVAL_MERIT * course.merit:
            return None
        ours = tracked or (course and course.start(frame.stamp_ns).pose)
        if not (course and trusted and ours) or LIMITS.exceeded_by(rival.pose, ours):
            self._begin(frame, rival := self._follower.challenge(frame, rival))
            return rival
        # The landmarks are too rough to choose between near poses that the edges tell apart.
        alike = not tracked or agree(rival.pose, ours, 2 * self._errors.by_pose[:, :6])
        if self._low.is_anchored or not (alike or RIVAL_MERIT * rival.merit > course.merit):
            return None
        self._course = Course(frame, rival, self._fitter, course.twist)
        self._accept(rival, afresh=False)
        return rival

    def _begin(self, frame: Frame, fit: Fit, twist: np.ndarray | None = None) -> Fit | Objection:
        """A new track, which must earn its trust."""
        if not self._shows_ship(fit):
            return _unseen(fit)
        last, self._course = self._course, Course(frame, fit, self._fitter, twist)
        if not self._identity.confirmed:
            self._model.doubt_sizes()
        self._identity = Identity(frame.stamp_ns, self._ship.length)
        self._low.forget()
        self._frame_check.has_moved = False
        if self._ranging:
            self._ranging.restart(
                keep_doubt=bool(last and abs(last.pose.distance / fit.pose.distance - 1) < LEAP)
            )
        self._accept(fit, afresh=True)
        return fit

    def _shows_ship(self, fit: Fit) -> bool:
        """Likelier than not, which is enough to follow it. The region cue has no test against chance."""
        return fit.view.size >= MIN_SIZE_PX and (fit.evidence > 0 or not self._can_vouch)

    def _accept(self, fit: Fit, afresh: bool, errors: Errors | None = None) -> None:
        self._identity.see(fit.pose)
        self._errors, self._low.carried = errors or self._fitter.errors(fit), None
        self._fit_sigmas = self._model.sigmas.copy()
        novelty = self._novelty.of(fit.pose) if self._identity.confirmed else 0.0
        self._model.learn(fit.solution, fit.factor, self._errors.variances, fit.misfit, novelty)
        for cue in self._cues:
            cue.learn(fit.search, afresh)
        self._range(novelty)

    def _range(self, novelty: float) -> None:
        assert self._course
        if self._ranging:
            variance = self._errors.changing.item(2, 2) / self._course.pose.distance**2
            self._ranging.follow(self._course, novelty, variance, learn=self._identity.confirmed)

    def _conclude(self, frame: Frame, fit: Fit) -> Track:
        assert self._course
        by_pose, variances, changing, faults = self._errors
        lasting = LastingError(by_pose[:, :6] - changing, faults)
        if self._ship.survey:
            lasting.covariance += frame_covariance(self._ship.survey, fit.pose)
        self._frame_check.watch(fit.search)
        calibration = np.zeros((len(CAMERA_TERMS + LASER_TERMS), 2))
        self._model.report(fit.solution, variances, calibration)
        laser_objection = laser_fault = None
        if self._ranging:
            self._ranging.add_to(lasting, fit.pose)
            variance = lasting.covariance.item(2, 2) / fit.pose.distance**2 + lasting.scale_variance
            laser_objection, laser_fault = self._ranging.verdict(frame.stamp_ns, variance)
            calibration[len(CAMERA_TERMS) :] = self._ranging.alignment.estimate[: len(LASER_TERMS)]
            if self._ranging.has_seen_ship and not (
                self._frame_check.has_moved or self._frame_check.is_steady
            ):
                laser_objection = laser_objection or WAITING
        objection = (
            (None if self._can_vouch else REGION_ONLY)
            or self._detector_fault(frame, DETECTOR_TIMEOUT_S)
            or (None if self._course.evidence > CHANCE_EVIDENCE else _faint(self._course.evidence))
            or self._identity.objection
            or laser_objection
        )
        self._low.see(frame, fit, self._errors, self._course.twist, self._fit_sigmas, trusted=not objection)
        cause, reason = objection or (Cause.NONE, "")
        fault = laser_fault.reason if laser_fault else ""
        track = Track(
            frame.stamp_ns, not objection, reason, fit.pose, changing, lasting, cause, calibration, fault
        )
        laser = self._ranging.residual if self._ranging else math.nan
        track.residuals = Residuals(median_residual(fit.search.lines, fit.misfits), fit.support, laser)
        return track

    def _detector_fault(self, frame: Frame, patience_s: float) -> Objection | None:
        acquisition = self._acquisition
        if acquisition.silence_s(frame.stamp_ns) <= patience_s:
            return None
        state = f"answers {acquisition.late_s:.1f} s late" if acquisition.late_s else "is silent"
        return Objection(Cause.DETECTOR, f"the detector or the solver {state}")

    def _misdescribed(self, camera: Camera) -> Objection | None:
        if camera.off_centre < MAX_OFF_CENTRE or camera.is_cut or self._settings.image_is_cropped:
            return None
        centre = f"({camera.cx:.0f}, {camera.cy:.0f}) in {camera.width}x{camera.height}"
        reason = (
            f"the calibration, centred at {centre}, is for another size or crop; if not, set image_is_cropped"
        )
        return Objection(Cause.INPUT, reason)

    def _change_camera(self, camera: Camera) -> None:
        self._model.use(camera)
        self._novelty = Novelty()
        self._low.forget()
        if self._ranging:
            self._ranging.use(camera)


def _unseen(fit: Fit) -> Objection:
    if fit.view.size < MIN_SIZE_PX:
        return Objection(Cause.NO_SHIP, f"the ship spans {fit.view.size:.0f} pixels, and needs {MIN_SIZE_PX}")
    return Objection(Cause.NO_SHIP, f"no ship is seen: {fit.support:.0%} of its edges fit, as chance might")


def _faint(evidence: float) -> Objection:
    odds = f"the odds are {math.exp(evidence):.0f} to 1, and must be {math.exp(CHANCE_EVIDENCE):.0f}"
    return Objection(Cause.NO_SHIP, f"the edges are hardly stronger than chance would make them: {odds}")


def _obscured(fit: Fit) -> Objection:
    reason = f"{fit.lost:.0%} of the edges that were seen a moment ago are hidden or out of place"
    return Objection(Cause.OBSCURED, reason)


def _refusal(frame: Frame, objection: Objection) -> Track:
    return Track(
        frame.stamp_ns, False, objection.reason, cause=objection.cause, glimpsed=objection is PARTLY_HIDDEN
    )
