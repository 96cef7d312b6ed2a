"""V4L2 cameras, through OpenCV. It does not tell when a driver changes a setting, so each is read back."""

import fcntl
import math
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2

from lbc_pose.devices.camera_source import CameraSettings, CameraSource, StampedImage
from lbc_pose.devices.connection import POLL_S
from lbc_pose.errors import InputError
from lbc_pose.formats.images import decode_image, unpack_image
from lbc_pose.measurements import NS_PER_S

# From linux/videodev2.h: the numbers of two requests, and the fields that we read of their structures.
GET_FORMAT, GET_PARAMETERS = 4, 21
ONE_PLANE, MANY_PLANES = 1, 9
FORMATS = {ONE_PLANE: struct.Struct("I0P2I4s4xI180x"), MANY_PLANES: struct.Struct("I0P2I4s12xI172x")}
PARAMETERS = struct.Struct("I8x2I184x")
EXPOSURE_MANUAL = 1
EXPOSURE_UNITS_PER_MS = 10

# OpenCV's conversion would cut deep grey to 8 bits, and version 4.11 loses the shape of BGR.
RAW_FORMATS = {"GREY": "mono8", "Y10": "mono16", "Y12": "mono16", "Y16": "mono16", "BGR3": "bgr8"}
# Also read raw: for a damaged one, OpenCV gives the previous image again, which would get a new stamp.
JPEG_FORMATS = ("MJPG", "JPEG")
# OpenCV takes rows to follow each other without padding. Compressed formats have no rows.
BYTES_PER_PIXEL = {
    **dict.fromkeys((*JPEG_FORMATS, "S910"), 0),
    **dict.fromkeys(("GREY", "BA81", "GBRG", "GRBG", "NV12", "NV21", "YU12", "YV12", "411P"), 1),
    **dict.fromkeys(("Y10", "Y12", "Y16", "YUYV", "UYVY"), 2),
    **dict.fromkeys(("BGR3", "RGB3"), 3),
    **dict.fromkeys(("XR24", "AR24"), 4),
}


class Mode(NamedTuple):
    pixel_format: str
    width: int
    height: int
    frame_rate: float  # 0 if the driver does not tell
    row_bytes: int = 0

    def __str__(self) -> str:
        rate = f" at {self.frame_rate:.4g} Hz" if self.frame_rate else ""
        return f"{self.pixel_format} {self.width}x{self.height}{rate}"


def current_mode(device: str) -> Mode:
    """From the driver itself: OpenCV changes the mode as it opens a camera, to 640x480 at 30 Hz."""
    with open(device, "rb", buffering=0) as file:

        def ask(number: int, layout: struct.Struct, buffer_type: int) -> tuple:
            request = 3 << 30 | layout.size << 16 | ord("V") << 8 | number
            question = struct.pack("I", buffer_type).ljust(layout.size, b"\0")
            return layout.unpack(fcntl.ioctl(file, request, question))[1:]

        for buffer_type, layout in FORMATS.items():
            with suppress(OSError):
                width, height, code, row_bytes = ask(GET_FORMAT, layout, buffer_type)
                seconds = frames = 0
                with suppress(OSError):
                    seconds, frames = ask(GET_PARAMETERS, PARAMETERS, buffer_type)
                name = code.decode("ascii", "backslashreplace").strip()
                return Mode(name, width, height, seconds and frames / seconds, row_bytes)
    raise InputError("not a V4L2 camera")


