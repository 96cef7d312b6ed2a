"""What the flight has shown of the errors that repeat: the camera's calibration and the ship's shape.

It outlives any track. Frames from one place repeat their errors, so each counts as far as its view is new.
"""

import numpy as np

from lbc_pose.compiled import helper, kernel
from lbc_pose.estimation.fitting import unknowns as un
from lbc_pose.estimation.fitting.assessment import USUAL_MISFIT
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.small_matrices import inner
from lbc_pose.ship.parts import PARTS

FIRST_WOBBLE_PX, LEAST_WOBBLE_PX, MOST_WOBBLE_PX = 0.6, 0.03, 4.0
MOST_ROUGHNESS = 4.0
ROUGH_SHIP = 1.4  # where a ship is rougher than this, the calibration is taken to be as much worse
ORDINARY_NOISE, LEAST_NOISE, MOST_NOISE = 1.1, 0.3, 3.0
NOISE_RATE = 0.2
VARIANCE_MEMORY, INERTIA = 0.9, 5.0  # a size as it was counts as so many observed unknowns
PART_FREEDOM = 4.0  # of the Student's t that parts' offsets follow: one may be far out on a ship that is true


class Model:
    def __init__(self, settings: un.ModelSettings, ship_length: float) -> None:
        self._settings, self._length = settings, ship_length
        self.camera: Camera | None = None
        self.sigmas = np.zeros(un.NOISE + 1)
        self.roughness = 1.0  # how many times its setting the shape's sigma is seen to be
        self.part_sizes = np.ones(PARTS)  # the same for each part's offset, and never less
        # From what is remembered alone, or a wrong edge would hold its line.
        self.guess = np.zeros(un.UNKNOWNS)
        self.prior, self.pull = np.eye(un.UNKNOWNS), np.zeros(un.UNKNOWNS)
        self._remembered = np.zeros((un.UNKNOWNS, un.UNKNOWNS))
        self._remembered_pull = np.zeros(un.UNKNOWNS)  # its gradient where every unknown is zero
        # Sums of squares, and of how far each unknown was observed: of the wobble, then of each part.
        self._variances = np.zeros((1 + PARTS, 2))
        self._frames, self._steady = 0, np.zeros(un.LASTING - un.WOBBLE)

    @property
    def is_rough(self) -> bool:
        return sum(self.part_sizes.tolist()) > ROUGH_SHIP * PARTS

    def use(self, camera: Camera) -> None:
        """Another calibration has other errors, and what was learnt of the ship is tied up with them."""
        self.camera, settings = camera, self._settings
        self.sigmas[:] = (
            *(settings.focal_sigma, settings.centre_sigma_px(camera.width, camera.fx)),
            *(settings.distortion_sigma_px, settings.readout_sigma_s, FIRST_WOBBLE_PX),
            *(settings.shape_sigma(self._length), self._length, ORDINARY_NOISE),
        )
        self._remembered[:], self._remembered_pull[:], self.roughness = 0.0, 0.0, 1.0
        self.part_sizes[:] = 1.0
        self.doubt_sizes()
        self.guess[:] = 0.0
        self._refresh()

    def doubt_sizes(self) -> None:
        """The noise and roughness so far may be of something else, so the next frame's word replaces them."""
        self._variances[:], self._frames = 0.0, 0

    def learn(
        self, solution: np.ndarray, factor: np.ndarray, variances: np.ndarray, misfit: float, novelty: float
    ) -> None:
        """From an accepted fit. `novelty` is zero unless it is trusted to be of our ship."""
        if novelty:
            lasting = slice(un.LASTING, None)
            # The factor's last block holds what is known of these unknowns, whatever the pose.
            known = factor[lasting, lasting] @ factor[lasting, lasting].T
            self._remembered[lasting, lasting] += novelty * (known - self.prior[lasting, lasting])
            own_pull = known @ solution[lasting] - self._remembered_pull[lasting]
            self._remembered_pull[lasting] += novelty * own_pull
        self._frames += 1
        noise = self.sigmas.item(un.NOISE) * (misfit / USUAL_MISFIT) ** max(1 / self._frames, NOISE_RATE)
        self.sigmas[un.NOISE] = min(max(noise, LEAST_NOISE), MOST_NOISE)
        # Vibration averages to nothing. What stays in those unknowns is the ship's, and must not widen them.
        solution, wobble, unit = (
            solution.copy(),
            slice(un.WOBBLE, un.LASTING),
            self.sigmas.item(un.WOBBLE_SIGMA),
        )
        self._steady += max(1 / (1 + self._frames), 1 - VARIANCE_MEMORY) * (
            unit * solution[wobble] - self._steady
        )
        solution[wobble] -= self._steady / unit
        _learn_wobble(solution, variances, self._variances[0], self.sigmas)
        # From afar, parts that are out of place cannot be told from clutter, and show only as noise.
        least = max((noise / ORDINARY_NOISE) ** 2, 1.0)
        self.roughness = _learn_roughness(
            solution, variances, self.roughness, least, self._frames, self._variances[1:], self.part_sizes
        )
        self._refresh()
        if novelty:
            self.guess[lasting] += np.linalg.solve(self.prior[lasting, lasting], self.pull[lasting])
            self._refresh()

    def report(self, solution: np.ndarray, variances: np.ndarray, rows: np.ndarray) -> None:
        """Write the value and sigma of each of `results.CAMERA_TERMS`."""
        _report(solution, variances, self.sigmas, self.roughness, rows)

    def _refresh(self) -> None:
        remembered = self._remembered, self._remembered_pull
        _write_prior(*remembered, self.guess, self.roughness, self.part_sizes, self.prior, self.pull)


