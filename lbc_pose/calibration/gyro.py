"""A camera's mounting and delay against the gyro, from a tracked flight.

The gyro, the mounting and a tracked pose together give the deck's attitude. A deck rocks slowly and an
aircraft does not, so only the right mounting and delay leave none of the aircraft's motion in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline
from scipy.linalg import cholesky, solve_triangular
from scipy.ndimage import maximum_filter1d
from scipy.optimize import least_squares, minimize
from scipy.signal import butter, sosfiltfilt
from scipy.spatial.transform import Rotation, Slerp

from lbc_pose.errors import InputError
from lbc_pose.measurements import NS_PER_S

MAX_DELAY, SEARCH_STEP = 0.5, 0.02  # seconds
GYRO_RATE, MAX_GYRO_GAP = 100.0, 0.1
CUTOFF = 6.0  # hertz. Vibration is cut out: a gyro's own filter delays it otherwise than it does manoeuvres.
STRETCH_S, FEWEST_POSES, MOST_POSES, MOST_STRETCHES = 6.0, 30, 200, 30
ROCKING, ERROR_S = np.radians(3.0), 1.0  # the deck's sigma; how long the tracker's errors last
# Learnt for each axis: the seconds in which the rocking changes, the lasting and the passing error in the
# tracker's own sigmas, and the shake in radians.
FIRST_NOISE = np.log([2.0, 1.0, 1.0, 1e-3])
NOISE_BOUNDS = np.log([(1.0, 10.0), (0.1, 30.0), (0.1, 30.0), (1e-4, 0.05)])
WIDE = np.array([0.3, 0.3, 0.3, MAX_DELAY])  # priors that only keep an unobserved unknown finite
VIBRATION = np.radians(0.2)
JITTER_S = 0.005  # of a pose's time, by a rolling shutter and its stamp; so a jolt counts for little
BLOCK_POSES = 20
MAX_GAIN_ERROR, GAIN_SIGMAS = 0.25, 4.0

# The unknowns: the turn from the stated mounting to the true one, in body axes, and the camera's delay.
TURN, DELAY = slice(0, 3), 3
UNITS = np.array([0.01, 0.01, 0.01, 0.01])


class Attitude(NamedTuple):
    stamp_ns: int
    camera_from_ship: np.ndarray
    sigmas: np.ndarray  # about the ship's axes


@dataclass(frozen=True, eq=False)
class GyroFit:
    unknowns: np.ndarray
    sigmas: np.ndarray


def fit_to_gyro(
    attitudes: Sequence[Attitude], stamps_ns: np.ndarray, rates: np.ndarray, body_from_camera: np.ndarray
) -> GyroFit:
    """`rates` are the gyro's, at `stamps_ns`. Raises `InputError` if the flight shows nothing."""
    stretches = _stretches(attitudes, stamps_ns, rates, body_from_camera)
    if not stretches:
        raise InputError(f"no {FEWEST_POSES} valid poses in {STRETCH_S:g} s lie within unbroken gyro samples")

    def misfits(unknowns: np.ndarray) -> np.ndarray:
        return np.concatenate([each.whitened(each.deck(unknowns)) for each in stretches])

    def cost(step: np.ndarray, start: np.ndarray) -> np.ndarray:
        return np.append(misfits((start + step) * UNITS), (start + step) * UNITS / WIDE)

    starts = np.outer(np.arange(SEARCH_STEP - MAX_DELAY, MAX_DELAY, SEARCH_STEP), np.eye(4)[DELAY])
    unknowns = min(starts, key=lambda start: np.square(misfits(start)).sum())
    reach = np.array([np.inf] * 3 + [MAX_DELAY]) / UNITS
    for each in stretches:
        each.feel_vibration(unknowns[DELAY])
    for learn in (False, True):
        if learn:
            _learn_noise(stretches, unknowns)
        # For the step from the start: scipy's first stride is as long as its start, so a tiny one stays put.
        start = unknowns / UNITS
        fit = least_squares(
            cost, 0 * start, bounds=(-reach - start, reach - start), max_nfev=20, args=(start,)
        )
        unknowns = (start + fit.x) * UNITS

    rows = len(fit.fun) - len(UNITS)
    left, turned = (
        fit.fun[:rows].reshape(-1, 3),
        [each.whitened(each.turning(unknowns)) for each in stretches],
    )
    turning = np.concatenate(turned).reshape(-1, 3)
    power = np.square(turning).sum(axis=0)
    gain_errors = np.abs((left * turning).sum(axis=0)) / power
    if (
        fit.active_mask.any()
        or (gain_errors > np.maximum(MAX_GAIN_ERROR, GAIN_SIGMAS / np.sqrt(power))).any()
    ):
        raise InputError(
            f"no mounting and no delay within {MAX_DELAY:g} s make the camera turn as the gyro does: "
            "check the IMU's axes, units and clock"
        )
    # The noise is only roughly as modelled, so also see how much the fit depends on each second or so.
    covariance = np.linalg.inv(fit.jac.T @ fit.jac)
    pulls = np.add.reduceat((fit.jac * fit.fun[:, None])[:rows], np.arange(0, rows, 3 * BLOCK_POSES))
    variances = np.maximum(covariance.diagonal(), np.square(pulls @ covariance).sum(axis=0))
    return GyroFit(unknowns, np.sqrt(variances) * UNITS)


