"""Reads a frame's pixels in place, whatever its depth, channels and strides."""

import numpy as np
from numba import float32, float64, int64, types

from lbc_pose.compiled import helper, kernel_for
from lbc_pose.geometry.small_matrices import ONE

# Any 8- or 16-bit image converts to one of these, so each kernel that reads pixels is compiled just twice.
IMAGE_TYPES = [types.Array(depth, 3, "A", readonly=True) for depth in (types.uint8, types.uint16)]


def with_channel_axis(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else image[:, :, None]


@helper
def _add_rows(
    image: np.ndarray, top: float, cell: float, offsets: np.ndarray, columns: np.ndarray, patch: np.ndarray
) -> None:
    for y in range(patch.shape[0]):
        for offset in offsets:
            row = image[np.uint64(min(max(top + y * cell + offset, 0), len(image) - 1))]
            for x in range(patch.shape[1]):
                total = np.uint64(0)
                for tap in range(len(offsets)):
                    column = columns[x, tap]
                    if image.shape[2] == 3:
                        total += np.uint64(2) * row[column, 1] + row[column, 0] + row[column, 2]
                    else:  # the median of three drops the hot and dead pixels that infrared sensors have
                        before, after = row[column - ONE, 0], row[column + ONE, 0]
                        total += max(min(before, after), min(max(before, after), row[column, 0]))
                patch[y, x] += np.float32(np.int32(total))


@kernel_for([(image, float64, float64, float64, int64, float32[:, ::1]) for image in IMAGE_TYPES])
def sample_brightness(
    image: np.ndarray, left: float, top: float, cell: float, taps: int, patch: np.ndarray
) -> None:
    """Add to `patch` the brightness, in no fixed unit, of squares `cell` pixels wide.

    (left, top) is the centre of the first. Each takes `taps` x `taps` pixels, so the cost does not grow with
    the image. Beyond the border the last pixel repeats.
    """
    width = image.shape[1]
    offsets, columns = np.zeros(taps), np.zeros((patch.shape[1], taps), np.uint64)
    for tap in range(taps):
        offsets[tap] = ((tap + 0.5) / taps - 0.5) * max(cell, 1.0) + 0.5
    for x in range(patch.shape[1]):
        for tap in range(taps):
            columns[x, tap] = min(max(left + x * cell + offsets[tap], 1), width - 2)
    if width >= 3:
        _add_rows(image, top, cell, offsets, columns, patch)