@helper
def _gather(solution: np.ndarray, variances: np.ndarray, unit: float, prior: float, sums: np.ndarray) -> None:
    """For MacKay's update of a prior's variance: the sum of squares over the number of unknowns observed."""
    sums[0] = VARIANCE_MEMORY * sums[0] + unit**2 * inner(solution, solution)
    sums[1] *= VARIANCE_MEMORY
    for variance in variances:
        sums[1] += 1 - variance / prior


@kernel
def _learn_wobble(solution: np.ndarray, variances: np.ndarray, sums: np.ndarray, sigmas: np.ndarray) -> None:
    wobble = sigmas[un.WOBBLE_SIGMA]
    _gather(solution[un.WOBBLE : un.LASTING], variances[un.WOBBLE : un.LASTING], wobble, 1.0, sums)
    size = ((sums[0] + INERTIA * wobble**2) / (sums[1] + INERTIA)) ** 0.5
    sigmas[un.WOBBLE_SIGMA] = min(max(size, LEAST_WOBBLE_PX), MOST_WOBBLE_PX)


@kernel
def _learn_roughness(
    solution: np.ndarray,
    variances: np.ndarray,
    roughness: float,
    least: float,
    frames: int,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> float:
    """Also writes each part's size. A part that stands out gets a wider prior, and leaves the rest theirs."""
    repeats = (1 - VARIANCE_MEMORY**frames) / (1 - VARIANCE_MEMORY)  # of one frame's word, in the sums
    squares, observed = INERTIA * roughness**2, INERTIA
    for part in range(PARTS):
        own = slice(un.OFFSETS + 3 * part, un.OFFSETS + 3 * part + 3)
        _gather(solution[own], variances[own], 1.0, sizes[part] ** 2, sums[part])
        square, seen = sums[part, 0] / repeats / roughness**2, sums[part, 1] / repeats
        sizes[part] = max((PART_FREEDOM + square) / (PART_FREEDOM + seen), 1.0) ** 0.5
        squares, observed = squares + sums[part, 0] / sizes[part] ** 2, observed + sums[part, 1]
    roughness = min(max((squares / observed) ** 0.5, least), MOST_ROUGHNESS)
    sizes *= roughness
    return roughness


@kernel
def _report(
    solution: np.ndarray, variances: np.ndarray, sigmas: np.ndarray, roughness: float, rows: np.ndarray
) -> None:
    units = (un.FOCAL_SIGMA, un.CENTRE_SIGMA, un.CENTRE_SIGMA, un.DISTORTION_SIGMA, un.READOUT_SIGMA)
    for row, unit in enumerate(units):
        rows[row, 0] = sigmas[unit] * solution[un.FOCAL + row]
        rows[row, 1] = sigmas[unit] * variances[un.FOCAL + row] ** 0.5
    rows[len(units), 0], rows[len(units), 1] = 0.0, roughness * sigmas[un.SHAPE_SIGMA]


@kernel
def _write_prior(
    remembered: np.ndarray,
    remembered_pull: np.ndarray,
    guess: np.ndarray,
    roughness: float,
    part_sizes: np.ndarray,
    prior: np.ndarray,
    pull: np.ndarray,
) -> None:
    for row in range(un.UNKNOWNS):
        for column in range(un.UNKNOWNS):
            prior[row, column] = remembered[row, column]
        size = 1.0 if row < un.LASTING else roughness if row >= un.RIM else max(roughness / ROUGH_SHIP, 1.0)
        size = part_sizes[(row - un.OFFSETS) // 3] if row >= un.OFFSETS else size
        prior[row, row] += (row >= un.GLOW) / size**2
        pull[row] = remembered_pull[row] - inner(prior[row], guess)
