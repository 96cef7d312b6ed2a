"""Subscriptions that are emptied on request, with their messages left serialised.

rclpy's executor takes one message a turn, and a turn costs ten times what recording a small message does.
"""

import time
from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from lbc_pose.nodes.runtime.ports import LATCHED, Topic
from lbc_pose.recordings.recorder import Message

# Best effort, so that no publisher ever waits for us or sends twice.
QUEUE, IMAGE_QUEUE = (QoSProfile(depth=n, reliability=ReliabilityPolicy.BEST_EFFORT) for n in (1000, 30))


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    def __init__(self, node: Node, topic: Topic) -> None:
        kind = topic.message_type
        self.topic, self.name = topic, node.resolve_topic_name(topic.name)
        self.latched = topic.qos.durability == LATCHED.durability
        self._kind = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        qos = topic.qos if self.latched else IMAGE_QUEUE if self._kind.endswith("Image") else QUEUE
        self._subscription = node.create_subscription(
            kind, topic.name, lambda data: None, qos, callback_group=_NeverExecuted(), raw=True
        )
        # Sequence numbers are each publisher's own, and the topics outside the namespace have many.
        self._numbered = not (self.latched or topic.name.startswith("/"))
        self._last_number: int | None = None

    def take(self) -> Iterator[tuple[Message, int]]:
        """Each waiting message, and how many were lost just before it."""
        while taken := self._subscription.handle.take_message(self.topic.message_type, True):
            data, info = taken
            number, missed = info["publication_sequence_number"], 0  # None, if the middleware does not count
            if self._numbered and number and self._last_number:
                missed = max(number - self._last_number - 1, 0)
            self._last_number = number
            yield Message(self.name, self._kind, info["received_timestamp"] or time.time_ns(), data), missed
