"""The frames' clock against the log's, from the gyro."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.recordings.logs.gyro_match import MIN_FRAMES, MIN_SECONDS, Gyro, Match
from lbc_pose.recordings.logs.image_turns import ImageTurns
from lbc_pose.recordings.recording import Recording

STRETCH_S, MAX_STRETCHES = 30.0, 16
MAX_INTERVAL_S = 0.3  # between two frames whose flow is followed
MATCH_SIGMA_S, DRIFT_SIGMA = 0.005, 1e-4  # of one match, and between two crystals
MAX_DRIFT = 2e-3  # allows for 29.97 frames a second that are marked as 30


class Timing(NamedTuple):
    start: float  # the log's time at the frames' start
    drift: float = 0.0  # seconds that it gains in each of theirs
    basis: str = "as given"


class Stretch(NamedTuple):
    starts: np.ndarray  # seconds from the frames' start
    ends: np.ndarray
    turns: np.ndarray


def stretches_of(frames: Recording, first_ns: int, last_ns: int) -> Iterator[Stretch]:
    """All of a short recording; of a long one, stretches that are spread evenly over it."""
    duration = (last_ns - first_ns + 1) / NS_PER_S
    spacing = duration / min(math.ceil(duration / STRETCH_S), MAX_STRETCHES)

    def rows() -> Iterator[tuple[float, ...]]:
        flow, before = ImageTurns(), -math.inf
        stored = tqdm(
            frames.stored_frames(), "Time offset", frames.frame_count, False, unit="frame", disable=None
        )
        for entry in stored:
            time = (entry.stamp_ns - first_ns) / NS_PER_S
            if (
                not entry.source
                and time % spacing <= STRETCH_S
                and isinstance(frame := entry.decode(), Frame)
            ):
                turn = flow.since_last(frame)
                if 0 < time - before <= MAX_INTERVAL_S and np.isfinite(turn).all():
                    yield before, time, *turn
                before = time

    for _, group in groupby(rows(), lambda row: row[1] // spacing):
        if len(table := np.array(sorted(group))) >= MIN_FRAMES and np.ptp(table[:, 0]) >= MIN_SECONDS:
            yield Stretch(table[:, 0], table[:, 1], table[:, 2:])


def find_timing(stretches: Iterator[Stretch], imu: np.ndarray) -> Timing:
    """`imu` is a `FlightLog`'s. Raises `InputError` unless the answer is sure to within a frame."""
    if len(imu) < MIN_FRAMES or np.ptp(imu[:, 0]) < MIN_SECONDS:
        raise InputError("the log holds too little of the gyro to place the frames")
    gyro, began = Gyro(imu[:, 0], imu[:, 1:4]), imu[0, 0]
    matches = [(gyro.match(*stretch), stretch) for stretch in stretches]
    if not matches:
        raise InputError(
            f"a match with the gyro needs {MIN_SECONDS:g} s and {MIN_FRAMES} frames that show detail, "
            f"at most {MAX_INTERVAL_S} s apart"
        )
    sure = [
        (match.shift, each.ends.mean(), np.median(each.ends - each.starts))
        for match, each in matches
        if match.is_sure
    ]
    if not sure:
        raise InputError(
            _doubt(max((match for match, _ in matches), key=lambda match: match.evidence), began)
        )
    shifts, times, periods = np.transpose(sure)
    spread, shift = times - times.mean(), shifts.mean()
    drift = spread @ (shifts - shift) / (spread @ spread + (MATCH_SIGMA_S / DRIFT_SIGMA) ** 2)
    if abs(drift) > MAX_DRIFT or (np.abs(shifts - shift - drift * spread) > periods).any():
        raise InputError(
            f"parts of the frames match the gyro at offsets from {shifts.min() - began:.3f} to "
            f"{shifts.max() - began:.3f} s, so the video is spliced or its frame rate is wrong"
        )
    basis = f"by the gyro, in {len(sure)} of {len(matches)} stretches"
    basis += f", and the log's clock gains {1e6 * drift:.0f} ppm" * (len(sure) > 1)
    return Timing(shift - drift * times.mean(), drift, basis)


def _doubt(best: Match, began: float) -> str:
    if not best.is_found:
        return (
            "the gyro nowhere turns as the frames do, so this is another flight's log, "
            "or the camera is stabilised or hardly turns"
        )
    offset, rival = best.shift - began, best.rival_shift - began
    if not best.is_alone:
        return f"the gyro matches the frames both {offset:.3f} s and {rival:.3f} s into the log"
    return f"the gyro matches the frames about {offset:.2f} s into the log, but not to within a frame"
