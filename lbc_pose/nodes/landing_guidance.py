"""Turns the ship's pose into guidance for the landing, on topics and for the autopilot."""

import time
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool

from lbc_pose.estimation.guidance.glide_path import LandingGuidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.estimation.states import Cause, State
from lbc_pose.formats.filling import fill_aircraft_odometry
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.conversions import header
from lbc_pose.nodes.messages.records import read_record, record_message
from lbc_pose.nodes.messages.sensors import listen_to_imu
from lbc_pose.nodes.parameters.node_settings import GuidanceNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import ERROR, OK, WARN, status_message
from lbc_pose.nodes.runtime.runner import run_node

WATCHDOG_PERIOD_S = 0.05


class LandingGuidanceNode(BaseNode):
    NAME, SETTINGS = "landing_guidance", GuidanceNodeSettings
    settings: GuidanceNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self._guidance = LandingGuidance(replace(settings, body_from_camera=settings.mounting))
        self._wave_offs, self._values = self.output(topics.WAVE_OFF), self.output(topics.GUIDANCE)
        self._vertical_wave_offs = self.output(topics.VERTICAL_WAVE_OFF)
        self._odometry = self.output(topics.AIRCRAFT_ODOMETRY)
        self._records = self.output(topics.GUIDANCE_RECORD)
        self._autopilot = None
        if settings.autopilot:
            from lbc_pose.nodes.messages.autopilot_bridge import (
                AutopilotBridge,  # pymavlink is slow to import
            )

            self._autopilot = AutopilotBridge(self)
        listen_to_imu(self, self._guidance.add_imu)
        source = topics.PREDICTION if settings.predicted else topics.ESTIMATE
        self._estimates = self.listen(source, self._on_estimate, topics.SILENCE_S)
        self.every(WATCHDOG_PERIOD_S, self._watch)

    def check(self) -> None:
        if self._autopilot:
            self._autopilot.check()

    def close(self) -> None:
        super().close()
        self._wave_offs.publish(Bool(data=True))
        self._vertical_wave_offs.publish(Bool(data=True))
        if self._autopilot:
            self._autopilot.close()

    def _on_estimate(self, message: PointCloud2) -> None:
        self._guide(read_record(Estimate, message).value)

    def _watch(self) -> None:
        if self._estimates.silence_s > self.settings.filter_timeout_s:
            self._guide(
                Estimate(self.now_ns(), State.LOST, f"{self._estimates.name} is silent", cause=Cause.SILENT)
            )

    def _guide(self, estimate: Estimate) -> None:
        guidance = self._guidance.compute(estimate, time.monotonic_ns())
        self._wave_offs.publish(Bool(data=guidance.wave_off))
        self._vertical_wave_offs.publish(Bool(data=guidance.vertical_wave_off))
        stamped = header(guidance.stamp_ns, self.settings.ship_frame)
        if self._autopilot:
            self._autopilot.guide(estimate, guidance)
        if guidance.valid and self._odometry.wanted:
            odometry = Odometry(header=stamped, child_frame_id=self.settings.body_frame)
            fill_aircraft_odometry(odometry, guidance, estimate)
            self._odometry.publish(odometry)
        if self._values.wanted:
            level = ERROR if not guidance.valid else WARN if guidance.wave_off else OK
            status = status_message("guidance", level, guidance.reason, guidance.values)
            self._values.publish(DiagnosticArray(header=stamped, status=[status]))
        if self._records.wanted:
            self._records.publish(record_message(guidance, self.settings.ship_frame))
        level = OK if guidance.valid and not guidance.wave_off else WARN
        self.diagnostics.report("guidance", level, guidance.reason or "valid")
        vertical = guidance.vertical_reason
        self.diagnostics.report("vertical_landing", WARN if vertical else OK, vertical or "valid")


NODE = LandingGuidanceNode


def main() -> int:
    return run_node(NODE)
