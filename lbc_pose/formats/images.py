"""Pixel encodings and image files, turned into what `Frame` holds."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from lbc_pose.errors import InputError

MAX_IMAGE_BYTES = 1 << 29


class Encoding(NamedTuple):
    sample_bytes: int
    channels: int
    conversion: int | None  # to BGR


_LAYOUTS = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    # OpenCV names a mosaic by the second and third pixels of its second row.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_PLAIN = {1: "mono", 3: "bgr", 4: "bgra"}
ENCODINGS = {
    **{f"{name}{8 * size}": Encoding(size, *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)},
    **{f"{8 * size}uc{n}": Encoding(size, *_LAYOUTS[name]) for n, name in _PLAIN.items() for size in (1, 2)},
    **dict.fromkeys(("uyvy", "yuv422"), Encoding(1, 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), Encoding(1, 2, cv2.COLOR_YUV2BGR_YUY2)),
}
# A plane of brightness, then interleaved chroma: (rows of `step` bytes per image row, conversion).
SEMI_PLANAR = {
    "nv12": (1.5, cv2.COLOR_YUV2BGR_NV12),
    "nv21": (1.5, cv2.COLOR_YUV2BGR_NV21),
    "nv24": (1, None),
}


def unpack_image(
    data: Any, encoding: str, width: int, height: int, step: int, big_endian: bool = False
) -> np.ndarray:
    """A buffer in one of sensor_msgs' encodings. Grey and BGR in native byte order are views of `data`."""
    name, rows = encoding.lower(), height
    if name in SEMI_PLANAR:  # of nv24, which OpenCV cannot convert, the brightness alone is used
        rows, layout = int(height * SEMI_PLANAR[name][0]), Encoding(1, 1, SEMI_PLANAR[name][1])
    elif name in ENCODINGS:
        layout = ENCODINGS[name]
    else:
        raise InputError(f"image encoding {encoding!r} is not 8- or 16-bit mono, colour, Bayer or YUV")
    size, channels, conversion = layout
    held, row_bytes = memoryview(data).nbytes, width * channels * size
    if not width or not height or step < row_bytes or held < step * (rows - 1) + row_bytes:
        raise InputError(f"{held} bytes in rows of {step} do not make a {width}x{height} {encoding} image")
    dtype = np.dtype(f"{'>' if big_endian else '<'}u{size}")
    image = np.ndarray((rows, width, channels), dtype, data, strides=(step, channels * size, size))
    image = np.require(image[..., 0] if channels == 1 else image, f"=u{size}", ["ALIGNED"])
    try:
        return image if conversion is None else cv2.cvtColor(image, conversion)
    except cv2.error as error:
        raise InputError(f"a {encoding} image cannot be {width}x{height}") from error


def encoding_of(image: np.ndarray) -> str:
    """The sensor_msgs name for a `Frame`'s image."""
    return f"{'mono' if image.ndim == 2 else 'bgr'}{8 * image.itemsize}"


def decode_image(data: Any) -> np.ndarray:
    """The bytes of an image file, at their own depth. EXIF rotation is ignored, as calibration does."""
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    stored = np.frombuffer(data, np.uint8)
    # For this, libpng would print a line of its own.
    if bytes(stored[:4]) == b"\x89PNG" and b"IEND" not in bytes(stored[-4096:]):
        raise InputError("not a readable image: the PNG is cut short")
    try:
        image = cv2.imdecode(stored, flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError("not a readable image: it is damaged, or not PNG, JPEG, TIFF, BMP or PNM")
    return image


def read_image(path: Path) -> np.ndarray:
    return decode_image(read_image_bytes(path))


def read_image_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("no such image file")
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise InputError(f"larger than the {MAX_IMAGE_BYTES >> 20} MB limit for images")
    return path.read_bytes()
