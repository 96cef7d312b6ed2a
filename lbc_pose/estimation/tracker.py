"""Follows the ship from frame to frame, and says whether the result can be trusted."""

import math

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.edge_fit import Fit, fit_edges
from lbc_pose.estimation.history import PoseHistory
from lbc_pose.estimation.integrity import (
    FrameCheck,
    LandmarkCheck,
    edge_objection,
    is_worth_following,
)
from lbc_pose.estimation.laser import fix_range
from lbc_pose.estimation.ranging import Ranging
from lbc_pose.estimation.region import RegionCue
from lbc_pose.estimation.residuals import ROW_SIZE, landmark_rows, refit
from lbc_pose.estimation.results import Candidates, Estimate, RangeFix, Track
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, Laser, RangeReading
from lbc_pose.perception.detector import confident
from lbc_pose.ship.model import Ship
from lbc_pose.ship.views import View, build_view

CUES = ("edges", "region")
NO_ROWS = np.empty((0, ROW_SIZE))
# How far the camera may be from its predicted place, in shares of the distance: first try, and later ones.
TIGHT, LOOSE = 0.001, 0.02
LOOSE_TRIES = 3
NEAR_PX, ANYWHERE = 6.0, math.inf  # how far from its predicted place the ship is looked for
CALM_PX = 3.0  # while predictions miss by less, the near search goes first
ROUGH_RESOLUTIONS = (200.0, 500.0)  # pixels across the ship
MAX_AGE_NS = NS_PER_S // 2  # of a pose or a candidate that is still worth starting from
COLLAPSE = 0.78  # and with less than this, part of the ship is gone and the landmarks must be asked again
LEAP = 0.015  # of the distance
SLUMP = 0.85  # with less than this share of the usual support, the fit may have slipped and is tried again


