"""The two files that a bench run adds to a sequence folder: what was planned, and each frame's angles."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lbc_pose.devices.gimbal import SHIP_AXES
from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path, drop_unfinished_line, read_yaml, write_yaml
from lbc_pose.formats.tables import format_stamp, read_table
from lbc_pose.recordings.sequence import COLUMNS, FRAMES

FORMAT_VERSION = 1
SETUP, ANGLES = "gimbal.yaml", "gimbal.csv"
ANGLE_COLUMNS: dict[str, type] = {
    "stamp": int,
    **dict.fromkeys(("progress", "group", "zeroing", "outer", "middle", "inner"), float),
}


@dataclass(frozen=True)
class Setup:
    """What must not change within a run."""

    axes: list[str]
    continuous: bool
    scale: float
    plan: str

    def write(self, folder: Path) -> None:
        write_yaml(folder / SETUP, {"format_version": FORMAT_VERSION, **asdict(self)})

    @staticmethod
    def read(folder: Path) -> "Setup":
        content = read_yaml(folder / SETUP)
        try:
            if content.pop("format_version") == FORMAT_VERSION and sorted(content["axes"]) == sorted(
                SHIP_AXES
            ):
                return Setup(**content)
        except (KeyError, TypeError):
            pass
        raise InputError(f"{folder / SETUP}: not a bench run of format_version {FORMAT_VERSION}")


class Row(NamedTuple):
    stamp_ns: int
    progress: float
    group: int  # one stop of a sweep, or a short stretch of motion
    zeroing: int
    angles: np.ndarray

    def line(self) -> str:
        angles = ",".join(f"{angle:.8f}" for angle in self.angles)
        return f"{format_stamp(self.stamp_ns)},{self.progress:.3f},{self.group},{self.zeroing},{angles}\n"


def read_rows(folder: Path) -> list[Row]:
    rows = []
    for stamp_ns, *values in read_table(folder / ANGLES, ANGLE_COLUMNS):
        if not np.isfinite(values).all():
            raise InputError(f"{folder / ANGLES}: the row for {format_stamp(stamp_ns)} is incomplete")
        rows.append(Row(stamp_ns, values[0], int(values[1]), int(values[2]), np.array(values[3:])))
    return rows


def repair_rows(folder: Path) -> list[Row]:
    """Leaves a table that rows can be added to: begun if missing, without what an interruption left over."""
    path, rows = folder / ANGLES, []
    if path.exists():
        drop_unfinished_line(path)
        recorded = {stamp_ns for stamp_ns, _ in read_table(folder / FRAMES, COLUMNS[FRAMES])}
        rows = [row for row in read_rows(folder) if row.stamp_ns in recorded]
    with atomic_path(path) as scratch:
        scratch.write_text(",".join(ANGLE_COLUMNS) + "\n" + "".join(map(Row.line, rows)), "utf-8")
    return rows
