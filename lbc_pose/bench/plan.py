"""What the model is to do: a sweep of still attitudes, or recorded deck motion."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from lbc_pose.devices.gimbal import GimbalSettings, angles_for
from lbc_pose.formats.tables import read_deck_motion
from lbc_pose.settings import setting

MOTION_GROUP_S = 2.0


@dataclass(frozen=True)
class BenchSettings:
    out: Path | None = setting(None, "The sequence folder to write, or to go on with")
    sweep_deg: tuple[float, float, float] = setting((6.0, 2.0, 8.0), "Roll, pitch and yaw each way", 0, 85)
    sweep_stops: tuple[int, int, int] = setting((5, 3, 3), "Attitudes in roll, pitch and yaw", 1, 41)
    frames_per_stop: int = setting(10, "Frames recorded at each attitude", 1, 1000)
    settle_s: float = setting(1.0, "The wait after a move", 0, 60)
    motion: Path | None = setting(None, "Deck motion to play instead: t_s,roll_deg,pitch_deg,heading_deg")
    motion_s: float = setting(60.0, "The most of it to play", 1, 36000)
    laser: Path | None = setting(None, "The bench laser's laser.yaml; without it no ranges are recorded")
    scale: float = setting(
        590.9, "The ship's length over the model's, which ranges are multiplied by", 1, 1e4
    )


class Plan(ABC):
    continuous: bool
    length: float  # the progress at which it ends
    group_size: float  # the progress over which frames count as one attitude
    fingerprint: str

    @abstractmethod
    def attitude(self, progress: float) -> Rotation: ...

    def check_reach(self, gimbal: GimbalSettings) -> None:
        for progress in np.arange(0, self.length, self.group_size / (20 if self.continuous else 1)):
            gimbal.check_limits(angles_for(gimbal.axes, self.attitude(progress)))


class Sweep(Plan):
    """Progress counts frames."""

    continuous = False

    def __init__(self, settings: BenchSettings) -> None:
        spans = zip(settings.sweep_deg, settings.sweep_stops, strict=True)
        roll, pitch, yaw = (np.linspace(-size, size, count) if count > 1 else [0.0] for size, count in spans)
        self._stops = np.radians(list(product(yaw, pitch, roll)))
        self.group_size = settings.frames_per_stop
        self.length = len(self._stops) * settings.frames_per_stop
        self.fingerprint = _digest(self._stops, settings.frames_per_stop)

    def attitude(self, progress: float) -> Rotation:
        return Rotation.from_euler(
            "ZYX", self._stops[min(int(progress // self.group_size), len(self._stops) - 1)]
        )


class Playback(Plan):
    """Progress counts seconds. The file has a motion sensor's signs: port up, bow up, clockwise."""

    continuous = True
    group_size = MOTION_GROUP_S

    def __init__(self, path: Path, most_s: float) -> None:
        rows = read_deck_motion(path, "heading_deg")
        times = rows[:, 0] - rows[0, 0]
        roll, pitch, heading = np.radians(rows[:, 1:]).T
        heading = np.unwrap(heading)
        self.length = min(float(times[-1]), most_s)
        angles = np.column_stack((heading[times <= self.length].mean() - heading, -pitch, roll))
        from scipy.interpolate import CubicSpline  # slow to import, and every command reads our settings

        self._spline = CubicSpline(times, angles)
        self.fingerprint = _digest(rows, self.length)

    def attitude(self, progress: float) -> Rotation:
        return Rotation.from_euler("ZYX", self._spline(min(progress, self.length)))


def make_plan(settings: BenchSettings) -> Plan:
    return Playback(settings.motion, settings.motion_s) if settings.motion else Sweep(settings)


def _digest(values: np.ndarray, extra: float) -> str:
    return hashlib.sha256(np.append(values, extra).round(9).tobytes()).hexdigest()[:16]
