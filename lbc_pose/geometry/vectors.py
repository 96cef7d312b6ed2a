"""Three-vectors and 3×3 matrices as tuples, which compiled code keeps in registers."""

import math

import numpy as np

from lbc_pose.compiled import helper

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]  # its rows

IDENTITY: Matrix = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@helper
def vector_at(array: np.ndarray, start: int) -> Vector:
    return array[start], array[start + 1], array[start + 2]


@helper
def matrix_of(array: np.ndarray) -> Matrix:
    return vector_at(array[0], 0), vector_at(array[1], 0), vector_at(array[2], 0)


@helper
def put(array: np.ndarray, start: int, vector: Vector) -> None:
    array[start], array[start + 1], array[start + 2] = vector


@helper
def put_block(array: np.ndarray, row: int, column: int, matrix: Matrix, times: float) -> None:
    for i in range(3):
        put(array[row + i], column, scaled(matrix[i], times))


@helper
def scaled(a: Vector, times: float) -> Vector:
    return times * a[0], times * a[1], times * a[2]


@helper
def plus(a: Vector, b: Vector, times: float) -> Vector:
    """a + times * b."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@helper
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / norm(a))


@helper
def cross_matrix(a: Vector) -> Matrix:
    return (0.0, -a[2], a[1]), (a[2], 0.0, -a[0]), (-a[1], a[0], 0.0)


@helper
def transposed(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@helper
def turned(m: Matrix, a: Vector) -> Vector:
    """m @ a."""
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


@helper
def turned_back(m: Matrix, a: Vector) -> Vector:
    """m.T @ a."""
    return plus(plus(scaled(m[0], a[0]), m[1], a[1]), m[2], a[2])


@helper
def product(m: Matrix, n: Matrix) -> Matrix:
    """m @ n."""
    return turned_back(n, m[0]), turned_back(n, m[1]), turned_back(n, m[2])
