"""Follows the ship from frame to frame, and says whether the result can be trusted."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.acquisition.requests import MAX_DELAY_NS, Acquisition
from lbc_pose.estimation.cues.cue import Cue
from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.cues.region import RegionCue
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.assessment import median_residual
from lbc_pose.estimation.fitting.fit import Fit
from lbc_pose.estimation.fitting.model import Model
from lbc_pose.estimation.fitting.surveyed import as_surveyed, frame_covariance
from lbc_pose.estimation.integrity.frames import BACKWARDS, FrameCheck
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
from lbc_pose.estimation.tracking.pursuit import (
    CATCHING_UP,
    CHANCE_EVIDENCE,
    NO_SHIP,
    PARTLY_HIDDEN,
    RESUME_NS,
    Pursuit,
)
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
DETECTOR_TIMEOUT_S = 2.0
MAX_OFF_CENTRE = 0.1  # of the image's side; a lens sits within a few hundredths

UNANSWERED = Objection(Cause.DETECTOR, "waiting for the detector's first answer")
UNCHALLENGED = Objection(Cause.IDENTITY, "other places for the ship's edges are still being tried")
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
        self._ranging = Ranging(ship, laser, settings, settings.laser_timeout_s) if laser else None
        self._frame_check = FrameCheck(laser.sigma if laser else 1.0, settings.may_stop_dead)
        kinds = [kind() for kind in CUES[cues]]
        self._pursuit = Pursuit(ship, self._model, kinds, self._ranging, self._frame_check.doubt_motion)
        self._acquisition = Acquisition()
        self._backlog: deque[Frame] = deque()
        self._given: Pose | None = None
        self._hint: Hint | None = None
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
        self._acquisition.request, pursuit = None, self._pursuit
        if objection := self._misdescribed(frame.camera) or self._frame_check.objection(frame):
            if objection is BACKWARDS:
                pursuit.course, self._acquisition, self._backlog = None, Acquisition(), deque()
            return _refusal(frame, objection)
        if frame.camera is not self._model.camera and frame.camera != self._model.camera:
            pursuit.use(frame.camera)
        pursuit.renew_budget()
        self._acquisition.add(frame)
        self._backlog.append(frame)
        outcome = self._catch_up()
        if self._given:
            outcome, self._given = pursuit.begin_at(frame, self._given), None
        elif answer := self._acquisition.take():
            outcome = self._hear(*answer, outcome)
        if isinstance(outcome, Fit):
            outcome = pursuit.challenge(frame, outcome)
        worth_asking = not self._backlog and outcome is not PARTLY_HIDDEN
        if worth_asking and self._hint and abs(frame.stamp_ns - self._hint.stamp_ns) < RESUME_NS:
            outcome, worth_asking = self._use_hint(frame, self._hint, outcome)
        if worth_asking:
            every_s = pursuit.identity.check_every_s(outcome.pose) if isinstance(outcome, Fit) else 0.0
            self._acquisition.ask(frame, every_s)
        if isinstance(outcome, Fit):
            return self._conclude(frame, outcome)
        if outcome is NO_SHIP and not self._acquisition.has_answered:
            outcome = UNANSWERED
        return _refusal(frame, self._detector_fault(frame, MAX_DELAY_NS / NS_PER_S) or outcome)

    def _catch_up(self) -> Fit | Objection:
        """Follow the course through the waiting frames, of which there is usually just the newest."""
        outcome: Fit | Objection = CATCHING_UP
        while self._backlog and (self._pursuit.has_budget or len(self._backlog) == 1):
            outcome = self._pursuit.follow(self._backlog.popleft())
        return CATCHING_UP if self._backlog else outcome

    def _hear(self, answer: Candidates, frames: list[Frame], now: Fit | Objection) -> Fit | Objection:
        """A course that begins from the answer must go through the frames that have come since."""
        if not (fit := self._pursuit.hear(answer, frames[0], frames[-1].stamp_ns, now)):
            return now
        self._backlog = deque(frames[1:])
        return self._catch_up() if self._backlog else fit

    def _use_hint(self, frame: Frame, hint: Hint, now: Fit | Objection) -> tuple[Fit | Objection, bool]:
        """Also whether the networks could find anything."""
        pose = hint.pose.stepped(hint.twist, (frame.stamp_ns - hint.stamp_ns) / NS_PER_S)
        now = self._pursuit.take_hint(frame, hint, pose, now)
        in_view = frame.camera.contains(frame.camera.project(pose.apply(self._ship.landmarks))).sum()
        return now, isinstance(now, Fit) or bool(in_view >= MIN_LANDMARKS)

    def _conclude(self, frame: Frame, fit: Fit) -> Track:
        pursuit = self._pursuit
        assert pursuit.course
        by_pose, variances, changing, faults = pursuit.errors
        if (step := pursuit.rivalry.step) is not None:  # one more way in which the pose may be wrong
            faults = np.append(faults, [[step, *np.zeros((3, 6))]], axis=0)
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
            (None if pursuit.can_vouch else REGION_ONLY)
            or self._detector_fault(frame, DETECTOR_TIMEOUT_S)
            or (None if pursuit.course.evidence > CHANCE_EVIDENCE else _faint(pursuit.course.evidence))
            or pursuit.identity.objection
            or (UNCHALLENGED if pursuit.rivalry.is_open else laser_objection)
        )
        pursuit.hold(frame, fit, trusted=not objection)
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


def _faint(evidence: float) -> Objection:
    odds = f"the odds are {math.exp(evidence):.0f} to 1, and must be {math.exp(CHANCE_EVIDENCE):.0f}"
    return Objection(Cause.NO_SHIP, f"the edges are hardly stronger than chance would make them: {odds}")


def _refusal(frame: Frame, objection: Objection) -> Track:
    return Track(
        frame.stamp_ns, False, objection.reason, cause=objection.cause, glimpsed=objection is PARTLY_HIDDEN
    )
