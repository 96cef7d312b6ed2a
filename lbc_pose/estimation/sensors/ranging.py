"""The laser: it vouches for the camera's scale, refines it, and is named when it cannot.

A smaller ship of the same shape, or a wrong focal length, looks right to the camera. Only the laser tells.
"""

import math
from collections import deque
from functools import partial
from statistics import median

import numpy as np

from lbc_pose.compiled import kernel
from lbc_pose.estimation.fitting.unknowns import ModelSettings
from lbc_pose.estimation.results import LastingError
from lbc_pose.estimation.sensors.alignment import FROM_SHIP, WIDE_DIRECTION, Alignment
from lbc_pose.estimation.sensors.laser import right_of
from lbc_pose.estimation.states import Cause, Objection
from lbc_pose.estimation.tally import USED, Tally
from lbc_pose.estimation.tracking.course import Course
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.small_matrices import factorise, whiten
from lbc_pose.geometry.vectors import cross, dot, norm, plus, put, scaled, vector_at
from lbc_pose.measurements import NS_PER_S, Laser, RangeReading
from lbc_pose.ship.model import Ship

ESTABLISHED = math.log(1000)  # the evidence at which the laser has vouched for this track for good
DOUBTED = -math.log(1e5)  # and the least that is kept, so that a passing fault is soon forgotten
SUSPECT = -math.log(100)  # at which it stops a track that went on while the beam was off the ship
SCALE_CHI_SQUARE = 15.1  # one false alarm in 10,000 approaches
CLOCK_REACH_NS = NS_PER_S // 4  # of a return's true time from its stamp, and so its wait for later frames
AIMED_ASIDE_S, BLIND_S = 0.4, 1.0  # with the beam off the ship; with it on the ship and no return
MAX_WAITING, RETURNS_A_FRAME = 256, 2  # only the newest few are worth a frame's time
CLUTTER = 0.004  # of the ship's length: what nets, cargo and a sagging deck do to all returns alike
STEEP, WAVES = 0.5, 3.0  # the sine of such a beam; metres from the waterline that the sea may be
VIEW_DRIFT = 0.001  # sigma of the change in the camera's error of range, in one new view

WIDE_FOCAL = 0.01  # the sigma of the focal length in a bad calibration
ASKEW = 0.02  # radians by which the camera's pointing may err otherwise at the beam, for each from the spot
ALIKE, ABOARD = 0.1, 0.5  # returns' scatter as a share of their excess; that as a share of the ship's length
WANDER_S = 2.0  # in which it also changes by one frame's own sigma

SURPLUS = "newer ones came within the same frame"
ASIDE, STRAY = "the beam was off the ship", "it is not where the camera sees the ship"
WAITING = Objection(Cause.LASER_WAIT, "waiting for the laser to confirm the camera's range")


