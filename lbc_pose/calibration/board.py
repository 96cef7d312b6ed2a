"""A ChArUco board: its picture, its corners in an image, and its pose from them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lbc_pose.errors import InputError
from lbc_pose.geometry.camera import Camera
from lbc_pose.geometry.pose import Pose
from lbc_pose.geometry.rotation import exp_rotation

DICTIONARIES = {name[5:].lower(): code for name, code in vars(cv2.aruco).items() if name.startswith("DICT_")}
FEWEST_CORNERS = 8
CORNER_SIGMA_FLOOR = 0.03  # pixels; errors this small are systematic, whatever the residuals say
MAX_CORNER_SIGMA = 1.5
MIRROR_MARGIN = 25.0  # chi-square by which the true tilt must beat its mirror image


@dataclass(frozen=True)
class Board:
    """Its frame is OpenCV's: origin at the top left corner, x right, y down, z into the board."""

    columns: int = 7
    rows: int = 5
    square: float = 0.15  # metres
    marker_share: float = 0.75  # of a square's side
    dictionary: str = "4x4_50"
    legacy: bool = False  # the layout of OpenCV before 4.6, which differs for an even number of rows

    def __post_init__(self) -> None:
        if not (
            min(self.columns, self.rows) >= 4
            and 0.005 <= self.square <= 2
            and 0.3 <= self.marker_share <= 0.95
        ):
            raise InputError(
                "the board needs at least 4x4 squares of 0.005 to 2 m, with markers 0.3 to 0.95 as wide"
            )
        if self.columns * self.rows // 2 > len(self._markers.bytesList):
            raise InputError(
                f"dictionary {self.dictionary} has too few markers for {self.columns}x{self.rows}"
            )

    @property
    def size(self) -> np.ndarray:
        return np.array([self.columns, self.rows]) * self.square

    @cached_property
    def corners(self) -> np.ndarray:
        return np.asarray(self._pattern.getChessboardCorners(), np.float64).reshape(-1, 3)

    def picture(self, square_pixels: int) -> np.ndarray:
        """With a white margin of half a square."""
        size = ((self.columns + 1) * square_pixels, (self.rows + 1) * square_pixels)
        return self._pattern.generateImage(size, marginSize=square_pixels // 2)

    def find_corners(self, image: np.ndarray) -> np.ndarray:
        """A pixel for each of `corners`; NaN for those not found."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
        if grey.dtype != np.uint8:
            grey = cv2.convertScaleAbs(grey, alpha=255 / max(np.percentile(grey[::4, ::4], 99.9), 1))
        found, numbers, _, _ = self._detector.detectBoard(grey)
        pixels = np.full((len(self.corners), 2), np.nan)
        if numbers is not None:
            pixels[numbers.ravel().astype(int)] = found.reshape(-1, 2)
        return pixels

    def solve_pose(self, pixels: np.ndarray, camera: Camera) -> tuple[Pose, np.ndarray] | None:
        """camera_from_board and its covariance; None if corners are few, misfit, or leave the tilt open."""
        found = np.isfinite(pixels[:, 0])
        points = self.corners[found]
        if len(points) < FEWEST_CORNERS or np.linalg.matrix_rank(points - points[0], 1e-4) < 2:
            return None
        plane = np.ascontiguousarray(camera.unproject(pixels[found])[:, :2])
        no_lens = (np.eye(3), np.zeros(5))
        fits = []
        _, turns, shifts, _ = cv2.solvePnPGeneric(points, plane, *no_lens, flags=cv2.SOLVEPNP_IPPE)
        for turn, shift in zip(turns, shifts, strict=True):
            # In pixels, because OpenCV's stopping rule is absolute.
            turn, shift = cv2.solvePnPRefineLM(
                points, plane * camera.fx, np.diag([camera.fx, camera.fx, 1]), no_lens[1], turn, shift
            )
            pose = Pose(exp_rotation(turn.ravel()), shift.ravel())
            fits.append((float(np.sum((camera.project(pose.apply(points)) - pixels[found]) ** 2)), pose))
        (misfit, pose), (mirror_misfit, mirror) = sorted(fits, key=lambda fit: fit[0])
        variance = max(misfit / (2 * len(points) - 6), CORNER_SIGMA_FLOOR**2)
        distinct = pose.rotation[:, 2] @ mirror.rotation[:, 2] < np.cos(np.radians(2.0))
        if not variance < MAX_CORNER_SIGMA**2 or (
            distinct and mirror_misfit - misfit < MIRROR_MARGIN * variance
        ):
            return None
        step = 1e-6
        moved = np.array([camera.project(pose.stepped(delta).apply(points)) for delta in step * np.eye(6)])
        jacobian = (moved - camera.project(pose.apply(points))).reshape(6, -1) / step
        return pose, variance * np.linalg.inv(jacobian @ jacobian.T)

    @cached_property
    def _markers(self) -> cv2.aruco.Dictionary:
        return cv2.aruco.getPredefinedDictionary(DICTIONARIES[self.dictionary])

    @cached_property
    def _pattern(self) -> cv2.aruco.CharucoBoard:
        marker = self.square * self.marker_share
        pattern = cv2.aruco.CharucoBoard((self.columns, self.rows), self.square, marker, self._markers)
        pattern.setLegacyPattern(self.legacy)
        return pattern

    @cached_property
    def _detector(self) -> cv2.aruco.CharucoDetector:
        return cv2.aruco.CharucoDetector(self._pattern)
