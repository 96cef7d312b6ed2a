"""poses.csv and poses.tum."""

import csv
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.estimation.guidance.glide_path import GUIDANCE_FIELDS, Guidance
from lbc_pose.estimation.results import Estimate, Protection, Residuals
from lbc_pose.estimation.states import State
from lbc_pose.files import atomic_path
from lbc_pose.formats.tables import format_stamp, read_table
from lbc_pose.formats.trajectory import pose_values, tum_line
from lbc_pose.recordings.output import Output
from lbc_pose.recordings.recording import camera_label

POSES_CSV, POSES_TUM = "poses.csv", "poses.tum"
POSE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw", "sx", "sy", "sz", "srx", "sry", "srz")
AIRCRAFT_COLUMNS = tuple(f"aircraft_{name}" for name in (*POSE_COLUMNS[:10], "vx", "vy", "vz"))
PROTECTION_COLUMNS = tuple(f"protection_{name}" for name in Protection._fields)
RESIDUAL_COLUMNS = tuple(f"residual_{name}" for name in Residuals._fields)
TEXT_COLUMNS = ("reason", "guidance_reason", "cause", "laser_fault", "imu_fault", "mounting_fault", "camera")

Row = dict[str, Any]  # by column, with the stamp in nanoseconds. An unknown number is NaN or left out.


class ResultWriter(Output):
    """A context manager. The files appear, whole, only when it ends without an error."""

    def __init__(self, out_dir: Path) -> None:
        super().__init__()
        table, self._trajectory = self._open(out_dir / POSES_CSV), self._open(out_dir / POSES_TUM)
        columns = ("stamp", "valid", "state", *POSE_COLUMNS, "ms", "reason")
        columns_of_guidance = (*AIRCRAFT_COLUMNS, *GUIDANCE_FIELDS, "wave_off", "guidance_reason")
        columns_of_integrity = ("cause", *PROTECTION_COLUMNS, "laser_fault", "imu_fault", "vertical_wave_off")
        later = "camera", "lead", *RESIDUAL_COLUMNS, "mounting_fault"
        self._table = csv.DictWriter(
            table, (*columns, *columns_of_guidance, *columns_of_integrity, *later), lineterminator="\n"
        )
        self._table.writeheader()

    def add(self, estimate: Estimate, guidance: Guidance | None, ms: float, source: str = "") -> Row:
        """`source` is that of the row's frame."""
        texts = {
            "state": estimate.state.value,
            "reason": estimate.reason,
            "guidance_reason": guidance.reason if guidance else "",
            "cause": estimate.cause.value,
            "laser_fault": estimate.laser_fault,
            "imu_fault": estimate.imu_fault,
            "mounting_fault": estimate.mounting_fault,
            "camera": camera_label(source),
            "lead": camera_label(estimate.source) if estimate.valid else "",
        }
        numbers: dict[str, float] = {"valid": estimate.valid}
        numbers.update(zip(RESIDUAL_COLUMNS, estimate.residuals or (), strict=False))
        if estimate.valid and estimate.pose is not None and estimate.covariance is not None:
            sigmas = np.sqrt(estimate.covariance.diagonal()).tolist()
            numbers.update(zip(POSE_COLUMNS, pose_values(estimate.pose) + sigmas, strict=True))
            numbers.update(zip(PROTECTION_COLUMNS, estimate.protection or (), strict=False))
            self._trajectory.write(tum_line(estimate.stamp_ns, estimate.pose))
        if guidance is not None:
            numbers.update(guidance_numbers(guidance))
            numbers.update(wave_off=guidance.wave_off, vertical_wave_off=guidance.vertical_wave_off)
        self._table.writerow(
            {"stamp": format_stamp(estimate.stamp_ns), "ms": "" if math.isnan(ms) else f"{ms:.3f}"}
            | {name: _inert(text) for name, text in texts.items() if text}
            | {name: f"{value:.9g}" for name, value in numbers.items() if math.isfinite(value)}
        )
        return {"stamp": estimate.stamp_ns, "ms": ms, **texts, **numbers}

    def _open(self, path: Path) -> TextIO:
        scratch = self._stack.enter_context(atomic_path(path))
        return self._stack.enter_context(scratch.open("w", encoding="utf-8", errors="replace", newline=""))


def read_results(path: Path, numbers: Iterable[str]) -> Iterator[Row]:
    """The poses, the texts and these `numbers`. What an earlier release did not write is NaN or empty."""
    needed: dict[str, type] = {"stamp": int, "valid": float, "state": str} | dict.fromkeys(
        POSE_COLUMNS[:7], float
    )
    kinds = needed | dict.fromkeys(numbers, float) | dict.fromkeys(TEXT_COLUMNS, str)
    for cells in read_table(path, kinds, optional=kinds.keys() - needed.keys()):
        row = dict(zip(kinds, cells, strict=True))
        has_pose = math.isfinite(sum(cells[3:10])) and any(cells[6:10])
        if row["state"] not in State or not (row["valid"] == 0 or (row["valid"] == 1 and has_pose)):
            raise InputError(
                f"{path}: the row at {format_stamp(row['stamp'])} s lacks a state, a flag or a pose"
            )
        yield row


def guidance_numbers(guidance: Guidance) -> dict[str, float]:
    """By column name; none unless the guidance is valid."""
    if not guidance.valid or guidance.ship_from_aircraft is None or guidance.covariance is None:
        return {}
    sigmas = np.sqrt(guidance.covariance.diagonal()[:3]).tolist()
    velocity = [math.nan] * 3 if guidance.velocity is None else guidance.velocity.tolist()
    aircraft = pose_values(guidance.ship_from_aircraft) + sigmas + velocity
    return {**dict(zip(AIRCRAFT_COLUMNS, aircraft, strict=True)), **guidance.values}


def _inert(text: str) -> str:
    """A reason can start with a file's name, which a spreadsheet must not take for a formula."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
