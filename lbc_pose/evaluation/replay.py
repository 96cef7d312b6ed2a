"""Runs the estimator over a recording."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lbc_pose.errors import InputError
from lbc_pose.estimation.estimator import Estimator
from lbc_pose.estimation.guidance import Guidance, LandingGuidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import Cause, State
from lbc_pose.measurements import Frame, ImuSample, Measurement, RangeReading
from lbc_pose.recordings.recording import BadFrame

MAX_BAD_FRAMES_AT_START = 30  # more than that is no accident: the calibration or the folder is wrong


class FrameResult(NamedTuple):
    frame: Frame | None  # None if it could not be read; the estimate's reason then says why
    estimate: Estimate
    guidance: Guidance
    ms: float
    stage_ms: dict[str, float]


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
            yield FrameResult(entry, estimate, landing.compute(estimate), ms, estimator.stage_ms)
        else:
            first_problem, bad_frames = first_problem if bad_frames else entry.reason, bad_frames + 1
            if not any_read and bad_frames == MAX_BAD_FRAMES_AT_START:
                break
            estimate = Estimate(entry.stamp_ns, State.LOST, entry.reason, cause=Cause.INPUT)
            yield FrameResult(None, estimate, landing.compute(estimate), math.nan, {})
    if not any_read:
        raise InputError(first_problem)
