"""The layouts of GenICam's Pixel Format Naming Convention. harvesters unpacks some of them wrongly."""

import math
import re
from typing import Any

import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.formats.images import ENCODINGS, unpack_image

FAMILIES = {  # by sensor_msgs' names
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
FORMAT = re.compile(rf"({'|'.join(FAMILIES)})(?:(8|16)|(10|12|14)(p|(?<!14)Packed)?)")


def unpack_buffer(data: Any, pixel_format: str, width: int, height: int, padding: int = 0) -> np.ndarray:
    """A copy of the image in `data`, whose rows each end in `padding` bytes. Samples keep their values."""
    match = FORMAT.fullmatch(pixel_format)
    if not match:
        raise InputError(f"pixel format {pixel_format} is not 8- to 16-bit Mono, RGB, BGR or Bayer")
    bits, packing = int(match[2] or match[3]), match[4]
    encoding = f"{FAMILIES[match[1]]}{8 if bits == 8 else 16}"
    stored_bits = {"p": bits, "Packed": 12}.get(packing, 8 * ENCODINGS[encoding].sample_bytes)
    row_bytes, spare_bits = divmod(width * ENCODINGS[encoding].channels * stored_bits, 8)
    if spare_bits:
        raise InputError(f"rows of {pixel_format} must end on a whole byte: make width a multiple of 4")
    rows = unpack_image(data, "mono8", row_bytes, height, row_bytes + padding).copy()
    if packing:
        rows = _from_stream(rows, bits) if packing == "p" else _from_pairs(rows, bits)
    return unpack_image(rows, encoding, width, height, rows.nbytes // height)


def _from_stream(rows: np.ndarray, bits: int) -> np.ndarray:
    """The samples' bits follow each other, the lowest first."""
    group_bits = math.lcm(bits, 8)
    groups = rows.reshape(-1, group_bits // 8)
    samples = np.zeros((len(groups), group_bits // bits), "<u2")
    for index, start in enumerate(range(0, group_bits, bits)):
        for byte in range(start // 8, (start + bits + 7) // 8):
            part, shift = groups[:, byte].astype(np.uint16), 8 * byte - start
            samples[:, index] |= part << shift if shift > 0 else part >> -shift
    return samples & (1 << bits) - 1


def _from_pairs(rows: np.ndarray, bits: int) -> np.ndarray:
    """GigE Vision's: two samples' high bytes, and between them a byte with the rest of each in one half."""
    first, shared, second = rows.reshape(-1, 3).T.astype(np.uint16)
    low_bits = bits - 8
    mask = (1 << low_bits) - 1
    return np.column_stack([first << low_bits | shared & mask, second << low_bits | shared >> 4 & mask])
