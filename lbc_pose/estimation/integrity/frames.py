"""Refuses frames that cannot show the present: by their stamps, or because the picture has frozen."""

import math

import numpy as np
from numba import float64

from lbc_pose.compiled import helper, kernel_for
from lbc_pose.estimation.cues.cue import Search
from lbc_pose.estimation.fitting.lines import CONTRAST, FOUND, NORMAL_U, NORMAL_V, U, V
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.geometry.small_matrices import factorise, inner, median, whiten
from lbc_pose.measurements import Frame, RangeReading
from lbc_pose.perception.pixels import IMAGE_TYPES, with_channel_axis

BACKWARDS = Objection(Cause.STAMP, "the frame's stamp is earlier than the last one's")
REPEATED = Objection(Cause.STAMP, "the frame repeats the last one's stamp")
FROZEN = Objection(Cause.FROZEN, "the image is frozen")

# Pixels. A picture that shifts by less than the first is still, and by more than the second has surely moved.
# From the third in a frame, nothing stops dead.
STILL_PX, MOVED_PX, MOVING_PX = 0.05, 0.15, 0.3
STILL_CHI_SQUARE = 16.3  # of three degrees of freedom: one frozen frame in a thousand exceeds it
SATURATION_PX = 1.5
SLOWING = 0.6  # the share of its pace that a picture keeps for a frame, however hard the aircraft brakes
GRACE_PX = 2.5  # one that was braking to a turn may rest, until a freeze could be hiding this much motion
FEWEST_WITNESSES = 12
RANGE_SIGMAS = 5.0
# Columns of a witness, a pixel on an edge: where it is, its brightness, and the slope of that.
COLUMN, ROW, LEVEL, SLOPE_U, SLOPE_V, WITNESS_SIZE = range(6)


