"""Industrial and SWIR cameras, through harvesters and the vendor's GenTL producer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
from genicam import genapi, gentl
from harvesters.core import Harvester
from harvesters.util.pfnc import dict_by_ints

from lbc_pose.devices.camera_source import CameraSettings, CameraSource, StampedImage
from lbc_pose.devices.connection import POLL_S
from lbc_pose.devices.genicam_formats import unpack_buffer
from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S

PAYLOADS = gentl.PAYLOADTYPE_INFO_IDS
COMPRESSED = (PAYLOADS.PAYLOAD_TYPE_JPEG, PAYLOADS.PAYLOAD_TYPE_JPEG2000, PAYLOADS.PAYLOAD_TYPE_H264)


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
        if len(self._acquirer.data_streams) != 1:
            raise InputError("the camera must have exactly one data stream")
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
        buffer = self._acquirer.try_fetch(timeout=POLL_S, is_raw=True)
        if buffer is None:
            return None
        try:
            stamp_ns = self._stamp(self._device_ns(buffer))
            return stamp_ns, image_in(buffer, self._acquirer.remote_device.node_map)
        finally:
            buffer.parent.queue_buffer(buffer)

    def _device_ns(self, buffer: Any) -> int:
        """Producers offer nanoseconds, ticks or neither."""
        with suppress(gentl.GenericException):
            return buffer.timestamp_ns
        with suppress(gentl.GenericException):
            return buffer.timestamp * NS_PER_S // (self._ticks_per_s or NS_PER_S)
        return 0


def image_in(buffer: Any, features: Any) -> np.ndarray:
    """A producer may convert the image, so its word counts. Where it has none, the camera's does."""
    if buffer.payload_type == PAYLOADS.PAYLOAD_TYPE_MULTI_PART:
        source, names = buffer.parts[0], ("data_format", "x_padding", "data_offset")
    elif buffer.payload_type in COMPRESSED:
        raise InputError("the camera sends compressed images: turn its compression off")
    else:
        source, names = buffer, ("pixel_format", "padding_x", "image_offset")

    def told(name: str) -> int:
        with suppress(gentl.GenericException):
            return getattr(source, name)
        return 0

    code, padding, offset = map(told, names)
    code = code or features.PixelFormat.get_int_value()
    # Cameras may use old names (RGB10Packed is not packed), so the table goes first. It lacks new codes.
    pixel_format = dict_by_ints.get(code) or features.PixelFormat.get_entry(code).symbolic
    width, height = told("width") or features.Width.value, told("height") or features.Height.value
    return unpack_buffer(memoryview(buffer.raw_buffer)[offset:], pixel_format, width, height, padding)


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
