"""Bytes to and from an autopilot, over UDP or a serial port. Nothing here blocks."""

import hashlib
import math
import os
import re
import socket
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import serial

from lbc_pose.errors import InputError

UDP_URL = re.compile(r"udp(in|out):((?:\d{1,3}\.){3}\d{1,3}):(\d{1,5})")
READ_BYTES = 65535
REOPEN_S = 1.0


def _claim(url: str) -> socket.socket:
    """Held by the one sender on this link. The kernel frees an abstract socket however its process ends."""
    link = os.path.realpath(url) if url.startswith("/") else url
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0lbc_pose {hashlib.sha256(os.fsencode(link)).hexdigest()}")
    except OSError as error:
        holder.close()
        raise InputError(f"another landing_guidance already sends on {url}: stop it first") from error
    return holder


class Link:
    """A fault closes the port, and stays in `problem` until a later `read` has opened it again.

    pymavlink's own connections are not used: they hide write errors, and run a URL that names a program.
    """

    def __init__(self, url: str, baud: int) -> None:
        udp = UDP_URL.fullmatch(url)
        if udp and 0 < int(udp[3]) < 65536:
            self._address: tuple[str, int] | None = udp[2], int(udp[3])
        elif url.startswith("/"):
            self._address = None
        else:
            raise InputError(
                f"mavlink_url {url!r} must be like udpin:127.0.0.1:14540, udpout:... or /dev/ttyACM0"
            )
        self.problem = ""
        self._url, self._baud = url, baud
        self._listens = url.startswith("udpin")
        self._peer = None if self._listens else self._address
        self._port: Any = None
        self._opened_at = -math.inf
        self._claim = _claim(url)
        self._open()

    def close(self) -> None:
        self._disconnect()
        self._claim.close()

    def _open(self) -> None:
        self._opened_at = time.monotonic()
        with self._closing_on_error():
            if self._address is None:
                self._port = serial.Serial(self._url, self._baud, timeout=0)
            else:
                self._port = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                self._port.setblocking(False)
                if self._listens:
                    self._port.bind(self._address)
            self.problem = ""

    def _disconnect(self) -> None:
        if self._port is not None:
            with suppress(OSError):
                self._port.close()
        self._port = None

    def read(self) -> bytes:
        if self._port is None and time.monotonic() - self._opened_at >= REOPEN_S:
            self._open()
        if self._port is not None:
            with self._closing_on_error():
                if self._address is None:
                    return self._port.read(READ_BYTES)
                data, sender = self._port.recvfrom(READ_BYTES)
                if self._listens:
                    self._peer = sender
                return data
        return b""

    def write(self, data: bytes) -> bool:
        if self._port is not None:
            with self._closing_on_error():
                if self._address is None:
                    self._write_serial(data)
                    return True
                if self._peer:
                    self._port.sendto(data, self._peer)
                    return True
        return False

    def _write_serial(self, data: bytes) -> None:
        """pyserial's own write waits, or times out after a good write whenever this process is held up."""
        with suppress(BlockingIOError):
            if os.write(self._port.fileno(), data) == len(data):
                return
        raise OSError("the port is too slow for the messages")

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            pass
        except (OSError, ValueError, termios.error) as error:
            self.problem = str(error)
            self._disconnect()
