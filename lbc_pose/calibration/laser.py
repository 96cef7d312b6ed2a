"""The beam's origin and direction, from ranges to a board at several distances and tilts.

A board with normal n at distance d gives the range (d - n·origin) / (n·direction). Tilting it turns a
sideways shift of the beam into range, and moving it away tells an angle from an offset.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, brentq, least_squares

from lbc_pose.calibration.beam import direction_of, widest_sigma
from lbc_pose.calibration.stations import Station
from lbc_pose.errors import InputError
from lbc_pose.estimation.sensors.laser import range_gradient
from lbc_pose.measurements import Laser

FEWEST_STATIONS = 12
MIN_TILT_SPREAD = np.radians(10.0)  # standard deviation, about each axis
MIN_DISTANCE_RATIO = 1.5
MAX_DIRECTION_SIGMA = np.radians(0.5)
MAX_SCALE_ERROR = 0.03
SCALE_SIGMA = 0.01  # of the printed squares and the focal length together
TAPE_SIGMA = 0.005  # metres
FLATNESS_SIGMA = 0.001  # metres
OUTLIER_SIGMAS = 5.0
MAD_TO_SIGMA = 1.4826

# The unknowns. The scale is the laser's metre in the camera's metres, less one.
ANGLES, ORIGIN, SCALE = slice(0, 2), slice(2, 5), 5


@dataclass(frozen=True, eq=False)
class LaserFit:
    laser: Laser
    covariance: np.ndarray  # of the unknowns
    scale_error: float
    residuals: np.ndarray  # metres, one for each station
    residual_sigmas: np.ndarray
    used: np.ndarray
    outlook: dict[str, float]  # further data, and the direction's sigma that it should give


def fit_laser(stations: list[Station], taped_origin: tuple[float, float] | None = None) -> LaserFit:
    """`taped_origin` is the laser's x and y in the camera frame, where it has been measured."""
    problem = _Problem(stations, taped_origin)
    unknowns, used, sigmas = problem.reject_outliers()
    problem.check_geometry(used)
    variances = problem.variances(unknowns)
    freedom = used.sum() - len(unknowns) + 1  # the scale has a prior

    def solve(unexplained: float) -> OptimizeResult:
        return problem.solve(unknowns, np.sqrt(variances + unexplained**2), used)

    # What repeated readings do not average out (coarse steps, a bent board) shows between the stations.
    unexplained = 0.0
    if 2 * solve(0.0).cost > freedom:
        most = 10 * sigmas.max() + np.ptp(problem.ranges)
        unexplained = brentq(lambda sigma: 2 * solve(sigma).cost - freedom, 0.0, most, xtol=1e-5)
    solution = solve(unexplained)
    unknowns, sigmas = solution.x, np.sqrt(variances + unexplained**2)
    widening = freedom / (freedom - 2)  # Student's t, as the noise is estimated too
    information = solution.jac.T @ solution.jac / widening
    covariance = np.linalg.inv(information)
    direction_sigma = widest_sigma(covariance[ANGLES, ANGLES])
    outlook = problem.outlook(unknowns, information, widening * sigmas**2, used)

    if direction_sigma > MAX_DIRECTION_SIGMA:
        raise InputError(
            f"the data fix the direction only to {np.degrees(direction_sigma):.2f}°; "
            f"what would help most: {min(outlook, key=outlook.__getitem__)}"
        )
    sigma = max(float(np.hypot(problem.reading_sigma, unexplained)), FLATNESS_SIGMA)
    laser = Laser(unknowns[ORIGIN], direction_of(unknowns[ANGLES]), sigma, direction_sigma)
    return LaserFit(laser, covariance, unknowns[SCALE], problem.residuals(unknowns), sigmas, used, outlook)


