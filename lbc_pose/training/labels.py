"""Poses for a flight's frames without truth: its trusted track, carried both ways in time across its gaps."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from lbc_pose.estimation.filter import FilterSettings, PoseFilter
from lbc_pose.estimation.integrity.agreement import agree
from lbc_pose.estimation.results import Candidates, Track
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tracker import Tracker, TrackerSettings
from lbc_pose.estimation.tracking.pursuit import RESUME_NS
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.ship.model import Ship

REACH_NS = 10 * NS_PER_S  # from a trusted frame; no landmarks check the pose further on
GAP_BYTES, KEPT_BYTES, KEPT_FRAMES = 400 << 20, 400 << 20, 1000
RANGE_STEP, DIRECTION_STEP = 0.1, 0.25  # between views that count as distinct: of the log, and in radians

Tracked = tuple[Frame, Track]


class Label(NamedTuple):
    frame: Frame
    pose: Pose


class Trail:
    """Follows the ship's edges away from a trusted frame, either way in time, until it first loses them."""

    def __init__(self, ship: Ship, settings: TrackerSettings, start: Label) -> None:
        self._tracker = Tracker(ship, None, settings=replace(settings, may_stop_dead=True))
        self._filter = PoseFilter(FilterSettings())
        self._start_ns, self._seen_ns = start.frame.stamp_ns, 0
        self._tracker.start(start.pose)
        self.follow(start.frame)

    def follow(self, frame: Frame) -> Track | None:
        away_ns = abs(frame.stamp_ns - self._start_ns)
        if away_ns > min(REACH_NS, self._seen_ns + RESUME_NS):
            return None
        track = self._tracker.track(replace(frame, stamp_ns=away_ns))
        if self._tracker.request:
            self._tracker.offer(Candidates(away_ns, (), np.empty((0, 4))))
        track.trusted = track.cause is Cause.IDENTITY  # every test but the one that needs the networks
        if not self._filter.update(track).valid:
            return None
        self._seen_ns = away_ns
        return track


class Gaps:
    """One camera's frames since its last trusted one, each with the pose that the forward trail gave it."""

    def __init__(self, ship: Ship, settings: TrackerSettings) -> None:
        self._ship, self._settings = ship, settings
        self._last: Label | None = None
        self._forward: Trail | None = None
        self._waiting: deque[tuple[Frame, Track | None]] = deque()

    def add(self, frame: Frame, track: Track) -> Iterator[Label]:
        if track.trusted and track.pose:
            self._last, self._forward = Label(frame, track.pose), None
            yield from self.close(self._last)
            yield self._last
            return
        if self._last and not self._forward:
            self._forward = Trail(self._ship, self._settings, self._last)
        self._waiting.append((frame, self._forward.follow(frame) if self._forward else None))
        if len(self._waiting) * frame.image.nbytes > GAP_BYTES:
            yield from _smoothed(*self._waiting.popleft(), None)

    def close(self, end: Label | None = None) -> Iterator[Label]:
        backward = Trail(self._ship, self._settings, end) if end and self._waiting else None
        while self._waiting:
            frame, forward = self._waiting.pop()
            yield from _smoothed(frame, forward, backward.follow(frame) if backward else None)


def labels_of(ship: Ship, tracked: Iterable[Tracked], settings: TrackerSettings) -> Iterator[Label]:
    """In no set order. Frames that neither trail reaches, or on which the two disagree, get none."""
    cameras: dict[str, Gaps] = defaultdict(lambda: Gaps(ship, settings))
    for frame, track in tracked:
        yield from cameras[frame.source].add(_grey(frame), track)
    for gaps in cameras.values():
        yield from gaps.close()


def distinct(labels: Iterable[Label]) -> list[Label]:
    """As many as memory allows, spread evenly over the views, so that a long hover crowds out nothing."""
    by_view: dict[tuple, list[tuple[float, Label]]] = defaultdict(list)
    rng, count, size = np.random.default_rng(0), 0, 0
    for label in labels:
        frame, pose = label
        direction = np.rint(pose.viewpoint / pose.distance / DIRECTION_STEP).tolist()
        view = frame.source, round(math.log(pose.distance) / RANGE_STEP), *direction
        by_view[view].append((rng.random(), label))
        count, size = count + 1, size + frame.image.nbytes
        while count > KEPT_FRAMES or size > KEPT_BYTES:
            fullest = max(by_view.values(), key=len)
            fullest.sort(key=lambda drawn: drawn[0])
            count, size = count - 1, size - fullest.pop()[1].frame.image.nbytes
    return [label for drawn in by_view.values() for _, label in drawn]


def _smoothed(frame: Frame, forward: Track | None, backward: Track | None) -> Iterator[Label]:
    """The two-filter smoother: each direction's pose, weighed by its covariance."""
    found = [
        (track.pose, track.covariance + track.lasting.covariance)
        for track in (forward, backward)
        if track and track.pose and track.lasting
    ]
    if len(found) == 1:
        yield Label(frame, found[0][0])
    elif found:
        (one, own), (other, others) = found
        if agree(one, other, own + others):
            yield Label(frame, one.stepped(own @ np.linalg.solve(own + others, other.minus(one))))


def _grey(frame: Frame) -> Frame:
    """The networks see brightness only."""
    image = frame.image
    return frame if image.ndim == 2 else replace(frame, image=cv2.transform(image, np.full((1, 3), 1 / 3)))
