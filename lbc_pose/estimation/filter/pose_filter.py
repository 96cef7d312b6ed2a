"""Fuses tracks over time, in whatever order they come, and decides what is valid.

One belief never sees the IMU, and gives every frame's pose. A second uses it, and gives the predictions only
while it has been foreseeing the frames better. So no fault of an IMU is worse than having none.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.filter import motion
from lbc_pose.estimation.filter.belief import (
    Belief,
    correct,
    first_belief,
    loosened,
    predicted,
    publish,
    with_imu_terms,
)
from lbc_pose.estimation.integrity.mounting import MountingCheck
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.results import IMU_TERMS, Estimate, Hint, LastingError, Protection, Track
from lbc_pose.estimation.sensors.inertial import Inertia, Inertial
from lbc_pose.estimation.sensors.rig import FIRST, Rig, total_covariance
from lbc_pose.estimation.states import Cause, Objection, State, next_state
from lbc_pose.estimation.tally import USED, Tally
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.measurements import NS_PER_S, ImuSample
from lbc_pose.settings import setting

MAX_LATENESS_NS = NS_PER_S // 2  # an older track means that time has jumped back
BRIDGE_NS = NS_PER_S // 8
REFUSALS = 2  # after this many in a row, it is the filter that is doubted
GYRO_BIAS_SIGMA, IMU_CLOCK_SIGMA, FORCE_BIAS_SIGMA = 0.005, 0.01, 0.15  # rad/s, s and m/s²
IMU_EVIDENCE = math.log(1000)  # for or against; the test keeps no more, so that it soon sees a change
IMU_ALLOWANCE = 1.0  # a sound IMU may not help, as it misses fast vibration, but does no worse than this
IMU_SEPARATION = 16.3  # chi-square of the two predictions' turns: one false alarm in a thousand

NO_LASTING_ERROR = LastingError(np.zeros((6, 6)), np.zeros((0, 4, 6)))
IMU_DISAGREES = "the IMU disagrees with the camera: check its units, axes, mounting and clock"


@dataclass(frozen=True)
class FilterSettings(AlertLimits):
    timeout_s: float = setting(0.3, "Seconds without a track before a prediction is invalid", 0.05, 5.0)
    coast_s: float = setting(
        0.5, "Seconds for which an invalid prediction is still given after a loss", 0.0, 2.0
    )
    acceleration_sigma: float = setting(
        0.8, "Unmeasured change of relative velocity in a second, m/s", 0.01, 50.0
    )
    deck_jerk_sigma: float = setting(
        0.015, "Unforeseen change of the deck's angular acceleration in a second, rad/s²", 1e-4, 10.0
    )
    mounting_sigma_deg: float = setting(0.5, "Uncertainty of `camera_rpy_deg`, degrees", 0.0, 10.0)
    body_from_camera: Pose = field(default=FORWARD_CAMERA)
    further_cameras: Mapping[str, Pose] = field(default_factory=dict)  # body_from_camera, by `Frame.source`


class Fused(NamedTuple):
    """The filter after a track."""

    track: Track
    belief: Belief
    aided: Belief | None = None
    imu_evidence: float = 0.0  # the log of the likelihood ratio of `aided` to `belief`
    imu_doubt: float = 0.0  # the same the other way, less IMU_ALLOWANCE a frame
    imu_fault: str = ""
    imu_residual: float = math.nan  # see `Residuals`


class PoseFilter:
    def __init__(self, settings: FilterSettings = FilterSettings()) -> None:
        self._settings = settings
        self._imu = Inertial(settings.body_from_camera.rotation)
        self._mounting = MountingCheck(settings.body_from_camera.rotation, self._imu)
        self.imu_tally, self._tallied_ns = Tally(), 0
        sigmas = math.radians(settings.mounting_sigma_deg), GYRO_BIAS_SIGMA, IMU_CLOCK_SIGMA, FORCE_BIAS_SIGMA
        cameras = {FIRST: settings.body_from_camera, **settings.further_cameras}
        self._rig = Rig(cameras, sigmas[0], settings)
        # The IMU's terms and their covariance, as last trusted. They outlive any track.
        self._imu_terms = (
            np.zeros(motion.AIDED_SIZE - motion.SIZE),
            np.diag(np.repeat(sigmas, (3, 3, 1, 3)) ** 2),
        )
        self._fused: deque[Fused] = deque(maxlen=256)
        self._newest: Track | None = None
        self._newest_estimate = Estimate(
            0, State.SEARCHING, "no frame has been tracked yet", cause=Cause.SILENT
        )
        self._refusals = 0
        self._state = State.SEARCHING
        self._compile()

    def add_imu(self, sample: ImuSample) -> None:
        self.imu_tally.heard += 1
        self._imu.add(sample)

    def update(self, track: Track) -> Estimate:
        """The estimate at the track's own stamp, from it and the tracks before it."""
        if not (taken := self._rig.take(track)):
            return self.predict(track.stamp_ns)
        track = taken
        if self._newest and track.stamp_ns < self._newest.stamp_ns - MAX_LATENESS_NS:
            self._fused.clear()
            self._newest, self._tallied_ns = None, 0
        later = []
        while self._fused and self._fused[-1].track.stamp_ns > track.stamp_ns:
            later.append(self._fused.pop())
        estimate = self._step(track, late=bool(later))
        estimate.laser_fault, estimate.residuals = track.laser_fault, track.residuals
        if track.residuals and self._fused and self._fused[-1].track is track:
            estimate.residuals = track.residuals._replace(imu=self._fused[-1].imu_residual)
        while later:
            if estimate.valid:
                self._fuse(later.pop().track)
            else:
                self._fused.append(later.pop())
        if not self._newest or track.stamp_ns >= self._newest.stamp_ns:
            self._newest, self._newest_estimate = track, estimate
            self._state = estimate.state if estimate.valid or self._fused else self._state
        return estimate

    def hints(self) -> list[Hint]:
        """For the trackers of the cameras that do not lead."""
        return self._rig.hints(self._newest_estimate)

    def predict(self, stamp_ns: int) -> Estimate:
        """The estimate carried forward to the present. It turns invalid when tracks stop coming."""
        newest = self._newest_estimate
        silence = abs(stamp_ns - newest.stamp_ns) / NS_PER_S
        if self._newest and silence > self._settings.timeout_s:
            reason = "no track has come: the camera or the tracker is silent"
            return self._coast(stamp_ns, Objection(Cause.SILENT, reason))
        if not newest.valid or not self._fused:
            followed = newest.state is State.CONFIRMING
            return self._coast(stamp_ns, Objection(newest.cause, newest.reason), followed)
        return self._estimate(self._foreseen(stamp_ns), None, followed=True)

    def _step(self, track: Track, late: bool) -> Estimate:
        if track.glimpsed and not late and self._follows_valid(track):
            return self._estimate(self._foreseen(track.stamp_ns), None, followed=True)
        if not track.trusted:
            return self._coast(track.stamp_ns, Objection(track.cause, track.reason), track.pose is not None)
        last = self._fused[-1].track if self._fused else None
        if last and (last.stamp_ns, last.source) == (track.stamp_ns, track.source):
            return self._coast(
                track.stamp_ns, Objection(Cause.STAMP, "the track repeats the last one's stamp")
            )
        belief = self._fuse(track)
        if not belief and not late:
            self._refusals += 1
            if self._refusals >= REFUSALS:
                self._fused.clear()
                belief = self._fuse(track)
        if not belief:
            return self._coast(track.stamp_ns, self._jump(track), followed=True)
        self._refusals = 0
        if track.pose and not late:
            self._mounting.add(track.stamp_ns, track.pose.rotation)
            self._tally_imu()
        return self._estimate(belief, None, followed=True)

    def _jump(self, track: Track) -> Objection:
        last = self._fused[-1].track if self._fused else track
        assert track.pose and last.pose
        metres = math.dist(track.pose.viewpoint, last.pose.viewpoint)
        step = f"{metres:.1f} m in {(track.stamp_ns - last.stamp_ns) / NS_PER_S:.2f} s"
        return Objection(Cause.JUMP, f"the pose jumped further than the aircraft can move: {step}")

    def _follows_valid(self, track: Track) -> bool:
        """Whether the frame just before gave a valid pose of its own, so that a prediction can stand in."""
        newest = self._newest
        soon = bool(newest and newest.trusted and 0 < track.stamp_ns - newest.stamp_ns <= BRIDGE_NS)
        return soon and self._newest_estimate.valid

    def _tally_imu(self) -> None:
        """Up to the last track but one, as the samples after that may not all have come."""
        if self._imu.is_fitted and len(self._fused) > 2:
            start_ns, stop_ns = self._fused[-3].track.stamp_ns, self._fused[-2].track.stamp_ns
            count = self._imu.count(max(start_ns, self._tallied_ns), stop_ns)
            self.imu_tally.add(self._fused[-2].imu_fault or USED, count)
            self._tallied_ns = stop_ns

    def _fuse(self, track: Track) -> Belief | None:
        last = self._fused[-1] if self._fused else None
        seconds = (track.stamp_ns - last.track.stamp_ns) / NS_PER_S if last else 0.0
        if last and last.track.source != track.source and track.pose:
            step = total_covariance(last.track) + total_covariance(track)
            belief, aided = (each and loosened(each, track.pose, step) for each in (last.belief, last.aided))
            last = last._replace(belief=belief, aided=aided)  # type: ignore[arg-type]
        if last and 0 <= seconds <= 2:
            belief = self._predicted(last.belief, track.stamp_ns, None)
        else:
            belief, last, seconds = first_belief(track), None, 0.0
        if (log_density := correct(belief, track, seconds)) is None:
            return None
        fused = Fused(track, belief)
        self._fused.append(self._aid(fused, last, log_density) if last and self._imu.is_fitted else fused)
        return belief

    def _aid(self, now: Fused, last: Fused, unaided_log_density: float) -> Fused:
        """Page's test of the IMU: does the belief that uses it foresee the frames better?"""
        start_ns, stop_ns = last.track.stamp_ns, now.track.stamp_ns
        inertia = self._imu.between(start_ns, stop_ns)
        if isinstance(inertia, str):
            return now._replace(imu_evidence=min(last.imu_evidence, 0.0), imu_fault=inertia)
        aided = self._predicted(last.aided or with_imu_terms(last.belief, *self._imu_terms), stop_ns, inertia)
        assert now.track.pose
        residual = math.acos(min(max((np.vdot(aided.rotation, now.track.pose.rotation) - 1) / 2, -1.0), 1.0))
        log_density = correct(aided, now.track, (stop_ns - start_ns) / NS_PER_S)
        gain = -math.inf if log_density is None else log_density - unaided_log_density
        gain = min(max(gain, -IMU_EVIDENCE / 2), IMU_EVIDENCE / 2)  # one jolt decides nothing
        evidence = min(max(last.imu_evidence + gain, -IMU_EVIDENCE), IMU_EVIDENCE)
        doubt = min(max(last.imu_doubt - gain - IMU_ALLOWANCE, 0.0), 2 * IMU_EVIDENCE)
        if evidence == IMU_EVIDENCE:
            self._imu_terms = aided.vector[motion.SIZE :], aided.covariance[motion.SIZE :, motion.SIZE :]
        refuted = doubt > IMU_EVIDENCE or (last.imu_fault == IMU_DISAGREES and evidence < 0)
        kept = None if log_density is None or doubt > IMU_EVIDENCE else aided  # or it has learnt the fault
        return Fused(now.track, now.belief, kept, evidence, doubt, IMU_DISAGREES * refuted, residual)

    def _predicted(self, belief: Belief, stamp_ns: int, inertia: Inertia | None) -> Belief:
        settings = self._settings
        return predicted(belief, stamp_ns, settings.acceleration_sigma, settings.deck_jerk_sigma, inertia)

    def _foreseen(self, stamp_ns: int) -> Belief:
        last = self._fused[-1]
        unaided = self._predicted(last.belief, stamp_ns, None)
        if not last.aided or last.imu_fault or last.imu_evidence < IMU_EVIDENCE / 2:
            return unaided
        inertia = self._imu.between(last.track.stamp_ns, stamp_ns)
        if isinstance(inertia, str):
            return unaided
        # A fault that began since the last frame has not been tested yet.
        aided = self._predicted(last.aided, stamp_ns, inertia)
        apart = Pose(aided.rotation, np.zeros(3)).minus(Pose(unaided.rotation, np.zeros(3)))[3:]
        if apart @ np.linalg.solve(unaided.covariance[:3, :3], apart) < IMU_SEPARATION:
            return aided
        # Or the aircraft has begun a sudden turn, so the unaided prediction's bounds must reach the other.
        unaided.covariance[:3, :3] += np.outer(apart, apart) / 9
        return unaided

    def _coast(self, stamp_ns: int, objection: Objection, followed: bool = False) -> Estimate:
        age = (stamp_ns - self._fused[-1].track.stamp_ns) / NS_PER_S if self._fused else np.inf
        if 0 <= age <= self._settings.coast_s:
            return self._estimate(self._foreseen(stamp_ns), objection, followed)
        state = next_state(self._state, objection, followed, predictable=False)
        return Estimate(stamp_ns, state, objection.reason, cause=objection.cause)

    def _estimate(self, belief: Belief, objection: Objection | None, followed: bool) -> Estimate:
        last, settings = self._fused[-1], self._settings
        lasting, pose = last.track.lasting or NO_LASTING_ERROR, Pose(np.empty((3, 3)), np.empty(3))
        rates, joint, levels = np.empty(9), np.zeros((motion.OUTPUTS, motion.OUTPUTS)), np.zeros(4)
        publish(
            *(belief.rotation, belief.vector, belief.covariance, lasting.covariance, lasting.part_faults),
            *(lasting.laser_rows, lasting.scale_variance, settings.risks),
            *(pose.rotation, pose.translation, rates, joint, levels),
        )
        protection = Protection(*levels.tolist())
        objection = objection or settings.objection(protection, pose.distance)
        cause, reason = objection or (Cause.NONE, "")
        state = next_state(self._state, objection, followed, predictable=True)
        return Estimate(
            belief.stamp_ns,
            state,
            reason,
            pose,
            covariance=joint[:6, :6],
            twist=rates[:6],
            twist_covariance=joint[6:12, 6:12],
            velocity=rates[6:],
            velocity_covariance=joint[12:, 12:],
            protection=protection,
            cause=cause,
            calibration=self._calibration(last.track),
            laser_fault=last.track.laser_fault,
            imu_fault=last.imu_fault,
            mounting_fault=self._mounting.fault,
            source=last.track.source,
        )

    def _calibration(self, track: Track) -> np.ndarray | None:
        if track.calibration is None:
            return None
        (values, covariance), known = self._imu_terms, len(track.calibration)
        rows = np.empty((known + len(IMU_TERMS), 2))
        rows[:known], rows[known:, 0] = track.calibration, values[: len(IMU_TERMS)]
        rows[known:, 1] = np.sqrt(covariance.diagonal()[: len(IMU_TERMS)])
        return rows

    def _compile(self) -> None:
        track = Track(0, True, "", Pose(np.eye(3), np.ones(3)), np.eye(6))
        self._fuse(track)
        self._estimate(self._foreseen(1), None, followed=True)
        self._fused.clear()
