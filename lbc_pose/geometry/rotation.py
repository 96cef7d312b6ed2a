"""Rotations. The helpers work on tuples, for compiled code; the functions after them, on arrays."""

import math
from typing import Any

import numpy as np

from lbc_pose.compiled import helper
from lbc_pose.geometry.vectors import Matrix, Vector, cross_matrix, dot, norm, plus, scaled


@helper
def matrix_of_turn(turn: Vector) -> Matrix:
    """The exponential map, from a rotation vector."""
    angle = max(norm(turn), 1e-30)
    (x, y, z), cosine = scaled(turn, math.sin(angle) / angle), math.cos(angle)
    spread = scaled(turn, 2.0 * (math.sin(0.5 * angle) / angle) ** 2)
    return (
        plus((cosine, -z, y), spread, turn[0]),
        plus((z, cosine, -x), spread, turn[1]),
        plus((-y, x, cosine), spread, turn[2]),
    )


@helper
def _quaternion(rotation: Matrix) -> tuple[Vector, float]:
    """Computed from its largest component, for precision."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
    trace = xx + yy + zz
    if trace >= max(xx, yy, zz):
        axis, w = (zy - yz, xz - zx, yx - xy), 1.0 + trace
    elif xx >= max(yy, zz):
        axis, w = (1.0 - trace + 2.0 * xx, yx + xy, zx + xz), zy - yz
    elif yy >= zz:
        axis, w = (yx + xy, 1.0 - trace + 2.0 * yy, zy + yz), xz - zx
    else:
        axis, w = (zx + xz, zy + yz, 1.0 - trace + 2.0 * zz), yx - xy
    scale = math.copysign(1 / math.sqrt(dot(axis, axis) + w * w), w)
    return scaled(axis, scale), w * scale


@helper
def turn_of_matrix(rotation: Matrix) -> Vector:
    """The logarithm, to a rotation vector."""
    axis, w = _quaternion(rotation)
    sine = max(norm(axis), 1e-30)
    return scaled(axis, 2.0 * math.atan2(sine, w) / sine)


def skew(vector: np.ndarray) -> np.ndarray:
    return np.array(cross_matrix(vector.tolist()))


def exp_rotation(rotation_vector: np.ndarray) -> np.ndarray:
    return np.array(matrix_of_turn(rotation_vector.tolist()))


def log_rotation(rotation: np.ndarray) -> np.ndarray:
    return np.array(turn_of_matrix(rotation.tolist()))


def quaternion_of(rotation: np.ndarray) -> np.ndarray:
    """x, y, z, w with w >= 0."""
    axis, w = _quaternion(rotation.tolist())
    return np.array((*axis, w))


def rotation_of(quaternion: np.ndarray) -> np.ndarray:
    """The matrix of an x, y, z, w quaternion of any non-zero length."""
    unit = np.asarray(quaternion, float) / np.linalg.norm(quaternion)
    cross = skew(unit[:3])
    return np.eye(3) + 2.0 * (unit[3] * cross + cross @ cross)


def rotation_from_euler(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """REP 103: roll about x, then pitch about y, then yaw about z, all fixed axes."""
    about_x, about_y, about_z = (exp_rotation(vector) for vector in np.diag([roll, pitch, float(yaw)]))
    return about_z @ about_y @ about_x


def approach_direction(slope: Any, bearing: Any) -> np.ndarray:
    """(..., 3) unit vectors from the landing spot to the aircraft. Bearing 0 is astern, positive to port."""
    return np.stack([-np.cos(slope) * np.cos(bearing), np.cos(slope) * np.sin(bearing), np.sin(slope)], -1)


def euler_of(rotation: np.ndarray) -> tuple[float, float, float]:
    """Roll, pitch and yaw: the inverse of `rotation_from_euler`."""
    return (
        float(np.arctan2(rotation[2, 1], rotation[2, 2])),
        float(np.arctan2(-rotation[2, 0], np.hypot(rotation[2, 1], rotation[2, 2]))),
        float(np.arctan2(rotation[1, 0], rotation[0, 0])),
    )
