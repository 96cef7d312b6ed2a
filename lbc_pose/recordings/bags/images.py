"""An Image as a CompressedImage, as image_transport would send it. `messages.image_of` reads it back."""

from typing import Any

import cv2

from lbc_pose.errors import InputError
from lbc_pose.formats.images import encoding_of, unpack_image
from lbc_pose.formats.messages import image_of
from lbc_pose.recordings.bags.storage import typestore

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
# A sensor's noise leaves no runs or repeats to search for, so Huffman codes alone are faster and smaller.
OPTIONS = {
    "png": (cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY),
    "jpeg": (cv2.IMWRITE_JPEG_QUALITY, 95),
}


def compress_image(data: bytes, codec: str) -> memoryview:
    """From CDR to CDR."""
    image: Any = typestore().deserialize_cdr(data, IMAGE)
    pixels, encoding = _pixels(image, keep_mosaic=codec == "png")
    codec = codec if pixels.itemsize == 1 else "png"  # JPEG has no 16 bits
    done, stored = cv2.imencode(f".{codec}", pixels, OPTIONS[codec])
    if not done:
        raise InputError(f"the image is too large for {codec}")
    described = f"{encoding}; {codec} compressed {encoding}"
    message = typestore().types[COMPRESSED_IMAGE](image.header, described, stored.ravel())
    return typestore().serialize_cdr(message, COMPRESSED_IMAGE)


def _pixels(image: Any, keep_mosaic: bool) -> tuple[Any, str]:
    encoding = image.encoding.lower()
    if keep_mosaic and encoding.startswith("bayer_"):  # a third of the colour picture
        grey = f"mono{encoding[len('bayer_rggb') :]}"
        size = image.width, image.height, image.step
        return unpack_image(image.data, grey, *size, bool(image.is_bigendian)), encoding
    pixels = image_of(image)
    return pixels, encoding_of(pixels)
