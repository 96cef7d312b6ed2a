"""A ship's motion sensor's log: CSV with t_s, roll_deg (port up), pitch_deg (bow up) and heave_m (down)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lbc_pose.formats.tables import read_deck_motion


class MotionLog(NamedTuple):
    times: np.ndarray  # seconds from the first row
    motion: np.ndarray  # rows of roll and pitch about the ship's x and y in radians, and heave up in metres


def read_motion_log(path: Path) -> MotionLog:
    rows = read_deck_motion(path, "heave_m")
    return MotionLog(rows[:, 0] - rows[0, 0], rows[:, 1:] * (np.pi / 180, -np.pi / 180, -1.0))
