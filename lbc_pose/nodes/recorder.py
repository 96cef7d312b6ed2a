"""Records the sensors, the results and the autopilot's link. It has a process to itself, at low priority."""

import json
import time
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Bool

from lbc_pose.errors import InputError
from lbc_pose.nodes import topics
from lbc_pose.nodes.base import BaseNode
from lbc_pose.nodes.diagnostics import ERROR, OK, WARN
from lbc_pose.nodes.environment import give_way
from lbc_pose.nodes.frames import is_latched
from lbc_pose.nodes.node_settings import RecorderNodeSettings
from lbc_pose.nodes.ports import LATCHED, Topic
from lbc_pose.nodes.recorded_graph import RecordedGraph
from lbc_pose.nodes.runner import run_node
from lbc_pose.recordings.recorder import NOT_RECEIVED, Message, Recorder

# Best effort, so that no publisher ever waits for us or sends twice.
QUEUE, IMAGE_QUEUE = (QoSProfile(depth=n, reliability=ReliabilityPolicy.BEST_EFFORT) for n in (500, 30))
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
        self._numbers: dict[str, int] = {}  # of each topic's last message
        self._standing: dict[Any, Message] = {}  # what may be sent only once, but every file needs
        self._announced = False
        for topic in graph.topics:
            self._subscribe(topic)
        self._unheard_infos = [topic for topic in graph.topics if topic.message_type is CameraInfo]
        if self.settings.record_on_arming and graph.hears_arming:
            self.listen(topics.ARMED, self._on_armed)
            return
        if self.settings.record_on_arming:
            self.get_logger().warning("this graph has no autopilot link, so recording starts now")
        self._start()

    def check(self) -> None:
        for topic in [*self._unheard_infos]:
            if (name := self.resolve_topic_name(topic.name)) in self._standing:
                self._unheard_infos.remove(topic)
            elif is_latched(self, name):
                self._unheard_infos.remove(topic)
                self._subscribe(Topic(topic.name, CameraInfo, LATCHED))
        if self._disarmed_at and time.monotonic() - self._disarmed_at > AFTER_DISARMING_S:
            self._stop()
        self._report()

    def close(self) -> None:
        super().close()
        deadline = time.monotonic() + LAST_WORDS_S
        while self._recorder and time.monotonic() < deadline:
            self.executor.spin_once(0.05)
        self._stop()

    def _subscribe(self, topic: Topic) -> None:
        kind = f"{topic.message_type.__module__.partition('.')[0]}/msg/{topic.message_type.__name__}"
        name, latched = self.resolve_topic_name(topic.name), topic.qos.durability == LATCHED.durability
        # Sequence numbers are each publisher's own, and the topics outside the namespace have many.
        numbered = not (latched or topic.name.startswith("/"))

        def receive(data: bytes, info: dict[str, Any]) -> None:
            message = Message(name, kind, time.time_ns(), data)
            if topic.message_type is CameraInfo:
                self._standing[name] = message
            elif latched and len(self._standing) < MAX_STATIC_TRANSFORMS:
                self._standing[data] = message
            missed = self._missed(name, info["publication_sequence_number"]) if numbered else 0
            if self._recorder:
                self._recorder.add(message)
                if missed > 0:
                    self._recorder.count_dropped(name, NOT_RECEIVED, missed)

        qos = topic.qos if latched else IMAGE_QUEUE if kind.endswith("Image") else QUEUE
        self.create_subscription(topic.message_type, topic.name, receive, qos, raw=True)

    def _missed(self, name: str, number: int | None) -> int:
        if number is None:  # not every middleware counts
            return 0
        previous, self._numbers[name] = self._numbers.get(name, number), number
        return number - previous - 1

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
    give_way()
    return run_node(NODE)
