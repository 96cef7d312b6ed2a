"""Several cameras on one airframe: their tracks in the first camera's frame, and which of them leads.

Their errors last, and partly are the same, so averaging them would only hide a fault. The surest camera feeds
the filter, and the others check it.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.integrity.agreement import RARE, agree, vagueness
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.results import Estimate, Hint, Track
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation, skew
from lbc_pose.measurements import NS_PER_S, Laser

FIRST = ""
STALE_NS = NS_PER_S // 5
LEVER_SIGMA, CLOCK_SIGMA = 0.01, 0.01  # of one camera against another: metres and seconds
SHAKE_SIGMA = math.radians(0.3)  # of an attitude between two frames
TELLING = 1 / 16  # a pose vaguer than a quarter of the alert limits cannot speak against another
SURER = 0.5  # the share of the lead's variance at which another camera takes over


def laser_seen_from(laser: Laser, camera_from_first: Pose, mounting_sigma_deg: float) -> Laser:
    sigma = math.hypot(laser.direction_sigma, math.radians(mounting_sigma_deg) * math.sqrt(2))
    origin, direction = camera_from_first.apply(laser.origin), camera_from_first.rotation @ laser.direction
    return replace(laser, origin=origin, direction=direction, direction_sigma=sigma)


def step_jacobian(rotation: np.ndarray) -> np.ndarray:
    """Of `Pose(rotation, any) @ pose`, by a step of `pose`."""
    jacobian = np.zeros((6, 6))
    jacobian[:3, :3] = jacobian[3:, 3:] = rotation
    return jacobian


class Mount:
    """One camera against the first. The turn from the stated mounting is learnt while both see the ship."""

    def __init__(self, stated: Pose, sigma: float) -> None:
        self._stated, self._prior = stated, np.eye(3) / (sigma**2 + 1e-12)
        self.turn, self._covariance = np.zeros(3), sigma**2 * np.eye(3)
        self._sums, self._weight = np.zeros((3, 4)), 0.0  # information and its gradient
        self.first_from_camera = stated

    def by_turn(self, placed: Pose) -> np.ndarray:
        """The Jacobian of a pose in the first camera's frame."""
        return np.vstack([-skew(placed.translation - self._stated.translation), np.eye(3)])

    def doubt(self, placed: Pose) -> np.ndarray:
        by_turn = self.by_turn(placed)
        return by_turn @ self._covariance @ by_turn.T

    def learn(self, placed: Pose, apart: np.ndarray, covariance: np.ndarray) -> None:
        """The comparisons repeat their errors, so they are averaged and never added up."""
        by_turn = self.by_turn(placed)
        weighted = np.linalg.solve(covariance, by_turn).T
        information = weighted @ by_turn
        weight = np.linalg.det(information) ** (1 / 3)
        self._sums += weight * np.column_stack([information, weighted @ apart + information @ self.turn])
        self._weight += weight
        self._covariance = np.linalg.inv(self._prior + self._sums[:, :3] / self._weight)
        self.turn = self._covariance @ self._sums[:, 3] / self._weight
        stated = self._stated
        self.first_from_camera = Pose(exp_rotation(self.turn) @ stated.rotation, stated.translation)


