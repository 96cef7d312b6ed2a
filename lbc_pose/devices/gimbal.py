"""The bench gimbal that turns a scale ship: the host's side of `firmware/gimbal`."""

import binascii
import secrets
import termios
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import serial
from scipy.spatial.transform import Rotation

from lbc_pose.devices.connection import POLL_S, ReconnectingDevice
from lbc_pose.errors import InputError
from lbc_pose.settings import setting

PROTOCOL_VERSION = 1
BAUD = 115200
BOOT_S = 4.0  # an UNO restarts when its port is opened
ATTEMPTS = 3
SHIP_AXES = {"roll": "X", "pitch": "Y", "yaw": "Z"}
SIMULATED = "simulated"
NO_ZERO = "the gimbal has no zero: level the model and zero it"
HALTED = 5
REFUSALS = {
    1: "the firmware does not understand the command",
    2: NO_ZERO,
    3: "beyond the firmware's limits",
    4: "the gimbal is still moving",
    HALTED: "the gimbal is halted",
}


class GimbalState(IntEnum):
    IDLE = 0
    MOVING = 1
    STOPPED = 2
    HOST_SILENT = 3
    SHIELD_FAULT = 4
    UNCONFIGURED = 5


HALTS = {
    GimbalState.STOPPED: "stopped: resume it to go on",
    GimbalState.HOST_SILENT: "halted because the host went silent: resume it to go on",
    GimbalState.SHIELD_FAULT: "a motor shield does not answer: check addresses 0x60 and 0x61, and zero again",
}


@dataclass(frozen=True)
class GimbalSettings:
    """Each list runs from the base's joint to the model's."""

    port: str = setting("", "The UNO's serial port, such as /dev/ttyACM0, or `simulated`")
    axes: tuple[str, str, str] = setting(
        ("yaw", "pitch", "roll"), "Each joint's ship axis", choices=SHIP_AXES
    )
    motors: tuple[int, int, int] = setting((0, 1, 2), "0: M1+M2 and 1: M3+M4 on 0x60; 2: M1+M2 on 0x61", 0, 2)
    microsteps_per_degree: tuple[float, float, float] = setting(
        (88.88, 35.0, 44.44), "Negative reverses a motor", -2000, 2000
    )
    lower_deg: tuple[float, float, float] = setting((-30.0, -15.0, -20.0), "Soft limits", -360, 0)
    upper_deg: tuple[float, float, float] = setting((30.0, 15.0, 20.0), "Soft limits", 0, 360)
    speed_deg_s: float = setting(15.0, "The highest speed of any joint", 0.1, 180)
    acceleration_deg_s2: float = setting(60.0, "Also used to stop", 1, 1000)

    def __post_init__(self) -> None:
        if sorted(self.axes) != sorted(SHIP_AXES) or sorted(self.motors) != [0, 1, 2]:
            raise InputError("axes must name roll, pitch and yaw, and motors 0, 1 and 2, once each")
        if min(map(abs, self.microsteps_per_degree)) < 1:
            raise InputError("microsteps_per_degree must be 1 or more in size")

    def check_limits(self, angles: np.ndarray) -> None:
        for axis, angle, low, high in zip(
            self.axes, np.degrees(angles), self.lower_deg, self.upper_deg, strict=True
        ):
            if not low - 1e-9 <= angle <= high + 1e-9:
                raise InputError(f"{axis} {angle:.2f}° is beyond its soft limits of {low:g}° to {high:g}°")


@dataclass(frozen=True, eq=False)
class Joints:
    """Angles in radians, from the base to the model: counted steps, as nothing measures them."""

    stamp_ns: int
    axes: tuple[str, ...]
    angles: np.ndarray
    zeroing: int  # changes whenever the gimbal is zeroed; 0 while it has no zero


def attitude_of(axes: Sequence[str], angles: np.ndarray) -> Rotation:
    """base_from_platform for (..., 3) joint angles. At zero, both frames have the ship's axes."""
    return Rotation.from_euler("".join(SHIP_AXES[axis] for axis in axes), angles)


def angles_for(axes: Sequence[str], attitude: Rotation) -> np.ndarray:
    return attitude.as_euler("".join(SHIP_AXES[axis] for axis in axes))


def encode_line(letter: str, *numbers: int) -> bytes:
    body = " ".join([letter, *map(str, numbers)]).encode()
    return b"%s*%04X\n" % (body, binascii.crc_hqx(body, 0))


def decode_line(line: bytes) -> list[int]:
    """The numbers of a sound reply; none for anything else."""
    with suppress(ValueError):
        numbers = [int(word) for word in line.partition(b"*")[0].split()[1:]]
        if encode_line("R", *numbers) == line:
            return numbers
    return []


