"""The serial protocols of the supported range finders: bytes in, REP 117 ranges out."""

import math
import struct
from abc import ABC, abstractmethod
from binascii import crc_hqx

from lbc_pose.errors import InputError


class RangeProtocol(ABC):
    """One connection's state. The caller sends and clears `outgoing` after every `feed`."""

    sync: bytes
    stop_command = b""
    min_range: float
    max_range: float
    rates: tuple[int, ...]  # Hz; the first is the default

    def __init__(self, rate: int = 0) -> None:
        self.rate = rate or self.rates[0]
        if self.rate not in self.rates:
            raise InputError(f"this range finder runs at {', '.join(map(str, self.rates))} Hz, not {rate}")
        self.outgoing = self._greeting()
        self.skipped_bytes = 0
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[float]:
        """After a bad checksum the search goes on from the next byte, so noise costs no intact packet."""
        buffer, ranges = self._buffer, []
        buffer += data
        while len(buffer) >= 3:
            size = self._packet_size(buffer) if buffer.startswith(self.sync) else 0
            if size > len(buffer):
                break
            if size and self._is_intact(packet := bytes(buffer[:size])):
                del buffer[:size]
                if (metres := self._handle(packet)) is not None:
                    ranges.append(metres)
            else:
                del buffer[0]
                self.skipped_bytes += 1
        return ranges

    def unanswered(self) -> bytes:
        """The request to send again when its reply is overdue."""
        return b""

    def _limited(self, metres: float) -> float:
        return math.inf if metres > self.max_range else -math.inf if metres < self.min_range else metres

    def _greeting(self) -> bytes:
        return b""

    @abstractmethod
    def _packet_size(self, start: bytearray) -> int:
        """From the first three bytes; 0 if no packet starts so."""

    @abstractmethod
    def _is_intact(self, packet: bytes) -> bool: ...

    @abstractmethod
    def _handle(self, packet: bytes) -> float | None: ...


class Noptel(RangeProtocol):
    """LRF and LRX modules. Of up to three echoes the strongest is taken: spray and haze give weak ones."""

    sync = b"\x59\xcc"
    stop_command = 3 * b"\xc6\x96"  # a module that misses it goes on firing
    min_range, max_range = 1.0, 32_000.0  # bounds of the plausible; the reach depends on the model
    rates = (10, 1, 4, 20, 100, 200)
    FAULT = 0.5  # an error or the eye-safety limit; anything below is no return

    def _greeting(self) -> bytes:
        command = bytes([0xCC, sorted(self.rates).index(self.rate) + 1, 0, 0])
        return command + bytes([self._check_byte(command)])

    def _packet_size(self, start: bytearray) -> int:
        return 22

    def _is_intact(self, packet: bytes) -> bool:
        return packet[-1] == self._check_byte(packet[:-1])

    def _handle(self, packet: bytes) -> float:
        echoes = list(struct.iter_unpack("<fH", packet[2:20]))
        if any(metres == self.FAULT or not 0 <= metres < math.inf for metres, _ in echoes):
            return math.nan
        found = [echo for echo in echoes if echo[0] > self.FAULT]
        return self._limited(max(found, key=lambda echo: echo[1])[0]) if found else math.inf

    @staticmethod
    def _check_byte(data: bytes) -> int:
        return (sum(data) & 0xFF) ^ 0x50


def lwnx_packet(command: int, data: bytes = b"") -> bytes:
    """With data a write, without it a read."""
    body = struct.pack("<BHB", 0xAA, (len(data) + 1) << 6 | bool(data), command) + data
    return body + struct.pack("<H", crc_hqx(body, 0))


class LightWare(RangeProtocol):
    """The SF20 and LW20. Other LWNX models number their commands differently, so they are refused."""

    sync = b"\xaa"
    min_range, max_range = 0.2, 100.0
    rates = (48,)
    NAME, FIELDS, STREAM, DISTANCE, MODE = 0, 27, 30, 44, 93
    MAX_PAYLOAD = 32  # more than any reply we ask for; noise must not make us wait for a kilobyte

    def __init__(self, rate: int = 0) -> None:
        median_and_strength = 1 << 2 | 1 << 4  # of the first return
        self._requests = [
            (self.NAME, b""),
            (self.MODE, b"\x01"),
            (self.FIELDS, struct.pack("<I", median_and_strength)),
            (self.STREAM, struct.pack("<I", 5)),
        ]
        super().__init__(rate)

    def unanswered(self) -> bytes:
        """After power-up one request only selects the serial interface, and the next only this protocol."""
        return lwnx_packet(*self._requests[0]) if self._requests else b""

    def _greeting(self) -> bytes:
        return self.unanswered()

    def _packet_size(self, start: bytearray) -> int:
        payload = int.from_bytes(start[1:3], "little") >> 6
        return payload + 5 if 0 < payload <= self.MAX_PAYLOAD else 0

    def _is_intact(self, packet: bytes) -> bool:
        return int.from_bytes(packet[-2:], "little") == crc_hqx(packet[:-2], 0)

    def _handle(self, packet: bytes) -> float | None:
        command, data = packet[3], packet[4:-2]
        if self._requests:  # until set up, a stream left running may carry other fields
            if command == self._requests[0][0]:
                self._advance(data)
            return None
        if command != self.DISTANCE or len(data) != 4:
            return None
        centimetres, strength = struct.unpack("<hh", data)
        return math.inf if centimetres <= 0 or strength <= 0 else self._limited(centimetres / 100)

    def _advance(self, reply: bytes) -> None:
        if self._requests[0][0] == self.NAME and not reply.startswith((b"SF20", b"LW20")):
            name = reply.split(b"\0")[0].decode("ascii", "replace")
            raise InputError(f"the device is a LightWare {name!r}; only the SF20 and LW20 are supported")
        del self._requests[0]
        self.stop_command = lwnx_packet(self.STREAM, bytes(4))
        self.outgoing += self.unanswered()


class BenewakeTf03(RangeProtocol):
    """Streams from power-up, at the rate stored in the device."""

    sync = b"\x59\x59"
    min_range, max_range = 0.1, 179.99  # it reports no return as 180 m
    rates = (100,)
    MIN_STRENGTH = 40
    _tells_strength = False  # older units leave its bytes at zero

    def _packet_size(self, start: bytearray) -> int:
        return 9

    def _is_intact(self, packet: bytes) -> bool:
        return packet[-1] == sum(packet[:-1]) & 0xFF

    def _handle(self, packet: bytes) -> float:
        centimetres, strength = struct.unpack_from("<HH", packet, 2)
        if centimetres >= 0x8000:
            return math.nan
        self._tells_strength |= strength > 0
        weak = self._tells_strength and strength < self.MIN_STRENGTH
        return math.inf if weak else self._limited(centimetres / 100)


PROTOCOLS: dict[str, type[RangeProtocol]] = {"noptel": Noptel, "lightware": LightWare, "tf03": BenewakeTf03}
