"""Writes a run's four result files."""

import json
from array import array
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lbc_pose.estimation.guidance import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.tally import USED, Reasons
from lbc_pose.evaluation.frame_log import FrameLog
from lbc_pose.evaluation.overlay import close_up, draw_overlay
from lbc_pose.evaluation.page import Snapshot, render_page
from lbc_pose.evaluation.summary import statistics, summarise
from lbc_pose.files import atomic_path
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import Frame
from lbc_pose.recordings.output import Output
from lbc_pose.recordings.recording import camera_label
from lbc_pose.recordings.results import POSES_CSV, POSES_TUM, ResultWriter
from lbc_pose.ship.model import Ship

SUMMARY, REPORT = "summary.json", "report.html"
RESULT_FILES = (POSES_CSV, POSES_TUM, SUMMARY, REPORT)
MAX_SNAPSHOTS, MAX_MISLEADING_SNAPSHOTS, SNAPSHOT_WIDTH = 9, 3, 760


class RunReport(Output):
    """A context manager. Earlier results are replaced only when it ends without an error.

    `summary` is filled then; what the caller put in it before is kept. `notes` are shown as warnings.
    """

    def __init__(self, out_dir: Path, ship: Ship, source: str = "", frame_count: int = 0) -> None:
        """`frame_count`, where known, spreads the snapshots without drawing any in vain."""
        self.summary: dict[str, Any] = {"source": source}
        self.notes: list[str] = []
        self._out_dir, self._ship = out_dir, ship
        super().__init__()
        self._results = self._stack.enter_context(ResultWriter(out_dir))
        self._log = FrameLog()
        self._stack.callback(self._log.close)
        self._reasons, self._sensor_faults = Reasons(), Reasons()
        self._last_valid: Estimate | None = None
        self._frames, self._leads = Counter[str](), Counter[str]()  # by source
        self._stage_ms: dict[str, array] = defaultdict(lambda: array("f"))
        self._snapshots: list[Snapshot] = []
        self._misleading: list[Snapshot] = []
        self._stride = max((frame_count - 1) / (MAX_SNAPSHOTS - 1), 1)

    def _finish(self) -> None:
        records = self._log.records()
        terms = self._last_valid.calibration_by_name() if self._last_valid else {}
        faults = self._sensor_faults.counts().items()
        self.notes += [f"{fault} (in {count} of {len(records)} frames)" for fault, count in faults]
        for sensor, counts in self.summary.get("readings", {}).items():
            if not counts[USED]:
                self.notes.append(f"no {sensor} reading was used: {max(counts, key=counts.get)}")
        if any(self._frames):
            self.summary["cameras"] = {
                camera_label(source): {"frames": count, "led": self._leads[source]}
                for source, count in self._frames.items()
            }
            self.summary["calibration_of"] = self._last_valid and camera_label(self._last_valid.source)
        self.summary = {
            **summarise(records),
            "calibration": {name: {"value": value, "sigma": sigma} for name, (value, sigma) in terms.items()},
            "stage_ms": {name: statistics(np.asarray(times)) for name, times in self._stage_ms.items()},
            "reasons": self._reasons.counts(),
            "notes": self.notes,
            **self.summary,
        }
        page = render_page(self.summary, records, self._misleading + self._snapshots)
        for name, text in ((SUMMARY, json.dumps(self.summary, indent=2) + "\n"), (REPORT, page)):
            self._stack.enter_context(atomic_path(self._out_dir / name)).write_text(text, "utf-8", "replace")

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
        index = self._log.count
        self._results.add(estimate, guidance, ms, source)
        self._frames[source] += 1
        record = self._log.add(estimate, guidance, ms, truth, source)
        faults = estimate.laser_fault, estimate.imu_fault, estimate.mounting_fault
        for fault in filter(None, faults):
            self._sensor_faults.add(fault)
        if estimate.valid:
            self._last_valid = estimate
            self._leads[estimate.source] += 1
        else:
            self._reasons.add(estimate.reason)
        for name, time in (stage_ms or {}).items():
            self._stage_ms[name].append(time)
        if frame is None or (frame.source and not to_draw):
            return
        estimate = to_draw or estimate
        if record.get("misleading") and len(self._misleading) < MAX_MISLEADING_SNAPSHOTS:
            self._misleading.append(self._snapshot(index, frame, estimate, record))
        if index >= round(len(self._snapshots) * self._stride):
            self._snapshots.append(self._snapshot(index, frame, estimate, record))
            if len(self._snapshots) > MAX_SNAPSHOTS:
                self._snapshots, self._stride = self._snapshots[::2], 2 * self._stride

    def _snapshot(self, index: int, frame: Frame, estimate: Estimate, record: dict[str, float]) -> Snapshot:
        camera = frame.source and f" ({frame.source})"
        caption = f"Frame {index}{camera}, {record['time']:.2f} s: {estimate.reason or estimate.state.value}"
        if "rotation_deg" in record:
            caption += (
                f", off by {record['rotation_deg']:.3f}° and {record['translation_percent']:.3f}\u00a0%"
            )
        image = draw_overlay(close_up(frame, self._ship, estimate.pose, SNAPSHOT_WIDTH), self._ship, estimate)
        jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()
        return Snapshot(f"Misleading. {caption}" if record.get("misleading") else caption, jpeg)