class Rig:
    def __init__(self, body_from_cameras: Mapping[str, Pose], sigma: float, limits: AlertLimits) -> None:
        """`sigma` is of each camera's mounting, in radians."""
        first_from_body, self._limits = body_from_cameras[FIRST].inverse(), limits
        self.mounts = {
            source: Mount(first_from_body @ pose, math.sqrt(2) * sigma * (source != FIRST))
            for source, pose in body_from_cameras.items()
        }
        self.lead = FIRST
        self._heard_ns: dict[str, int] = {}
        self._trusted: dict[str, Track] = {}  # each camera's newest, in its own frame
        self._vagueness: dict[str, float] = {}  # of those, with their mountings'
        self._disputes: dict[frozenset[str], int] = {}  # the stamp of each pair's last comparison, if failed

    def take(self, track: Track) -> Track | None:
        """What the filter should hear, in the first camera's frame. None if another camera speaks for it."""
        source, stamp_ns = track.source, track.stamp_ns
        if source not in self.mounts:
            raise InputError(f"no mounting is given for the camera {source!r}")
        self._heard_ns[source] = stamp_ns
        if len(self.mounts) == 1:
            return track
        others = [name for name in self._trusted if name != source and self._is_sound(name, stamp_ns)]
        if not track.trusted:
            if track.glimpsed and source == self.lead:
                return None if others else self._place(track, None)
            speaks = self._trusted.pop(source, None) or source == self._spokesman(stamp_ns)
            telling = any(self._is_telling(self._trusted[name]) or name == self.lead for name in others)
            return self._place(track, None) if speaks and not telling else None
        before = self._trusted[source] if self._is_sound(source, stamp_ns) else None
        before = before if before and before.stamp_ns < stamp_ns else None
        placed, self._trusted[source] = self._place(track, before), track
        self._vagueness[source] = vagueness(total_covariance(placed))
        for other in others:
            if before and self._is_telling(track) and self._is_telling(self._trusted[other]):
                self._compare(before, track, self._trusted[other])
        if dispute := self._dispute(stamp_ns):
            return replace(placed, trusted=False, reason=dispute.reason, cause=dispute.cause)
        if self.lead not in others or self._outranks(source, self.lead):
            self.lead = source
        return placed if source == self.lead else None

    def hints(self, estimate: Estimate) -> list[Hint]:
        """For the cameras that had no part in this estimate."""
        if len(self.mounts) == 1 or not (estimate.valid and estimate.pose):
            return []
        assert estimate.twist is not None and estimate.covariance is not None
        hints = []
        for source in self.mounts.keys() - {self.lead}:
            camera_from_first = self.mounts[source].first_from_camera.inverse()
            by_step = step_jacobian(camera_from_first.rotation)
            covariance = estimate.covariance + self.mounts[source].doubt(estimate.pose) + _BETWEEN
            pose, twist = camera_from_first @ estimate.pose, by_step @ estimate.twist
            hints.append(Hint(estimate.stamp_ns, source, pose, twist, by_step @ covariance @ by_step.T))
        return hints

    def _outranks(self, source: str, lead: str) -> bool:
        one, other = self._trusted[source], self._trusted[lead]
        if one.sees_spot != other.sees_spot and self._is_telling(one if one.sees_spot else other):
            return one.sees_spot
        return self._vagueness[source] < SURER * self._vagueness[lead]

    def _is_sound(self, source: str, stamp_ns: int) -> bool:
        return source in self._trusted and abs(stamp_ns - self._trusted[source].stamp_ns) < STALE_NS

    def _spokesman(self, stamp_ns: int) -> str:
        """While no camera is trusted, one gives the reason: the lead, unless it is silent."""
        heard = [name for name, at_ns in self._heard_ns.items() if abs(stamp_ns - at_ns) < STALE_NS]
        return self.lead if self.lead in heard else min(heard)

    def _place(self, track: Track, before: Track | None) -> Track:
        if track.source == FIRST or not track.pose:
            return track
        assert track.covariance is not None and track.lasting
        mount = self.mounts[track.source]
        pose, by_step = mount.first_from_camera @ track.pose, step_jacobian(mount.first_from_camera.rotation)
        changing = track.covariance
        if before and before.pose:
            mistimed = (
                track.pose.minus(before.pose) * CLOCK_SIGMA * NS_PER_S / (track.stamp_ns - before.stamp_ns)
            )
            changing = changing + np.outer(mistimed, mistimed)
        rows = track.lasting.laser_rows
        lasting = replace(
            track.lasting,
            covariance=by_step @ track.lasting.covariance @ by_step.T + mount.doubt(pose) + _LEVER,
            part_faults=track.lasting.part_faults @ by_step.T,
            laser_rows=np.column_stack([rows[:, :6] @ by_step.T, rows[:, 6]]),
        )
        return replace(track, pose=pose, covariance=by_step @ changing @ by_step.T, lasting=lasting)

    def _compare(self, before: Track, after: Track, other: Track) -> None:
        """One camera's pose against another's, between two frames of that."""
        assert before.pose and after.pose
        if not 0 <= (share := (other.stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)) <= 1:
            return
        ours = self._place(replace(after, pose=before.pose.interpolate(after.pose, share)), before)
        first, further = sorted((ours, self._place(other, None)), key=lambda track: track.source)
        assert first.pose and further.pose
        apart, shaken = first.pose.minus(further.pose), self.mounts[further.source].by_turn(further.pose)
        covariance = total_covariance(first) + total_covariance(further) + SHAKE_SIGMA**2 * shaken @ shaken.T
        pair = frozenset((first.source, further.source))
        if not agree(first.pose, further.pose, covariance, RARE):
            if first.sees_spot == further.sees_spot:  # or the one that sees it outranks the other
                self._disputes[pair] = after.stamp_ns
            return
        self._disputes.pop(pair, None)
        if first.source == FIRST:
            mount = self.mounts[further.source]
            mount.learn(further.pose, apart, covariance - mount.doubt(further.pose))

    def _dispute(self, stamp_ns: int) -> Objection | None:
        """Two cannot outvote each other, so neither is believed."""
        for pair, at_ns in self._disputes.items():
            if abs(stamp_ns - at_ns) < STALE_NS:
                names = " and ".join(repr(name) if name else "the first" for name in sorted(pair))
                return Objection(Cause.CAMERAS, f"two cameras disagree, {names}: check their mountings")
        return None

    def _is_telling(self, track: Track) -> bool:
        assert track.pose
        limits = self._limits.translation(track.pose.distance), self._limits.rotation(track.pose.distance)
        return bool(total_covariance(track).diagonal() @ np.repeat(limits, 3) ** -2 < TELLING)


def total_covariance(track: Track) -> np.ndarray:
    assert track.covariance is not None
    return track.covariance + track.lasting.covariance if track.lasting else track.covariance


_LEVER = np.diag(np.repeat([LEVER_SIGMA**2, 0.0], 3))
_BETWEEN = _LEVER + np.diag(np.repeat([0.0, SHAKE_SIGMA**2], 3))
