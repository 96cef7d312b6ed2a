"""Nodes in this process, and a probe that talks to them over DDS as any other node would."""

import time
from contextlib import contextmanager

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2 or the standalone extra")

from lbc_pose.nodes.probes.observer import Observer
from lbc_pose.nodes.runtime.diagnostics import DIAGNOSTICS
from lbc_pose.nodes.runtime.runner import started


def wait_until(condition, step, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        step()


class Rig:
    def __init__(self, executor, nodes):
        self.executor = executor
        *self.nodes, self.probe = nodes
        self._diagnostics = self.messages(DIAGNOSTICS)

    def messages(self, topic):
        received = []
        self.probe.watch(topic, received.append)
        return received

    def output(self, topic):
        output = self.probe.output(topic)
        self.until(lambda: output.wanted)
        return output

    def until(self, condition, meanwhile=lambda: None, patience_s=20.0):
        deadline = time.monotonic() + patience_s
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            meanwhile()
            self.spin(0.01)
        return result

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.executor.spin_once(0.005)

    def diagnosis(self, text, meanwhile=lambda: None):
        """The next status whose message holds `text`."""
        self._diagnostics.clear()
        statuses = self.until(
            lambda: [
                status for array in self._diagnostics for status in array.status if text in status.message
            ],
            meanwhile,
        )
        return statuses[0]


@contextmanager
def rig(parameters, *ros_arguments):
    with started({**parameters, Observer: {}}, ["--ros-args", *ros_arguments]) as (executor, nodes):
        yield Rig(executor, nodes)
