"""Result folders side by side: different flights, or different settings on one flight."""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from lbc_pose.errors import InputError
from lbc_pose.estimation.guidance.wave_off import WaveOffSettings
from lbc_pose.evaluation.debrief import Debrief
from lbc_pose.evaluation.frame_log import COLUMNS
from lbc_pose.evaluation.report.writer import SUMMARY
from lbc_pose.evaluation.summary import FORMAT_VERSION, statistics
from lbc_pose.evaluation.verdict import judge
from lbc_pose.formats.tables import open_text
from lbc_pose.recordings.results import POSE_COLUMNS, POSES_CSV, read_results

SAME_STAMP_S = 1e-4  # as a spreadsheet may have rounded them


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    summary: dict[str, Any]  # with what an earlier release left out
    records: Any

    @staticmethod
    def load(folder: Path) -> "Result":
        if not (folder / SUMMARY).is_file():
            raise InputError(f"{folder} is not a folder of results: it has no {SUMMARY}")
        stored, settings = _read_summary(folder / SUMMARY), WaveOffSettings()
        debrief = Debrief(settings)
        with closing(debrief.log):
            rows = read_results(folder / POSES_CSV, COLUMNS)
            for row in tqdm(rows, folder.name, stored["frames"], unit="frame", disable=None, leave=False):
                debrief.add(row)
            if debrief.log.count != stored["frames"]:
                counts = f"{debrief.log.count} rows, but its {SUMMARY} is of {stored['frames']} frames"
                raise InputError(f"{folder / POSES_CSV} has {counts}")
            summary, records = debrief.figures([]) | stored, debrief.log.records()
        return Result(
            folder, summary | {"verdict": stored.get("verdict") or judge(summary, settings)}, records
        )

    def is_same_flight(self, other: "Result") -> bool:
        """Simulated flights share their stamps, so those alone do not tell."""
        ours, theirs = self.summary, other.summary
        if "flight_id" in ours and "flight_id" in theirs:
            return ours["flight_id"] == theirs["flight_id"]
        same_name = Path(ours["source"]).name == Path(theirs["source"]).name
        return same_name and len(_paired(self.records, other.records)[0]) > 0


def differences(first: Result, other: Result) -> dict[str, np.ndarray]:
    """For each frame that both have. Only one flight's poses can be compared so."""
    ours, theirs = _paired(first.records, other.records)
    both = (ours["valid"] == 1) & (theirs["valid"] == 1)
    shift, turn = np.full((2, len(ours)), np.nan)
    if both.any():
        a, b = (np.column_stack([each[name][both] for name in POSE_COLUMNS[:7]]) for each in (ours, theirs))
        shift[both] = np.linalg.norm(a[:, :3] - b[:, :3], axis=1)
        turn[both] = np.degrees(
            (Rotation.from_quat(a[:, 3:]) * Rotation.from_quat(b[:, 3:]).inv()).magnitude()
        )
    gained = theirs["valid"] - ours["valid"]
    return {"time": ours["time"], "translation_m": shift, "rotation_deg": turn, "gained": gained}


def difference_figures(apart: dict[str, np.ndarray]) -> dict[str, Any]:
    return {
        "frames_gained": int((apart["gained"] > 0).sum()),
        "frames_lost": int((apart["gained"] < 0).sum()),
        "translation_m": statistics(apart["translation_m"]),
        "rotation_deg": statistics(apart["rotation_deg"]),
    }


def _paired(ours: Any, theirs: Any) -> tuple[Any, Any]:
    if not len(theirs):
        return ours[:0], theirs
    order = np.argsort(theirs["stamp_s"], kind="stable")
    later = np.searchsorted(theirs["stamp_s"][order], ours["stamp_s"] - SAME_STAMP_S)
    nearest = order[later.clip(max=len(order) - 1)]
    matched = np.abs(theirs["stamp_s"][nearest] - ours["stamp_s"]) <= SAME_STAMP_S
    return ours[matched], theirs[nearest[matched]]


def _read_summary(path: Path) -> dict[str, Any]:
    try:
        with open_text(path) as file:
            summary = json.load(file)
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    if not (isinstance(summary, dict) and isinstance(summary.get("frames"), int) and "source" in summary):
        raise InputError(f"{path}: not the summary of a replay or a demo")
    if (version := summary.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{path}: format_version {version!r} is unknown; this release reads {FORMAT_VERSION}"
        )
    return summary
