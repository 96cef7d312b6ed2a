"""A node's inputs and outputs. Between nodes of one process, messages are handed over without DDS."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import Image

from lbc_pose.errors import InputError

RELIABLE = QoSProfile(depth=10)
SENSOR = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Topic:
    name: str
    message_type: Any
    qos: QoSProfile


class Output:
    def __init__(self, node: Node, topic: Topic) -> None:
        # QoS event handlers slow every turn of rclpy's executor; `Input.fault` finds mismatches instead.
        no_events = PublisherEventCallbacks(use_default_callbacks=False)
        self._publisher = node.create_publisher(
            topic.message_type, topic.name, topic.qos, event_callbacks=no_events
        )
        self.name = node.resolve_topic_name(topic.name)
        self.latched = topic.qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
        self.local_inputs: list[Input] = []
        self._is_image = topic.message_type is Image

    @property
    def wanted(self) -> bool:
        return bool(self.local_inputs or self._publisher.get_subscription_count())

    def publish(self, message: Any) -> None:
        outside = self.latched or self._publisher.get_subscription_count()
        if outside and not self._is_image:
            self._publisher.publish(message)
        for local in self.local_inputs:
            local.receive(message)
        if outside and self._is_image:  # a pose must not wait while its image is copied for a recorder
            self._publisher.publish(message)


class Input:
    """A subscription that knows when it is silent, and why. An `InputError` in `callback` is its fault."""

    def __init__(
        self, node: Node, topic: Topic, callback: Callable[[Any], None], silent_after_s: float | None
    ) -> None:
        self.topic, self.name = topic, node.resolve_topic_name(topic.name)
        self.silent_after_s = silent_after_s
        self.count = 0
        self._node, self._callback = node, callback
        self._heard_at = time.monotonic()
        self._refusal = ""
        self._subscription: Any = None
        self._source: Output | None = None

    @property
    def silence_s(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def connected(self) -> bool:
        return bool(self._source or self._subscription)

    def connect(self, local_outputs: list[Output]) -> None:
        self._heard_at = time.monotonic()
        for output in local_outputs:
            if output.name == self.name and not output.latched:
                output.local_inputs.append(self)
                self._source = output
                return
        no_events = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self.topic.message_type, self.topic.name, self.receive, self.topic.qos, event_callbacks=no_events
        )

    def disconnect(self) -> None:
        if self._source:
            self._source.local_inputs.remove(self)
        else:
            self._node.destroy_subscription(self._subscription)
        self._source = self._subscription = None

    def receive(self, message: Any) -> None:
        self._heard_at = time.monotonic()
        self.count += 1
        self.guarded(self._callback, message)

    def guarded(self, handle: Callable[[Any], None], message: Any) -> None:
        try:
            handle(message)
            self._refusal = ""
        except InputError as error:
            self._refusal = f"{self.name}: {error}"

    def fault(self) -> str:
        """Empty while usable messages arrive."""
        if self.silent_after_s is None or self.silence_s < self.silent_after_s:
            return self._refusal
        return f"{self.name} is silent: {self._why_silent()}"

    def _why_silent(self) -> str:
        publishers = self._node.get_publishers_info_by_topic(self.name)
        for publisher in publishers:
            if publisher.topic_type.split("/")[-1] != self.topic.message_type.__name__:
                return (
                    f"{publisher.node_name} publishes {publisher.topic_type} on it, which is the wrong type"
                )
            verdict, reason = qos_check_compatible(publisher.qos_profile, self.topic.qos)
            if verdict == QoSCompatibility.ERROR:
                return (
                    f"QoS mismatch with {publisher.node_name}: {reason.removeprefix('ERROR: ').rstrip(';')}"
                )
        return "its publisher sends nothing" if publishers else "nobody publishes it"
