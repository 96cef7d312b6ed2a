"""Plays a recording or a simulated approach in real time: the camera node leads and the range finder follows.

Both hold the start time on a latched topic, so that either can be restarted and join in where the other is.
"""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import TimeReference

from lbc_pose.errors import InputError
from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Frame, Measurement
from lbc_pose.nodes.messages.conversions import header, time_message
from lbc_pose.nodes.messages.topics import CLOCK, PLAYBACK_START
from lbc_pose.nodes.parameters.sources import SourceSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import DIAGNOSTICS, OK, WARN

MAX_LATE_NS = 40_000_000  # a frame that is further overdue is skipped
LEAD_NS = 300_000_000
SETTLE_S = 0.5  # for discovery to finish, and at the end for the last frame to pass through the graph
POLL_S = 0.05
RIGHT_OF_WAY_S = 0.005  # for a frame on its way to a pose, before decoding the next one takes a core
CLOCK_PERIOD_S = 0.02


@dataclass(frozen=True)
class Start:
    """The system time at which the source's first frame is due, and that frame's own stamp."""

    system_ns: int
    source_ns: int

    @staticmethod
    def of(message: TimeReference) -> "Start":
        return Start(stamp_ns_of(message.header), message.time_ref.sec * NS_PER_S + message.time_ref.nanosec)

    def due_ns(self, stamp_ns: int, speed: float) -> int:
        return self.system_ns + round((stamp_ns - self.source_ns) / speed)


class Playback:
    """Calls `publish` with each of this node's measurements when it is due, and with a frame's truth.

    Stamps are moved to the present, unless the node runs on simulated time.
    """

    def __init__(
        self, node: BaseNode, settings: SourceSettings, publish: Callable[[Any, Pose | None], None]
    ) -> None:
        self._node, self._settings, self._publish = node, settings, publish
        self._keeps_stamps = node.get_parameter("use_sim_time").value
        if settings.speed != 1 and not self._keeps_stamps:
            raise InputError("a speed other than 1 needs use_sim_time")
        self._source = settings.open_source()
        self._start: Start | None = None
        self._handled = threading.Event()
        self._starts = node.output(PLAYBACK_START)
        node.listen(PLAYBACK_START, lambda message: self._adopt(Start.of(message)))
        node.feed(self._laps(), lambda action: action(), backlog=2, at_once=True)
        self._warm_up()

    def _warm_up(self) -> None:
        if self._settings.scenario:  # compiles the simulator's code
            list(islice(self._source.measurements(lambda stamp_ns: False), 50))

    def _is_mine(self, measurement: Measurement) -> bool:
        return not isinstance(measurement, Frame)

    def _wants_frame(self, due_ns: int) -> bool:
        return False

    def _after_lap(self) -> Iterator[Callable[[], None] | None]:
        yield None

    def _adopt(self, start: Start) -> None:
        if self._start is None or start.system_ns > self._start.system_ns:
            self._start = start
            self._starts.publish(
                TimeReference(header=header(start.system_ns, ""), time_ref=time_message(start.source_ns))
            )

    def _laps(self) -> Iterator[Callable[[], None] | None]:
        played = None
        while True:
            while self._start is None or self._start is played:
                time.sleep(POLL_S)
                yield None
            played = self._start
            yield from self._lap(played)
            yield from self._after_lap()
            self._source = self._settings.open_source()

    def _lap(self, start: Start) -> Iterator[Callable[[], None] | None]:
        speed = self._settings.speed
        for measurement in self._source.measurements(lambda ns: self._wants_frame(start.due_ns(ns, speed))):
            due_ns = start.due_ns(measurement.stamp_ns, speed)
            if self._start is not start:
                return
            if not self._is_mine(measurement) or time.time_ns() - due_ns > NS_PER_S:
                yield None
                continue
            action = self._action(measurement, due_ns)
            while (wait_s := (due_ns - time.time_ns()) / NS_PER_S) > 0:
                time.sleep(min(wait_s, POLL_S))
                yield None
            self._handled.clear()
            yield action
            self._handled.wait(1.0)  # making the next one now would hold the interpreter's lock

    def _action(self, measurement: Measurement, due_ns: int) -> Callable[[], None]:
        truth = self._source.truth(measurement.stamp_ns) if isinstance(measurement, Frame) else None
        played = measurement if self._keeps_stamps else replace(measurement, stamp_ns=due_ns)

        def publish() -> None:
            self._publish(played, truth)
            self._handled.set()

        return publish


class RollCall:
    """Waits until each of some nodes has been heard on /diagnostics, which it is only when ready."""

    def __init__(self, node: BaseNode, names: tuple[str, ...]) -> None:
        self._node, self._awaited_at = node, time.monotonic()
        self._awaited = {node.resolve_topic_name(name, only_expand=True) for name in names}
        self._diagnostics = node.listen(DIAGNOSTICS, self._on_diagnostics)

    def is_complete(self) -> bool:
        if self._awaited:
            self._awaited_at = time.monotonic()
            self._node.diagnostics.report("playback", WARN, f"waiting for {', '.join(sorted(self._awaited))}")
            return False
        self.end()
        return time.monotonic() - self._awaited_at > SETTLE_S

    def end(self) -> None:
        if self._diagnostics.connected:
            self._diagnostics.disconnect()

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        self._awaited -= {status.name.partition(":")[0] for status in array.status}


class FramePlayback(Playback):
    """Starts once every node in `wait_for` is ready."""

    def __init__(
        self,
        node: BaseNode,
        settings: SourceSettings,
        publish: Callable[[Any, Pose | None], None],
        wait_for: tuple[str, ...],
        loop: bool,
    ) -> None:
        super().__init__(node, settings, publish)
        self._loop, self._skipped = loop, 0
        self._roll_call = RollCall(node, wait_for)
        node.every(0.25, self._check)
        if self._keeps_stamps:
            self._clock = node.output(CLOCK)
            node.every(CLOCK_PERIOD_S, self._publish_clock)
        for note in getattr(self._source, "notes", ()):
            node.get_logger().warning(note)

    def _warm_up(self) -> None:
        first = next(filter(self._is_mine, self._source.measurements(lambda stamp_ns: True)), None)
        if first is None:
            raise InputError("the recording holds no images")
        self._first_ns = first.stamp_ns

    def _is_mine(self, measurement: Measurement) -> bool:
        return isinstance(measurement, Frame)

    def _wants_frame(self, due_ns: int) -> bool:
        early_ns = due_ns - time.time_ns()
        time.sleep(np.clip(early_ns / 4 / NS_PER_S, 0, RIGHT_OF_WAY_S))
        late = early_ns < -MAX_LATE_NS
        self._skipped += late
        return not late

    def _after_lap(self) -> Iterator[Callable[[], None] | None]:
        for fault in getattr(self._source, "faults", ()):
            self._node.get_logger().error(fault)
        if self._loop:
            yield self._begin
        else:
            time.sleep(SETTLE_S)
            yield self._node.finish

    def _begin(self) -> None:
        self._adopt(Start(time.time_ns() + LEAD_NS, self._first_ns))

    def _check(self) -> None:
        if self._start is not None:
            self._node.diagnostics.report("playback", OK, "playing", skipped_frames=self._skipped)
            self._roll_call.end()
        elif self._roll_call.is_complete():
            self._begin()

    def _publish_clock(self) -> None:
        if self._start is not None:
            elapsed_ns = round((time.time_ns() - self._start.system_ns) * self._settings.speed)
            self._clock.publish(Clock(clock=time_message(max(self._start.source_ns + elapsed_ns, 0))))
