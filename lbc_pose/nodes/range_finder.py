"""Publishes laser ranges, from a serial range finder, a recording or the simulator."""

import math
from typing import Any

from lbc_pose.devices.range_finders import SerialRangeFinder
from lbc_pose.errors import InputError
from lbc_pose.formats.filling import camera_from_beam
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import ImuSample, RangeReading
from lbc_pose.nodes.messages.conversions import imu_message, range_message
from lbc_pose.nodes.messages.topics import IMU, RANGE
from lbc_pose.nodes.messages.transforms import TransformOutput
from lbc_pose.nodes.parameters.node_settings import RangeFinderSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.playback import Playback
from lbc_pose.nodes.runtime.runner import run_node

PLAYED_LIMITS = (0.0, 1e6)  # a recording's own limits were applied when it was read


class RangeFinderNode(BaseNode):
    NAME, SETTINGS = "range_finder", RangeFinderSettings
    settings: RangeFinderSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        settings = self.settings
        self._ranges = self.output(RANGE)
        self._device: SerialRangeFinder | None = None
        self._last_range, self._limits = math.nan, PLAYED_LIMITS
        laser = settings.load_laser()
        self._variance = float(laser.sigma**2) if laser else 0.0  # zero is "unknown"
        if laser:
            TransformOutput(self, static=True).publish(
                self.now_ns(), settings.camera_frame, settings.laser_frame, camera_from_beam(laser)
            )
        if settings.plays:
            self._imu = self.output(IMU)
            Playback(self, settings, self._play)
            return
        if not settings.port:
            raise InputError("set 'port' to the range finder's serial port")
        self._device = device = SerialRangeFinder(
            settings.protocol, settings.port, settings.baud, settings.rate
        )
        self._limits = device.min_range, device.max_range
        self.diagnostics.hardware_id = settings.port
        self.feed(iter(lambda: device.read() or None, ()), self._on_readings, backlog=20)

    def check(self) -> None:
        if self._device:
            self.diagnostics.report_fault(
                "device", self._device.problem, range=self._last_range, connections=self._device.connections
            )

    def close(self) -> None:
        super().close()
        if self._device:
            self._device.close()  # stops the laser

    def _on_readings(self, readings: list[RangeReading]) -> None:
        for reading in readings:
            self._publish(reading)
            self._last_range = reading.range

    def _play(self, measurement: RangeReading | ImuSample, truth: Pose | None) -> None:
        if isinstance(measurement, ImuSample):
            self._imu.publish(imu_message(measurement, self.settings.body_frame))
        else:
            self._publish(measurement)

    def _publish(self, reading: RangeReading) -> None:
        self._ranges.publish(range_message(reading, self.settings.laser_frame, *self._limits, self._variance))


NODE = RangeFinderNode


def main() -> int:
    return run_node(NODE)
