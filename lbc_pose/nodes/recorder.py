"""Records the sensors, the results and the autopilot's link. It has a process to itself."""

import json
import time
from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Bool

from lbc_pose.errors import InputError
from lbc_pose.nodes.graphs.recorded import RecordedGraph
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.frames import is_latched
from lbc_pose.nodes.parameters.node_settings import RecorderNodeSettings
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.diagnostics import ERROR, OK, WARN
from lbc_pose.nodes.runtime.environment import lower_own_session
from lbc_pose.nodes.runtime.inbox import Inbox
from lbc_pose.nodes.runtime.ports import LATCHED, Topic
from lbc_pose.nodes.runtime.runner import run_node
from lbc_pose.recordings.recorder import NOT_RECEIVED, WRITER_NICE, Message, Recorder

COLLECT_PERIOD_S = 0.05
AFTER_DISARMING_S = 5.0
LAST_WORDS_S = 0.5  # for what the other nodes say as they stop
MAX_STATIC_TRANSFORMS = 100


class RecorderNode(BaseNode):
    NAME, SETTINGS = "recorder", RecorderNodeSettings
    settings: RecorderNodeSettings

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not self.settings.record:
            raise InputError("set 'record' to the folder for the recordings")
        graph = RecordedGraph(self, json.loads(self.settings.graph or "{}"))
        self._setup = graph.setup(compressed=self.settings.record_images != "raw")
        self._recorder: Recorder | None = None
        self._disarmed_at: float | None = None
        self._standing: dict[Any, Message] = {}  # what may be sent only once, but every file needs
        self._announced = False
        self._inboxes = [Inbox(self, topic) for topic in graph.topics]
        self.every(COLLECT_PERIOD_S, self._collect)
        if self.settings.record_on_arming and graph.hears_arming:
            self.listen(topics.ARMED, self._on_armed)
            return
        if self.settings.record_on_arming:
            self.get_logger().warning("this graph has no autopilot link, so recording starts now")
        self._start()

    def check(self) -> None:
        for index, inbox in enumerate(self._inboxes):
            unheard = inbox.topic.message_type is CameraInfo and inbox.name not in self._standing
            if unheard and not inbox.latched and is_latched(self, inbox.name):
                self._inboxes[index] = Inbox(self, Topic(inbox.topic.name, CameraInfo, LATCHED))
        if self._disarmed_at and time.monotonic() - self._disarmed_at > AFTER_DISARMING_S:
            self._stop()
        self._report()

    def close(self) -> None:
        super().close()
        if self._recorder:
            time.sleep(LAST_WORDS_S)
            self._collect()
        self._stop()

    def _collect(self) -> None:
        for inbox in self._inboxes:
            for message, missed in inbox.take():
                if inbox.topic.message_type is CameraInfo:
                    self._standing[inbox.name] = message
                elif inbox.latched and len(self._standing) < MAX_STATIC_TRANSFORMS:
                    self._standing[message.data] = message
                if self._recorder:
                    self._recorder.add(message)
                    if missed:
                        self._recorder.count_dropped(inbox.name, NOT_RECEIVED, missed)

    def _on_armed(self, armed: Bool) -> None:
        """Silence changes nothing: a lost link must not end a recording."""
        if armed.data:
            self._disarmed_at = None
            if not self._recorder:
                self._start()
        elif self._recorder and not self._disarmed_at:
            self._disarmed_at = time.monotonic()

    def _start(self) -> None:
        self._recorder, self._announced = Recorder(self.settings, self._setup), False
        for message in self._standing.values():
            self._recorder.add(message._replace(logged_ns=time.time_ns()))

    def _stop(self) -> None:
        recorder, self._recorder, self._disarmed_at = self._recorder, None, None
        if recorder:
            recorder.close()
            status = recorder.status
            told = f"{status.path or 'no file'}: {status.images} images, {status.size / 1e6:.0f} MB"
            ending = f"; it stopped early: {recorder.fault}" if recorder.fault else ""
            self.get_logger().info(f"{told}; dropped: {recorder.losses or 'nothing'}{ending}")

    def _report(self) -> None:
        if not (recorder := self._recorder):
            self.diagnostics.report("recording", OK, "waiting for arming")
            return
        status, losses = recorder.status, recorder.losses
        if status.path and not self._announced:
            self._announced = True
            self.get_logger().info(f"recording to {status.path}")
        if recorder.fault:
            level, text = ERROR, f"stopped: {self.settings.record}: {recorder.fault}"
        else:
            level, text = (WARN, f"dropped {losses}") if losses else (OK, "recording")
        self.diagnostics.report(
            "recording", level, text, file=status.path or "", bytes=status.size, images=status.images
        )


NODE = RecorderNode


def main() -> int:
    lower_own_session(WRITER_NICE)
    return run_node(NODE)
