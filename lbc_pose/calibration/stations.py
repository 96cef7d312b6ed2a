"""Finds the times in a recording when the board stood still, and the ranges taken then."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lbc_pose.calibration.board import FEWEST_CORNERS, Board
from lbc_pose.errors import InputError
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, Measurement, RangeReading

LOOK_PERIOD = 0.24  # seconds between the frames that are searched
PAIRING_TIME = 0.5  # a range belongs to the nearest frame, if that is this close
STILL_PIXELS = 0.5


@dataclass(frozen=True, eq=False)
class Station:
    """One placement of the board."""

    stamp_ns: int
    camera_from_board: Pose
    covariance: np.ndarray
    ranges: np.ndarray


def find_stations(measurements: Iterable[Measurement], board: Board) -> list[Station]:
    stamps: list[int] = []
    corners, readings, cameras = [], [], set()
    for item in measurements:
        if isinstance(item, RangeReading) and item.is_return:
            readings.append(item)
        elif isinstance(item, Frame) and (not stamps or item.stamp_ns - stamps[-1] >= LOOK_PERIOD * NS_PER_S):
            stamps.append(item.stamp_ns)
            corners.append(board.find_corners(item.image))
            cameras.add(item.camera)
    if not readings:
        raise InputError("the recording holds no laser returns")
    if not any(np.isfinite(pixels[:, 0]).sum() >= FEWEST_CORNERS for pixels in corners):
        raise InputError(
            "no frame shows the board: check --squares, --dictionary and --legacy, or move it closer"
        )
    if len(cameras) > 1:
        raise InputError("the camera's calibration changes during the recording")

    times = (np.array(stamps) - stamps[0]) / NS_PER_S
    range_times = np.array([reading.stamp_ns - stamps[0] for reading in readings]) / NS_PER_S
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, range_times)
    nearest[np.abs(range_times - times[nearest]) > PAIRING_TIME] = -1
    ranges = np.array([reading.range for reading in readings])
    stations = []
    for run in _still_runs(times, corners):
        pixels = np.ma.masked_invalid([corners[index] for index in run]).mean(axis=0).filled(np.nan)
        taken = ranges[np.isin(nearest, run)]
        if len(taken) and (solved := board.solve_pose(pixels, next(iter(cameras)))):
            stations.append(Station(stamps[run[0]], *solved, taken))
    return stations


def _still_runs(times: np.ndarray, corners: list[np.ndarray]) -> list[list[int]]:
    """Runs of frames with the board in one place, less those that adjoin a frame with it elsewhere."""
    runs = [[0]]
    for index in range(1, len(times)):
        shifts = np.linalg.norm(corners[index] - corners[runs[-1][0]], axis=1)
        if np.isfinite(shifts).any() and np.nanmedian(shifts) < STILL_PIXELS:
            runs[-1].append(index)
        else:
            runs.append([index])
    adjoins = np.diff(times, prepend=-np.inf, append=np.inf) < 2 * PAIRING_TIME
    trimmed = (run[int(adjoins[run[0]]) : len(run) - int(adjoins[run[-1] + 1])] for run in runs)
    return [run for run in trimmed if run]
