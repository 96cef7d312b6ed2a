"""Fuses tracks over time, in whatever order they come, and decides what is valid."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from lbc_pose.estimation import motion
from lbc_pose.estimation.belief import Belief, Inertia, correct, first_belief, predicted, publish
from lbc_pose.estimation.integrity import JUMPED, uncertainty_objection
from lbc_pose.estimation.results import Estimate, RangeFix, State, Track
from lbc_pose.geometry.pose import FORWARD_CAMERA, Pose
from lbc_pose.measurements import GRAVITY, NS_PER_S, ImuSample
from lbc_pose.settings import setting

MAX_LATENESS_NS = NS_PER_S // 2  # an older track means that time has jumped back
REFUSALS = 2  # after this many in a row, it is the filter that is doubted
MAX_IMU_GAP_NS = NS_PER_S // 20


@dataclass(frozen=True)
class FilterSettings:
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
    focal_sigma: float = setting(
        2e-4, "Uncertainty of the focal length and the mesh's size, as a share", 1e-6, 0.01
    )
    boresight_sigma_deg: float = setting(
        2e-4, "Uncertainty of the calibrated optical axis, degrees", 0.0, 1.0
    )
    mesh_sigma: float = setting(1e-3, "Uncertainty of the landing spot's place on the mesh, metres", 0.0, 5.0)
    body_from_camera: Pose = field(default=FORWARD_CAMERA)


class PoseFilter:
    def __init__(self, settings: FilterSettings = FilterSettings()) -> None:
        self._settings = settings
        self._imu: deque[ImuSample] = deque(maxlen=2048)
        self._fused: deque[tuple[Track, Belief]] = deque(maxlen=256)
        self._newest: Track | None = None
        self._newest_estimate = Estimate(0, State.SEARCHING, "no frame has been tracked yet")
        self._refusals = 0
        self._has_tracked = False
        self._compile()

    def add_imu(self, sample: ImuSample) -> None:
        if self._imu and sample.stamp_ns < self._imu[-1].stamp_ns:
            self._imu.clear()
        if np.isfinite(sample.angular_velocity).all() and np.isfinite(sample.specific_force).all():
            self._imu.append(sample)

    def update(self, track: Track) -> Estimate:
        """The estimate at the track's own stamp, from it and the tracks before it."""
        if self._newest and track.stamp_ns < self._newest.stamp_ns - MAX_LATENESS_NS:
            self._fused.clear()
            self._newest = None
        later = []
        while self._fused and self._fused[-1][0].stamp_ns > track.stamp_ns:
            later.append(self._fused.pop())
        estimate = self._step(track, late=bool(later))
        while later:
            if estimate.valid:
                self._fuse(later.pop()[0])
            else:
                self._fused.append(later.pop())
        if not self._newest or track.stamp_ns >= self._newest.stamp_ns:
            self._newest, self._newest_estimate = track, estimate
        return estimate

    def predict(self, stamp_ns: int) -> Estimate:
        """The estimate carried forward to the present. It turns invalid when tracks stop coming."""
        newest = self._newest_estimate
        silence = abs(stamp_ns - newest.stamp_ns) / NS_PER_S
        if self._newest and silence > self._settings.timeout_s:
            return self._coast(stamp_ns, "no track has come: the camera or the tracker is silent")
        if not newest.valid or not self._fused:
            return self._coast(stamp_ns, newest.reason)
        return self._estimate(self._predicted(stamp_ns), State.TRACKING, "")

    def _step(self, track: Track, late: bool) -> Estimate:
        if not track.trusted:
            return self._coast(track.stamp_ns, track.reason, followed=track.pose is not None)
        if self._fused and self._fused[-1][0].stamp_ns == track.stamp_ns:
            return self._coast(track.stamp_ns, "the track repeats the last one's stamp")
        belief = self._fuse(track)
        if not belief and not late:
            self._refusals += 1
            if self._refusals >= REFUSALS:
                self._fused.clear()
                belief = self._fuse(track)
        if not belief:
            return self._coast(track.stamp_ns, JUMPED, followed=True)
        self._refusals, self._has_tracked = 0, True
        return self._estimate(belief, State.TRACKING, "")

    def _fuse(self, track: Track) -> Belief | None:
        gap_ns = track.stamp_ns - self._fused[-1][0].stamp_ns if self._fused else 0
        if 0 < gap_ns <= 2 * NS_PER_S:
            belief, seconds = self._predicted(track.stamp_ns), gap_ns / NS_PER_S
        else:
            belief, seconds = first_belief(track, self._settings.focal_sigma), 0.0
        if not correct(belief, track, seconds):
            return None
        self._fused.append((track, belief))
        return belief

    def _predicted(self, stamp_ns: int) -> Belief:
        belief, settings = self._fused[-1][1], self._settings
        inertia = self._inertia(belief.stamp_ns, stamp_ns) if self._imu else None
        return predicted(belief, stamp_ns, settings.acceleration_sigma, settings.deck_jerk_sigma, inertia)

    def _inertia(self, start_ns: int, stop_ns: int) -> Inertia | None:
        samples = []
        for sample in reversed(self._imu):
            if sample.stamp_ns < start_ns:
                break
            if sample.stamp_ns <= stop_ns:
                samples.append(sample)
        if (
            not samples
            or max(stop_ns - samples[0].stamp_ns, samples[-1].stamp_ns - start_ns) > MAX_IMU_GAP_NS
        ):
            return None
        body_from_camera, attitude = (
            self._settings.body_from_camera.rotation,
            samples[len(samples) // 2].world_from_body,
        )
        rate = sum(sample.angular_velocity for sample in samples) / len(samples)
        force = sum(sample.specific_force for sample in samples) / len(samples)
        return Inertia(
            rate @ body_from_camera,
            None if attitude is None else (force - GRAVITY * attitude[2]) @ body_from_camera,
        )

    def _coast(self, stamp_ns: int, reason: str, followed: bool = False) -> Estimate:
        age = (stamp_ns - self._fused[-1][0].stamp_ns) / NS_PER_S if self._fused else np.inf
        if 0 <= age <= self._settings.coast_s:
            return self._estimate(
                self._predicted(stamp_ns), State.CONFIRMING if followed else State.COASTING, reason
            )
        return Estimate(
            stamp_ns,
            State.CONFIRMING if followed else State.LOST if self._has_tracked else State.SEARCHING,
            reason,
        )

    def _estimate(self, belief: Belief, state: State, reason: str) -> Estimate:
        boresight_sigma = self._settings.boresight_sigma_deg * math.pi / 180
        translation, twist, joint = np.empty(3), np.empty(6), np.zeros((motion.OUTPUTS, motion.OUTPUTS))
        unseen = boresight_sigma, self._settings.mesh_sigma
        publish(belief.rotation, belief.vector, belief.covariance, *unseen, translation, twist, joint)
        pose, covariance = Pose(belief.rotation, translation), joint[:6, :6]
        if not reason and (reason := uncertainty_objection(pose, covariance)):
            state = State.CONFIRMING
        velocity = belief.vector[motion.VELOCITY : motion.VELOCITY + 3]
        return Estimate(
            belief.stamp_ns,
            state,
            reason,
            pose,
            covariance,
            twist,
            joint[6:12, 6:12],
            velocity,
            joint[12:, 12:],
        )

    def _compile(self) -> None:
        track = Track(0, True, "", Pose(np.eye(3), np.ones(3)), np.eye(6), RangeFix(0, 1.0, 1.0))
        belief = predicted(first_belief(track, 1.0), 1, 1.0, 1.0, None)
        correct(belief, track, 1.0)
        self._estimate(belief, State.LOST, "")
