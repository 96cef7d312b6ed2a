"""Linear algebra in place, for sizes at which a call into BLAS or LAPACK costs more than the sums."""

import math

import numpy as np

from lbc_pose.compiled import helper, scratch


@helper
def factorise(matrix: np.ndarray) -> None:
    """Replace a matrix by its lower Cholesky factor, whose last element is NaN unless it was positive."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for k in range(np.uint64(column)):  # unsigned, or numba's test for negative indices stops vectors
                rest -= matrix[row, k] * matrix[column, k]
            if column < row:
                matrix[row, column], matrix[column, row] = rest / matrix[column, column], 0.0
            else:
                matrix[row, row] = math.sqrt(rest) if rest > 0 else math.nan


@helper
def whiten(lower: np.ndarray, vector: np.ndarray, first: int) -> None:
    """Replace a vector, which is zero before `first`, by its product with the factor's inverse."""
    for row in range(first, len(vector)):
        rest = vector[row]
        for k in range(np.uint64(first), np.uint64(row)):
            rest -= lower[row, k] * vector[k]
        vector[row] = rest / lower[row, row]


@helper
def substitute(lower: np.ndarray, vector: np.ndarray) -> None:
    """Replace a right-hand side by the solution, given the matrix's factor."""
    whiten(lower, vector, 0)
    for row in range(len(vector) - 1, -1, -1):
        solved = vector[row] = vector[row] / lower[row, row]
        for k in range(np.uint64(row)):
            vector[k] -= lower[row, k] * solved


@helper
def inner(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def variance_along(jacobian: np.ndarray, covariance: np.ndarray) -> float:
    """jacobian @ covariance @ jacobian, for one row."""
    total = 0.0
    for i in range(len(jacobian)):
        total += jacobian[i] * inner(covariance[i], jacobian)
    return total


@helper
def add_product(total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """total += left @ right, skipping the zeros of `left`."""
    for row in range(len(left)):
        for k in range(len(right)):
            factor = left[row, k]
            if factor:
                for column in range(right.shape[1]):
                    total[row, column] += factor * right[k, column]


@helper
def add_covariance(total: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray) -> None:
    """total += jacobian @ covariance @ jacobian.T."""
    rows, columns = jacobian.shape
    half, flipped = scratch((rows, columns)), scratch((columns, rows))
    add_product(half, jacobian, covariance)
    for row in range(rows):
        for column in range(columns):
            flipped[column, row] = half[row, column]
    add_product(total, jacobian, flipped)


@helper
def median(values: np.ndarray) -> float:
    """The upper one, of values that are not negative. Numba's own would allocate."""
    low, high = -1.0, math.inf  # it is above the first and no more than the second
    for value in values:
        if low < value < high:
            no_larger = 0
            for k in range(len(values)):
                no_larger += values[k] <= value
            low, high = (low, float(value)) if no_larger > len(values) // 2 else (float(value), high)
    return high