def plane_ranges(unknowns: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    along = (offsets - normals @ unknowns[ORIGIN]) / (normals @ direction_of(unknowns[ANGLES]))
    return along * (1 + unknowns[SCALE])


class _Problem:
    def __init__(self, stations: list[Station], taped_origin: tuple[float, float] | None) -> None:
        _check_count(len(stations), "the board stood still, in clear view and with laser returns,")
        self.stations, self.taped_origin = stations, taped_origin
        poses = [station.camera_from_board for station in stations]
        self.normals = np.array([pose.rotation[:, 2] for pose in poses])
        self.offsets = np.array([pose.rotation[:, 2] @ pose.translation for pose in poses])
        echoes = [_without_strays(station.ranges) for station in stations]
        self.ranges = np.array([echo.mean() for echo in echoes])
        self.counts = np.array([len(echo) for echo in echoes])
        scatter = sum(len(echo) * echo.var() for echo in echoes)
        self.reading_sigma = float(np.sqrt(scatter / max((self.counts - 1).sum(), 1)))

    def residuals(self, unknowns: np.ndarray) -> np.ndarray:
        return self.ranges - plane_ranges(unknowns, self.normals, self.offsets)

    def variances(self, unknowns: np.ndarray) -> np.ndarray:
        direction = direction_of(unknowns[ANGLES])
        hits = unknowns[ORIGIN] + np.outer(plane_ranges(unknowns, self.normals, self.offsets), direction)
        variances = self.reading_sigma**2 / self.counts + FLATNESS_SIGMA**2
        for index, station in enumerate(self.stations):
            gradient = range_gradient(station.camera_from_board, hits[index], self.normals[index], direction)
            variances[index] += gradient @ station.covariance @ gradient
        return variances

    def solve(
        self, start: np.ndarray, sigmas: np.ndarray, used: np.ndarray, loss: str = "linear"
    ) -> OptimizeResult:
        def weighted(unknowns: np.ndarray) -> np.ndarray:
            taped = (
                [] if self.taped_origin is None else (unknowns[ORIGIN][:2] - self.taped_origin) / TAPE_SIGMA
            )
            return np.concatenate(
                ((self.residuals(unknowns) / sigmas)[used], [unknowns[SCALE] / SCALE_SIGMA], taped)
            )

        return least_squares(weighted, start, loss=loss, x_scale="jac")

    def reject_outliers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Drops stations where the beam missed the board. Returns unknowns, a mask and robust sigmas."""
        unknowns, everything = np.zeros(6), np.ones(len(self.ranges), bool)
        self.check_geometry(everything)
        ratio = float(np.median(self.ranges / plane_ranges(unknowns, self.normals, self.offsets)))
        if not 0.7 < ratio < 1.4:
            raise _scale_error(ratio)
        sigmas = 0.02 * np.abs(self.offsets)
        for _ in range(4):
            unknowns = self.solve(unknowns, sigmas, everything, "cauchy").x
            residuals, sigmas = np.abs(self.residuals(unknowns)), np.sqrt(self.variances(unknowns))
            # The fit can zero as many residuals as it has unknowns; those say nothing about the noise.
            sigmas *= max(1.0, MAD_TO_SIGMA * np.median(np.sort(residuals / sigmas)[len(unknowns) - 1 :]))
        if abs(unknowns[SCALE]) > MAX_SCALE_ERROR:
            raise _scale_error(1 + unknowns[SCALE])
        used = residuals < OUTLIER_SIGMAS * sigmas
        _check_count(int(used.sum()), "the beam hit the board")
        return unknowns, used, sigmas

    def check_geometry(self, used: np.ndarray) -> None:
        spreads, ways = np.linalg.eigh(np.cov(np.arcsin(self.normals[used, :2]).T))
        if spreads[0] < MIN_TILT_SPREAD**2:
            missing = "left and right" if abs(ways[0, 0]) > abs(ways[1, 0]) else "up and down"
            missing = "left, right, up and down" if spreads[1] < MIN_TILT_SPREAD**2 else missing
            raise InputError(f"the board's tilt varies too little: also turn it 30° to 50° {missing}")
        distances = (self.offsets / self.normals[:, 2])[used]
        if self.taped_origin is None and distances.max() < MIN_DISTANCE_RATIO * distances.min():
            raise InputError(
                f"the board stayed {distances.min():.1f} to {distances.max():.1f} m away, where an offset "
                "looks like an angle: add stations at three times or a third of that, or give --origin"
            )

    def outlook(
        self, unknowns: np.ndarray, information: np.ndarray, variances: np.ndarray, used: np.ndarray
    ) -> dict[str, float]:
        def tilted_boards(distance: float, variance: float) -> np.ndarray:
            normals = direction_of(np.radians([[45, 0], [-45, 0], [0, 45], [0, -45]] * 2))
            offsets = normals[:, 2] * distance
            moved = [plane_ranges(unknowns + step, normals, offsets) for step in 1e-6 * np.eye(6)]
            jacobian = (np.array(moved) - plane_ranges(unknowns, normals, offsets)) / 1e-6
            return jacobian @ jacobian.T / variance

        order = np.flatnonzero(used)[np.argsort(self.ranges[used])]
        near, far = self.ranges[order[[0, -1]]]
        # At twice the size and distance the picture is the same, so the board's errors double in metres.
        of_board = (self.variances(unknowns) - self.reading_sigma**2 / self.counts)[order[-4:]].mean()
        doubled = variances[order[-1]] + 3 * of_board
        gains = {
            f"8 more stations at {near:.0f} m, tilted 45°": tilted_boards(near, variances[order[0]]),
            f"8 more stations at {far:.0f} m, tilted 45°": tilted_boards(far, variances[order[-1]]),
            f"8 stations at {2 * far:.0f} m with a board twice as large": tilted_boards(2 * far, doubled),
        }
        if self.taped_origin is None:
            gains["--origin, measured to 5 mm"] = np.diag([0, 0, 1, 1, 0, 0]) / TAPE_SIGMA**2
        return {
            what: widest_sigma(np.linalg.inv(information + gain)[ANGLES, ANGLES])
            for what, gain in gains.items()
        }


def _without_strays(ranges: np.ndarray) -> np.ndarray:
    """Single echoes from behind the board, or from someone walking past."""
    deviations = np.abs(ranges - np.median(ranges))
    steps = np.diff(np.unique(ranges))
    # A coarse laser repeats one value, and its rarer neighbours are no strays.
    step = min(steps.min(initial=np.inf), 0.05 * np.median(ranges))
    return ranges[deviations <= OUTLIER_SIGMAS * max(MAD_TO_SIGMA * np.median(deviations), step)]


def _check_count(count: int, what: str) -> None:
    if count < FEWEST_STATIONS:
        raise InputError(f"{what} at only {count} stations; {FEWEST_STATIONS} are needed")


def _scale_error(ratio: float) -> InputError:
    return InputError(
        f"the ranges are {ratio:.3g} times the camera's distances to the board: check --square, "
        "the focal length, the laser's unit, and that the beam hits the board"
    )
