"""Writes a run's four result files."""

import json
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lbc_pose.estimation.guidance.glide_path import Guidance
from lbc_pose.estimation.guidance.wave_off import WaveOffSettings
from lbc_pose.estimation.integrity.protection import AlertLimits
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.tally import USED
from lbc_pose.evaluation.debrief import Debrief
from lbc_pose.evaluation.frame_log import protection_numbers, truth_numbers
from lbc_pose.evaluation.link import LinkLog
from lbc_pose.evaluation.report.page import render_page
from lbc_pose.evaluation.report.pictures import Pictures
from lbc_pose.evaluation.summary import statistics
from lbc_pose.evaluation.verdict import judge
from lbc_pose.files import atomic_path
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame, LinkMessage
from lbc_pose.recordings.output import Output
from lbc_pose.recordings.recording import camera_label
from lbc_pose.recordings.results import POSES_CSV, POSES_TUM, ResultWriter
from lbc_pose.settings import limits_of
from lbc_pose.ship.model import Ship

SUMMARY, REPORT = "summary.json", "report.html"
RESULT_FILES = (POSES_CSV, POSES_TUM, SUMMARY, REPORT)
OUTLINE_TOLERANCE = 0.002  # of the ship's length


class RunReport(Output):
    """A context manager. Earlier results are replaced only when it ends without an error.

    `summary` is filled then; what the caller put in it before is kept. `notes` are shown as warnings.
    """

    def __init__(
        self,
        out_dir: Path,
        ship: Ship,
        source: str = "",
        frame_count: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """`settings` are those that the user gave, by name. The flight is judged by the limits among them."""
        given = json.loads(json.dumps(settings or {}, default=str))
        self.summary: dict[str, Any] = {"source": source, "settings": given}
        self.notes: list[str] = []
        self._out_dir, self._ship = out_dir, ship
        self._limits, self._wave_off = _chosen(AlertLimits, given), _chosen(WaveOffSettings, given)
        super().__init__()
        self._results = self._stack.enter_context(ResultWriter(out_dir))
        self._debrief, self._link = Debrief(self._wave_off), LinkLog()
        self._stack.callback(self._debrief.log.close)
        self._pictures = Pictures(ship, frame_count)
        self._last_valid: Estimate | None = None
        self._frames, self._leads = Counter[str](), Counter[str]()  # by source
        self._stage_ms: dict[str, array] = defaultdict(lambda: array("f"))

    def add(
        self,
        estimate: Estimate,
        guidance: Guidance | None,
        ms: float,
        truth: Pose | None = None,
        frame: Frame | None = None,
        stage_ms: dict[str, float] | None = None,
        source: str = "",
        to_draw: Estimate | None = None,
    ) -> None:
        """`ms` may be NaN. `frame` may be given for some frames only.

        A further camera's frame is drawn only with `to_draw`, the estimate in that camera's frame.
        """
        index, row = self._debrief.log.count, self._results.add(estimate, guidance, ms, source)
        row |= protection_numbers(estimate, self._limits) | truth_numbers(estimate, truth)
        record, ended = self._debrief.add(row)
        if ended:
            self._pictures.end(ended)
        self._frames[source] += 1
        if estimate.valid:
            self._last_valid = estimate
            self._leads[estimate.source] += 1
        for name, time in (stage_ms or {}).items():
            self._stage_ms[name].append(time)
        if frame and not frame.source and "flight_id" not in self.summary:
            self.summary["flight_id"] = f"{frame.stamp_ns}-{zlib.crc32(frame.image.tobytes()):08x}"
        if frame and (to_draw or not frame.source):
            self._pictures.add(index, frame, to_draw or estimate, record)

    def add_link_traffic(self, traffic: Iterable[LinkMessage]) -> None:
        for message in traffic:
            self._link.add(message)

    def _finish(self) -> None:
        if ended := self._debrief.intervals.finish():
            self._pictures.end(ended)
        records, figures = self._debrief.log.records(), self._debrief.figures(_outline(self._ship))
        terms = self._last_valid.calibration_by_name() if self._last_valid else {}
        for faults in figures["faults"].values():
            self.notes += [
                f"{fault} (in {count} of {len(records)} frames)" for fault, count in faults.items()
            ]
        for sensor, counts in self.summary.get("readings", {}).items():
            if not counts[USED]:
                self.notes.append(f"no {sensor} reading was used: {max(counts, key=counts.get)}")
        if any(self._frames):
            self.summary["cameras"] = {
                camera_label(source): {"frames": count, "led": self._leads[source]}
                for source, count in self._frames.items()
            }
            self.summary["calibration_of"] = self._last_valid and camera_label(self._last_valid.source)
        summary = {
            **figures,
            "autopilot": self._link.figures(records, self._wave_off.commit_height),
            "calibration": {name: {"value": value, "sigma": sigma} for name, (value, sigma) in terms.items()},
            "stage_ms": {name: statistics(np.asarray(times)) for name, times in self._stage_ms.items()},
            "notes": self.notes,
            **self.summary,
        }
        self.summary = {"verdict": judge(summary, self._wave_off), **summary}
        page = render_page(self.summary, records, self._pictures, self._link.series(records), self._wave_off)
        for name, text in ((SUMMARY, json.dumps(self.summary, indent=2) + "\n"), (REPORT, page)):
            self._stack.enter_context(atomic_path(self._out_dir / name)).write_text(text, "utf-8", "replace")


def _chosen[Settings](kind: type[Settings], given: Mapping[str, Any]) -> Settings:
    return kind(**{name: given[name] for name in limits_of(kind) if name in given})


def _outline(ship: Ship) -> list[list[float]]:
    hull = cv2.convexHull(ship.mesh.vertices[:, :2].astype(np.float32))
    corners = cv2.approxPolyDP(hull, OUTLINE_TOLERANCE * ship.length, closed=True)
    return corners.reshape(-1, 2).astype(float).round(2).tolist()
