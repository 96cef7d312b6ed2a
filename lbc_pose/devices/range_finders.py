"""A laser range finder on a serial port."""

import termios
import time
from contextlib import suppress

import serial

from lbc_pose.devices.connection import POLL_S, ReconnectingDevice
from lbc_pose.devices.range_protocols import PROTOCOLS
from lbc_pose.measurements import NS_PER_S, RangeReading
from lbc_pose.settings import unknown_name

STALE_S = 0.5  # bytes left unread for this long cannot be stamped
REPLY_S = 0.1  # a request unanswered for this long is sent again


class SerialRangeFinder(ReconnectingDevice):
    """`protocol` is a key of `PROTOCOLS`; `rate` is in Hz, 0 for the protocol's default."""

    errors = (OSError, ValueError, termios.error)  # pyserial raises the last two for bad rates and lost ports

    def __init__(self, protocol: str, port: str, baud: int = 115200, rate: int = 0) -> None:
        if protocol not in PROTOCOLS:
            raise unknown_name("range finder protocol", protocol, PROTOCOLS)
        self._protocol = PROTOCOLS[protocol](rate)
        super().__init__(port, silence_s=1.0 + 2 / self._protocol.rate)
        self.min_range, self.max_range = self._protocol.min_range, self._protocol.max_range
        self._port = serial.Serial(baudrate=baud, timeout=POLL_S, write_timeout=POLL_S, exclusive=True)
        self._port.port = port
        self._read_at = self._sent_at = 0.0
        self._stamp_ns = 0

    def read(self) -> list[RangeReading]:
        """What has arrived, stamped by the system clock. Waits up to 50 ms for the first byte."""
        return self._guarded(self._receive) or []

    def _connect(self) -> None:
        self._protocol = type(self._protocol)(self._protocol.rate)
        self._port.open()
        self._read_at = time.monotonic()

    def _release(self) -> None:
        with suppress(*self.errors):
            self._port.write(self._protocol.stop_command)
        self._port.close()

    def _silence(self) -> str:
        if self._protocol.skipped_bytes > 20:
            return "bytes arrive but make no reading: check the protocol and the baud rate"
        return super()._silence()

    def _receive(self) -> list[RangeReading]:
        if time.monotonic() - self._read_at > STALE_S:
            self._port.reset_input_buffer()
        overdue = time.monotonic() - self._sent_at > REPLY_S
        if request := self._protocol.outgoing or (self._protocol.unanswered() if overdue else b""):
            self._port.write(request)
            self._protocol.outgoing, self._sent_at = b"", time.monotonic()
        data = self._port.read(1)
        data += self._port.read(self._port.in_waiting)
        now_ns, self._read_at = time.time_ns(), time.monotonic()
        ranges = self._protocol.feed(data)
        period_ns = NS_PER_S // self._protocol.rate  # readings that queued up were measured a period apart
        first_ns = max(now_ns - (len(ranges) - 1) * period_ns, min(self._stamp_ns + 1, now_ns))
        step_ns = (now_ns - first_ns) // max(len(ranges) - 1, 1)
        if ranges:
            self._stamp_ns = now_ns
        return [RangeReading(first_ns + index * step_ns, metres) for index, metres in enumerate(ranges)]