class Gimbal(ReconnectingDevice):
    """Call `read` at least every 0.2 s: the firmware brakes after 0.5 s without a command.

    A command that is refused or unanswered raises `InputError`. After a lost link or a restart of the board
    the gimbal stays stopped until `resume`.
    """

    errors = (OSError, termios.error)

    def __init__(
        self, settings: GimbalSettings, port: Any = None, clock: Callable[[], int] = time.time_ns
    ) -> None:
        """`port` stands in for pyserial's."""
        super().__init__(settings.port, silence_s=BOOT_S)
        if port is None:
            if not settings.port:
                raise InputError("set 'port' to the gimbal's serial port")
            port = serial.Serial(baudrate=BAUD, timeout=POLL_S, write_timeout=POLL_S, exclusive=True)
            port.port = settings.port
        self.settings, self.state = settings, GimbalState.UNCONFIGURED
        self._port, self._clock = port, clock
        self._gearing = np.array(settings.microsteps_per_degree)
        self._number = 0
        self._configured = self._was_configured = self._must_stop = False

    def read(self) -> Joints | None:
        return self._guarded(self._poll)

    def move_to(self, angles: np.ndarray) -> None:
        self.settings.check_limits(angles)
        steps = np.rint(np.degrees(angles) * self._gearing).astype(int)
        self._command("T", *steps[np.argsort(self.settings.motors)])

    def zero(self) -> None:
        """Hold the present attitude, and count from it."""
        # Always nine digits, so that a simulated run takes the same time on the wire, and repeats.
        self._command("Z", 10**8 + secrets.randbelow(9 * 10**8))

    def release(self) -> None:
        """Let the motors go, so that the model can be levelled by hand. The zero is lost."""
        self._command("Z", 0)

    def stop(self) -> None:
        self._must_stop = True
        self._command("S")

    def resume(self) -> None:
        self._command("G")
        self._must_stop = False

    def _connect(self) -> None:
        self._port.open()

    def _release(self) -> None:
        if self.state is GimbalState.MOVING:
            with suppress(*self.errors):
                self._port.write(encode_line("S", 0))
        self.state, self._configured = GimbalState.UNCONFIGURED, False
        self._port.close()

    def _silence(self) -> str:
        return "the board does not answer: is firmware/gimbal on it?"

    def _poll(self) -> Joints | None:
        asked_ns = self._clock()
        reply = self._exchange("S" if self._must_stop else "P")
        if not reply:
            return None
        stamp_ns = (asked_ns + self._clock()) // 2
        if self.state is GimbalState.UNCONFIGURED or not self._configured:
            self._configure()
        _, zeroing, *positions = reply
        angles = np.radians(np.array(positions)[list(self.settings.motors)] / self._gearing)
        return Joints(stamp_ns, self.settings.axes, angles, zeroing)

    def _configure(self) -> None:
        settings = self.settings
        self._must_stop |= self._was_configured
        if self._must_stop:
            self._demand("S")
        for joint, gearing in enumerate(self._gearing):
            limits = sorted(round(side[joint] * gearing) for side in (settings.lower_deg, settings.upper_deg))
            rates = [
                max(round(rate * abs(gearing)), 1)
                for rate in (settings.speed_deg_s, settings.acceleration_deg_s2)
            ]
            try:
                self._demand("C", settings.motors[joint], *limits, *rates)
            except InputError as error:
                asked = f"{settings.axes[joint]} at {rates[0]} microsteps/s and {rates[1]} microsteps/s²"
                raise InputError(f"{asked}: {error}") from error
        self._configured = self._was_configured = True

    def _command(self, letter: str, *values: int) -> None:
        if not self._configured:
            raise InputError(self.problem)
        try:
            self._demand(letter, *values)
        except self.errors as error:  # the next `read` meets it too, and reconnects
            raise InputError(f"{self.name}: {error}") from error

    def _demand(self, letter: str, *values: int) -> None:
        """Every command may safely be sent twice."""
        for _ in range(ATTEMPTS):
            if reply := self._exchange(letter, *values):
                if reply[0]:
                    raise InputError((reply[0] == HALTED and HALTS.get(self.state)) or REFUSALS[reply[0]])
                return
        raise InputError(self._silence())

    def _exchange(self, letter: str, *values: int) -> list[int]:
        """The verdict, the zeroing and the motors' positions; nothing if no sound reply came."""
        self._number = self._number % 255 + 1
        self._port.reset_input_buffer()
        self._port.write(b"\n" + encode_line(letter, self._number, *values))  # the newline ends any debris
        for _ in range(ATTEMPTS):  # late replies to earlier commands may come first
            line = self._port.read_until(b"\n", 128)
            reply = decode_line(line)
            if reply[:1] == [self._number]:
                if len(reply) != 8 or reply[1] != PROTOCOL_VERSION:
                    raise InputError("the firmware is of another release: flash firmware/gimbal again")
                self.state = GimbalState(reply[3])
                return [reply[2], *reply[4:]]
            if not line:
                break
        return []
