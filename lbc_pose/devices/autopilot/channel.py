"""MAVLink 2 messages to and from one autopilot."""

from collections.abc import Iterator
from typing import Any, Protocol

from pymavlink.dialects.v20 import common

OUR_COMPONENT = common.MAV_COMP_ID_ONBOARD_COMPUTER
TEXT_BYTES = 50
MAX_READS = 50  # a poll, so that a flood cannot hold up guidance


class Port(Protocol):
    """Bytes to and from the autopilot. Neither call blocks."""

    def read(self) -> bytes: ...

    def write(self, data: bytes, /) -> object: ...


class Channel:
    def __init__(self, port: Port, system: int) -> None:
        self.port = port
        self.autopilot = system, common.MAV_COMP_ID_AUTOPILOT1
        self.mavlink = common.MAVLink(port, system, OUR_COMPONENT)
        self.mavlink.robust_parsing = True

    def received(self) -> Iterator[Any]:
        """What the autopilot itself has sent since the last call."""
        for _ in range(MAX_READS):
            if not (data := self.port.read()):
                return
            for message in self.mavlink.parse_buffer(data) or ():
                if (message.get_srcSystem(), message.get_srcComponent()) == self.autopilot:
                    yield message

    def command(self, command: int, *parameters: float, attempt: int = 0) -> None:
        unused = [0.0] * (7 - len(parameters))
        self.mavlink.command_long_send(*self.autopilot, command, min(attempt, 255), *parameters, *unused)

    def tell(self, severity: int, text: str) -> None:
        """Shows a few words at the ground station."""
        self.mavlink.statustext_send(severity, f"Deck: {text}".encode()[:TEXT_BYTES])
