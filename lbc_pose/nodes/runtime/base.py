"""What all nodes share: checked parameters, watched inputs, diagnostics and reader threads."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from lbc_pose.errors import InputError
from lbc_pose.nodes.runtime.diagnostics import Diagnostics
from lbc_pose.nodes.runtime.ports import Input, Output, Topic
from lbc_pose.settings import Limits, limits_of, make_settings, plain

ROS_OWN_PARAMETERS = {"use_sim_time", "start_type_description_service"}
CHECK_PERIOD_S = 0.25  # also the longest that Ctrl-C waits


class BaseNode(Node):
    """A subclass names itself in `NAME`, and in `SETTINGS` its dataclass of `lbc_pose.settings.setting`s.

    Its constructor does all the slow work: inputs are connected only after it, by `connect`.
    """

    NAME: ClassVar[str]
    SETTINGS: ClassVar[type]

    def __init__(self, **options: Any) -> None:
        super().__init__(self.NAME, automatically_declare_parameters_from_overrides=True, **options)
        self.settings: Any = self._declare_settings()
        self.diagnostics = Diagnostics(self)
        self.inputs: list[Input] = []
        self.outputs: list[Output] = []
        self.local_outputs: list[Output] = []  # of all the nodes in this process
        self.finished = False
        self.stopping = threading.Event()
        self._alone = False
        self._threads: list[threading.Thread] = []
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.every(CHECK_PERIOD_S, self._check_health)

    def now_ns(self) -> int:
        return self.get_clock().now().nanoseconds

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """On the steady clock, so that watchdogs go on when simulated time stops."""
        self.create_timer(period_s, callback, clock=self._steady_clock)

    def output(self, topic: Topic) -> Output:
        self.outputs.append(Output(self, topic))
        return self.outputs[-1]

    def listen(
        self, topic: Topic, callback: Callable[[Any], None], silent_after_s: float | None = None
    ) -> Input:
        """Diagnostics name the topic once it has been silent for `silent_after_s`."""
        self.inputs.append(Input(self, topic, callback, silent_after_s))
        return self.inputs[-1]

    def feed(
        self, items: Iterable[Any], handle: Callable[[Any], None], backlog: int, at_once: bool = False
    ) -> None:
        """Iterates `items` on a thread and handles each on the executor, dropping the oldest past `backlog`.

        `items` may block briefly. It yields None to say that nothing came, so that it can be stopped.
        `at_once` is for a `handle` that only publishes: in a process of its own, the thread then calls it.
        """
        waiting: deque[Any] = deque(maxlen=backlog)

        def drain() -> None:
            for _ in range(len(waiting)):
                item = waiting.popleft()
                if isinstance(item, Exception):
                    raise item
                handle(item)

        def read() -> None:
            try:
                for item in items:
                    if self.stopping.is_set():
                        return
                    if item is not None and at_once and self._alone:
                        handle(item)
                    elif item is not None:
                        waiting.append(item)
                        wake.trigger()
            except Exception as error:  # raised again on the executor, where it ends the process
                waiting.append(error)
                wake.trigger()

        wake = self.create_guard_condition(drain)
        self._threads.append(threading.Thread(target=read, daemon=True))

    def connect(self, local_outputs: list[Output], alone: bool = False) -> None:
        self.local_outputs, self._alone = local_outputs, alone
        for entry in self.inputs:
            entry.connect(local_outputs)
        for thread in self._threads:
            thread.start()

    def finish(self) -> None:
        """Ends the process normally."""
        self.finished = True

    def check(self) -> None:
        """Called four times a second, to bring `diagnostics` up to date."""

    def close(self) -> None:
        """Subclasses release their devices after this. ROS still works."""
        self.stopping.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(timeout=3.0)

    def _check_health(self) -> None:
        self.check()
        for entry in self.inputs:
            self.diagnostics.report_fault(entry.topic.name, entry.fault(), messages=entry.count)
        self.diagnostics.flush()

    def _declare_settings(self) -> Any:
        names = self.get_parameters_by_prefix("").keys() - ROS_OWN_PARAMETERS
        given = {name: self.get_parameter(name).value for name in sorted(names)}
        try:
            settings: Any = make_settings(self.SETTINGS, given)
        except InputError:
            self.destroy_node()
            raise
        for name, limits in limits_of(self.SETTINGS).items():
            if name in given:
                self.undeclare_parameter(name)
            value = plain(getattr(settings, name))
            self.declare_parameter(name, value, _descriptor(value, limits), ignore_override=True)
        return settings


def _descriptor(value: Any, limits: Limits) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=limits.description, additional_constraints=", ".join(limits.choices), read_only=True
    )
    if type(value) is float:
        low, high = max(limits.low, -sys.float_info.max), min(limits.high, sys.float_info.max)
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    elif type(value) is int:
        low, high = max(limits.low, -sys.maxsize), min(limits.high, sys.maxsize)
        descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
    return descriptor
