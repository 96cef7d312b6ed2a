"""What the autopilot was sent during the flight, and how late and how steadily."""

from array import array
from collections import defaultdict
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common

from lbc_pose.evaluation.summary import rounded, statistics
from lbc_pose.measurements import NS_PER_S, LinkMessage

STREAMS = {
    "LANDING_TARGET": "landing targets",
    "SET_POSITION_TARGET_LOCAL_NED": "set-points",
    "GLOBAL_POSITION_INT": "beacon positions",
}
GAP_S = 0.5  # ArduPilot starts its estimate of the target afresh after this, and a set-point times out
OTHER_CLOCK_MS = 2000.0  # nothing so old is sent, so it was not stamped by the frames' clock
MAX_GAPS, MAX_EVENTS = 20, 200
AIRBORNE = (common.MAV_LANDED_STATE_IN_AIR, common.MAV_LANDED_STATE_LANDING)
LANDED, HOLD, TAKE_OVER = "The autopilot reports that it has landed", "A hold is commanded", "TAKE OVER"


class LinkLog:
    def __init__(self) -> None:
        self._parser = common.MAVLink(None)
        self._parser.robust_parsing = True
        self._sent: dict[str, array] = defaultdict(lambda: array("d"))  # pairs of stamp and latency
        self._events: list[tuple[float, str]] = []
        self._heard = self._airborne = False

    def add(self, traffic: LinkMessage) -> None:
        self._heard = True
        for message in self._parser.parse_buffer(traffic.data) or ():
            text = self._sent_one(traffic.stamp_ns, message) if traffic.outgoing else self._heard_one(message)
            if text and not (self._events and self._events[-1][1] == text):
                self._events.append((traffic.stamp_ns / NS_PER_S, text))

    def series(self, records: Any) -> dict[str, dict[str, np.ndarray]]:
        """For each stream, on the time axis of a `FrameLog`'s records."""
        series = {}
        for name, pairs in self._sent.items():
            stamps, latencies = np.reshape(pairs, (-1, 2)).T
            order = np.argsort(stamps)
            times = stamps[order] - _origin(records)
            series[name] = {"time": times, "latency": latencies[order], "step": np.diff(times, append=np.nan)}
        return series

    def figures(self, records: Any, commit_height: float) -> dict[str, Any] | None:
        """None if the recording has no traffic."""
        if not (self._heard and len(records)):
            return None
        origin = _origin(records)
        events: list[dict[str, Any]] = [
            {"time_s": round(stamp - origin, 3), "text": text} for stamp, text in self._events
        ]
        kept = sorted(events, key=lambda each: not (TAKE_OVER in each["text"] or each["text"] == LANDED))
        return {
            "streams": {
                name: _stream(sent, records, commit_height) for name, sent in self.series(records).items()
            },
            "event_count": len(events),
            "events": sorted(kept[:MAX_EVENTS], key=lambda each: each["time_s"]),
        }

    def _sent_one(self, stamp_ns: int, message: Any) -> str:
        kind = message.get_type()
        if kind in STREAMS:
            if kind == "LANDING_TARGET":
                latency_ms = stamp_ns / 1e6 - message.time_usec / 1e3
            else:
                latency_ms = (stamp_ns // 1_000_000 - message.time_boot_ms + 2**31) % 2**32 - 2**31
            self._sent[STREAMS[kind]].extend((stamp_ns / NS_PER_S, latency_ms))
        elif kind == "COMMAND_LONG" and message.command == common.MAV_CMD_DO_SET_MODE:
            return HOLD
        return message.text if kind == "STATUSTEXT" else ""

    def _heard_one(self, message: Any) -> str:
        if message.get_type() != "EXTENDED_SYS_STATE":
            return ""
        was_airborne, self._airborne = self._airborne, message.landed_state in AIRBORNE
        return LANDED if was_airborne and message.landed_state == common.MAV_LANDED_STATE_ON_GROUND else ""


def _origin(records: Any) -> float:
    """The stamp of time zero. Where the clock was stepped, that of most of the flight."""
    return float(np.median(records["stamp_s"] - records["time"])) if len(records) else 0.0


def _stream(sent: dict[str, np.ndarray], records: Any, commit_height: float) -> dict[str, Any]:
    """A stream that ends before the frames do has a last gap too."""
    times, frames = sent["time"], records["time"]
    edges = np.append(times, max(times[-1], frames[-1]))
    due = (records["aircraft_z"] > commit_height) & (records["vertical_wave_off"] != 1)
    due_until = np.interp(edges, frames, np.cumsum(due * np.diff(frames, prepend=0).clip(max=GAP_S / 2)))
    steps, with_pose = np.diff(edges), np.diff(due_until)
    gaps = np.flatnonzero(steps > GAP_S)
    worst = sorted(gaps, key=lambda gap: (with_pose[gap] > GAP_S, steps[gap]), reverse=True)[:MAX_GAPS]
    same_clock = -1 <= np.median(sent["latency"]) < OTHER_CLOCK_MS
    usual_step = np.median(steps[:-1]) if len(times) > 1 else 0.0
    return {
        "sent": len(times),
        "first_s": rounded(times[0]),
        "rate_hz": rounded(1 / usual_step) if usual_step else None,
        "latency_ms": statistics(sent["latency"]) if same_clock else None,
        "longest_gap_s": rounded(steps.max()),
        "gap_count": len(gaps),
        "gaps": [
            {"start_s": rounded(edges[i]), "seconds": rounded(steps[i]), "with_pose_s": rounded(with_pose[i])}
            for i in worst
        ],
    }