class _Stretch:
    """A few seconds of poses, with the gyro's samples around them. Times are seconds."""

    def __init__(
        self,
        times: np.ndarray,
        body_from_ship: Rotation,
        sigmas: np.ndarray,
        gyro_times: np.ndarray,
        rates: np.ndarray,
    ) -> None:
        self._times, self._body_from_ship = times, body_from_ship
        paces = np.linalg.norm(np.diff(body_from_ship.as_matrix(), axis=0), axis=(1, 2)) / np.diff(times)
        self._sigmas = np.hypot(sigmas, JITTER_S * maximum_filter1d(np.append(paces, 0) / 2**0.5, 3)[:, None])
        self._gyro = _integrated(gyro_times, rates)
        self._shaken = np.zeros((len(times),) * 2)
        self._apart = np.abs(np.subtract.outer(times, times))
        self._lasting, self._drift = np.exp(-self._apart / ERROR_S), np.outer(times, times) / STRETCH_S**2
        self._vibration = make_interp_spline(gyro_times, rates - _smoothed(rates, gyro_times), k=5)
        self.factors = [self.factor(axis, FIRST_NOISE) for axis in range(3)]

    def feel_vibration(self, delay: float) -> None:
        """Allow for the fast motion that the gyro felt at each pose, at any gain and phase."""
        felt = np.hstack([self._vibration(self._times - delay, order) for order in (0, 1)])
        felt *= VIBRATION / (np.repeat(felt.reshape(-1, 2, 3).std(axis=(0, 2)), 3) + 1e-12)
        self._shaken = felt @ felt.T

    def deck(self, unknowns: np.ndarray) -> np.ndarray:
        """Its turn since the first pose, about its own axes."""
        mounting = Rotation.from_rotvec(unknowns[TURN])
        return _since_first(self._gyro(self._times - unknowns[DELAY]) * mounting * self._body_from_ship)

    def turning(self, unknowns: np.ndarray) -> np.ndarray:
        """The gyro's share in that."""
        first = Rotation.from_rotvec(unknowns[TURN]) * self._body_from_ship[0]
        return _since_first(self._gyro(self._times - unknowns[DELAY]) * first)

    def factor(self, axis: int, noise: np.ndarray) -> np.ndarray:
        """Of the covariance of `deck`: a Gaussian process."""
        seconds, lasting, passing, shake = np.exp(noise)
        sigmas = self._sigmas[:, axis]
        covariance = ROCKING**2 * (1 + self._drift + np.exp(-0.5 * (self._apart / seconds) ** 2))
        covariance += lasting**2 * np.outer(sigmas, sigmas) * self._lasting + self._shaken
        return cholesky(covariance + np.diag((passing * sigmas) ** 2 + shake**2), lower=True)

    def whitened(self, turns: np.ndarray) -> np.ndarray:
        axes = zip(self.factors, turns.T, strict=True)
        return np.transpose([solve_triangular(factor, each, lower=True) for factor, each in axes]).ravel()


