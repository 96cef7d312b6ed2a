"""The one pose type.

A pose error, step or covariance always has the order x, y, z, rx, ry, rz, along and about the axes of the
frame that the pose maps into, as in ROS: `t + step[:3]` and `exp(step[3:]) @ R`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from lbc_pose.geometry.rotation import exp_rotation, log_rotation, quaternion_of, rotation_of, skew

# Orientation of the optical frame (x right, y down, z forward) in a forward, left, up frame.
BODY_FROM_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


@dataclass(frozen=True, slots=True, eq=False)
class Pose:
    """A rigid transform, named by direction: `a_from_b.apply(points_in_b)` gives points in a.

    Both arrays are C-contiguous float64, so that compiled code needs one version only.
    """

    rotation: np.ndarray
    translation: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "rotation", np.ascontiguousarray(self.rotation, np.float64))
        object.__setattr__(self, "translation", np.ascontiguousarray(self.translation, np.float64))

    @staticmethod
    def identity() -> Pose:
        return Pose(np.eye(3), np.zeros(3))

    @staticmethod
    def from_quaternion(quaternion_xyzw: np.ndarray, translation: np.ndarray) -> Pose:
        return Pose(rotation_of(quaternion_xyzw), translation)

    @staticmethod
    def looking_at(eye: np.ndarray, target: np.ndarray, bank: float = 0.0) -> Pose:
        """camera_from_world for a camera at `eye` that faces `target`, in a world with z up."""
        forward = (target - eye) / np.linalg.norm(target - eye)
        right = np.array([forward[1], -forward[0], 0.0]) / np.hypot(forward[0], forward[1])
        level = np.stack([right, skew(forward) @ right, forward])
        rotation = exp_rotation(np.array([0.0, 0.0, -bank])) @ level
        return Pose(rotation, -rotation @ eye)

    @property
    def quaternion(self) -> np.ndarray:
        """x, y, z, w."""
        return quaternion_of(self.rotation)

    @property
    def distance(self) -> float:
        return math.hypot(*self.translation.tolist())

    @property
    def viewpoint(self) -> np.ndarray:
        """For camera_from_ship, the camera's position in the ship frame."""
        return -self.translation @ self.rotation

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.rotation @ other.translation + self.translation)

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, self.viewpoint)

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.translation

    def stepped(self, step: np.ndarray, times: float = 1.0) -> Pose:
        return Pose(
            *step_pose(self.rotation, self.translation, np.ascontiguousarray(step, np.float64), times)
        )

    def minus(self, other: Pose) -> np.ndarray:
        """The step that takes `other` to this pose."""
        turn = log_rotation(self.rotation @ other.rotation.T)
        return np.concatenate((self.translation - other.translation, turn))

    def interpolate(self, other: Pose, fraction: float) -> Pose:
        return self.stepped(other.minus(self), fraction)

    def inverse_jacobian(self) -> np.ndarray:
        """Maps a step of this pose to the step of its inverse."""
        jacobian = np.zeros((6, 6))
        jacobian[:3, :3] = jacobian[3:, 3:] = -self.rotation.T
        jacobian[:3, 3:] = -self.rotation.T @ skew(self.translation)
        return jacobian


@njit(cache=True)
def step_pose(
    rotation: np.ndarray, translation: np.ndarray, step: np.ndarray, times: float
) -> tuple[np.ndarray, np.ndarray]:
    return exp_rotation(times * step[3:]) @ rotation, translation + times * step[:3]


FORWARD_CAMERA = Pose(
    BODY_FROM_OPTICAL, np.zeros(3)
)  # body_from_camera for a camera that looks straight ahead