class FrameCheck:
    """A counter, a clock, noise and compression all change a frozen picture, but none moves the ship's edges.

    A hover may be as still as that. But no aircraft stops dead, or stands while its laser's range runs.
    """

    def __init__(self, laser_sigma: float, may_stop_dead: bool) -> None:
        self._laser_sigma, self._may_stop_dead = laser_sigma, may_stop_dead
        self._last: Frame | None = None
        self._glimpse = b""
        self._witnesses = np.empty((0, WITNESS_SIZE))
        self._pace = 0.0  # in pixels a frame, the least that the picture can still be moving at
        self._speed, self._is_braking = 0.0, False  # when it last moved
        self._frames = 0  # since the witnesses were taken
        self._ranges: list[float] = []  # the last three since the picture last moved
        self.has_moved = False

    @property
    def is_steady(self) -> bool:
        """Whether the laser bears out a still picture."""
        return (
            len(self._ranges) == 3
            and max(self._ranges) - min(self._ranges) < RANGE_SIGMAS * self._laser_sigma
        )

    def doubt_motion(self) -> None:
        """A new track may have begun on a picture that was already frozen."""
        self.has_moved = False

    def add_range(self, reading: RangeReading) -> None:
        if reading.is_return:
            self._ranges = [*self._ranges[-2:], reading.range]

    def watch(self, search: Search) -> None:
        """Take the frame's edges as witnesses. Old ones stay until they move, so that a creep adds up."""
        if len(self._witnesses) < FEWEST_WITNESSES:
            witnesses = np.empty((len(search.lines), WITNESS_SIZE))
            self._witnesses = witnesses[: _choose_witnesses(search.image, search.lines, witnesses)]
            self._frames = 0

    def objection(self, frame: Frame) -> Objection | None:
        last, self._last = self._last, frame
        height, width = frame.image.shape[:2]
        glimpse = self._glimpse
        self._glimpse = frame.image[height // 2, width // 2 : width // 2 + 64].tobytes()
        if last is None:
            return None
        if frame.stamp_ns <= last.stamp_ns:
            return REPEATED if frame.stamp_ns == last.stamp_ns else BACKWARDS
        # A working sensor's noise changes every frame.
        if glimpse == self._glimpse and np.array_equal(frame.image, last.image):
            return FROZEN
        if frame.image.shape != last.image.shape or len(self._witnesses) < FEWEST_WITNESSES:
            self._witnesses = self._witnesses[:0]
            return None
        moved, is_still = _motion(with_channel_axis(frame.image), self._witnesses)
        self._frames += 1
        if moved > MOVED_PX and not is_still:
            before, self._speed = self._speed, moved / self._frames
            self._is_braking = self._frames == 1 and 2 * self._speed - before < MOVING_PX < before
            self._pace = 0.0 if self._may_stop_dead else max(self._speed, SLOWING * self._pace)
            self.has_moved, self._ranges, self._witnesses = True, [], self._witnesses[:0]
            return None
        if not is_still and self._frames == 1:
            return None
        steps = np.diff(self._ranges) / (RANGE_SIGMAS * self._laser_sigma)
        if len(steps) == 2 and min(abs(steps)) > 1 and 0.3 < steps[0] / steps[1] < 3:
            self._pace, self._is_braking = SATURATION_PX, False
        is_turning = self._is_braking and self._pace * self._frames < GRACE_PX
        return FROZEN if self._pace > MOVING_PX and not is_turning else None


@helper
def _sum_of(image: np.ndarray, left: int, top: int, width: int, height: int) -> float:
    total = np.int64(0)
    for y in range(top, top + height):
        for x in range(left, left + width):
            pixel = image[np.uint64(y), np.uint64(x)]
            total += np.int64(pixel[0]) + pixel[1] + pixel[2] if len(pixel) == 3 else np.int64(pixel[0])
    return float(total)


@helper
def _level(image: np.ndarray, column: int, row: int) -> float:
    return _sum_of(image, column - 1, row - 1, 3, 3)


@kernel_for([(image, float64[:, ::1], float64[:, ::1]) for image in IMAGE_TYPES])
def _choose_witnesses(image: np.ndarray, lines: np.ndarray, witnesses: np.ndarray) -> int:
    """The stronger half of the edges, which noise and compression change least."""
    count, contrasts = 0, np.zeros(len(lines))
    for i in range(len(lines)):
        contrasts[i] = lines[i, CONTRAST]
    usual = median(contrasts)
    for line in lines:
        if line[CONTRAST] > usual:
            nu, nv = line[NORMAL_U], line[NORMAL_V]
            x, y = int(line[U] + line[FOUND] * nu + 0.5), int(line[V] + line[FOUND] * nv + 0.5)
            if 2 <= x < image.shape[1] - 2 and 2 <= y < image.shape[0] - 2:
                witness = witnesses[count]
                witness[COLUMN], witness[ROW], witness[LEVEL] = x, y, _level(image, x, y)
                witness[SLOPE_U] = (
                    _sum_of(image, x + 1, y - 1, 2, 3) - _sum_of(image, x - 2, y - 1, 2, 3)
                ) / 2
                witness[SLOPE_V] = (
                    _sum_of(image, x - 1, y + 1, 3, 2) - _sum_of(image, x - 1, y - 2, 3, 2)
                ) / 2
                count += bool(witness[SLOPE_U] or witness[SLOPE_V])
    return count


@kernel_for([(image, float64[:, ::1]) for image in IMAGE_TYPES])
def _motion(image: np.ndarray, witnesses: np.ndarray) -> tuple[float, bool]:
    """The pixels by which a shift and a zoom have moved the witnesses, and whether that may be none."""
    count = len(witnesses)
    changes, sizes, slopes = np.zeros(count), np.zeros(count), np.zeros(count)
    middle_u = middle_v = 0.0
    for i in range(count):
        witness = witnesses[i]
        slopes[i] = math.sqrt(witness[SLOPE_U] ** 2 + witness[SLOPE_V] ** 2)
        change = _level(image, int(witness[COLUMN]), int(witness[ROW])) - witness[LEVEL]
        changes[i] = min(max(change, -SATURATION_PX * slopes[i]), SATURATION_PX * slopes[i])
        sizes[i] = abs(changes[i])
        middle_u, middle_v = middle_u + witness[COLUMN] / count, middle_v + witness[ROW] / count
    usual_change, usual_slope = median(sizes), median(slopes)
    if usual_change > SATURATION_PX / 3 * usual_slope:
        return usual_change / usual_slope, False
    information, gradient, row, power = np.zeros((3, 3)), np.zeros(3), np.zeros(3), 0.0
    for i in range(count):
        witness, weight = witnesses[i], 1 / (1 + (slopes[i] / usual_slope) ** 2)  # or an overlay would rule
        row[0], row[1] = witness[SLOPE_U], witness[SLOPE_V]
        row[2] = row[0] * (witness[COLUMN] - middle_u) + row[1] * (witness[ROW] - middle_v)
        power += weight * slopes[i] ** 2
        for a in range(3):
            gradient[a] += weight * row[a] * changes[i]
            information[a, a] += 1e-9
            for b in range(a + 1):
                information[a, b] += weight * row[a] * row[b]
    factorise(information)
    whiten(information, gradient, 0)
    explained = inner(gradient, gradient)
    moved = math.sqrt(explained / power)
    return moved, moved < STILL_PX or explained < STILL_CHI_SQUARE * 0.5 * (1.48 * usual_change) ** 2
