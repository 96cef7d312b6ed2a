"""SO(3) kernels, callable from Python and from other compiled code."""

import numpy as np
from numba import njit


@njit(cache=True)
def skew(vector: np.ndarray) -> np.ndarray:
    matrix = np.zeros((3, 3))
    matrix[0, 1], matrix[0, 2], matrix[1, 2] = -vector[2], vector[1], -vector[0]
    matrix[1, 0], matrix[2, 0], matrix[2, 1] = vector[2], -vector[1], vector[0]
    return matrix


@njit(cache=True)
def exp_rotation(rotation_vector: np.ndarray) -> np.ndarray:
    x, y, z = rotation_vector[0], rotation_vector[1], rotation_vector[2]
    angle = max(np.sqrt(x * x + y * y + z * z), 1e-30)
    matrix = skew(rotation_vector)
    matrix *= np.sin(angle) / angle
    versine = 2.0 * (np.sin(0.5 * angle) / angle) ** 2
    for row in range(3):
        for column in range(3):
            matrix[row, column] += versine * rotation_vector[row] * rotation_vector[column]
        matrix[row, row] += np.cos(angle)
    return matrix


@njit(cache=True)
def quaternion_of(rotation: np.ndarray) -> np.ndarray:
    """x, y, z, w with w >= 0, computed from the largest component for precision."""
    quaternion = np.empty(4)
    trace = rotation[0, 0] + rotation[1, 1] + rotation[2, 2]
    i = int(np.argmax(np.diag(rotation)))
    if trace >= rotation[i, i]:
        for axis in range(3):
            j, k = (axis + 1) % 3, (axis + 2) % 3
            quaternion[axis] = rotation[k, j] - rotation[j, k]
        quaternion[3] = 1.0 + trace
    else:
        j, k = (i + 1) % 3, (i + 2) % 3
        quaternion[i] = 1.0 - trace + 2.0 * rotation[i, i]
        quaternion[j] = rotation[j, i] + rotation[i, j]
        quaternion[k] = rotation[k, i] + rotation[i, k]
        quaternion[3] = rotation[k, j] - rotation[j, k]
    quaternion /= np.copysign(np.sqrt(np.sum(quaternion**2)), quaternion[3])
    return quaternion


@njit(cache=True)
def log_rotation(rotation: np.ndarray) -> np.ndarray:
    quaternion = quaternion_of(rotation)
    sine = max(np.sqrt(np.sum(quaternion[:3] ** 2)), 1e-30)
    return quaternion[:3] * (2.0 * np.arctan2(sine, quaternion[3]) / sine)


def rotation_of(quaternion: np.ndarray) -> np.ndarray:
    """The matrix of an x, y, z, w quaternion of any non-zero length."""
    unit = np.asarray(quaternion, float) / np.linalg.norm(quaternion)
    cross = skew(unit[:3])
    return np.eye(3) + 2.0 * (unit[3] * cross + cross @ cross)


def rotation_from_euler(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """REP 103: roll about x, then pitch about y, then yaw about z, all fixed axes."""
    about_x, about_y, about_z = (exp_rotation(vector) for vector in np.diag([roll, pitch, float(yaw)]))
    return about_z @ about_y @ about_x


def euler_of(rotation: np.ndarray) -> tuple[float, float, float]:
    """Roll, pitch and yaw: the inverse of `rotation_from_euler`."""
    return (
        float(np.arctan2(rotation[2, 1], rotation[2, 2])),
        float(np.arctan2(-rotation[2, 0], np.hypot(rotation[2, 1], rotation[2, 2]))),
        float(np.arctan2(rotation[1, 0], rotation[0, 0])),
    )


@njit(cache=True, inline="always")
def rotate(rotation: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """`rotation @ (x, y, z)` for hot loops, where an array for the result would cost more than the sums."""
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z,
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z,
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z,
    )
