"""Keeps a device open through unplugging and power cycles."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from lbc_pose.errors import InputError

POLL_S = 0.05  # the longest that a read waits, so that callers stay responsive
RETRY_S = 0.5


class ReconnectingDevice(ABC):
    """Opens on the first read, and again after an error or `silence_s` without data.

    Reading never raises for the device's faults: `problem` names them, and is empty while data flows.
    """

    errors: tuple[type[Exception], ...] = (OSError,)

    def __init__(self, name: str, silence_s: float) -> None:
        self.name = name
        self.problem = f"{name}: no data yet"
        self.connections = 0
        self._silence_s = silence_s
        self._is_open = False
        self._heard_at = self._retry_at = 0.0

    def close(self) -> None:
        self._is_open = False
        self._release()

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _release(self) -> None:
        """Must work on a device that is closed, half open or gone."""

    def _silence(self) -> str:
        return f"no data for {self._silence_s:g} s"

    def _guarded[Reading](self, receive: Callable[[], Reading]) -> Reading | None:
        """`receive` waits for about `POLL_S` and returns something false when nothing came."""
        if not self._is_open and time.monotonic() < self._retry_at:
            time.sleep(POLL_S)
            return None
        faults: tuple[type[Exception], ...] = (InputError, *self.errors)
        try:
            if not self._is_open:
                self._connect()
                self._is_open, self._heard_at = True, time.monotonic()
                self.connections += 1
            if reading := receive():
                self.problem, self._heard_at = "", time.monotonic()
            elif time.monotonic() - self._heard_at > self._silence_s:
                raise InputError(self._silence())
            return reading
        except faults as error:
            self.problem = f"{self.name}: {' '.join(str(error).split()) or type(error).__name__}"
            self.close()
            self._retry_at = time.monotonic() + RETRY_S
            return None
