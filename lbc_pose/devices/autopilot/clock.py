"""Puts the autopilot's stamps on our clock, by TIMESYNC."""

import math
from collections import deque
from typing import Any

from lbc_pose.devices.autopilot.channel import Channel

DRIFT = 2e-4  # between two crystals, at most
ROUNDING_NS = 1e5
MAX_ERROR_NS = 2e7


class AutopilotClock:
    """Keeps bounds on our time minus the autopilot's, as no message arrives before it was sent.

    The quickest messages set them, so a queue on the link does no harm. A contradiction means that the
    autopilot has restarted or that our clock has stepped.
    """

    def __init__(self) -> None:
        self._low, self._high, self._updated_ns = -math.inf, math.inf, 0
        self._asked: deque[int] = deque(maxlen=8)

    @property
    def synchronised(self) -> bool:
        return 0 <= self._high - self._low <= 2 * MAX_ERROR_NS

    def request(self, channel: Channel, now_ns: int) -> None:
        self._asked.append(now_ns)
        channel.mavlink.timesync_send(0, now_ns)

    def receive(self, channel: Channel, message: Any, now_ns: int) -> None:
        if message.tc1 == 0:  # PX4 converts our stamps by these answers
            channel.mavlink.timesync_send(now_ns, message.ts1)
        elif message.ts1 in self._asked:  # answers to a ground station come here too
            self._narrow(message.ts1 - message.tc1, now_ns - message.tc1, now_ns)

    def stamp_ns(self, message: Any, now_ns: int) -> int:
        """When a message that has just arrived was measured; its arrival, while that is not known."""
        if hasattr(message, "time_usec"):
            boot_ns = 1000 * message.time_usec
        elif hasattr(message, "time_boot_ms"):
            boot_ns = 1_000_000 * message.time_boot_ms
        else:
            return now_ns
        self._narrow(-math.inf, now_ns - boot_ns, now_ns)
        return boot_ns + round((self._low + self._high) / 2) if self.synchronised else now_ns

    def _narrow(self, low: float, high: float, now_ns: int) -> None:
        low, high = low - ROUNDING_NS, high + ROUNDING_NS
        drift, self._updated_ns = DRIFT * abs(now_ns - self._updated_ns), now_ns
        self._low, self._high = max(self._low - drift, low), min(self._high + drift, high)
        if self._low > self._high:
            self._low, self._high = low, high
