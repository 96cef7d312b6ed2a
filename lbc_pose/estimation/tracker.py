"""Follows the ship from frame to frame, and says whether the result can be trusted."""

from dataclasses import dataclass

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.edge_fit import Fit
from lbc_pose.estimation.follower import NO_ROWS, EdgeFollower
from lbc_pose.estimation.history import PoseHistory
from lbc_pose.estimation.integrity import (
    EARLIER_STAMP,
    JUMPED,
    FrameCheck,
    LandmarkCheck,
    RunCheck,
    is_worth_following,
)
from lbc_pose.estimation.ranging import Ranging
from lbc_pose.estimation.region import RegionFollower
from lbc_pose.estimation.residuals import landmark_rows, refit
from lbc_pose.estimation.results import Candidates, Estimate, RangeFix, Track
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, Laser, RangeReading
from lbc_pose.perception.detector import confident
from lbc_pose.ship.model import Ship

CUES: dict[str, type[EdgeFollower | RegionFollower]] = {"edges": EdgeFollower, "region": RegionFollower}
MAX_AGE_NS = NS_PER_S // 2  # of a pose or a candidate that is still worth starting from
MAX_SPEED = 0.32  # ship lengths a second, assumed until the filter knows better
LEAP = 0.05  # of the distance; the laser objects to a smaller one without being asked


@dataclass(slots=True)
class Closing:
    stamp_ns: int
    distance: float
    rate: float | None  # of the distance, for when the filter gives no seed


