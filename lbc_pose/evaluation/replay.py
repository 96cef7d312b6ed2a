"""Runs the estimator over a recording."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.guidance.glide_path import Guidance, LandingGuidance
from lbc_pose.estimation.results import Estimate, Track
from lbc_pose.estimation.states import Cause, State
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame, ImuSample, Measurement, RangeReading
from lbc_pose.recordings.recording import BadFrame

MAX_BAD_FRAMES_AT_START = 30  # more than that is no accident: the calibration or the folder is wrong


class FrameResult(NamedTuple):
    frame: Frame | None  # None if it could not be read
    estimate: Estimate
    guidance: Guidance
    ms: float
    stage_ms: dict[str, float]
    source: str  # of the frame
    problem: str = ""  # why it could not be read
    track: Track | None = None  # its own camera's

    def to_draw(self, camera_from_first: Mapping[str, Pose]) -> Estimate:
        """With the pose in this frame's camera: its own track if trusted, which no crooked mount shifts."""
        if not (self.source and self.estimate.pose):
            return self.estimate
        own = self.track.pose if self.track and self.track.trusted else None
        return replace(self.estimate, pose=own or camera_from_first[self.source] @ self.estimate.pose)


def replay(
    entries: Iterable[Measurement | BadFrame], estimator: Estimator, landing: LandingGuidance
) -> Iterator[FrameResult]:
    """One result per frame. A frame's time includes that of the readings since the frame before."""
    first_problem, bad_frames, any_read, seconds = "the recording holds no frame", 0, False, 0.0
    for entry in entries:
        started = time.perf_counter()
        if isinstance(entry, RangeReading):
            estimator.add_range(entry)
            seconds += time.perf_counter() - started
        elif isinstance(entry, ImuSample):
            estimator.add_imu(entry)
            seconds += time.perf_counter() - started
            landing.add_imu(entry)
        elif isinstance(entry, Frame):
            estimate = estimator.process(entry)
            ms, seconds, any_read = 1e3 * (seconds + time.perf_counter() - started), 0.0, True
            guidance, stage_ms = landing.compute(estimate), estimator.stage_ms
            yield FrameResult(entry, estimate, guidance, ms, stage_ms, entry.source, track=estimator.track)
        else:
            first_problem, bad_frames = first_problem if bad_frames else entry.reason, bad_frames + 1
            if not any_read and bad_frames == MAX_BAD_FRAMES_AT_START:
                break
            estimate = Estimate(entry.stamp_ns, State.LOST, entry.reason, cause=Cause.INPUT)
            if len(estimator.chains) > 1 and (foreseen := estimator.filter.predict(entry.stamp_ns)).valid:
                estimate = foreseen  # the other cameras go on
            yield FrameResult(
                None, estimate, landing.compute(estimate), math.nan, {}, entry.source, entry.reason
            )
    if not any_read:
        raise InputError(first_problem)
