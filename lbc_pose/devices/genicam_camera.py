"""Industrial and SWIR cameras, through harvesters and the vendor's GenTL producer."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
from genicam import genapi, gentl
from harvesters.core import Harvester

from lbc_pose.devices.camera_source import CameraSettings, CameraSource, StampedImage
from lbc_pose.devices.connection import POLL_S
from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S
from lbc_pose.recordings.images import ENCODINGS, unpack_image

# The Pixel Format Naming Convention's families, by sensor_msgs' names. harvesters undoes any bit packing.
FAMILIES = {
    "Mono": "mono",
    "RGB": "rgb",
    "BGR": "bgr",
    "RGBa": "rgba",
    "BGRa": "bgra",
    "BayerRG": "bayer_rggb",
    "BayerBG": "bayer_bggr",
    "BayerGR": "bayer_grbg",
    "BayerGB": "bayer_gbrg",
}


def unpack_component(samples: np.ndarray, pixel_format: str, width: int, height: int) -> np.ndarray:
    """A copy of a buffer's flat samples as an image. 10 to 14 bits stay in the low bits of 16."""
    match = re.fullmatch(r"([A-Za-z]+)(8|10|12|14|16)(p|Packed)?", pixel_format)
    encoding = f"{FAMILIES.get(match[1] if match else '')}{8 * samples.itemsize}"
    if encoding not in ENCODINGS:
        raise InputError(f"pixel format {pixel_format} is not 8- to 16-bit Mono, RGB, BGR or Bayer")
    return unpack_image(samples.copy(), encoding, width, height, samples.nbytes // max(height, 1))


class GenICamCamera(CameraSource):
    errors = (OSError, ValueError, genapi.GenericException, gentl.GenericException)

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(f"GenICam camera {settings.device}".strip(), settings)
        if settings.gentl_producer is None or not settings.gentl_producer.is_file():
            raise InputError(f"gentl_producer must be the vendor's .cti file, not {settings.gentl_producer}")
        self._harvester = Harvester()
        self._acquirer: Any = None

    def _connect(self) -> None:
        self._harvester.add_file(str(self.settings.gentl_producer))
        self._harvester.update()
        serials = [device.serial_number for device in self._harvester.device_info_list]
        chosen = [index for index, serial in enumerate(serials) if self.settings.device in ("", serial)]
        if len(chosen) != 1:
            raise InputError(
                f"set device to one of {', '.join(serials)}" if serials else "no camera was found"
            )
        # On the main thread, harvesters would replace the program's handler for Ctrl-C with its own.
        with ThreadPoolExecutor(1) as thread:
            self._acquirer = thread.submit(self._harvester.create, chosen[0]).result()
        features = self._acquirer.remote_device.node_map
        configure(features, self.settings)
        tick_rate = getattr(features, "GevTimestampTickFrequency", None)  # elsewhere a tick is a nanosecond
        self._ticks_per_s = tick_rate.value if tick_rate and genapi.is_readable(tick_rate) else NS_PER_S
        self._acquirer.start()

    def _release(self) -> None:
        with suppress(*self.errors):
            self._harvester.reset()
        self._harvester, self._acquirer = Harvester(), None

    def _receive(self) -> StampedImage | None:
        buffer = self._acquirer.try_fetch(timeout=POLL_S)
        if buffer is None:
            return None
        with buffer:
            stamp_ns = self._stamp(self._device_ns(buffer.module))
            parts = buffer.payload.components
            if not parts or not hasattr(parts[0], "width"):
                raise InputError("the camera sends no plain images: check pixel_format")
            return stamp_ns, unpack_component(
                parts[0].data, parts[0].data_format, parts[0].width, parts[0].height
            )

    def _device_ns(self, buffer: Any) -> int:
        """Producers offer nanoseconds, ticks or neither."""
        with suppress(gentl.GenericException):
            return buffer.timestamp_ns
        with suppress(gentl.GenericException):
            return buffer.timestamp * NS_PER_S // (self._ticks_per_s or NS_PER_S)
        return 0


def configure(features: Any, settings: CameraSettings) -> None:
    """Uses the Standard Features Naming Convention. A switch that the camera lacks needs no setting."""
    for wanted, name, value, switch, position in (
        (settings.pixel_format, "PixelFormat", settings.pixel_format, "", None),
        (settings.width, "Width", settings.width, "", None),
        (settings.height, "Height", settings.height, "", None),
        (settings.exposure_ms, "ExposureTime", settings.exposure_ms * 1e3, "ExposureAuto", "Off"),
        (settings.gain >= 0, "Gain", settings.gain, "GainAuto", "Off"),
        (
            settings.frame_rate,
            "AcquisitionFrameRate",
            settings.frame_rate,
            "AcquisitionFrameRateEnable",
            True,
        ),
    ):
        if not wanted:
            continue
        if not hasattr(features, name):
            raise InputError(f"the camera has no feature {name}")
        if switch and hasattr(features, switch):
            getattr(features, switch).value = position
        feature = getattr(features, name)
        if isinstance(value, str):
            if value not in feature.symbolics:
                raise InputError(f"{name} must be one of {', '.join(feature.symbolics)}, not {value}")
        elif not feature.min <= value <= feature.max:
            raise InputError(f"{name} must be from {feature.min:g} to {feature.max:g}, not {value:g}")
        feature.value = value
