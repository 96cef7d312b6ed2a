"""Range finders on pseudo-terminals. They build their bytes without the drivers' code."""

import math
import os
import select
import struct
import threading
import tty
from collections import deque


class Emulator:
    """Serves `link`, a path that survives `unplug` and `plug` as /dev/serial/by-id does.

    While streaming it sends what is in `script`, then `distance`. Bytes in the script go out as they are.
    """

    streams_at_power_up = False

    def __init__(self, link, distance=50.0, period=0.01):
        self.link, self.distance, self.period = link, distance, period
        self.script = deque()
        self.plug()

    def plug(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.link.symlink_to(os.ttyname(self._slave))
        self.received = b""
        self.power_cycle()
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        self._unplugged.set()
        self._thread.join()
        self.link.unlink()
        os.close(self._master)
        os.close(self._slave)

    def power_cycle(self):
        self.streaming = self.streams_at_power_up

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    def obey(self, data):
        return b""

    def _serve(self):
        while not self._unplugged.wait(self.period):
            reply = b""
            if select.select([self._master], [], [], 0)[0]:
                data = os.read(self._master, 4096)
                self.received += data
                reply = self.obey(data)
            if self.streaming:
                item = self.script.popleft() if self.script else self.distance
                reply += item if isinstance(item, bytes) else self.packet(item)
            if select.select([], [self._master], [], 0)[1]:
                os.write(self._master, reply)


class NoptelEmulator(Emulator):
    protocol = "noptel"
    stops_to_miss = 0

    @staticmethod
    def packet(metres, *more_echoes):
        nothing = (1e-19, 0)  # what the device puts in an unused slot
        echoes = [nothing if math.isinf(metres) else (metres, 300), *more_echoes, nothing, nothing][:3]
        body = b"\x59\xcc" + b"".join(struct.pack("<fH", *echo) for echo in echoes) + b"\0"
        return body + bytes([sum(body) % 256 ^ 0x50])

    def obey(self, data):
        data, lost = data.replace(b"\xc6\x96", b"", self.stops_to_miss), data.count(b"\xc6\x96")
        self.stops_to_miss = max(self.stops_to_miss - lost, 0)
        start, stop = data.rfind(bytes.fromhex("cc0300009f")), data.rfind(bytes.fromhex("c696"))
        if start != stop:
            self.streaming = start > stop
        return bytes.fromhex("59c63c0b") if stop >= 0 else b""


class LightWareEmulator(Emulator):
    protocol = "lightware"
    product = b"LW20"
    requests_to_lose = frozenset()  # by command, once each

    @staticmethod
    def frame(command, data):
        body = b"\xaa" + ((len(data) + 1) * 64).to_bytes(2, "little") + bytes([command]) + data
        return body + _crc16(body).to_bytes(2, "little")

    @classmethod
    def packet(cls, metres, strength=60):
        return cls.frame(
            44, struct.pack("<hh", -1000 if math.isinf(metres) else round(metres * 100), strength)
        )

    def power_cycle(self):
        self.streaming, self.fields, self.interface = False, None, None

    def obey(self, data):
        reply = b""
        if self.interface is None:  # whatever comes first only selects the serial interface
            self.interface = "serial"
            return reply
        while len(data) >= 6:
            size = int.from_bytes(data[1:3], "little") // 64 + 5
            request, data = data[:size], data[size:]
            command, value = request[3], int.from_bytes(request[4:-2], "little")
            if _crc16(request[:-2]) != int.from_bytes(request[-2:], "little"):
                continue
            if self.interface == "serial":  # reading the name selects the protocol, and gets no answer
                self.interface = "serial" if command else "lwnx"
                continue
            if command in self.requests_to_lose:
                self.requests_to_lose -= {command}
                continue
            if request[1] & 1 and command == 27:
                self.fields = value
            if request[1] & 1 and command == 30:
                self.streaming = value == 5 and self.fields == 0b10100
            reply += self.frame(command, request[4:-2] if command else self.product.ljust(16, b"\0"))
        return reply


class Tf03Emulator(Emulator):
    protocol = "tf03"
    streams_at_power_up = True

    @staticmethod
    def packet(metres, strength=500):
        body = b"YY" + struct.pack("<HHH", 18000 if math.isinf(metres) else round(metres * 100), strength, 0)
        return body + bytes([sum(body) % 256])


def _crc16(data):
    crc = 0
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1 ^ (0x1021 if crc & 0x8000 else 0)) & 0xFFFF
    return crc
