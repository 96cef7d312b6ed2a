"""The one pose type.

A pose error, step or covariance always has the order x, y, z, rx, ry, rz, along and about the axes of the
frame that the pose maps into, as in ROS: `t + step[:3]` and `exp(step[3:]) @ R`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lbc_pose.compiled import helper, kernel
from lbc_pose.geometry.rotation import (
    exp_rotation,
    matrix_of_turn,
    quaternion_of,
    rotation_of,
    skew,
    turn_of_matrix,
)
from lbc_pose.geometry.vectors import (
    Matrix,
    Vector,
    matrix_of,
    plus,
    product,
    put,
    put_block,
    scaled,
    transposed,
    turned,
    turned_back,
    vector_at,
)

Rigid = tuple[Matrix, Vector]  # a pose inside compiled code

# Orientation of the optical frame (x right, y down, z forward) in a forward, left, up frame.
BODY_FROM_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


@dataclass(slots=True, eq=False, init=False)
class Pose:
    """A rigid transform, named by direction: `a_from_b.apply(points_in_b)` gives points in a.

    Both arrays are C-contiguous float64, so that compiled code needs one version only. Treat it as a value:
    it is not frozen only because that would slow every frame.
    """

    rotation: np.ndarray
    translation: np.ndarray

    def __init__(self, rotation: np.ndarray | Matrix, translation: np.ndarray | Vector) -> None:
        self.rotation = np.ascontiguousarray(rotation, float)
        self.translation = np.ascontiguousarray(translation, float)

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
        return -self.translation.dot(self.rotation)  # much quicker than @ at this size

    def __matmul__(self, other: Pose) -> Pose:
        return Pose(self.rotation @ other.rotation, self.rotation @ other.translation + self.translation)

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, self.viewpoint)

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.translation

    def stepped(self, step: np.ndarray, times: float = 1.0) -> Pose:
        moved = Pose(self.rotation.copy(), self.translation.copy())
        _step(moved.rotation, moved.translation, np.ascontiguousarray(step, float), times)
        return moved

    def minus(self, other: Pose) -> np.ndarray:
        """The step that takes `other` to this pose."""
        return np.array(_minus(self.rotation, self.translation, other.rotation, other.translation))

    def interpolate(self, other: Pose, fraction: float) -> Pose:
        return self.stepped(other.minus(self), fraction)

    def inverse_jacobian(self) -> np.ndarray:
        """Maps a step of this pose to the step of its inverse."""
        jacobian = np.zeros((6, 6))
        jacobian[:3, :3] = jacobian[3:, 3:] = -self.rotation.T
        jacobian[:3, 3:] = -self.rotation.T @ skew(self.translation)
        return jacobian


# body_from_camera for a camera that looks straight ahead.
FORWARD_CAMERA = Pose(BODY_FROM_OPTICAL, np.zeros(3))


@helper
def rigid_of(rotation: np.ndarray, translation: np.ndarray) -> Rigid:
    return matrix_of(rotation), vector_at(translation, 0)


@helper
def put_rigid(rotation: np.ndarray, translation: np.ndarray, pose: Rigid) -> None:
    put_block(rotation, 0, 0, pose[0], 1.0)
    put(translation, 0, pose[1])


@helper
def placed(pose: Rigid, point: Vector) -> Vector:
    return plus(turned(pose[0], point), pose[1], 1.0)


@helper
def viewpoint_of(pose: Rigid) -> Vector:
    return scaled(turned_back(pose[0], pose[1]), -1.0)


@helper
def step_pose(pose: Rigid, step: np.ndarray, times: float) -> Rigid:
    turn = matrix_of_turn(scaled(vector_at(step, 3), times))
    return product(turn, pose[0]), plus(pose[1], vector_at(step, 0), times)


@kernel
def _step(rotation: np.ndarray, translation: np.ndarray, step: np.ndarray, times: float) -> None:
    put_rigid(rotation, translation, step_pose(rigid_of(rotation, translation), step, times))


@kernel
def _minus(
    rotation: np.ndarray, translation: np.ndarray, from_rotation: np.ndarray, from_translation: np.ndarray
) -> tuple[float, ...]:
    turn = turn_of_matrix(product(matrix_of(rotation), transposed(matrix_of(from_rotation))))
    return plus(vector_at(translation, 0), vector_at(from_translation, 0), -1.0) + turn