class V4l2Camera(CameraSource):
    errors = (OSError, cv2.error)

    def __init__(self, settings: CameraSettings) -> None:
        device = settings.device or "0"
        super().__init__(f"/dev/video{device}" if device.isdigit() else device, settings)
        if settings.pixel_format:
            _check_readable(settings.pixel_format.upper())
        if bool(settings.width) != bool(settings.height):
            raise InputError("a V4L2 camera takes width and height together")
        os.environ["OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT"] = "1"  # seconds that `grab` waits, in place of 10
        self._capture = cv2.VideoCapture()
        self._own_mode: Mode | None = None  # as first found: a failed attempt or a power cycle changes it

    def _connect(self) -> None:
        if not Path(self.name).exists():
            raise InputError("no such device")
        if not os.access(self.name, os.R_OK | os.W_OK):
            raise InputError("permission denied: join the video group")
        settings = self.settings
        own = self._own_mode = self._own_mode or current_mode(self.name)
        if not self._capture.open(self.name, cv2.CAP_V4L2):
            raise InputError("cannot be opened: it is busy, or has no pixel format that can be read")
        self._mode = self._set_mode(
            Mode(
                settings.pixel_format.upper() or own.pixel_format,
                settings.width or own.width,
                settings.height or own.height,
                settings.frame_rate or own.frame_rate,
            )
        )
        if self._mode.pixel_format in (*RAW_FORMATS, *JPEG_FORMATS):
            self._set("raw output", cv2.CAP_PROP_CONVERT_RGB, 0)
        if settings.exposure_ms:
            self._set("manual exposure", cv2.CAP_PROP_AUTO_EXPOSURE, EXPOSURE_MANUAL)
            self._set("exposure_ms", cv2.CAP_PROP_EXPOSURE, settings.exposure_ms, EXPOSURE_UNITS_PER_MS)
        if settings.gain >= 0:
            self._set("gain", cv2.CAP_PROP_GAIN, settings.gain)
        self._capture.grab()  # starts the stream; `waitAny` would give up on a camera that is slow to start

    def _release(self) -> None:
        self._capture.release()

    def _set_mode(self, wanted: Mode) -> Mode:
        _check_readable(wanted.pixel_format)
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*wanted.pixel_format.ljust(4)))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, wanted.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, wanted.height)
        if wanted.frame_rate:
            self._capture.set(cv2.CAP_PROP_FPS, max(round(wanted.frame_rate), 1))  # it takes whole numbers
        mode = current_mode(self.name)
        if mode[:3] != wanted[:3] or (
            self.settings.frame_rate and abs(mode.frame_rate - wanted.frame_rate) > 1
        ):
            raise InputError(f"asked for {wanted}, the camera gives {mode}")
        if 0 < mode.width * BYTES_PER_PIXEL[mode.pixel_format] < mode.row_bytes:
            raise InputError(f"the rows of {mode} are padded to {mode.row_bytes} bytes: choose another width")
        return mode

    def _set(self, name: str, key: int, value: float, units: int = 1) -> None:
        """Drivers round to their own steps, and silently clip to their limits."""
        if not self._capture.set(key, round(value * units)):
            raise InputError(f"the camera refuses {name}")
        granted = self._capture.get(key) / units
        if not math.isclose(granted, value, rel_tol=0.1, abs_tol=0.5 / units):
            raise InputError(f"asked for {name} {value:g}, the camera gives {granted:g}")

    def _receive(self) -> StampedImage | None:
        try:
            if not len(cv2.VideoCapture.waitAny([self._capture], round(POLL_S * NS_PER_S))[1]):
                return None
        except cv2.error as error:
            raise InputError("the camera stopped sending frames") from error
        stamp_ns = self._stamp(round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6))
        retrieved, image = self._capture.retrieve()
        if not retrieved or image is None:
            return None
        pixel_format, width, height = self._mode[:3]
        if pixel_format in JPEG_FORMATS:
            with suppress(InputError):
                return stamp_ns, decode_image(image)
            return None
        if pixel_format in RAW_FORMATS:  # OpenCV may give the raw buffer as one row of bytes
            row_bytes = width * BYTES_PER_PIXEL[pixel_format]
            image = unpack_image(image, RAW_FORMATS[pixel_format], width, height, row_bytes)
        return stamp_ns, image


def _check_readable(pixel_format: str) -> None:
    if pixel_format not in BYTES_PER_PIXEL:
        raise InputError(f"set pixel_format to one of {', '.join(BYTES_PER_PIXEL)}, not {pixel_format}")
