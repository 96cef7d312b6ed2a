"""What every camera driver shares: settings, and stamps on the system clock."""

import time
from abc import abstractmethod
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lbc_pose.devices.connection import ReconnectingDevice
from lbc_pose.measurements import NS_PER_S
from lbc_pose.settings import setting

CLOCK_WINDOW_NS = 5 * NS_PER_S  # long enough to hold a prompt frame, short enough to follow drift

StampedImage = tuple[int, np.ndarray]


@dataclass(frozen=True)
class CameraSettings:
    driver: str = setting("v4l2", "genicam, v4l2 or video", choices=("genicam", "v4l2", "video"))
    device: str = setting("", "GenICam serial number, V4L2 device or video file; empty for the only camera")
    gentl_producer: Path | None = setting(None, "The camera vendor's .cti file, for genicam")
    pixel_format: str = setting("", "Such as Mono12 (genicam) or Y16 (v4l2); empty keeps the camera's")
    width: int = setting(0, "Image width in pixels; 0 keeps the camera's", 0, 16384)
    height: int = setting(0, "Image height in pixels; 0 keeps the camera's", 0, 16384)
    frame_rate: float = setting(0.0, "Frames a second; 0 keeps the camera's or the file's", 0, 1000)
    exposure_ms: float = setting(0.0, "Exposure time in milliseconds; 0 keeps the camera's", 0, 1000)
    gain: float = setting(-1.0, "Gain in the camera's unit (dB for genicam); -1 keeps the camera's", -1, 1e5)
    latency_ms: float = setting(0.0, "Least delay from mid-exposure to arrival, taken off stamps", 0, 1000)
    use_device_clock: bool = setting(True, "Take transport jitter out of stamps with the camera's own clock")
    silence_s: float = setting(2.0, "Seconds without a frame before the camera is opened again", 0.1, 600)
    loop: bool = setting(False, "Start a video file again at its end")


class DeviceClock:
    """Finds how long a frame was held up, from the camera's own stamps: the promptest recent one was not."""

    def __init__(self) -> None:
        self._offsets: deque[tuple[int, int]] = deque()  # (device time, arrival - device time)

    def delay_ns(self, device_ns: int, arrival_ns: int) -> int:
        offsets = self._offsets
        if offsets and device_ns <= offsets[-1][0]:  # the camera restarted, or has no clock
            offsets.clear()
        offsets.append((device_ns, arrival_ns - device_ns))
        while offsets[0][0] < device_ns - CLOCK_WINDOW_NS:
            offsets.popleft()
        return offsets[-1][1] - min(offset for _, offset in offsets)


class CameraSource(ReconnectingDevice):
    finished = False  # only a video file ends

    def __init__(self, name: str, settings: CameraSettings) -> None:
        super().__init__(name, settings.silence_s)
        self.settings = settings
        self._clock = DeviceClock()

    def read(self) -> StampedImage | None:
        """The next image, as `Frame` wants it, with its stamp; None if none came (see `problem`)."""
        return self._guarded(self._receive)

    @abstractmethod
    def _receive(self) -> StampedImage | None: ...

    def _stamp(self, device_ns: int) -> int:
        """Call as soon as the frame has arrived."""
        delay_ns = self._clock.delay_ns(device_ns, time.monotonic_ns()) * self.settings.use_device_clock
        return time.time_ns() - delay_ns - round(self.settings.latency_ms * 1e6)