class Ranging:
    def __init__(self, ship: Ship, laser: Laser, settings: ModelSettings, timeout_s: float) -> None:
        self._ship, self._laser, self._settings, self._timeout_s = ship, laser, settings, timeout_s
        self._fresh: deque[RangeReading] = deque(maxlen=MAX_WAITING)  # to be tested against the camera
        self._ripening: deque[RangeReading] = deque(maxlen=MAX_WAITING)  # to be learnt from
        self._last_ranges: deque[float] = deque(maxlen=3)
        self._excesses: deque[float] = deque(maxlen=9)
        self._heard_ns: int | None = None
        self._first_frame_ns: int | None = None
        self._evidence = self._aside_s = self._blind_s = 0.0
        self._established = self._excused = False
        self._stamp_ns, self._distance = 0, 1.0
        self._beam = np.asarray(laser.direction, float)
        self.tally = Tally()
        self.residual = math.nan  # of the newest return that the course's last frame used
        self.use(Camera.pinhole(2, 2, 1000.0))

    def use(self, camera: Camera) -> None:
        settings, laser = self._settings, self._laser
        centre = settings.centre_sigma_px(camera.width, camera.fx) / camera.fx
        self._drift = math.hypot(laser.direction_sigma, math.radians(settings.laser_direction_sigma_deg))
        direction = math.hypot(self._drift, centre)
        shape = settings.shape_sigma(self._ship.length)
        self._new_alignment = partial(
            Alignment, self._ship, laser, direction, settings.laser_clock_sigma_s, shape
        )
        self.alignment = self._new_alignment()
        self.restart(keep_doubt=False)

    @property
    def excess(self) -> tuple[float, float]:
        """The share by which the laser finds the range longer than the camera does, and its information."""
        if self._has_slipped:
            return 0.0, 0.0
        excess, information = self.alignment.excess
        return excess, information / (1 + information * self._clutter**2)

    @property
    def _has_slipped(self) -> bool:
        """The camera may have, since they last agreed."""
        return self._established and self._evidence <= 0

    @property
    def _clutter(self) -> float:
        return CLUTTER * self._ship.length / self._distance

    @property
    def has_seen_ship(self) -> bool:
        return self._established or self._evidence > 0

    def add_to(self, lasting: LastingError, pose: Pose) -> None:
        """The beam's place in the image is better known than the image's centre, so it corrects that too.

        One far from its pixel shows a bad calibration, which is the laser's or the camera's.
        """
        lasting.scale_variance = self.alignment.knocked * WIDE_FOCAL**2
        pointing = self.alignment.knocked * WIDE_DIRECTION**2 / 2
        _add_pointing(lasting.covariance, pose.translation, pointing)
        if not self._has_slipped:
            lasting.laser_rows = np.zeros((len(self.alignment.shown.rows), 7))
            noises = self._drift**2 + pointing, self._clutter**2
            write_rows(*self.alignment.shown, *noises, self._beam, pose.translation, lasting.laser_rows)

    def restart(self, keep_doubt: bool) -> None:
        """A new track may be of another ship, so the laser must vouch again."""
        self._evidence = min(self._evidence, 0.0) if keep_doubt else 0.0
        if not self.alignment.other_size:
            self.alignment.suspect_size()
        elif not keep_doubt:  # what was learnt of the laser was learnt from that other ship
            self.alignment = self._new_alignment()
        self._established, self._excused, self._aside_s, self._blind_s = False, False, 0.0, 0.0
        self._ripening.clear()

    def add(self, reading: RangeReading) -> None:
        self._heard_ns = reading.stamp_ns
        stuck = self._last_ranges.count(reading.range) == self._last_ranges.maxlen
        self.tally.heard += 1
        if not reading.is_return:
            self.tally.add("no return")
        elif stuck and self._established:
            self.tally.add("it repeats the last ones exactly")
        else:
            self._last_ranges.append(reading.range)
            self._fresh.append(reading)

    def follow(self, course: Course, novelty: float, variance: float, learn: bool) -> None:
        """Compare the returns up to the course's newest frame with it. `learn` once it is of our ship.

        `variance` is the changing part of that frame's range, as a share.
        """
        seconds, self._stamp_ns = min(abs(course.stamp_ns - self._stamp_ns) / NS_PER_S, 0.1), course.stamp_ns
        self._distance, self.residual = course.pose.distance, math.nan
        self.alignment.loosen(VIEW_DRIFT**2 * novelty + variance * seconds / WANDER_S)
        expected = self.alignment.expected(course.pose)
        if expected < self._laser.max_range:
            self._aside_s, self._blind_s = 0.0, self._blind_s + seconds
        else:
            self._aside_s += seconds
        due = _due(self._fresh, course.stamp_ns)
        for reading in due[:-RETURNS_A_FRAME]:
            self.tally.add(SURPLUS, abs(course.stamp_ns - reading.stamp_ns) < CLOCK_REACH_NS)
        for reading in due[-RETURNS_A_FRAME:]:
            self._test(reading, course, expected)
        ripe = _due(self._ripening, course.stamp_ns - CLOCK_REACH_NS) if learn else []
        for reading in ripe[-RETURNS_A_FRAME:]:
            self._weigh(reading, course, learn=True)

    def verdict(self, stamp_ns: int, camera_variance: float) -> tuple[Objection | None, Objection | None]:
        """What stops the pose being valid, and what is wrong with the laser even if nothing does.

        `camera_variance` is of the camera's own range, as a share.
        """
        fault = self._silence(stamp_ns)
        if fault and self._timeout_s:
            return fault, fault
        excess, information = self.excess
        if excess**2 * information > SCALE_CHI_SQUARE * (1 + camera_variance * information):
            return (_disagreement(excess),) * 2
        if self.alignment.other_size:
            return (_disagreement(self.alignment.other_size),) * 2
        if self._evidence < 0 and len(self._excesses) > 1:
            fault = _disagreement(median(self._excesses))
            if self._evidence < SUSPECT and self._traces_ship():
                return fault, fault
        elif self._blind_s > BLIND_S:
            reason = f"the laser points at the ship but gives no return from it, for {self._blind_s:.1f} s"
            fault = fault or Objection(Cause.LASER_BLIND, reason)
        # Coming over the ship's side, a beam meets rails and sea, so one stray return decides nothing.
        self._excused = (self._excused and self._evidence > SUSPECT and self._blind_s <= BLIND_S) or (
            not self._evidence and self._aside_s > AIMED_ASIDE_S
        )
        excused = self._excused or (not self._evidence and fault and not self._timeout_s)
        return None if self.has_seen_ship or excused else fault or WAITING, fault

    def _traces_ship(self) -> bool:
        """Spray and rain scatter, and the sea lies beyond. Returns that are all off alike may be right."""
        middle = median(self._excesses)
        scatter = median(abs(excess - middle) for excess in self._excesses)
        return scatter < ALIKE * abs(middle) and abs(middle) * self._distance < ABOARD * self._ship.length

    def _silence(self, stamp_ns: int) -> Objection | None:
        if self._first_frame_ns is None or stamp_ns < self._first_frame_ns:
            self._first_frame_ns = stamp_ns
        patience_s = self._timeout_s or BLIND_S
        age_s = (stamp_ns - (self._first_frame_ns if self._heard_ns is None else self._heard_ns)) / NS_PER_S
        if abs(age_s) <= patience_s:
            return None
        side = "behind" if age_s > 0 else "ahead of"
        stamps = (
            "none has come" if self._heard_ns is None else f"its stamps are {abs(age_s):.1f} s {side} them"
        )
        return Objection(Cause.LASER_SILENT, f"the laser is silent, or not on the frames' clock: {stamps}")

    def _test(self, reading: RangeReading, course: Course, expected: float) -> None:
        if self._is_from_sea(reading.range, course.pose, expected):
            self.tally.add(ASIDE)
            return
        ratio = self._weigh(reading, course, learn=False)
        if ratio is None:
            return
        self._blind_s = 0.0
        self.tally.add(USED if ratio > 1 else STRAY if expected < math.inf else ASIDE)
        self.residual = self.alignment.residual if ratio > 1 else self.residual
        # A return says nothing against the camera if the beam may well have passed the ship.
        if ratio > 1 or expected < math.inf:
            evidence = self._evidence + math.log(FROM_SHIP * ratio + 1 - FROM_SHIP)
            self._evidence = min(max(evidence, DOUBTED), ESTABLISHED)
            self._established |= self._evidence >= ESTABLISHED
        if expected < math.inf:
            self._excesses.append((reading.range - expected) / course.pose.distance)
        if self._evidence > 0 or not self._established:
            self._ripening.append(reading)

    def _is_from_sea(self, measured: float, pose: Pose, expected: float) -> bool:
        """A steep beam that just misses the deck's edge reads the sea, which would pass for a larger ship."""
        up = pose.rotation[:, 2]
        if (climb := self._laser.direction.dot(up)) >= -STEEP:
            return False
        above_sea = (
            (self._laser.origin - pose.translation).dot(up) + measured * climb - self._ship.waterline_z
        )
        return bool(abs(above_sea) < min(WAVES, abs((expected - measured) * climb)))

    def _weigh(self, reading: RangeReading, course: Course, learn: bool) -> float | None:
        poses = course.history.around(reading.stamp_ns, CLOCK_REACH_NS)
        if not len(poses[0]):
            return None
        return self.alignment.weigh(reading.range, poses, course.range_rate, course.miss, learn)


