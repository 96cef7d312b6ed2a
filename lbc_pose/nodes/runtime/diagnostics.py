"""A node's health on /diagnostics (REP 107) and in its log."""

import re
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import QoSProfile

from lbc_pose.estimation.tally import USED, Tally
from lbc_pose.nodes.runtime.ports import Output, Topic

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, QoSProfile(depth=50))
PERIOD_S = 1.0
LOG_GAP_S = 2.0  # a flickering fault must not flood the log


def status_message(name: str, level: bytes, message: str, values: dict[str, Any]) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(level=level, name=name, message=message, values=pairs)


class Diagnostics:
    def __init__(self, node: Node) -> None:
        self.hardware_id = ""
        self._node = node
        self._output = Output(node, DIAGNOSTICS)
        self._parts: dict[str, tuple[bytes, str, dict[str, Any]]] = {"node": (OK, "running", {})}
        self._logged: dict[str, tuple[tuple[bytes, str], float]] = {}
        self._due = 0.0

    def report(self, part: str, level: bytes, message: str, **values: Any) -> None:
        """Cheap enough for every frame. The report stands until the next one for the same part."""
        self._parts[part] = level, message, values

    def report_fault(self, part: str, fault: str, **values: Any) -> None:
        self.report(part, ERROR if fault else OK, fault or "ok", **values)

    def report_readings(self, part: str, tally: Tally) -> None:
        if tally.heard:
            counts = tally.counts()
            self.report(part, OK if counts[USED] else WARN, f"{counts[USED]} of {tally.heard} used", **counts)

    def flush(self) -> None:
        """Publishes once a second, and sooner on news."""
        now = time.monotonic()
        if not self._log_changes(now) and now < self._due:
            return
        self._due = now + 0.9 * PERIOD_S
        array = DiagnosticArray()
        array.header.stamp = self._node.get_clock().now().to_msg()
        for part, report in self._parts.items():
            array.status.append(status_message(f"{self._node.get_fully_qualified_name()}: {part}", *report))
            array.status[-1].hardware_id = self.hardware_id
        self._output.publish(array)

    def _log_changes(self, now: float) -> bool:
        changed = False
        for part, (level, message, _) in self._parts.items():
            news = level, re.sub(r"\d", "", message) if level == ERROR else ""
            logged, logged_at = self._logged.get(part, ((OK, ""), -LOG_GAP_S))
            if news != logged and now - logged_at >= LOG_GAP_S:
                self._logged[part], changed = (news, now), True
                if level == OK:
                    self._node.get_logger().info(f"{part}: {message}")
                else:
                    self._node.get_logger().warning(f"{part}: {message}")
        return changed
