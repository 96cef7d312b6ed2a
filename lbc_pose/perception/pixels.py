"""Reads a frame's pixels in place, whatever its depth, channels and strides."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, float64, int64, types
from numba.core import cgutils
from numba.extending import intrinsic

from lbc_pose.compiled import helper, kernel_for, scratch

# Any 8- or 16-bit image converts to one of these, so each kernel that reads pixels is compiled just twice.
IMAGE_TYPES = [types.Array(depth, 3, "A", readonly=True) for depth in (types.uint8, types.uint16)]


ONE = np.uint64(1)


def with_channel_axis(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else image[:, :, None]


@intrinsic
def _prefetch_address(_typing: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), word(0), word(2), word(1)])

    return types.void(address), generate


@helper
def prefetch(image: np.ndarray, pixels: np.ndarray, radius: int) -> None:
    """Start loading the rows around each pixel (u and v in the first columns), so that the waits overlap."""
    for i in range(len(pixels)):
        if 0 <= pixels[i, 0] < image.shape[1] and radius <= pixels[i, 1] < image.shape[0] - radius:
            column = np.int64(image.ctypes.data) + int(pixels[i, 0]) * image.strides[1]
            for row in range(int(pixels[i, 1]) - radius, int(pixels[i, 1]) + radius + 1):
                _prefetch_address(column + row * image.strides[0])  # type: ignore[call-arg]


@kernel_for([(image, float64, float64, float64, int64, float32[:, ::1]) for image in IMAGE_TYPES])
def sample_brightness(
    image: np.ndarray, left: float, top: float, cell: float, taps: int, patch: np.ndarray
) -> None:
    """Add to `patch` the brightness, in no fixed unit, of squares `cell` pixels wide.

    (left, top) is the centre of the first. Each takes `taps` x `taps` pixels, so the cost does not grow with
    the image. Beyond the border the last pixel repeats.
    """
    height, width, channels = image.shape
    offsets, columns = scratch((taps,)), scratch((patch.shape[1], taps), np.uint64)
    for tap in range(taps):
        offsets[tap] = ((tap + 0.5) / taps - 0.5) * max(cell, 1.0) + 0.5
    for x in range(patch.shape[1]):
        for tap in range(taps):
            columns[x, tap] = min(max(left + x * cell + offsets[tap], 1), width - 2)
    if width < 3:
        return
    for y in range(patch.shape[0]):
        for offset in offsets:
            row = image[np.uint64(min(max(top + y * cell + offset, 0), height - 1))]
            for x in range(patch.shape[1]):
                total = np.uint64(0)
                for tap in range(taps):
                    column = columns[x, tap]
                    if channels == 3:
                        total += np.uint64(2) * row[column, 1] + row[column, 0] + row[column, 2]
                    else:  # the median of three drops the hot and dead pixels that infrared sensors have
                        before, after = row[column - ONE, 0], row[column + ONE, 0]
                        total += max(min(before, after), min(max(before, after), row[column, 0]))
                patch[y, x] += np.float32(np.int32(total))
