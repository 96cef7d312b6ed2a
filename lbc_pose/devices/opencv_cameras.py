"""V4L2 cameras and video files, through OpenCV."""

import time
from pathlib import Path

import cv2

from lbc_pose.devices.camera_source import CameraSettings, CameraSource, StampedImage
from lbc_pose.devices.connection import POLL_S
from lbc_pose.errors import InputError
from lbc_pose.recordings.images import unpack_image

V4L2_EXPOSURE_MANUAL = 1
V4L2_EXPOSURE_UNITS_PER_MS = 10
# Read raw, as OpenCV's conversion to BGR would cut them to 8 bits.
GREY_FORMATS = {"GREY": "mono8", "Y10": "mono16", "Y12": "mono16", "Y16": "mono16"}


class _OpenCvSource(CameraSource):
    errors = (OSError, cv2.error)

    def __init__(self, name: str, settings: CameraSettings) -> None:
        super().__init__(name, settings)
        self._capture = cv2.VideoCapture()

    def _release(self) -> None:
        self._capture.release()


class V4l2Camera(_OpenCvSource):
    def __init__(self, settings: CameraSettings) -> None:
        device = settings.device or "0"
        super().__init__(f"/dev/video{device}" if device.isdigit() else device, settings)
        if len(settings.pixel_format) > 4:
            raise InputError(f"pixel_format {settings.pixel_format!r} is not a V4L2 code such as MJPG or Y16")
        if bool(settings.width) != bool(settings.height):
            raise InputError("a V4L2 camera takes width and height together")

    def _connect(self) -> None:
        if not Path(self.name).exists():
            raise InputError("no such device")
        if not self._capture.open(self.name, cv2.CAP_V4L2):
            raise InputError("cannot be opened: it is busy, not a camera, or you are not in the video group")
        settings = self.settings
        if settings.pixel_format:
            self._set("pixel_format", cv2.CAP_PROP_FOURCC, _fourcc(settings.pixel_format))
        if settings.width:
            self._set("width", cv2.CAP_PROP_FRAME_WIDTH, settings.width)
            self._set("height", cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        if settings.frame_rate:
            self._set("frame_rate", cv2.CAP_PROP_FPS, settings.frame_rate)
        code, self._width, self._height = (
            int(self._capture.get(key))
            for key in (cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        self._grey = next(
            (encoding for name, encoding in GREY_FORMATS.items() if _fourcc(name) == code), None
        )
        if self._grey:
            self._set("raw grey output", cv2.CAP_PROP_CONVERT_RGB, 0)
        if settings.exposure_ms:
            self._set("manual exposure", cv2.CAP_PROP_AUTO_EXPOSURE, V4L2_EXPOSURE_MANUAL)
            self._set("exposure_ms", cv2.CAP_PROP_EXPOSURE, settings.exposure_ms * V4L2_EXPOSURE_UNITS_PER_MS)
        if settings.gain >= 0:
            self._set("gain", cv2.CAP_PROP_GAIN, settings.gain)

    def _set(self, name: str, key: int, value: float) -> None:
        if not self._capture.set(key, value):
            raise InputError(f"the camera refuses {name}")

    def _receive(self) -> StampedImage:
        if self._capture.grab():
            stamp_ns = self._stamp(round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6))
            retrieved, image = self._capture.retrieve()
            if retrieved and self._grey:  # OpenCV may give the raw buffer as one row of bytes
                image = unpack_image(
                    image, self._grey, self._width, self._height, image.nbytes // self._height
                )
            if retrieved:
                return stamp_ns, image
        raise InputError("the camera stopped sending frames")


class VideoFile(_OpenCvSource):
    """Plays in real time, stamped with the time at which each frame is due."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings.device, settings)
        self._connect()

    def read(self) -> StampedImage | None:
        if self.finished:
            time.sleep(POLL_S)
            return None
        return super().read()

    def _connect(self) -> None:
        path = Path(self.name).expanduser().absolute()  # so that FFmpeg cannot take it for a URL
        if not path.is_file():
            raise InputError(f"{path}: no such video file")
        if not self._capture.open(str(path), cv2.CAP_FFMPEG):
            raise InputError(f"{path}: cannot be read as a video")
        self._period_s = 1 / (self.settings.frame_rate or max(self._capture.get(cv2.CAP_PROP_FPS), 1.0))
        self._due = time.monotonic()

    def _receive(self) -> StampedImage | None:
        time.sleep(min(max(self._due - time.monotonic(), 0), POLL_S))
        if time.monotonic() < self._due:
            return None
        grabbed, patience_s = self._capture.grab(), max(self._period_s, 0.25)
        while grabbed and time.monotonic() - self._due > patience_s:  # drop what is long overdue
            grabbed, self._due = self._capture.grab(), self._due + self._period_s
        retrieved, image = self._capture.retrieve() if grabbed else (False, None)
        if retrieved and image is not None:
            stamp_ns = time.time_ns() - round((time.monotonic() - self._due) * 1e9)
            self._due += self._period_s
            return stamp_ns, image
        if self.settings.loop:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
            return None
        self.finished = True
        raise InputError("the video has ended")


def _fourcc(code: str) -> int:
    return cv2.VideoWriter.fourcc(*code.upper().ljust(4))
