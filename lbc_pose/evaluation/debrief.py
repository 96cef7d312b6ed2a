"""A flight's figures from its rows, whether those are being written or are read back."""

from typing import Any

import numpy as np

from lbc_pose.estimation.guidance.wave_off import WaveOffSettings
from lbc_pose.estimation.tally import Reasons
from lbc_pose.evaluation.frame_log import FrameLog
from lbc_pose.evaluation.intervals import Interval, Intervals
from lbc_pose.evaluation.summary import rounded, summarise
from lbc_pose.evaluation.touchdown import nearest, touchdowns
from lbc_pose.recordings.results import Row

SENSORS = ("laser", "imu", "mounting")


class Debrief:
    def __init__(self, settings: WaveOffSettings) -> None:
        self.log, self.intervals, self._settings = FrameLog(), Intervals(settings), settings
        self._reasons, self._wave_offs = Reasons(), Reasons()
        self._faults = {sensor: Reasons() for sensor in SENSORS}

    def add(self, row: Row) -> tuple[Row, Interval | None]:
        """The frame's record, and the interval that it ends."""
        if not row["valid"]:
            self._reasons.add(row["reason"])
        elif row.get("wave_off") == 1:
            self._wave_offs.add(row["guidance_reason"])
        for sensor, faults in self._faults.items():
            if fault := row.get(f"{sensor}_fault"):
                faults.add(fault)
        record = self.log.add(row)
        return record, self.intervals.add(record)

    def figures(self, outline: list[list[float]]) -> dict[str, Any]:
        """`outline` is the ship's from above, or empty."""
        self.intervals.finish()
        records = self.log.records()
        seen, closest = touchdowns(records, self._settings, outline), nearest(records)
        end = seen[-1] if seen else closest
        return {
            **summarise(records),
            "reasons": self._reasons.counts(),
            "wave_off_reasons": self._wave_offs.counts(),
            "faults": {sensor: counts for sensor, each in self._faults.items() if (counts := each.counts())},
            "touchdowns": seen,
            "nearest": closest,
            "held_from_m": end and self._held_from(records, end["time_s"]),
            "ship_outline": outline,
            "invalid_intervals": self.intervals.closed,
        }

    def _held_from(self, records: Any, end_s: float) -> float:
        """The farthest pose since the last lasting loss before that time."""
        lasting = (
            each for each in self.intervals.closed if each["seconds"] > self._settings.wave_off_delay_s
        )
        start_s = max((each["start_s"] for each in lasting if each["start_s"] < end_s), default=0.0)
        first, last = np.searchsorted(records["time"], (start_s, end_s))
        return rounded(np.nanmax(records["distance"][first : last + 1]))
