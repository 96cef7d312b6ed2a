"""Linear algebra for the 3 to 7 rows of a pose problem, where a call into LAPACK costs more than the sums."""

import numpy as np
from numba import njit


@njit(cache=True, error_model="numpy")
def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor. Its last element is NaN if the matrix is not positive definite."""
    lower = np.zeros(matrix.shape)
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for k in range(column):
                rest -= lower[row, k] * lower[column, k]
            lower[row, column] = np.sqrt(rest) if row == column else rest / lower[column, column]
    return lower


@njit(cache=True, error_model="numpy")
def _substitute(lower: np.ndarray, vector: np.ndarray) -> None:
    for row in range(len(vector)):
        for k in range(row):
            vector[row] -= lower[row, k] * vector[k]
        vector[row] /= lower[row, row]
    for row in range(len(vector) - 1, -1, -1):
        for k in range(row + 1, len(vector)):
            vector[row] -= lower[k, row] * vector[k]
        vector[row] /= lower[row, row]


@njit(cache=True)
def solve_positive(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    solution = vector.copy()
    _substitute(cholesky(matrix), solution)
    return solution


@njit(cache=True)
def invert_positive(matrix: np.ndarray) -> np.ndarray:
    lower, inverse = cholesky(matrix), np.eye(len(matrix))
    for row in inverse:
        _substitute(lower, row)
    return inverse