def _stretches(
    attitudes: Sequence[Attitude], stamps_ns: np.ndarray, rates: np.ndarray, body_from_camera: np.ndarray
) -> list[_Stretch]:
    """Those in which the aircraft turns most."""
    stamps_ns, order = np.unique(stamps_ns, return_index=True)
    seen_ns, chosen = np.unique([attitude.stamp_ns for attitude in attitudes], return_index=True)
    if not (len(stamps_ns) and len(seen_ns)):
        return []
    gyro_times, times, rates = (
        (stamps_ns - seen_ns[0]) / NS_PER_S,
        (seen_ns - seen_ns[0]) / NS_PER_S,
        rates[order],
    )
    runs = np.cumsum(np.diff(gyro_times, prepend=-np.inf, append=np.inf) > MAX_GYRO_GAP)
    reach = MAX_DELAY + 2 / GYRO_RATE
    first, last = (np.searchsorted(gyro_times, times + side) for side in (-reach, reach))
    covered = np.flatnonzero(np.append(0, runs)[first] == runs[last])
    starts = np.flatnonzero(np.diff(runs[last[covered]]) + np.diff(times[covered] // STRETCH_S)) + 1
    groups = [
        (group[:: len(group) // MOST_POSES + 1], slice(first[group[0]] - 1, last[group[-1]] + 1))
        for group in np.split(covered, starts)
        if len(group) >= FEWEST_POSES
    ]
    groups.sort(key=lambda group: -rates[group[1]].var(axis=0).sum())
    return [
        _Stretch(
            times[group] - times[group[0]],
            Rotation.from_matrix([body_from_camera @ attitudes[i].camera_from_ship for i in chosen[group]]),
            np.array([attitudes[i].sigmas for i in chosen[group]]),
            gyro_times[span] - times[group[0]],
            rates[span],
        )
        for group, span in groups[:MOST_STRETCHES]
    ]


def _integrated(times: np.ndarray, rates: np.ndarray) -> Slerp:
    grid = np.arange(times[0], times[-1], 1 / GYRO_RATE)
    angles = make_interp_spline(times, cumulative_trapezoid(rates, times, axis=0, initial=0), k=1)(grid)
    angles = _smoothed(angles, grid)
    attitudes = [np.eye(3)]
    for step in Rotation.from_rotvec(np.diff(angles, axis=0)).as_matrix():
        attitudes.append(attitudes[-1] @ step)
    return Slerp(grid, Rotation.from_matrix(attitudes))


def _smoothed(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    rate = (len(times) - 1) / np.ptp(times)
    return sosfiltfilt(butter(4, min(CUTOFF, 0.4 * rate), fs=rate, output="sos"), values, axis=0)


def _since_first(attitudes: Rotation) -> np.ndarray:
    return (attitudes[0].inv() * attitudes).as_rotvec()


def _learn_noise(stretches: list[_Stretch], unknowns: np.ndarray) -> None:
    """By maximum likelihood."""
    decks = [each.deck(unknowns) for each in stretches]

    def cost(noise: np.ndarray, axis: int) -> float:
        total = 0.0
        for each, deck in zip(stretches, decks, strict=True):
            factor = each.factor(axis, noise)
            misfits = solve_triangular(factor, deck[:, axis], lower=True)
            total += misfits @ misfits / 2 + np.log(factor.diagonal()).sum()
        return total

    for axis in range(3):
        options = {"eps": 1e-3, "ftol": 1e-4}
        noise = minimize(cost, FIRST_NOISE, (axis,), bounds=NOISE_BOUNDS, options=options).x
        for each in stretches:
            each.factors[axis] = each.factor(axis, noise)
