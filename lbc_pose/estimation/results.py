"""What each stage hands to the next. Poses are camera_from_ship; covariances follow `geometry.pose`."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lbc_pose.estimation.states import Cause, State
from lbc_pose.geometry.pose import Pose

# The rows of `calibration`: how the truth differs from the user's files, and one sigma. Shares, pixels,
# seconds, radians and metres. The mounting and the gyro's bias are about the optical axes.
CAMERA_TERMS = ("focal", "centre_x", "centre_y", "distortion", "readout", "shape")
LASER_TERMS = ("laser_right", "laser_down", "laser_clock", "laser_bias")
IMU_TERMS = (*(f"{name}_{axis}" for name in ("mounting", "gyro_bias") for axis in "xyz"), "imu_clock")
CALIBRATION_TERMS = CAMERA_TERMS + LASER_TERMS + IMU_TERMS


class Protection(NamedTuple):
    """Bounds on the error that hold even if one part of the ship, or the laser, is wrong."""

    translation: float  # metres
    rotation: float  # radians
    lateral: float  # metres, of the camera's place along the ship's y
    vertical: float  # and along its z


class Residuals(NamedTuple):
    """How far each sensor was from what was expected of it, in one frame. NaN where it was not heard."""

    edges: float = math.nan  # pixels: the median of what the fit leaves
    edges_in_place: float = math.nan  # their share of those that were looked for
    laser: float = math.nan  # metres by which the newest return that was used is too long
    imu: float = math.nan  # radians by which the attitude that it foresaw misses the camera's


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    """The solver's poses for one frame, best first. Empty when the landmarks show no ship."""

    stamp_ns: int
    poses: tuple[Pose, ...]
    landmarks: np.ndarray  # `Landmarks.points` of that frame


@dataclass(frozen=True, slots=True)
class RangeFix:
    """A laser return turned into the distance from the camera to the ship's origin."""

    stamp_ns: int
    distance: float
    sigma: float


@dataclass(slots=True, eq=False)
class LastingError:
    """What the calibration and the ship's shape leave in a pose. No averaging over frames shrinks it."""

    covariance: np.ndarray
    # For each part of the ship, if it is out of place: the step to the pose that allows for that, and three
    # more steps whose outer products add to the covariance.
    part_faults: np.ndarray
    # What the laser says of that error, if it is right: rows with a variance of one, each a Jacobian by the
    # pose's step and then what was measured.
    laser_rows: np.ndarray = field(default_factory=lambda: np.zeros((0, 7)))
    # More variance of the range, as a share, which holds if the laser is right about the calibration.
    scale_variance: float = 0.0


@dataclass(slots=True, eq=False)
class Track:
    """The tracker's result for one frame. `pose` is None when it found no ship.

    `pose` comes from the camera alone, and `covariance` is the part of its error that changes.
    """

    stamp_ns: int
    trusted: bool
    reason: str  # why not; empty when trusted
    pose: Pose | None = None
    covariance: np.ndarray | None = None
    lasting: LastingError | None = None
    cause: Cause = Cause.NONE
    calibration: np.ndarray | None = None  # the camera's and the laser's rows
    laser_fault: str = ""  # why a fitted laser is left out
    source: str = ""  # see `Frame.source`
    sees_spot: bool = True  # or the pose is carried to it from parts that may be out of place
    glimpsed: bool = False  # too much was hidden for a pose, as by a rotor blade, but the ship is still there
    residuals: Residuals | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Hint:
    """Where another camera puts the ship, in the frame of the camera `source`."""

    stamp_ns: int
    source: str
    pose: Pose
    twist: np.ndarray
    covariance: np.ndarray


@dataclass(slots=True, eq=False)
class Estimate:
    """The product's answer. Use `pose` only when `valid`; the other arrays are None whenever `pose` is."""

    stamp_ns: int
    state: State
    reason: str  # why it is not valid; empty when it is
    pose: Pose | None = None
    covariance: np.ndarray | None = None
    # Rate of the pose's step, in the optical frame: d(translation)/dt, then angular velocity.
    twist: np.ndarray | None = None
    twist_covariance: np.ndarray | None = None
    # The camera's velocity relative to the landing spot, in ship axes, without the sweep of the rocking deck.
    velocity: np.ndarray | None = None
    velocity_covariance: np.ndarray | None = None
    protection: Protection | None = None
    cause: Cause = Cause.NONE  # the kind of `reason`
    calibration: np.ndarray | None = None  # see CALIBRATION_TERMS
    # Why a fitted sensor is left out. The pose may be valid without it.
    laser_fault: str = ""
    imu_fault: str = ""
    # Why the camera's stated mounting cannot be right. The pose, in the camera's frame, does not rest on it.
    mounting_fault: str = ""
    source: str = ""  # the camera that leads. The pose is in the first camera's frame all the same.
    residuals: Residuals | None = None  # of its own frame; a prediction has none

    @property
    def valid(self) -> bool:
        return self.state is State.TRACKING

    def calibration_by_name(self) -> dict[str, list[float]]:
        rows = [] if self.calibration is None else self.calibration.tolist()
        return dict(zip(CALIBRATION_TERMS, rows, strict=False))
