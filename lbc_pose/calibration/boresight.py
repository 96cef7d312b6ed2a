"""The laser's direction and clock offset, from an approach that the camera has tracked on its own.

As the aircraft sways, the beam wanders over deck, stern and superstructure. Only the right direction and
offset make the ranges cast against the mesh follow the measured ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation, RotationSpline

from lbc_pose.calibration.beam import angles_of, direction_of, widest_sigma
from lbc_pose.errors import InputError
from lbc_pose.estimation.sensors.laser import range_gradient
from lbc_pose.geometry.pose import Pose
from lbc_pose.measurements import NS_PER_S, Laser, RangeReading
from lbc_pose.ship.model import Ship

MAX_TURN = np.radians(0.6)  # the reach of the search
MAX_DELAY = 0.3  # seconds
# A grazing beam's range is far more sensitive to elevation than to azimuth.
SEARCH_STEPS = (np.radians(0.1), np.radians(0.025), 0.03)
SEARCH_RETURNS = 100
SEARCH_TOLERANCE = 0.01  # of the range
STARTS = 6
MAX_FRAME_GAP = 0.2
FEWEST_RETURNS = 50
MIN_EXPLAINED = 0.5
MAX_DIRECTION_SIGMA = np.radians(0.1)
SCALE_SIGMA = 0.01  # of the camera's own ranges
INLIER_SIGMAS = 4.0
BLOCKS = 10

# The unknowns: the beam's two angles, the change to its clock offset, and the camera's error of scale.
ANGLES, DELAY, SCALE = slice(0, 2), 2, 3
UNITS = np.array([1e-3, 1e-3, 1e-2, 1e-3])

TrackedPose = tuple[int, Pose, np.ndarray]  # stamp, camera_from_ship and its covariance


@dataclass(frozen=True, eq=False)
class BoresightFit:
    laser: Laser
    sigmas: np.ndarray  # of the unknowns
    scale_error: float
    returns: int
    explained_before: int
    explained_after: int


def refine_boresight(
    ship: Ship, laser: Laser, poses: Sequence[TrackedPose], readings: Sequence[RangeReading]
) -> BoresightFit:
    """`poses` must not have used the laser. `readings` already carry `laser.time_offset`."""
    flight = _Flight(ship, laser, poses, readings)
    before = np.append(angles_of(laser.direction), [0.0, 0.0])
    fits = [flight.refine(start) for start in flight.search(before)]
    yardstick = np.median([flight.sigmas(fit) for fit in fits], axis=0)
    unknowns = min(fits, key=lambda fit: np.log1p((flight.residuals(fit) / yardstick) ** 2).sum())
    explained = flight.explained(unknowns)
    if explained.mean() < MIN_EXPLAINED:
        raise InputError(
            f"no direction within {np.degrees(MAX_TURN):g}° and clock offset within {MAX_DELAY:g} s explains "
            "half of the returns: check the laser's unit and the focal length, and run `calibrate laser`"
        )
    covariance = flight.covariance(unknowns, explained)
    direction_sigma = widest_sigma(covariance[ANGLES, ANGLES])
    if not direction_sigma < MAX_DIRECTION_SIGMA:
        raise InputError(
            f"this approach fixes the direction only to {np.degrees(direction_sigma):.2f}°: "
            "record a longer one in which the beam crosses the deck, the stern and the superstructure"
        )
    refined = replace(
        laser,
        direction=direction_of(unknowns[ANGLES]),
        direction_sigma=direction_sigma,
        time_offset=laser.time_offset + float(unknowns[DELAY]),
    )
    counts = len(explained), int(flight.explained(before).sum()), int(explained.sum())
    return BoresightFit(refined, np.sqrt(np.diag(covariance)), float(unknowns[SCALE]), *counts)


class _Flight:
    def __init__(
        self, ship: Ship, laser: Laser, poses: Sequence[TrackedPose], readings: Sequence[RangeReading]
    ) -> None:
        self._ship, self._laser = ship, laser
        stamps, order = np.unique([stamp for stamp, _, _ in poses], return_index=True)
        if len(stamps) < FEWEST_RETURNS:
            raise InputError(
                f"the camera alone gave only {len(stamps)} valid poses; {FEWEST_RETURNS} are needed"
            )
        self._poses = [poses[index] for index in order]
        self._frame_times = (stamps - stamps[0]) / NS_PER_S
        self._translation = CubicSpline(self._frame_times, [pose.translation for _, pose, _ in self._poses])
        rotations = Rotation.from_matrix([pose.rotation for _, pose, _ in self._poses])
        self._rotation = RotationSpline(self._frame_times, rotations)

        # Only returns that lie within unbroken tracking for every offset searched.
        returns = [((r.stamp_ns - stamps[0]) / NS_PER_S, r.range) for r in readings if r.is_return]
        times, ranges = np.reshape(sorted(returns), (-1, 2)).T
        breaks = np.cumsum(np.diff(self._frame_times, prepend=-np.inf, append=np.inf) > MAX_FRAME_GAP)
        first, last = (np.searchsorted(self._frame_times, times + side) for side in (-MAX_DELAY, MAX_DELAY))
        covered = np.append(0, breaks)[first] == breaks[last]
        self._times, self._ranges = times[covered], ranges[covered]
        if len(self._times) < FEWEST_RETURNS:
            raise InputError(
                f"only {len(self._times)} laser returns came during tracking; {FEWEST_RETURNS} are needed"
            )

    def search(self, centre: np.ndarray) -> list[np.ndarray]:
        """The best nodes of a grid: the cost jumps at each edge of the ship, so descent would stall."""
        right, down, delays = (
            np.arange(-reach, reach + step / 2, step)
            for reach, step in zip((MAX_TURN, MAX_TURN, MAX_DELAY), SEARCH_STEPS, strict=True)
        )
        angles = centre[ANGLES] + np.stack(np.meshgrid(right, down), axis=-1).reshape(-1, 2)
        some = np.unique(np.linspace(0, len(self._times) - 1, SEARCH_RETURNS).astype(int))
        costs = []
        for delay in delays:
            cast, _ = self._cast(self._times[some] + delay, direction_of(angles))
            misfit = np.abs(cast / self._ranges[some] - 1) / SEARCH_TOLERANCE
            costs.append(np.log1p(np.minimum(misfit, 10.0) ** 2).sum(axis=1))
        best = np.unravel_index(np.argsort(costs, axis=None)[:STARTS], np.shape(costs))
        return [np.array([*angles[node], delays[row], 0.0]) for row, node in zip(*best, strict=True)]

    def refine(self, unknowns: np.ndarray) -> np.ndarray:
        def weighted(scaled: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
            return np.append(
                self.residuals(scaled * UNITS) / sigmas, scaled[SCALE] * UNITS[SCALE] / SCALE_SIGMA
            )

        for slack in (SEARCH_TOLERANCE / 2, 0.0):
            sigmas = np.hypot(self.sigmas(unknowns), slack * self._ranges)
            unknowns = (
                least_squares(weighted, unknowns / UNITS, loss="cauchy", args=(sigmas,), max_nfev=40).x
                * UNITS
            )
        return unknowns

    def residuals(self, unknowns: np.ndarray) -> np.ndarray:
        """Where the beam would miss the ship, the whole range."""
        cast = self._cast(self._times + unknowns[DELAY], direction_of(unknowns[None, ANGLES]))[0][0]
        return self._ranges - np.where(np.isfinite(cast), cast * (1 + unknowns[SCALE]), 0.0)

    def sigmas(self, unknowns: np.ndarray) -> np.ndarray:
        direction, times = direction_of(unknowns[ANGLES]), self._times + unknowns[DELAY]
        (cast,), (faces,) = self._cast(times, direction[None])
        frames = np.searchsorted(self._frame_times, times).clip(max=len(self._poses) - 1)
        variances = np.full(len(times), self._laser.sigma**2)
        for index in np.flatnonzero(np.isfinite(cast)):
            _, pose, covariance = self._poses[frames[index]]
            normal = pose.rotation @ self._ship.mesh.normals[faces[index]]
            gradient = range_gradient(pose, self._laser.origin + cast[index] * direction, normal, direction)
            variances[index] += gradient @ covariance @ gradient
        return np.sqrt(variances)

    def explained(self, unknowns: np.ndarray) -> np.ndarray:
        return np.abs(self.residuals(unknowns)) < INLIER_SIGMAS * self.sigmas(unknowns)

    def covariance(self, unknowns: np.ndarray, used: np.ndarray) -> np.ndarray:
        """The camera's errors last for seconds, so add how much the fit depends on each stretch of time."""
        sigmas, residuals = self.sigmas(unknowns), self.residuals(unknowns)
        # Of the two one-sided slopes the smaller, in case a step takes the beam off its face.
        slopes = np.array(
            [
                [self.residuals(unknowns + side * 1e-5 * step) - residuals for step in np.diag(UNITS)]
                for side in (1, -1)
            ]
        )
        slopes = np.where(np.abs(slopes[0]) < np.abs(slopes[1]), slopes[0], -slopes[1]) / 1e-5
        jacobian, misfits = (slopes / sigmas).T[used], (residuals / sigmas)[used]
        prior = np.diag((UNITS / [1.0, 1.0, 10.0, SCALE_SIGMA]) ** 2)
        information = jacobian.T @ jacobian + prior
        blocks = zip(np.array_split(jacobian, BLOCKS), np.array_split(misfits, BLOCKS), strict=True)
        shifts = np.array([np.linalg.solve(information - j.T @ j, j.T @ misfit) for j, misfit in blocks])
        return (np.linalg.inv(information) + shifts.T @ shifts) * np.outer(UNITS, UNITS)

    def _cast(self, times: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ranges and faces, (directions, times); inf where the beam misses or meets the sea first."""
        rotations = self._rotation(times).as_matrix()
        origins = np.einsum("ti,tij->tj", self._laser.origin - self._translation(times), rotations)
        rays = np.einsum("di,tij->dtj", directions, rotations)
        starts = np.broadcast_to(origins, rays.shape).reshape(-1, 3)
        ranges, faces = (
            part.reshape(rays.shape[:2]) for part in self._ship.rays.cast(starts, rays.reshape(-1, 3))
        )
        heights = origins[:, 2] + rays[:, :, 2] * np.where(faces >= 0, ranges, 0.0)
        return np.where(heights > self._ship.waterline_z, ranges, np.inf), faces
