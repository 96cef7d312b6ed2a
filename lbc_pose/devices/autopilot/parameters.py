"""Keeps a copy of some of the autopilot's parameters. It never writes one."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from pymavlink.dialects.v20 import common

from lbc_pose.devices.autopilot.channel import Channel

FIRST_ROUNDS = 3  # older releases do not answer for a name that they lack, so only repetition shows it
FIRST_GAP_S, LATER_GAP_S = 0.05, 1.0  # one request at a time: ArduPilot drops what its queue cannot hold


class Parameters:
    def __init__(self, names: Sequence[str], bytewise: bool, clock: Callable[[], float]) -> None:
        """`bytewise`: an integer comes as its own bytes in the float's place (PX4), not as its value."""
        self.values: dict[str, float] = {}
        self._names, self._bytewise, self._clock = names, bytewise, clock
        self._asked, self._due = 0, -math.inf

    @property
    def complete(self) -> bool:
        """Whether a name that is not in `values` can be taken not to exist."""
        return len(self.values) == len(self._names) or self._asked > FIRST_ROUNDS * len(self._names)

    @property
    def unanswered(self) -> bool:
        return self._asked > 0 and not self.values

    def forget(self) -> None:
        self.values.clear()
        self._asked = 0

    def request(self, channel: Channel) -> None:
        """Goes round the names without end, as the user may change any."""
        if self._names and self._clock() >= self._due:
            name = self._names[self._asked % len(self._names)]
            channel.mavlink.param_request_read_send(*channel.autopilot, name.encode(), -1)
            self._asked += 1
            self._due = self._clock() + (LATER_GAP_S if self.complete else FIRST_GAP_S)

    def receive(self, message: Any) -> None:
        value = message.param_value
        if self._bytewise and message.param_type == common.MAV_PARAM_TYPE_INT32:
            [value] = struct.unpack("<i", struct.pack("<f", value))
        if message.param_id in self._names and math.isfinite(value):
            self.values[message.param_id] = value
