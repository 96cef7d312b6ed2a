"""The laser's direction, clock offset and bias, and the camera's error of range, from returns off the ship.

A small change of direction moves the beam to another surface, so no one linearisation serves. A bank of
Kalman filters, started all over the prior, is weighed by how well each explains the returns.
"""

import math
from typing import NamedTuple

import numpy as np

from lbc_pose.compiled import allocating_helper, helper, kernel
from lbc_pose.estimation.sensors import kalman
from lbc_pose.estimation.sensors.laser import right_of
from lbc_pose.geometry.pose import Pose, Rigid, rigid_of
from lbc_pose.geometry.small_matrices import variance_along
from lbc_pose.geometry.vectors import Vector, cross, dot, norm, plus, turned_back, unit, vector_at
from lbc_pose.measurements import Laser
from lbc_pose.ship.model import Ship
from lbc_pose.ship.rays import Tree, cast_ray

RIGHT, DOWN, CLOCK, BIAS, SCALE, SIZE = range(6)
USUAL_FILTERS, WIDE_FILTERS = 48, 336
# A laser that has been knocked or badly timed: how often, and its sigmas in radians and seconds.
WIDE_PRIOR, WIDE_DIRECTION, WIDE_CLOCK = 0.02, math.radians(0.3), 0.1
OTHER_SIZE_FILTERS, OTHER_SIZE_PRIOR, OTHER_SIZE_SIGMA = 48, 0.005, 0.2
SUSPICION = math.log(20)  # a grazing beam never proves another size, so one chance in 20 stops the pose
ACQUITTAL = math.log(1000)  # the odds that clear a ship once it has seemed to be of another size
SCALE_SIGMA = 0.025  # wider than the camera's own, so that the laser can contradict it
SAME_SIZE = 2 * SCALE_SIGMA
FROM_SHIP = 0.8  # of the returns of a beam that is on the ship; the rest are of sea and spray
# Shares of those: from something that stands before the mesh's surface, and from anywhere along the ship.
FROM_CLUTTER, FROM_ELSEWHERE = 0.2, 0.05
CLUTTER_HEIGHT, CLUTTER_LENGTHS = 1.0, 0.04  # how far it stands off: in metres, and at least in ship lengths
LASTING = 2.0  # errors of pose and shape last over several returns, so each counts for this much less
TILT_SIGMA, RANGE_SIGMA = 0.03, 0.0015  # of the return's distance from the spot; of one frame's range
NEGLIGIBLE = 10.0  # the log of the ratio of weights at which a filter is left out
SLIGHT, CLEAR_RATIO = 4.0, 10.0
# The unknowns that correct the camera's pose. RIGHT shows only at a few edges, too roughly for that.
OF_POSE = [DOWN, SCALE]


