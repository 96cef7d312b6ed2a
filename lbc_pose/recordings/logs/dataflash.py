"""ArduPilot's DataFlash logs, binary or as text."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pymavlink.DFReader import DFReader_binary, DFReader_text

from lbc_pose.recordings.logs.flight_log import FIX_3D, RTK_FIXED, FlightLog, Rows, from_euler, utc_of_gps

# Its compiled indexer writes a line for each damaged byte, straight to the terminal.
os.environ["PYMAVLINK_FAST_INDEX"] = "0"

TOO_CLOSE, TOO_FAR, GOOD = 2, 3, 4  # a range finder's status


def read_dataflash(path: Path, is_text: bool, progress: Callable[[float], object]) -> FlightLog:
    """The first IMU and the first receiver. The time is since boot."""
    rows, reader = Rows(), DFReader_text if is_text else DFReader_binary
    with reader(str(path), progress_callback=lambda percent: progress(percent / 200)) as log:
        while m := log.recv_match(type=["IMU", "ATT", "RFND", "GPS"], strict=True):
            if getattr(m, "I", 0):
                continue
            kind, time = m.get_type(), m.TimeUS / 1e6 if hasattr(m, "TimeUS") else m.TimeMS / 1e3
            if kind == "IMU":
                rows.add(kind, (time, m.GyrX, m.GyrY, m.GyrZ, m.AccX, m.AccY, m.AccZ))
            elif kind == "ATT":
                rows.add(kind, (time, *map(math.radians, (m.Roll, m.Pitch, m.Yaw))))
                progress(0.5 + log.percent / 200)
            elif kind == "RFND" and hasattr(m, "Instance"):
                distance = {GOOD: m.Dist, TOO_FAR: math.inf, TOO_CLOSE: -math.inf}.get(m.Stat, math.nan)
                rows.add(m.Instance, (time, distance, m.Orient))
            elif kind == "GPS" and m.Status >= FIX_3D and getattr(m, "GWk", 0):
                rows.add(
                    kind, (time, utc_of_gps(m.GWk, m.GMS / 1e3), m.Lat, m.Lng, m.Alt, m.Status == RTK_FIXED)
                )
    tables = rows.tables()
    imu, angles, fixes = (tables.pop(kind, np.empty((0, 4))) for kind in ("IMU", "ATT", "GPS"))
    return FlightLog(imu, from_euler(angles), tables, fixes)