@kernel
def write_rows(
    shown: np.ndarray,
    values: np.ndarray,
    variances: np.ndarray,
    drift: float,
    clutter: float,
    direction: np.ndarray,
    translation: np.ndarray,
    rows: np.ndarray,
) -> None:
    """`LastingError.laser_rows` from `Shown`. `drift` and `clutter` are variances, of direction and scale."""
    ahead, distance = vector_at(direction, 0), norm(vector_at(translation, 0))
    down, sight = cross(ahead, right_of(ahead)), scaled(vector_at(translation, 0), 1 / distance)
    askew, across = plus(ahead, sight, -1.0), plus(down, sight, -dot(down, sight))
    drift += ASKEW**2 * dot(askew, askew)
    noise, columns = np.zeros((len(rows), len(rows))), np.zeros((7, len(rows)))
    for i in range(len(rows)):
        # Where the ship is truly lower than the camera has it, the beam seems to point higher.
        by_shift = plus(scaled(sight, shown[i, 1]), across, -shown[i, 0])
        put(columns[:, i], 0, scaled(by_shift, 1 / distance))
        columns[6, i], noise[i, i] = values[i], variances[i]
        for j in range(i + 1):
            noise[i, j] += drift * shown[i, 0] * shown[j, 0] + clutter * shown[i, 1] * shown[j, 1]
    factorise(noise)
    for k, column in enumerate(columns):
        whiten(noise, column, 0)
        for i in range(len(rows)):
            rows[i, k] = column[i]


@kernel
def _add_pointing(covariance: np.ndarray, translation: np.ndarray, variance: float) -> None:
    """An error of the optical axis turns the whole pose about the camera."""
    x, y, z = translation
    for turn in ((0.0, -z, y, 1.0, 0.0, 0.0), (z, 0.0, -x, 0.0, 1.0, 0.0)):
        for a in range(6):
            for b in range(6):
                covariance[a, b] += variance * turn[a] * turn[b]


def _due(readings: deque[RangeReading], until_ns: int) -> list[RangeReading]:
    """Takes those up to a time."""
    due = []
    while readings and not 0 < readings[0].stamp_ns - until_ns < 2 * NS_PER_S:
        due.append(readings.popleft())
    return due


def _disagreement(excess: float) -> Objection:
    reason = f"laser and camera disagree on range by {excess:+.1%}: check both calibrations"
    return Objection(Cause.LASER_DISAGREES, reason)