class Bank(NamedTuple):
    means: np.ndarray
    covariances: np.ndarray
    log_weights: np.ndarray

    @staticmethod
    def spread(groups: list[tuple[int, float, np.ndarray, tuple[float, ...]]]) -> "Bank":
        """Each group has a count, a probability, its prior's sigmas, and the share of those in each filter.

        What a filter's own sigma leaves of the prior is covered by where the filters start.
        """
        counts, chances, priors, own = (np.array(column) for column in zip(*groups, strict=True))
        priors, own = priors.repeat(counts, axis=0), own.repeat(counts, axis=0)
        draws = np.random.default_rng(0).standard_normal((len(priors) // 2, SIZE)).repeat(2, axis=0)
        draws[::2] *= -1
        covariances = np.eye(SIZE) * (priors * own)[:, None] ** 2
        return Bank(
            draws * priors * np.sqrt(1 - own**2), covariances, np.log(chances / counts).repeat(counts)
        )


class Shown(NamedTuple):
    """What the returns alone say of the unknowns OF_POSE: rows of a Jacobian, values and variances."""

    rows: np.ndarray
    values: np.ndarray
    variances: np.ndarray


class Alignment:
    def __init__(
        self, ship: Ship, laser: Laser, direction_sigma: float, clock_sigma: float, shape: float
    ) -> None:
        self._surface = ship.rays.tree, ship.mesh.normals, ship.waterline_z
        self._beam = np.asarray(laser.origin, float), np.asarray(laser.direction, float)
        self._ship_length, self._shape, self._sigma = ship.length, shape, float(laser.sigma)
        self._usual = np.array([direction_sigma, direction_sigma, clock_sigma, laser.sigma, SCALE_SIGMA])
        wide = np.maximum([WIDE_DIRECTION, WIDE_DIRECTION, WIDE_CLOCK, 0, 0], self._usual)
        self._ours = Bank.spread(
            [
                (USUAL_FILTERS, 1 - WIDE_PRIOR, self._usual, (0.7, 0.45, 0.7, 1, 1)),
                (WIDE_FILTERS, WIDE_PRIOR, wide, (0.45, 0.15, 0.25, 1, 1)),
            ]
        )
        self._scale_prior = SCALE_SIGMA**2
        self.estimate = np.empty((SIZE, 2))  # each unknown's mean and sigma
        self._summarise()
        self.residual = math.nan  # metres by which the last return was longer than the bank expected
        self.suspect_size()

    def suspect_size(self) -> None:
        """On a flat deck, a beam turned far enough explains any range. So a ship of another size competes."""
        sigmas = np.append(self._usual[:SCALE], OTHER_SIZE_SIGMA)
        self._others = Bank.spread([(OTHER_SIZE_FILTERS, OTHER_SIZE_PRIOR, sigmas, (0.9, 0.7, 0.9, 1, 0.15))])
        self._others.log_weights[:] += self._log_weight
        self.other_size = 0.0  # the share by which the range is wrong, if that story is likely

    @property
    def excess(self) -> tuple[float, float]:
        """The share by which the returns alone make the range longer, and its information."""
        mean, sigma = self.estimate[SCALE].tolist()
        information = 1 / sigma**2 - 1 / self._scale_prior
        # The bank is not Gaussian, so the prior can be divided out only once the returns outweigh it.
        return (
            (mean / sigma**2 / information, information)
            if information * self._scale_prior > 1
            else (0.0, 0.0)
        )

    def expected(self, pose: Pose) -> float:
        """The range along the beam as calibrated; infinite if that misses the ship."""
        return _range_as_calibrated(*self._surface, *self._beam, pose.rotation, pose.translation)

    def loosen(self, variance: float) -> None:
        """The camera's error of range changes with the view."""
        self._ours.covariances[:, SCALE, SCALE] += variance
        self._scale_prior += variance

    def weigh(
        self, measured: float, poses: tuple[np.ndarray, ...], range_rate: float, shake: float, learn: bool
    ) -> float:
        """How much likelier the return is to be from the ship, where the camera puts it, than from anything.

        `poses` are `PoseHistory.around` the return. `shake` is the pointing's error between frames.
        """
        given = (
            *(*self._surface, self._ship_length, self._shape, *self._beam, self._sigma),
            *(float(measured), *poses, range_rate, shake, learn),
        )
        # Filters can only add to the ratio, so a test needs the slight ones only if the rest fall short.
        ratio, self.residual = _weigh(*given, False, NEGLIGIBLE if learn else SLIGHT, *self._ours)
        if not learn and ratio < CLEAR_RATIO:
            ratio = _weigh(*given, False, NEGLIGIBLE, *self._ours)[0]
        if learn:
            self._summarise()
            _weigh(*given, True, NEGLIGIBLE, *self._others)
            other = np.empty((SIZE, 2))
            log_weight = _moments(*self._others, other, np.empty((SIZE, SIZE)))[0]
            margin, size = ACQUITTAL if self.other_size else SUSPICION, other.item(SCALE, 0)
            is_suspect = log_weight > self._log_weight - margin and abs(size) > SAME_SIZE
            self.other_size = size if is_suspect else 0.0
        return ratio

    def _summarise(self) -> None:
        covariance = np.empty((SIZE, SIZE))
        self._log_weight, self.knocked = _moments(*self._ours, self.estimate, covariance)
        direction = math.sqrt(self._usual[DOWN] ** 2 + self.knocked * WIDE_DIRECTION**2)
        priors = np.array([direction, math.sqrt(self._scale_prior)])
        variances, axes = np.linalg.eigh(covariance[OF_POSE][:, OF_POSE] / priors / priors[:, None])
        # As in `excess`, but along each axis. On a flat deck only one mixture of DOWN and SCALE shows.
        shown = variances < 0.5
        rows, variances = np.ascontiguousarray(axes.T[shown] / priors), variances[shown]
        self.shown = Shown(
            rows, rows @ self.estimate[OF_POSE, 0] / (1 - variances), variances / (1 - variances)
        )


@kernel
def _range_as_calibrated(
    tree: Tree,
    normals: np.ndarray,
    waterline_z: float,
    origin: np.ndarray,
    direction: np.ndarray,
    rotation: np.ndarray,
    translation: np.ndarray,
) -> float:
    start, beam = _in_ship_frame(rigid_of(rotation, translation), origin, vector_at(direction, 0))
    return range_to_surface(tree, normals, waterline_z, start, beam, (beam, beam))[0]


@helper
def _in_ship_frame(pose: Rigid, origin: np.ndarray, direction: Vector) -> tuple[Vector, Vector]:
    return turned_back(pose[0], plus(vector_at(origin, 0), pose[1], -1.0)), turned_back(pose[0], direction)


@helper
def range_to_surface(
    tree: Tree,
    normals: np.ndarray,
    waterline_z: float,
    start: Vector,
    beam: Vector,
    ways: tuple[Vector, Vector],
) -> tuple[float, float, float, float]:
    """The range (infinite for a miss), its change as the beam turns each way, and its change by height."""
    expected, face = cast_ray(tree, start, beam)
    if face < 0 or start[2] + expected * beam[2] < waterline_z:
        return math.inf, 0.0, 0.0, 0.0
    normal = vector_at(normals[face], 0)
    grazing = 1 / dot(normal, beam)
    return (
        expected,
        -expected * dot(normal, ways[0]) * grazing,
        -expected * dot(normal, ways[1]) * grazing,
        grazing,
    )


@kernel
def _weigh(
    tree: Tree,
    normals: np.ndarray,
    waterline_z: float,
    ship_length: float,
    shape_sigma: float,
    origin: np.ndarray,
    direction: np.ndarray,
    sigma: float,
    measured: float,
    times: np.ndarray,
    rotations: np.ndarray,
    translations: np.ndarray,
    range_rate: float,
    shake: float,
    learn: bool,
    resized: bool,
    negligible: float,
    means: np.ndarray,
    covariances: np.ndarray,
    log_weights: np.ndarray,
) -> tuple[float, float]:
    ahead = vector_at(direction, 0)
    right = right_of(ahead)
    down = cross(ahead, right)
    distance = norm(vector_at(translations[-1], 0))
    anything = 1 / (2 * distance + ship_length)  # the density of a return that is not the ship's
    aboard = abs(measured - distance) < ship_length
    stray = (1 - FROM_SHIP) / FROM_SHIP * anything + aboard * FROM_ELSEWHERE / ship_length
    innovation, jacobian, noise = np.zeros(1), np.zeros((1, SIZE)), np.zeros((1, 1))
    best, total, explained, on_ship, missed = -math.inf, 0.0, 0.0, 0.0, 0.0
    for log_weight in log_weights:
        best = max(best, log_weight)
    for h in range(len(means)):
        mean, likelihood = means[h], 0.0
        if log_weights[h] < best - negligible:
            total += math.exp(log_weights[h] - best) if log_weights[h] >= best - NEGLIGIBLE else 0.0
            log_weights[h] = best - NEGLIGIBLE - 0.01 if learn else log_weights[h]
            continue
        time = min(max(mean[CLOCK], times[0]), times[-1])
        later = min(max(np.searchsorted(times, time), 1), len(times) - 1)
        earlier = max(later - 1, 0)
        gap = times[later] - times[earlier] + 1e-9
        share = (time - times[earlier]) / gap
        aimed = plus(plus(ahead, right, mean[RIGHT]), down, mean[DOWN])
        start = beam = (0.0, 0.0, 0.0)
        for frame, weight in ((earlier, 1 - share), (later, share)):
            pose = rigid_of(rotations[frame], translations[frame])
            start_then, beam_then = _in_ship_frame(pose, origin, aimed)
            start, beam = plus(start, start_then, weight), plus(beam, beam_then, weight)
        beam, beyond = unit(beam), mean[CLOCK] - time
        ways = turned_back(pose[0], right), turned_back(pose[0], down)
        expected, by_right, by_down, grazing = range_to_surface(tree, normals, waterline_z, start, beam, ways)
        if expected < math.inf:
            row = jacobian[0]
            row[RIGHT], row[DOWN], row[CLOCK], row[BIAS] = by_right, by_down, range_rate, 1.0
            # A wrong range shifts the whole ship; a ship of another size scales every range.
            row[SCALE] = expected if resized else distance
            innovation[0] = measured - expected - range_rate * beyond - mean[BIAS] - mean[SCALE] * row[SCALE]
            unseen = (beyond**2 + covariances[h, CLOCK, CLOCK]) / 0.04**2  # in frames, squared
            noise[0, 0] = sigma**2 + LASTING * (
                (by_right**2 + by_down**2) * shake**2 * (0.3 + unseen)
                + (0.5 * shape_sigma * grazing) ** 2
                + (TILT_SIGMA * (expected - distance)) ** 2
                + (RANGE_SIGMA * distance) ** 2
            )
            short = max(CLUTTER_HEIGHT * abs(grazing), CLUTTER_LENGTHS * ship_length)
            spread = math.sqrt(noise[0, 0] + variance_along(row, covariances[h]))
            surface, clutter = _densities(innovation[0], spread, short)
            likelihood = surface + clutter
            believed = surface / (likelihood + stray)
            if learn and believed > 1e-4:
                _update_in_part(mean, covariances[h], innovation, jacobian, noise, believed)
        weight = math.exp(log_weights[h] - best)
        # A filter that has had to change the range by much explains the return, but not as the camera does.
        total, explained = total + weight, explained + weight * likelihood * (abs(mean[SCALE]) < SAME_SIZE)
        if expected < math.inf:
            on_ship, missed = on_ship + weight, missed + weight * innovation[0]
        if learn:
            log_weights[h] += math.log(1 + likelihood / stray) / LASTING
    return explained / total / anything, missed / on_ship


@helper
def _densities(miss: float, sigma: float, short: float) -> tuple[float, float]:
    """Of a return from the mesh's surface, and from clutter, which only ever shortens a range."""
    density = math.exp(-0.5 * (miss / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))
    clutter = 0.5 * math.erfc(miss / (sigma * math.sqrt(2))) * math.exp(min(miss, 0.0) / short) / short
    return (1 - FROM_CLUTTER - FROM_ELSEWHERE) * density, FROM_CLUTTER * clutter


@allocating_helper
def _update_in_part(
    mean: np.ndarray,
    covariance: np.ndarray,
    innovation: np.ndarray,
    jacobian: np.ndarray,
    noise: np.ndarray,
    share: float,
) -> None:
    """The mean and covariance of a mixture: updated with probability `share`, and else as they were."""
    step, updated = np.zeros(SIZE), np.zeros((SIZE, SIZE))
    for a in range(SIZE):
        for b in range(SIZE):
            updated[a, b] = covariance[a, b]
    kalman.update(step, updated, innovation, jacobian, noise, math.inf)
    for a in range(SIZE):
        mean[a] += share * step[a]
        for b in range(SIZE):
            covariance[a, b] += share * (updated[a, b] - covariance[a, b] + (1 - share) * step[a] * step[b])


@kernel
def _moments(
    means: np.ndarray,
    covariances: np.ndarray,
    log_weights: np.ndarray,
    estimate: np.ndarray,
    covariance: np.ndarray,
) -> tuple[float, float]:
    """Also gives the log of the bank's whole weight, and the share of that in wide filters."""
    best, total, wide = -math.inf, 0.0, 0.0
    estimate[:], covariance[:] = 0.0, 0.0
    for log_weight in log_weights:
        best = max(best, log_weight)
    for h in range(len(means)):
        if log_weights[h] >= best - NEGLIGIBLE:
            weight = math.exp(log_weights[h] - best)
            total, wide = total + weight, wide + weight * (h >= USUAL_FILTERS)
            for a in range(SIZE):
                estimate[a, 0] += weight * means[h, a]
                for b in range(SIZE):
                    covariance[a, b] += weight * (means[h, a] * means[h, b] + covariances[h, a, b])
    for a in range(SIZE):
        estimate[a, 0] /= total
    for a in range(SIZE):
        for b in range(SIZE):
            covariance[a, b] = covariance[a, b] / total - estimate[a, 0] * estimate[b, 0]
        estimate[a, 1] = math.sqrt(max(covariance[a, a], 1e-30))
    return best + math.log(total), wide / total
