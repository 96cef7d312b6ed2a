"""An antenna's RTK track: from RTKLIB, from a table, or from an autopilot's log."""

from array import array
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from lbc_pose.errors import InputError
from lbc_pose.formats.tables import open_text, read_table
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.logs.flight_log import LEAP_SECONDS, is_covered, utc_of_gps
from lbc_pose.recordings.recording import LOG_SUFFIXES

EQUATOR_M, FLATTENING = 6_378_137.0, 1 / 298.257223563  # WGS 84
MAX_GAP_S = 1.5
COLUMNS: dict[str, type] = {"stamp": int, "latitude": float, "longitude": float, "height": float}
POS_COLUMNS, POS_FIXED = ["latitude(deg)", "longitude(deg)", "height(m)", "Q"], 1
ELLIPSOID, SEA_LEVEL = "the ellipsoid", "sea level"


class Track:
    def __init__(self, path: Path) -> None:
        """Only fixed solutions are kept. `datum` is what heights are above, where the file tells it."""
        rows, self.datum = _read(path)
        rows = rows[np.isfinite(rows).all(axis=1)]
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        if len(rows) < 2:
            raise InputError(f"{path}: holds no track of fixed RTK solutions")
        if (np.abs(rows[:, 1:3]) > (90, 360)).any():
            raise InputError(f"{path}: latitude and longitude must be in degrees")
        self.times = np.ascontiguousarray(rows[:, 0])
        self._curve = Akima1DInterpolator(self.times, earth_fixed(*rows[:, 1:].T), method="makima")

    def at(self, times: np.ndarray) -> np.ndarray:
        """Earth-fixed places at UTC times; NaN in gaps."""
        return np.where(is_covered(self.times, times, MAX_GAP_S)[:, None], self._curve(times), np.nan)


def earth_fixed(latitude: np.ndarray, longitude: np.ndarray, height: np.ndarray) -> np.ndarray:
    north, east, squashed = np.radians(latitude), np.radians(longitude), (1 - FLATTENING) ** 2
    normal = EQUATOR_M / np.sqrt(np.cos(north) ** 2 + squashed * np.sin(north) ** 2)
    from_axis = (normal + height) * np.cos(north)
    along_axis = (squashed * normal + height) * np.sin(north)
    return np.column_stack((from_axis * np.cos(east), from_axis * np.sin(east), along_axis))


def _read(path: Path) -> tuple[np.ndarray, str]:
    """Rows of UTC, latitude, longitude and height."""
    if path.suffix.lower() == ".pos":
        return _read_pos(path)
    if path.suffix.lower() in LOG_SUFFIXES:
        from lbc_pose.recordings.logs.formats import read_log  # pymavlink is slow to import

        fixes = read_log(path).fixes
        return fixes[fixes[:, 5] == 1, 1:5], SEA_LEVEL
    rows = (
        value for stamp_ns, *place in read_table(path, COLUMNS) for value in (stamp_ns / NS_PER_S, *place)
    )
    return np.fromiter(rows, float).reshape(-1, 4), ""


def _read_pos(path: Path) -> tuple[np.ndarray, str]:
    rows, clock, datum = array("d"), "", ELLIPSOID
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            cells = line.replace(",", " ").split()
            if line.lstrip().startswith("%"):
                clock = cells[1] if cells[2:6] == POS_COLUMNS else clock
                datum = SEA_LEVEL if "/geodetic" in line else datum
            elif cells and clock not in ("GPST", "UTC"):
                raise InputError(
                    f"{path}: needs RTKLIB's header, with GPST or UTC and {' '.join(POS_COLUMNS)}"
                )
            elif cells:
                try:
                    *place, quality = (float(cells[index]) for index in range(2, 6))
                    time = _gps_time(cells[0], cells[1]) + LEAP_SECONDS * (clock == "UTC")
                except (ValueError, IndexError):
                    raise InputError(f"{path}, line {number}: expected a time, a position and Q") from None
                if quality == POS_FIXED:
                    rows.extend((time, *place))
    return np.reshape(rows, (-1, 4)), datum


def _gps_time(day: str, time: str) -> float:
    """As UTC, from a date and a time of day, or from a week and its seconds."""
    if ":" not in time:
        return utc_of_gps(int(day), float(time))
    return (
        datetime.fromisoformat(f"{day.replace('/', '-')} {time}").replace(tzinfo=UTC).timestamp()
        - LEAP_SECONDS
    )
