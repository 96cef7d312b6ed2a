"""Publishes the ship's course and speed, the deck's motion and its forecast, and the landing window."""

from dataclasses import replace
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Float32, Header

from lbc_pose.estimation.deck.monitor import DeckMonitor
from lbc_pose.estimation.deck.report import HORIZONS_S, MOTIONS, DeckReport
from lbc_pose.estimation.results import Estimate
from lbc_pose.measurements import AircraftMotion
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import byte_array, header
from lbc_pose.nodes.messages.motion import WORLD_FRAME, listen_to_motion
from lbc_pose.nodes.messages.records import NUMBER, read_record, record_message
from lbc_pose.nodes.parameters.node_settings import DeckNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import OK, WARN, status_message
from lbc_pose.nodes.runtime.runner import run_node

WATCHDOG_PERIOD_S, FILTER_SILENCE_S = 0.1, 0.3
COLUMNS = (*MOTIONS, *(f"{name}_sigma" for name in MOTIONS))
FORECAST_FIELDS = [
    PointField(name=name, offset=8 * index, datatype=NUMBER, count=1)
    for index, name in enumerate(("ahead_s", *COLUMNS))
]


class DeckMonitorNode(BaseNode):
    NAME, SETTINGS = "deck_monitor", DeckNodeSettings
    settings: DeckNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._monitor = DeckMonitor(replace(self.settings, body_from_camera=self.settings.mounting))
        self._records, self._windows = self.output(topics.DECK_REPORT), self.output(topics.DECK_WINDOW)
        self._values, self._forecasts = self.output(topics.DECK_MOTION), self.output(topics.DECK_FORECAST)
        self._motion_ns: int | None = None  # of a sample that came since the last report
        listen_to_motion(self, self._on_motion)
        self._estimates = self.listen(topics.ESTIMATE, self._on_estimate, topics.SILENCE_S)
        self.every(WATCHDOG_PERIOD_S, self._watch)

    def close(self) -> None:
        super().close()
        self._windows.publish(Float32(data=0.0))

    def _on_motion(self, motion: AircraftMotion) -> None:
        self._monitor.add_motion(motion)
        self._motion_ns = motion.stamp_ns

    def _on_estimate(self, message: PointCloud2) -> None:
        report = self._monitor.update(read_record(Estimate, message).value)
        self._publish(report, self._monitor.problem)

    def _watch(self) -> None:
        """A silent camera gives no estimates, so the aircraft's motion then tells the time."""
        if self._estimates.silence_s > FILTER_SILENCE_S:
            report = None if self._motion_ns is None else self._monitor.report(self._motion_ns)
            self._publish(report, "no estimate has come")

    def _publish(self, report: DeckReport | None, problem: str) -> None:
        self._motion_ns = None
        level = WARN if problem else OK
        self.diagnostics.report("deck", level, problem or "ok")
        self._windows.publish(Float32(data=report.window_s if report else 0.0))
        if not report:
            return
        if self._records.wanted:
            self._records.publish(record_message(report, WORLD_FRAME))
        stamped, rows = header(report.stamp_ns, WORLD_FRAME), np.full((1, len(COLUMNS)), np.nan)
        if report.forecast is not None and report.forecast_sigmas is not None:
            rows = np.hstack([report.forecast, report.forecast_sigmas])
            if self._forecasts.wanted:
                self._forecasts.publish(_forecast_message(rows, stamped))
        if self._values.wanted:
            names = "speed", "course", "velocity_sigma", "heading", "turn_rate", "window_s", "age_s"
            values = {name: getattr(report, name) for name in names} | dict(
                zip(COLUMNS, rows[0], strict=True)
            )
            status = status_message("deck", level, problem, values)
            self._values.publish(DiagnosticArray(header=stamped, status=[status]))


def _forecast_message(rows: np.ndarray, stamped: Header) -> PointCloud2:
    table = np.column_stack([HORIZONS_S, rows])
    message = PointCloud2(header=stamped, height=1, width=len(table), fields=FORECAST_FIELDS, is_dense=True)
    message.point_step, message.row_step, message.data = (
        table[0].nbytes,
        table.nbytes,
        byte_array(table.tobytes()),
    )
    return message


NODE = DeckMonitorNode


def main() -> int:
    return run_node(NODE)
