"""What each stage hands to the next. Poses are camera_from_ship; covariances follow `geometry.pose`."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from lbc_pose.geometry.pose import Pose


class State(str, Enum):
    SEARCHING = "searching"  # no ship has been tracked yet
    CONFIRMING = "confirming"  # a pose is being followed but a check has not passed
    TRACKING = "tracking"  # the only valid state
    COASTING = "coasting"  # the pose is a prediction, for a short time
    LOST = "lost"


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
class Track:
    """The tracker's result for one frame. `pose` is None when it found no ship.

    `pose` and `covariance` come from the image alone, so that the filter counts each laser return once.
    """

    stamp_ns: int
    trusted: bool
    reason: str  # why not; empty when trusted
    pose: Pose | None = None
    covariance: np.ndarray | None = None
    range_fix: RangeFix | None = None


@dataclass(slots=True, eq=False)
class Estimate:
    """The product's answer. Use `pose` only when `valid`; the other fields are None whenever `pose` is."""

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

    @property
    def valid(self) -> bool:
        return self.state is State.TRACKING
