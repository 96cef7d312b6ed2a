"""The gimbal's own firmware, compiled for this computer, behind the face of a serial port."""

import ctypes
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from lbc_pose.errors import InputError
from lbc_pose.resources import share_directory

REPLY_S = 0.005


class EmulatedBoard:
    """Its time passes in `advance` and in serial traffic, and with `real_time` also follows the clock."""

    def __init__(self, real_time: bool = False) -> None:
        # The sketch keeps its state in globals, so each board loads a copy of its own.
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(_library())
            file.flush()
            self._board = ctypes.CDLL(file.name)
        for function in (self._board.board_seconds, self._board.board_rotor, self._board.board_current):
            function.restype = ctypes.c_double
        self._started = time.monotonic() if real_time else None
        self.reset(power_lost=True)

    @property
    def seconds(self) -> float:
        return self._board.board_seconds()

    @property
    def rotors(self) -> list[float]:
        """Where the coil currents have turned each motor, in microsteps."""
        return [self._board.board_rotor(motor) for motor in range(3)]

    @property
    def currents(self) -> list[float]:
        """In each motor, as a share of full drive."""
        return [self._board.board_current(motor) for motor in range(3)]

    def advance(self, seconds: float) -> None:
        self._board.board_run(round(min(max(seconds, 0.0), 1000.0) * 1e6))

    def reset(self, power_lost: bool = False) -> None:
        self._board.board_reset(power_lost)

    def connect_shield(self, shield: int, connected: bool) -> None:
        self._board.board_connect_shield(shield, connected)

    def open(self) -> None:
        self.reset()

    def close(self) -> None:
        pass

    def reset_input_buffer(self) -> None:
        while self._read_byte():
            pass

    def write(self, data: bytes) -> None:
        if self._started is not None:
            self.advance(time.monotonic() - self._started - self.seconds)
        self._board.board_write(data, len(data))
        self.advance(REPLY_S)

    def read_until(self, end: bytes, size: int) -> bytes:
        line = b""
        while len(line) < size and not line.endswith(end) and (byte := self._read_byte()):
            line += byte
        return line

    def _read_byte(self) -> bytes:
        buffer = ctypes.create_string_buffer(1)
        count = self._board.board_read(buffer, 1)
        return buffer.raw[:count]


@cache
def _library() -> bytes:
    with tempfile.TemporaryDirectory() as build:
        command = ["make", "-C", str(share_directory() / "firmware"), "native", f"BUILD={build}", "WARNINGS="]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = str(getattr(error, "stderr", error)).strip().partition("\n")[0]
            raise InputError(f"the simulated gimbal needs make and a C++ compiler: {cause}") from error
        return (Path(build) / "board.so").read_bytes()
