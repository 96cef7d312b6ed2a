"""Chooses and draws the few frames that a report shows."""

from typing import NamedTuple

import cv2

from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.intervals import Interval, gravity
from lbc_pose.evaluation.report.overlay import close_up, draw_overlay
from lbc_pose.measurements import Frame
from lbc_pose.recordings.results import Row
from lbc_pose.ship.model import Ship

MAX_SNAPSHOTS, MAX_MISLEADING, MAX_INTERVALS = 9, 3, 30
SNAPSHOT_WIDTH, INTERVAL_WIDTH, QUALITY = 760, 520, 80


class Picture(NamedTuple):
    caption: str
    jpeg: bytes


class Pictures:
    def __init__(self, ship: Ship, frame_count: int) -> None:
        """`frame_count`, where known, spreads the snapshots without drawing any in vain."""
        self._ship = ship
        self._spread: list[Picture] = []
        self._misleading: list[Picture] = []
        self._stride = max((frame_count - 1) / (MAX_SNAPSHOTS - 1), 1)
        self._first_invalid: tuple[int, Frame, Estimate, Row] | None = None  # of the open interval
        self._gravities: dict[int, tuple[bool, float]] = {}
        self.of_intervals: dict[int, Picture] = {}  # the gravest, by number

    @property
    def snapshots(self) -> list[Picture]:
        return self._misleading + self._spread

    def add(self, index: int, frame: Frame, estimate: Estimate, record: Row) -> None:
        shown = index, frame, estimate, record
        if not estimate.valid:
            self._first_invalid = self._first_invalid or shown
        if record.get("misleading") and len(self._misleading) < MAX_MISLEADING:
            self._misleading.append(self._draw(*shown, SNAPSHOT_WIDTH))
        if index >= round(len(self._spread) * self._stride):
            self._spread.append(self._draw(*shown, SNAPSHOT_WIDTH))
            if len(self._spread) > MAX_SNAPSHOTS:
                self._spread, self._stride = self._spread[::2], 2 * self._stride

    def end(self, interval: Interval) -> None:
        """Only now is it known whether the interval is worth drawing."""
        shown, self._first_invalid, number = self._first_invalid, None, interval["number"]
        if not shown:
            return
        self._gravities[number] = gravity(interval)
        if len(self._gravities) > MAX_INTERVALS:
            least = min(reversed(self._gravities), key=self._gravities.__getitem__)
            del self._gravities[least]
            self.of_intervals.pop(least, None)
        if number in self._gravities:
            self.of_intervals[number] = self._draw(*shown, INTERVAL_WIDTH)

    def _draw(self, index: int, frame: Frame, estimate: Estimate, record: Row, width: int) -> Picture:
        camera = frame.source and f" ({frame.source})"
        caption = f"Frame {index}{camera}, {record['time']:.2f} s: {estimate.reason or estimate.state.value}"
        if "rotation_deg" in record:
            caption += (
                f", off by {record['rotation_deg']:.3f}° and {record['translation_percent']:.3f}\u00a0%"
            )
        image = draw_overlay(close_up(frame, self._ship, estimate.pose, width), self._ship, estimate)
        jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, QUALITY))[1].tobytes()
        return Picture(f"Misleading. {caption}" if record.get("misleading") else caption, jpeg)