class Tracker:
    def __init__(self, ship: Ship, laser: Laser | None, cues: str = "edges") -> None:
        if cues not in CUES:
            raise InputError(f"unknown cues {cues!r}: use {' or '.join(CUES)}")
        self._ship = ship
        self._region = RegionCue() if cues == "region" else None
        self._ranging = laser and Ranging(ship, laser)
        self._frame_check, self._landmark_check = FrameCheck(), LandmarkCheck(ship.landmarks)
        self._history = PoseHistory()
        self._frame: Frame | None = None
        self._frame_objection = ""
        self._view: View | None = None
        self._fit: Fit | None = None
        self._fix: RangeFix | None = None
        self._last: tuple[int, Pose] | None = None
        self._sound_ns = -NS_PER_S
        self._seed: Estimate | None = None
        self._offered: Candidates | None = None
        self._usual_support, self._jitter_px = 0.0, CALM_PX
        self._compile()

    def add_range(self, reading: RangeReading) -> None:
        if self._ranging:
            self._ranging.add(reading)

    def seed(self, estimate: Estimate) -> None:
        if estimate.twist is not None:
            self._seed = estimate

    def start(self, pose: Pose, stamp_ns: int) -> None:
        """Follow this pose from now on. Like any other, it is not trusted until the checks pass."""
        self._last, self._seed = (stamp_ns, pose), None
        self._landmark_check.revoke()
        if self._region:
            self._region.forget()

    def wants_landmarks(self, stamp_ns: int) -> bool:
        return not self._frame_objection and self._landmark_check.is_due(stamp_ns)

    def offer(self, candidates: Candidates) -> None:
        """Check the track against the landmarks of this or an earlier frame; if they differ, try their poses."""
        tracked = self._history.at(candidates.stamp_ns)
        sound = self._fit and (self._region or not edge_objection(self._fit))
        if (
            self._frame
            and tracked
            and sound
            and self._landmark_check.compare(
                candidates.stamp_ns, candidates.landmarks, self._frame.camera, tracked
            )
        ):
            return
        if candidates.poses:
            self._offered = candidates

    def track(self, frame: Frame) -> Track:
        if self._frame and frame.stamp_ns < self._frame.stamp_ns:
            self._frame, self._last, self._seed, self._fit = None, None, None, None
            self._landmark_check.revoke()
        self._frame_objection = self._frame_check.objection(frame)
        if self._frame_objection:
            return Track(frame.stamp_ns, False, self._frame_objection)
        if (
            self._ranging
            and self._frame
            and frame.camera is not self._frame.camera
            and frame.camera != self._frame.camera
        ):
            self._ranging.doubt_camera()
        self._frame, self._fix, self._fit = frame, None, None
        if self._last and abs(frame.stamp_ns - self._last[0]) <= MAX_AGE_NS:
            self._fit = self._follow(frame, self._predict(*self._last, frame.stamp_ns))
        if (
            self._fit
            and not self._region
            and self._fit.agreeing < COLLAPSE * self._usual_support * self._fit.looked
        ):
            self._landmark_check.revoke()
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
            self._landmark_check.revoke()
            return Track(frame.stamp_ns, False, "no ship is seen")
        self._history.add(frame.stamp_ns, fit.pose)
        reason = "the region cue alone cannot vouch for a pose" if self._region else edge_objection(fit)
        if self._region or not reason or abs(frame.stamp_ns - self._sound_ns) > MAX_AGE_NS // 2:
            self._last = frame.stamp_ns, fit.pose  # otherwise the last sound pose is the better start
        if not reason:
            self._sound_ns = frame.stamp_ns
            self._usual_support += 0.2 * (fit.agreeing / fit.looked - self._usual_support)
        if reason and not self._region:
            self._landmark_check.revoke()
        elif self._ranging:
            self._fix = self._fix or self._ranging.fix(self._history, fit.covariance)
            reason = reason or self._ranging.objection(frame.stamp_ns)
        reason = reason or self._landmark_check.objection(frame.stamp_ns)
        return Track(frame.stamp_ns, not reason, reason, fit.pose, fit.covariance, self._fix)

    @property
    def fused_pose(self) -> Pose | None:
        """The last frame's pose from its image and the laser together, with no filtering."""
        if not (self._fit and self._fix and self._frame):
            return self._fit.pose if self._fit else None
        age = (self._frame.stamp_ns - self._fix.stamp_ns) / NS_PER_S
        distance = self._fix.distance + self._history.range_rate() * age
        return refit(self._fit.rows, self._fit.pose, (4, 2, 2), (distance, self._fix.sigma))

    def _predict(self, stamp_ns: int, pose: Pose, now_ns: int) -> Pose:
        seed = self._seed
        if not seed or seed.twist is None or abs(now_ns - seed.stamp_ns) > 2 * MAX_AGE_NS:
            return pose
        return pose.stepped(seed.twist * ((now_ns - stamp_ns) / NS_PER_S))

    def _follow(self, frame: Frame, predicted: Pose) -> Fit:
        """Search no wider than needed: that is faster, and meets fewer wrong edges."""
        calm = self._jitter_px < CALM_PX
        fits = []
        for error_px in (NEAR_PX, ANYWHERE) if calm else (ANYWHERE, NEAR_PX):
            fits.append(self._refine(frame, predicted, NO_ROWS, TIGHT, error_px))
            if self._region or self._is_settled(fits[-1]):
                break
        else:
            rough = max(fits, key=_support)
            fits.append(
                self._search(frame, rough.pose if is_worth_following(rough) else predicted, NO_ROWS, False)
            )
        fit = max(fits, key=_support)
        x, y, z = fit.pose.translation.tolist()
        was_x, was_y, was_z = predicted.translation.tolist()
        if min(z, was_z) > 0:
            missed_px = frame.camera.fx * math.hypot(x / z - was_x / was_z, y / z - was_y / was_z)
            self._jitter_px += 0.2 * (min(missed_px, 4 * CALM_PX) - self._jitter_px)
        return fit

    def _search(self, frame: Frame, start: Pose, rows: np.ndarray, moved: bool) -> Fit:
        """From a rough start: fit the large edges first, then all, for as long as the support grows."""
        for resolution in () if self._region else ROUGH_RESOLUTIONS:
            view = build_view(self._ship, frame.camera, start, resolution=resolution)
            if view.step == 1:
                break
            start = fit_edges(frame, view, start, rows, LOOSE, ANYWHERE if moved else 6.0 * view.step).pose
            moved = False
        best = self._refine(frame, start, rows, LOOSE, ANYWHERE if moved else NEAR_PX)
        for _ in range(LOOSE_TRIES):
            if best.agreeing < 0.1 * best.looked or best.agreeing > 0.92 * best.found:
                break
            fit = self._refine(frame, best.pose, NO_ROWS, LOOSE, NEAR_PX)
            if _support(fit) <= _support(best):
                break
            best = fit
        return best

    def _try_candidates(self, frame: Frame, offered: Candidates) -> None:
        late, rows = offered.stamp_ns != frame.stamp_ns, NO_ROWS
        if not late:
            usable = confident(offered.landmarks)
            seen = offered.landmarks[usable]
            rows = landmark_rows(self._ship.landmarks[usable], seen[:, :2], seen[:, 3], frame.camera)
        for pose in offered.poses:
            if self._region:
                self._region.forget()
            fit = self._search(frame, self._predict(offered.stamp_ns, pose, frame.stamp_ns), rows, late)
            if not self._fit or _support(fit) >= _support(self._fit):
                self._fit = fit
                self._landmark_check.revoke()
                if self._ranging and is_worth_following(fit) and self._has_leapt(frame.stamp_ns, fit.pose):
                    self._ranging.doubt_camera()
        if self._fit and not late:
            self._landmark_check.compare(frame.stamp_ns, offered.landmarks, frame.camera, self._fit.pose)

    def _has_leapt(self, stamp_ns: int, pose: Pose) -> bool:
        """Whether a newly found ship is at another range than the last trusted one should be by now."""
        seed = self._seed
        if not (seed and seed.pose and seed.velocity is not None):
            return False
        expected = np.linalg.norm(seed.pose.viewpoint + seed.velocity * (stamp_ns - seed.stamp_ns) / NS_PER_S)
        return bool(abs(pose.distance - expected) > LEAP * expected)

    def _is_settled(self, fit: Fit) -> bool:
        return fit.agreeing >= max(
            SLUMP * self._usual_support * fit.looked, 0.85 * fit.found
        ) and not edge_objection(fit)

    def _refine(self, frame: Frame, start: Pose, rows: np.ndarray, slack: float, error_px: float) -> Fit:
        if not (self._view and self._view.serves(frame.camera, start)):
            self._view = build_view(self._ship, frame.camera, start, outline_only=bool(self._region))
        if not self._region:
            return fit_edges(frame, self._view, start, rows, slack, error_px)
        return self._region.fit(frame, self._view, start)

    def _compile(self) -> None:
        camera = Camera.pinhole(64, 64, 64.0)
        pose = Pose.looking_at(self._ship.length * np.array([-2.0, 0.1, 0.5]), np.zeros(3))
        frame = Frame(0, np.zeros((64, 64), np.uint8), camera)
        for _ in range(2):
            self._refine(
                frame,
                pose.interpolate(pose, 0.5),
                landmark_rows(np.ones((1, 3)), camera.project(np.ones((1, 3))), 1.0, camera),
                LOOSE,
                ANYWHERE,
            )
        fix_range(self._ship, Laser(), RangeReading(0, 1.0), pose, np.eye(6), 0.0)
        if self._region:
            self._region.forget()


def _support(fit: Fit) -> float:
    """Edges in place count for a pose, and edges out of place against it."""
    return (fit.agreeing - 0.5 * (fit.found - fit.agreeing)) / max(fit.looked, 100)
