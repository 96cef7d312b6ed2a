"""Runs a graph and collects what it publishes, for the demo and the benchmark."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rclpy.executors import Executor
from rclpy.qos import QoSProfile

from lbc_pose.nodes.graphs.graph import Graph
from lbc_pose.nodes.graphs.supervisor import POLL_S, Supervisor
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.environment import node_environment
from lbc_pose.nodes.runtime.ports import Topic
from lbc_pose.nodes.runtime.runner import started

PRIVATE_DOMAINS = range(20, 100)


@dataclass(frozen=True)
class NoSettings:
    pass


class Observer(BaseNode):
    NAME, SETTINGS = "observer", NoSettings

    def watch(self, topic: Topic, callback: Callable[[Any], None]) -> None:
        """With a queue long enough to lose nothing."""
        qos = QoSProfile(depth=1000, durability=topic.qos.durability)
        self.listen(Topic(topic.name, topic.message_type, qos), callback).connect([])

    def collect(self, topic: Topic) -> list[tuple[int, Any]]:
        """A list that grows by the system time and content of each message."""
        received: list[tuple[int, Any]] = []
        self.watch(topic, lambda message: received.append((time.time_ns(), message)))
        return received


@dataclass(frozen=True)
class ObservedGraph:
    observer: Observer
    supervisor: Supervisor
    executor: Executor

    def spin(self, until: Callable[[], object] = lambda: False) -> int | None:
        """The graph's exit status if it ends first."""
        polled_at = 0.0
        while not until():
            self.executor.spin_once(POLL_S)
            if time.monotonic() - polled_at > POLL_S:
                polled_at = time.monotonic()
                if (status := self.supervisor.poll()) is not None:
                    return status
        return None


def use_private_domain() -> None:
    """On this computer only, and out of the default domain unless ROS_DOMAIN_ID is set."""
    os.environ.update(node_environment())
    os.environ.setdefault("ROS_DOMAIN_ID", str(PRIVATE_DOMAINS[os.getpid() % len(PRIVATE_DOMAINS)]))


@contextmanager
def observed(graph: Graph, log: Any = None) -> Iterator[ObservedGraph]:
    """Playback starts once `spin` is called."""
    use_private_domain()
    source = graph.parameters.get("simulator") or graph.parameters.get("camera", {})
    if "wait_for" in source:
        source["wait_for"] = (*source["wait_for"], Observer.NAME)
    arguments = [*graph.ros_arguments, "-p", "use_sim_time:=false"]
    with Supervisor(graph, log) as supervisor, started({Observer: {}}, arguments) as (executor, [observer]):
        yield ObservedGraph(observer, supervisor, executor)