class Tracker:
    """`cues` is "edges", or "region" for the plain silhouette tracker, whose poses are never trusted."""

    def __init__(self, ship: Ship, laser: Laser | None, cues: str = "edges") -> None:
        if cues not in CUES:
            raise InputError(f"unknown cues {cues!r}: use {' or '.join(CUES)}")
        self._ship, self._follower = ship, CUES[cues](ship)
        self._ranging = laser and Ranging(ship, laser)
        self._frame_check, self._landmark_check = FrameCheck(), LandmarkCheck(ship.landmarks)
        self._run_check, self._history = RunCheck(), PoseHistory()
        self._frame: Frame | None = None
        self._frame_objection = ""
        self._fit: Fit | None = None
        self._fix: RangeFix | None = None
        self._last: tuple[int, Pose] | None = None
        self._sound: Closing | None = None  # of the last pose whose edges fitted
        self._trusted: Closing | None = None
        self._seed: Estimate | None = None
        self._offered: Candidates | None = None
        _compile(CUES[cues](ship), ship)  # a spare, as a follower learns from what it sees

    def add_range(self, reading: RangeReading) -> None:
        if self._ranging:
            self._ranging.add(reading)

    def seed(self, estimate: Estimate) -> None:
        """The filter's latest output, whose motion predicts the next frame's pose."""
        if estimate.twist is not None:
            self._seed = estimate
        if estimate.reason == JUMPED:  # the filter will start afresh, so the track must earn that
            self._revoke()

    def start(self, pose: Pose, stamp_ns: int) -> None:
        """Follow this pose from now on. Like any other, it is not trusted until the checks pass."""
        self._last, self._seed = (stamp_ns, pose), None
        self._revoke()

    def wants_landmarks(self, stamp_ns: int) -> bool:
        return not self._frame_objection and self._landmark_check.is_due(stamp_ns)

    def offer(self, candidates: Candidates) -> None:
        """Check the track against the landmarks of this or an earlier frame, or else try their poses."""
        tracked = self._history.at(candidates.stamp_ns)
        if not (tracked and self._agrees(candidates, tracked)) and candidates.poses:
            self._offered = candidates

    def track(self, frame: Frame) -> Track:
        self._frame_objection = self._frame_check.objection(frame)
        if self._frame_objection:
            if self._frame_objection == EARLIER_STAMP:
                self._frame, self._last, self._seed, self._fit = None, None, None, None
                self._revoke()
            return Track(frame.stamp_ns, False, self._frame_objection)
        camera = self._frame.camera if self._frame else frame.camera
        if self._ranging and camera is not frame.camera and camera != frame.camera:
            self._ranging.change_camera()
            self._trusted = None
        self._frame, self._fix, self._fit = frame, None, None
        if self._last and abs(frame.stamp_ns - self._last[0]) <= MAX_AGE_NS:
            self._fit = self._follower.follow(frame, *self._predict(*self._last, frame.stamp_ns))
            if self._follower.has_collapsed(self._fit):
                self._revoke()
        return self.conclude()

    def conclude(self) -> Track:
        """The last frame's result, in the light of any candidates offered since."""
        frame, offered, self._offered = self._frame, self._offered, None
        assert frame, "track() comes first"
        if offered and abs(frame.stamp_ns - offered.stamp_ns) <= MAX_AGE_NS:
            self._try_candidates(frame, offered)
        fit = self._fit
        if not fit or not is_worth_following(fit):
            self._fit = None
            self._revoke()
            return Track(frame.stamp_ns, False, "no ship is seen")
        reason = self._follower.objection(fit)
        if reason:
            self._interrupt(fit)
            # For a moment, the last sound pose is a better start than this one.
            if not self._sound or abs(frame.stamp_ns - self._sound.stamp_ns) > MAX_AGE_NS // 2:
                self._last = frame.stamp_ns, fit.pose
        else:
            self._follower.accept(fit)
            self._follow_range(frame.stamp_ns, fit.pose.distance)
            self._last = frame.stamp_ns, fit.pose
            self._history.add(*self._last)
            if self._ranging:
                self._fix = self._fix or self._ranging.fix(self._history, fit.covariance)
                reason = self._ranging.objection(frame.stamp_ns)
            too_new = self._run_check.objection(frame.stamp_ns, fit)
            reason = reason or self._landmark_check.objection(frame.stamp_ns) or too_new
        reason = self._follower.STANDING_OBJECTION or reason
        if not reason:
            self._trusted = self._sound
            self._run_check.trust(frame.stamp_ns)
        return Track(frame.stamp_ns, not reason, reason, fit.pose, fit.covariance, self._fix)

    @property
    def fused_pose(self) -> Pose | None:
        """The last frame's pose from its image and the laser together, with no filtering."""
        if not (self._fit and self._fix and self._frame and self._sound):
            return self._fit.pose if self._fit else None
        age = (self._frame.stamp_ns - self._fix.stamp_ns) / NS_PER_S
        distance = self._fix.distance + (self._sound.rate or 0.0) * age
        return refit(self._fit.rows, self._fit.pose, (4, 2, 2), (distance, self._fix.sigma))

    def _revoke(self) -> None:
        """The track is broken, and must earn trust again."""
        self._landmark_check.revoke()
        self._run_check.revoke()

    def _interrupt(self, fit: Fit) -> None:
        """As `_revoke`, but while the usual edges are still seen, one word from the networks will do."""
        if self._follower.has_collapsed(fit):
            self._run_check.revoke()
        self._run_check.interrupt()
        self._landmark_check.revoke()

    def _predict(self, stamp_ns: int, pose: Pose, now_ns: int) -> tuple[Pose, float]:
        """The pose now, and the share of the distance that may have been flown beyond it."""
        seed, seconds, speed = self._seed, (now_ns - stamp_ns) / NS_PER_S, MAX_SPEED * self._ship.length
        if seed and seed.twist is not None and abs(now_ns - seed.stamp_ns) <= 2 * MAX_AGE_NS:
            assert seed.twist_covariance is not None
            pose, speed = (
                pose.stepped(seed.twist, seconds),
                min(speed, seed.twist_covariance.item(2, 2) ** 0.5),
            )
        elif self._sound and self._sound.rate is not None:
            closer = 1 + self._sound.rate * seconds / pose.distance
            pose, speed = Pose(pose.rotation, closer * pose.translation), speed / 4
        return pose, min(speed * seconds / (pose.distance + 1e-9), 0.5)

    def _follow_range(self, stamp_ns: int, distance: float) -> None:
        """Learn the closing speed from a sound pose, or notice that it cannot be the ship it was."""
        last, rate = self._sound, None
        if last and self._leads_to(last, stamp_ns, distance):
            rate = last.rate
            if stamp_ns > last.stamp_ns:
                seen = (distance - last.distance) * NS_PER_S / (stamp_ns - last.stamp_ns)
                rate = seen if rate is None else rate + 0.15 * (seen - rate)
        elif last:
            self._history.clear()
            self._run_check.revoke()
            if self._ranging and self._trusted and self._leads_to(self._trusted, stamp_ns, distance):
                self._ranging.lift_doubt()
            elif self._ranging:
                self._ranging.doubt_ship()
        self._sound = Closing(stamp_ns, distance, rate)

    def _leads_to(self, closing: Closing, stamp_ns: int, distance: float) -> bool:
        seconds = (stamp_ns - closing.stamp_ns) / NS_PER_S
        unknown = MAX_SPEED * self._ship.length * abs(seconds) if closing.rate is None else 0.0
        return abs(distance - closing.distance - (closing.rate or 0.0) * seconds) <= LEAP * distance + unknown

    def _try_candidates(self, frame: Frame, offered: Candidates) -> None:
        late, rows = offered.stamp_ns != frame.stamp_ns, NO_ROWS
        if not late:
            usable = confident(offered.landmarks)
            seen = offered.landmarks[usable]
            rows = landmark_rows(self._ship.landmarks[usable], seen[:, :2], seen[:, 3], frame.camera)
        for pose in offered.poses:
            start, closed = self._predict(offered.stamp_ns, pose, frame.stamp_ns)
            fit = self._follower.search(frame, start, rows, moved=late)
            if late:
                fit = max(fit, self._follower.follow(frame, start, closed), key=Fit.support)
            if not self._fit or fit.support() >= self._fit.support():
                self._fit = fit
                self._interrupt(fit)

        if self._fit and not late:
            self._agrees(offered, self._fit.pose)

    def _agrees(self, seen: Candidates, pose: Pose) -> bool:
        """Landmarks can confirm a pose only while the edges fit."""
        if not (self._frame and self._fit) or self._follower.objection(self._fit):
            return False
        credible = self._run_check.is_credible(self._frame.stamp_ns, self._fit)
        return self._landmark_check.compare(seen.stamp_ns, seen.landmarks, self._frame.camera, pose, credible)


def _compile(follower: EdgeFollower | RegionFollower, ship: Ship) -> None:
    """Run every kernel once, so that no frame waits for the compiler."""
    camera = Camera.pinhole(64, 64, 64.0)
    pose = Pose.looking_at(ship.length * np.array([-2.0, 0.1, 0.5]), np.zeros(3))
    rows = landmark_rows(np.ones((1, 3)), camera.project(np.ones((1, 3))), 1.0, camera)
    frame = Frame(0, np.zeros((64, 64), np.uint8), camera)
    follower.follow(frame, follower.search(frame, pose.interpolate(pose, 0.5), rows, moved=True).pose, 0.0)
