"""Is the camera mounted as stated? All that is given in the aircraft's or the world's axes rests on that.

A deck is level on average. So is an aircraft, far more roughly, which serves when no IMU gives its attitude.
Neither shows a turn about the vertical, but the gyro does.
"""

import math
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.sensors.inertial import Inertial
from lbc_pose.geometry.rotation import log_rotation
from lbc_pose.measurements import NS_PER_S

EVERY_NS, MEMORY = 3 * NS_PER_S // 20, 130  # between samples, and how many count: about 20 s
TILT_CHI_SQUARE, TURN_CHI_SQUARE = 23.0, 25.9  # of 2 and of 3 degrees of freedom: one false alarm in 100,000
# Sigmas of pitch and roll: of a ship's lasting trim and list, of its rocking, and of an aircraft's attitude.
TRIM, ROCKING, FLYING = np.radians([(1.0, 2.5), (3.5, 7.0), (7.0, 12.0)])
ROCKING_SAMPLES = 27  # over more than these, about half a roll, the rocking averages out
OVERLAP = 3.0  # changes of rate share their poses, so each counts for this much less
LEAST_TURN = math.radians(5.0)  # a gyro's own errors of scale and timing can look like a smaller one
PHASE_NS = NS_PER_S // 100  # a fair share of a vibration's period, and next to none of a manoeuvre's
FAINTEST = 0.05  # rad/s², of `_rates`' vibration: a manoeuvre leaks less than this into it
UNFELT = 0.05  # of the vibration's power: what falls between the gyro's samples, and does not average out
ADVICE = "check camera_rpy_deg"


class Attitudes(NamedTuple):
    stamp_ns: int
    camera_from_ship: np.ndarray
    camera_from_world: np.ndarray | None  # by the IMU and the stated mounting
    vibration: np.ndarray  # see `_vibration`


class MountingCheck:
    def __init__(self, body_from_camera: np.ndarray, imu: Inertial) -> None:
        self._body_from_camera, self._imu = body_from_camera, imu
        self._last: Attitudes | None = None
        self._last_rates: np.ndarray | None = None
        self._against_gravity, self._against_aircraft, self._changes = _Mean(), _Mean(), _Mean()
        self.fault = ""

    def add(self, stamp_ns: int, camera_from_ship: np.ndarray) -> None:
        last = self._last
        if last and 0 <= stamp_ns - last.stamp_ns < EVERY_NS:
            return
        attitude = self._imu.attitude(stamp_ns)
        camera_from_world = None if attitude is None else (attitude @ self._body_from_camera).T
        self._last = Attitudes(stamp_ns, camera_from_ship, camera_from_world, self._vibration(stamp_ns))
        rates = self._rates(last, self._last) if last and self._imu.is_fitted else None
        if rates is not None and self._last_rates is not None:
            change = rates - self._last_rates  # the deck's own turning is too slow to show in this
            self._changes.add(np.outer(change, change))
        self._last_rates = rates
        if camera_from_world is None:
            self._against_aircraft.add(self._body_from_camera @ camera_from_ship[:, 2])
        else:
            self._against_gravity.add(camera_from_world[:, 2] @ camera_from_ship)
        self.fault = self._tilt_fault() or self._turn_fault()

    def _vibration(self, stamp_ns: int) -> np.ndarray:
        """What the gyro feels of it at two moments, which between them give its phase."""
        rates = []
        for stop_ns in range(stamp_ns, stamp_ns - 4 * PHASE_NS, -PHASE_NS):
            inertia = self._imu.between(stop_ns - PHASE_NS, stop_ns) if self._imu.is_fitted else ""
            if isinstance(inertia, str):
                return np.zeros(6)
            rates.append(inertia.rate)
        return np.diff(rates, 2, axis=0).ravel()

    def _rates(self, start: Attitudes, stop: Attitudes) -> np.ndarray | None:
        """The camera's mean rate of turn, as it sees it and as the IMU does, and the vibration's part."""
        if not 0 < stop.stamp_ns - start.stamp_ns < 3 * EVERY_NS:
            return None
        per_second = NS_PER_S / (stop.stamp_ns - start.stamp_ns)
        seen = log_rotation(start.camera_from_ship @ stop.camera_from_ship.T)
        # The attitude goes first, so that a gyro whose own axes are wrong does not refute the mounting.
        if start.camera_from_world is not None and stop.camera_from_world is not None:
            felt = log_rotation(start.camera_from_world @ stop.camera_from_world.T)
        elif isinstance(inertia := self._imu.between(start.stamp_ns, stop.stamp_ns), str):
            return None
        else:
            felt = inertia.rate / per_second
        return per_second * np.concatenate([seen, felt, stop.vibration - start.vibration])

    def _tilt_fault(self) -> str:
        by_gravity = bool(self._against_gravity.count)
        up = self._against_gravity if by_gravity else self._against_aircraft
        x, y, z = up.value.tolist()
        variances = TRIM**2 + (ROCKING / max(up.count / ROCKING_SAMPLES, 1.0)) ** 2
        variances += 0.0 if by_gravity else FLYING**2
        tilts = np.array([math.atan2(x, math.hypot(y, z)), math.atan2(y, z)])
        if (tilts**2 / variances).sum() < TILT_CHI_SQUARE:
            return ""
        slope = f"by the stated mounting the deck slopes {math.degrees(math.atan2(math.hypot(x, y), z)):.0f}°"
        return f"{slope} against {'gravity' if by_gravity else 'the aircraft'}: {ADVICE}"

    def _turn_fault(self) -> str:
        changes, count = self._changes.value, self._changes.count
        if count < ROCKING_SAMPLES or not _is_turned(changes[:6, :6], count, 0.0):
            return ""
        # An IMU feels vibration late, and a circling that is late looks like one that is turned. So the turn
        # must still show once whatever follows the vibration is regressed out of both rates.
        shaken = changes[:6, 6:] @ np.linalg.solve(changes[6:, 6:] + FAINTEST**2 * np.eye(6), changes[6:, :6])
        if not _is_turned(changes[:6, :6] - shaken, count, UNFELT * shaken.trace()):
            return ""
        return f"the camera turns about other axes than the IMU: {ADVICE}, and the IMU's axes"


def _is_turned(moments: np.ndarray, count: int, allowance: float) -> bool:
    """Wahba's problem, and an F-test of the turn that it finds against none."""
    paired = moments[:3, 3:]
    spans = np.linalg.svd(paired, compute_uv=False)
    most = spans[0] + spans[1] + math.copysign(spans[2], np.linalg.det(paired))
    gained, left = 2 * (most - paired.trace()), moments.trace() - 2 * most
    chance = OVERLAP * TURN_CHI_SQUARE * left / count + allowance
    return bool(gained > max(chance, LEAST_TURN**2 * moments.trace() / 2))


class _Mean:
    """Of the last MEMORY values or so."""

    def __init__(self) -> None:
        self.value: np.ndarray = np.zeros(())
        self.count = 0

    def add(self, value: np.ndarray) -> None:
        self.count = min(self.count + 1, MEMORY)
        self.value = self.value + (value - self.value) / self.count
