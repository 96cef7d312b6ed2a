"""The stretches of a flight that have no valid pose, for whatever reason, the lack of frames included."""

import math
from collections import defaultdict
from enum import StrEnum
from typing import Any

import numpy as np

from lbc_pose.estimation.filter import FilterSettings
from lbc_pose.estimation.guidance.wave_off import WaveOffSettings, is_committed
from lbc_pose.estimation.states import Cause
from lbc_pose.estimation.tally import Reasons
from lbc_pose.evaluation.frame_log import place_of
from lbc_pose.evaluation.remedies import advice_for
from lbc_pose.evaluation.summary import rounded
from lbc_pose.recordings.results import Row

Interval = dict[str, Any]

SILENT_STEPS = 3  # usual ones between frames, so that a slow camera is not taken for a silent one
# Every new track passes through these, so they are blamed only for what they take beyond this time.
RECOVERY, RECOVERY_S = (Cause.DETECTOR, Cause.IDENTITY, Cause.LASER_WAIT), 1.5
LEAVING_SPEED = 0.5  # m/s
NEAR = 10.0  # metres, within which a loss is no worse for being nearer
MAX_REASONS = 3  # each the commonest of its cause, in the order that they came


class Stage(StrEnum):
    """Of the flight, as an interval begins."""

    START = "start"  # no pose has been valid yet
    APPROACH = "approach"  # closing or hovering
    LEAVING = "leaving"
    ON_DECK = "on deck"  # or committed to it


WHILE = {Stage.APPROACH: "on the approach", Stage.LEAVING: "while leaving", Stage.ON_DECK: "over the spot"}


class Intervals:
    def __init__(self, settings: WaveOffSettings) -> None:
        self.closed: list[Interval] = []
        self._settings = settings
        self._last_valid: Row | None = None
        self._count, self._time, self._missing_s = 0, 0.0, 0.0
        self._open: tuple[int, float] | None = None  # its first frame, and its start
        self._reasons: dict[str, Reasons] = defaultdict(Reasons)  # by cause
        self._frames: dict[str, float] = defaultdict(float)  # by cause, the missing ones too

    @property
    def _step_s(self) -> float:
        """The usual time between frames."""
        return (self._time - self._missing_s) / max(self._count - 1, 1)

    def add(self, record: Row) -> Interval | None:
        """The interval that this frame ends, if any."""
        step_s, silence_s = self._step_s, record["time"] - self._time
        if step_s and silence_s > max(FilterSettings.timeout_s, SILENT_STEPS * step_s):
            reason = f"no frame came for {silence_s:.1f} s"
            self._blame(self._time + step_s, Cause.SILENT, reason, silence_s / step_s - 1)
            self._missing_s += silence_s - step_s
        ended = self._close(record["time"], record) if record["valid"] else None
        if record["valid"]:
            self._last_valid = record
        else:
            self._blame(record["time"], record["cause"], record["reason"], 1)
        self._count, self._time = self._count + 1, record["time"]
        return ended

    def finish(self) -> Interval | None:
        return self._close(self._time + self._step_s, None)

    def _blame(self, time: float, cause: str, reason: str, frames: float) -> None:
        self._open = self._open or (self._count, time)
        self._reasons[cause].add(reason)
        self._frames[cause] += frames

    def _close(self, end_s: float, regained: Row | None) -> Interval | None:
        if not self._open:
            return None
        (first, start_s), frames = self._open, self._frames
        usual = RECOVERY_S / (self._step_s or 1.0)
        cause = max(frames, key=lambda cause: frames[cause] - usual * (cause in RECOVERY))
        trigger = next(iter(frames))
        blamed = dict.fromkeys((cause if trigger in RECOVERY else trigger, cause))
        shown = {*blamed, *sorted(frames, key=frames.__getitem__)[-MAX_REASONS:]}
        x, y, z = place_of(self._last_valid or regained or {}).tolist()
        interval = {
            "number": len(self.closed) + 1,
            "first_frame": first,
            "frames": self._count - first,
            "start_s": round(start_s, 3),
            "seconds": round(end_s - start_s, 3),
            "stage": self._stage().value,
            "height_m": rounded(z),
            "distance_m": rounded(math.hypot(x, y, z)),
            "bearing_deg": rounded(math.degrees(math.atan2(y, -x))),
            "regained_m": regained and rounded(regained["distance"]),
            "cause": str(cause),
            "title": ", then ".join(advice_for(each).title.lower() for each in blamed),
            "reasons": [next(iter(self._reasons[each].counts())) for each in frames if each in shown],
            "remedy": " ".join(advice_for(each).remedy for each in blamed),
        }
        self.closed.append(interval)
        self._open = None
        self._reasons.clear()
        self._frames.clear()
        return interval

    def _stage(self) -> Stage:
        if not (last := self._last_valid):
            return Stage.START
        place, velocity = place_of(last), place_of(last, "aircraft_v")
        if place @ velocity > LEAVING_SPEED * last["distance"]:
            return Stage.LEAVING
        return Stage.ON_DECK if is_committed(self._settings, place) else Stage.APPROACH


def gravity(interval: Interval) -> tuple[bool, float]:
    """For ranking: any lasting loss on the way in comes first, and then the long and the near."""
    lasting = interval["seconds"] > WaveOffSettings.wave_off_delay_s
    inbound = interval["stage"] in (Stage.START, Stage.APPROACH)
    return lasting and inbound, interval["seconds"] / (NEAR + (interval["distance_m"] or 0.0))


def gravest_first(intervals: list[Interval]) -> list[Interval]:
    return sorted(intervals, key=gravity, reverse=True)


def by_cause(intervals: list[Interval]) -> dict[str, list[float]]:
    """The seconds of each, with the cause that cost most first."""
    lengths = defaultdict(list)
    for interval in intervals:
        lengths[interval["cause"]].append(interval["seconds"])
    return dict(sorted(lengths.items(), key=lambda item: -sum(item[1])))


def lost_until(intervals: list[Interval], times: np.ndarray) -> np.ndarray:
    """The seconds without a valid pose, from the first frame to each time."""
    spans = np.array([(0.0, 0.0), *((each["start_s"], each["seconds"]) for each in intervals)])
    return np.interp(times, spans.cumsum(axis=1).ravel(), (spans * (0, 1)).cumsum())
