"""MAVLink 2 messages to and from one autopilot."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from pymavlink.dialects.v20 import common

OUR_COMPONENT = common.MAV_COMP_ID_ONBOARD_COMPUTER
TEXT_BYTES = 50
MAX_READS = 50  # a poll, so that a flood cannot hold up guidance


class Port(Protocol):
    """Bytes to and from the autopilot. Neither call blocks."""

    def read(self) -> bytes: ...

    def write(self, data: bytes, /) -> object:
        """False if they could not be sent."""


Tap = Callable[[bool, bytes], None]  # is told of each packet, and whether it went out


class Channel:
    def __init__(self, port: Port, system: int, tap: Tap | None = None) -> None:
        self._port, self._tap = port, tap
        self.autopilot = system, common.MAV_COMP_ID_AUTOPILOT1
        self.mavlink = common.MAVLink(self, system, OUR_COMPONENT)
        self.mavlink.robust_parsing = True

    def write(self, packet: bytes) -> None:
        if self._port.write(packet) is not False and self._tap:
            self._tap(True, bytes(packet))

    def received(self) -> Iterator[Any]:
        """What the autopilot itself has sent since the last call."""
        for _ in range(MAX_READS):
            if not (data := self._port.read()):
                return
            for message in self.mavlink.parse_buffer(data) or ():
                if self._tap and message.get_msgId() != common.MAVLINK_MSG_ID_BAD_DATA:
                    self._tap(False, bytes(message.get_msgbuf()))
                if (message.get_srcSystem(), message.get_srcComponent()) == self.autopilot:
                    yield message

    def command(self, command: int, *parameters: float, attempt: int = 0) -> None:
        unused = [0.0] * (7 - len(parameters))
        self.mavlink.command_long_send(*self.autopilot, command, min(attempt, 255), *parameters, *unused)

    def tell(self, severity: int, text: str) -> None:
        """Shows a few words at the ground station."""
        self.mavlink.statustext_send(severity, f"Deck: {text}".encode()[:TEXT_BYTES])
