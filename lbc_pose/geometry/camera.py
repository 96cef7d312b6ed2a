"""Camera models, with OpenCV's conventions: a pixel's centre has integer coordinates."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lbc_pose.compiled import helper, kernel
from lbc_pose.errors import InputError
from lbc_pose.geometry.vectors import Vector, vector_at

MAX_IMAGE_SIDE = 16384
WIDEST = 20  # the tangent of the widest angle from the axis that is used: 87°
COEFFICIENT_COUNTS = {"plumb_bob": (0, 4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}

# Layout of `Camera.lens`, the form that compiled code takes.
FX, FY, CX, CY, SKEW, KIND, MAX_RADIUS, COEFFICIENTS = range(8)
PINHOLE, POLYNOMIAL, FISHEYE = 0.0, 1.0, 2.0


@dataclass(frozen=True)
class Camera:
    """Intrinsics of the image as delivered, after any binning and cropping."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    skew: float = 0.0  # as a share of fx
    is_cut: bool = dataclasses.field(default=False, compare=False)  # so its centre may be anywhere

    def __post_init__(self) -> None:
        if not np.isfinite([self.fx, self.fy, self.cx, self.cy, self.skew, *self.distortion]).all():
            raise InputError("the calibration holds a value that is not a finite number")
        if self.fx <= 0 or self.fy <= 0:
            raise InputError("the camera is not calibrated: its focal length is not positive")
        if not (0 < self.width <= MAX_IMAGE_SIDE and 0 < self.height <= MAX_IMAGE_SIDE):
            raise InputError(f"image size {self.width}x{self.height} is outside 1 to {MAX_IMAGE_SIDE} a side")
        if self.model not in COEFFICIENT_COUNTS:
            raise InputError(f"unknown distortion model {self.model!r}: use {', '.join(COEFFICIENT_COUNTS)}")
        if len(self.distortion) not in COEFFICIENT_COUNTS[self.model]:
            raise InputError(f"{self.model} cannot have {len(self.distortion)} distortion coefficients")
        if any(self.distortion[12:]):
            raise InputError("tilted-sensor distortion (coefficients 13 and 14) is not supported")

    @staticmethod
    def pinhole(width: int, height: int, focal: float) -> Camera:
        return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, self.skew * self.fx, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def corners(self) -> np.ndarray:
        return np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * (self.width - 1.0, self.height - 1.0)

    @property
    def off_centre(self) -> float:
        """How far the optical axis is from the image's middle, as a share of its side."""
        return max(abs((self.cx + 0.5) / self.width - 0.5), abs((self.cy + 0.5) / self.height - 0.5))

    @property
    def is_pinhole(self) -> bool:
        return not (self.model == "equidistant" or any(self.distortion) or self.skew)

    @property
    def folds_in_image(self) -> bool:
        """Whether the lens model turns back short of a corner, as a fit to too few views does."""
        return bool(self.lens[MAX_RADIUS] < WIDEST and not self.describes(self.corners).all())

    @cached_property
    def lens(self) -> np.ndarray:
        kind = PINHOLE if self.is_pinhole else FISHEYE if self.model == "equidistant" else POLYNOMIAL
        lens = np.zeros(COEFFICIENTS + 14)
        lens[:COEFFICIENTS] = self.fx, self.fy, self.cx, self.cy, self.skew, kind, np.inf
        lens[COEFFICIENTS : COEFFICIENTS + len(self.distortion)] = self.distortion
        if kind != PINHOLE:
            lens[MAX_RADIUS] = _fold_radius(lens)
        return lens

    @cached_property
    def field(self) -> np.ndarray:
        """The left, top, right and bottom of the image, on the plane z = 1."""
        middles = [(0, self.cy), (self.cx, 0), (self.width - 1, self.cy), (self.cx, self.height - 1)]
        return self.unproject(np.array(middles))[range(4), (0, 1, 0, 1)]

    def view(self, x: float, y: float, width: int, height: int, bin_x: float = 1, bin_y: float = 1) -> Camera:
        """The camera of a `width` x `height` image cut at pixel (x, y) and then binned."""
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx / bin_x,
            fy=self.fy / bin_y,
            cx=(self.cx - x + 0.5) / bin_x - 0.5,
            cy=(self.cy - y + 0.5) / bin_y - 0.5,
            is_cut=True,
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """(n, 3) optical-frame points to (n, 2) pixels; NaN behind the camera or outside the lens model."""
        pixels = np.empty((len(points), 2))
        _project_all(self.lens, np.ascontiguousarray(points, np.float64), pixels)
        return pixels

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) pixels to (n, 3) rays with z = 1. Those beyond the lens model get a ray at its limit."""
        rays = np.ones((len(pixels), 3))
        _unproject_all(self.lens, np.ascontiguousarray(pixels, np.float64), rays)
        return rays

    def describes(self, pixels: np.ndarray) -> np.ndarray:
        """Which pixels the lens model reaches."""
        return np.abs(self.project(self.unproject(pixels)) - pixels).sum(axis=1) < 0.01

    def sees(self, point: np.ndarray) -> bool:
        return _sees(self.lens, self.width, self.height, point)

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(((pixels >= 0) & (pixels <= (self.width - 1, self.height - 1))).all(axis=-1))


@helper
def _distort(lens: np.ndarray, x: float, y: float) -> tuple[float, float]:
    c = COEFFICIENTS
    r2 = x * x + y * y
    if lens[KIND] == FISHEYE:
        radius = max(math.sqrt(r2), 1e-12)
        angle = math.atan(radius)
        a2 = angle * angle
        gain = angle * (1 + a2 * (lens[c] + a2 * (lens[c + 1] + a2 * (lens[c + 2] + a2 * lens[c + 3]))))
        return x * gain / radius, y * gain / radius
    gain = 1 + r2 * (lens[c] + r2 * (lens[c + 1] + r2 * lens[c + 4]))
    gain /= 1 + r2 * (lens[c + 5] + r2 * (lens[c + 6] + r2 * lens[c + 7]))
    p1, p2 = lens[c + 2], lens[c + 3]
    return (
        x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (lens[c + 8] + r2 * lens[c + 9]),
        y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y + r2 * (lens[c + 10] + r2 * lens[c + 11]),
    )


@kernel
def _fold_radius(lens: np.ndarray) -> float:
    """Beyond this radius the fitted polynomial turns back and would put far-off points in the image."""
    reached = 0.0
    for hundredths in range(1, 100 * WIDEST):
        distorted = _distort(lens, hundredths / 100, 0.0)[0]
        if distorted <= reached:
            return (hundredths - 1) / 100
        reached = distorted
    return float(WIDEST)


@helper
def project_point(lens: np.ndarray, point: Vector) -> tuple[float, float]:
    x, y, z = point
    if z <= 1e-9:
        return np.nan, np.nan
    x, y = x / z, y / z
    if lens[KIND] != PINHOLE:
        if x * x + y * y > lens[MAX_RADIUS] ** 2:
            return np.nan, np.nan
        x, y = _distort(lens, x, y)
    return lens[FX] * (x + lens[SKEW] * y) + lens[CX], lens[FY] * y + lens[CY]


@helper
def _undistort(lens: np.ndarray, goal_x: float, goal_y: float) -> tuple[float, float]:
    h, limit = 1e-7, lens[MAX_RADIUS] - 1e-6
    x, y = _within(goal_x, goal_y, limit / 2)
    for _ in range(40):
        at_x, at_y = _distort(lens, x, y)
        miss_x, miss_y = goal_x - at_x, goal_y - at_y
        if abs(miss_x) + abs(miss_y) < 1e-11:
            break
        right_x, right_y = _distort(lens, x + h, y)
        down_x, down_y = _distort(lens, x, y + h)
        a, b, c, d = right_x - at_x, down_x - at_x, right_y - at_y, down_y - at_y
        scale = h / (a * d - b * c)
        # Near a fold the slope vanishes, and a whole step would go anywhere.
        step_x, step_y = _within(
            scale * (d * miss_x - b * miss_y), scale * (a * miss_y - c * miss_x), math.hypot(x, y) / 2 + 0.01
        )
        x, y = _within(x + step_x, y + step_y, limit)
    return x, y


@helper
def _within(x: float, y: float, radius: float) -> tuple[float, float]:
    share = min(radius / (math.hypot(x, y) + 1e-300), 1.0)
    return share * x, share * y


@helper
def unproject_pixel(lens: np.ndarray, u: float, v: float) -> tuple[float, float]:
    x, y = (u - lens[CX]) / lens[FX], (v - lens[CY]) / lens[FY]
    if lens[KIND] != PINHOLE:
        x, y = _undistort(lens, x - lens[SKEW] * y, y)
    return x, y


@kernel
def _sees(lens: np.ndarray, width: int, height: int, point: np.ndarray) -> bool:
    u, v = project_point(lens, vector_at(point, 0))
    return 0 <= u <= width - 1 and 0 <= v <= height - 1


@kernel
def _project_all(lens: np.ndarray, points: np.ndarray, pixels: np.ndarray) -> None:
    for i in range(len(points)):
        pixels[i, 0], pixels[i, 1] = project_point(lens, vector_at(points[i], 0))


@kernel
def _unproject_all(lens: np.ndarray, pixels: np.ndarray, rays: np.ndarray) -> None:
    for i in range(len(pixels)):
        rays[i, 0], rays[i, 1] = unproject_pixel(lens, pixels[i, 0], pixels[i, 1])
