"""Linear algebra in place, for sizes at which a call into BLAS or LAPACK costs more than the sums."""

import math

import numpy as np

from lbc_pose.compiled import allocating_helper, helper

ONE = np.uint64(1)


@helper
def add_inner_products(
    totals: np.ndarray, vector: np.ndarray, rows: np.ndarray, first: int, start: int, stop: int, sign: float
) -> None:
    """Add to `totals` the vector's products with four rows from `first`, summed from `start` to `stop`.

    Four sums at once need few loads. Indices are unsigned, or numba's test for negative ones stops vectors.
    """
    at, last = np.uint64(first), np.uint64(len(rows) - 1)
    second, third, fourth = min(at + ONE, last), min(at + ONE + ONE, last), min(at + ONE + ONE + ONE, last)
    a = b = c = d = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        a, b = a + vector[k] * rows[at, k], b + vector[k] * rows[second, k]
        c, d = c + vector[k] * rows[third, k], d + vector[k] * rows[fourth, k]
    totals[at] += sign * a
    totals[second] += sign * b if second > at else 0.0
    totals[third] += sign * c if third > second else 0.0
    totals[fourth] += sign * d if fourth > third else 0.0


@helper
def _finish_column(lower: np.ndarray, rows: np.ndarray, block: int, column: int) -> None:
    """What `add_inner_products` leaves of a forward substitution: the part within its four columns."""
    at = np.uint64(column)
    for row in range(np.uint64(len(rows))):
        rest = rows[row, at]
        for k in range(3):
            if block + k < column:
                rest -= rows[row, np.uint64(block + k)] * lower[at, np.uint64(block + k)]
        rows[row, at] = rest / lower[at, at]


@helper
def factorise(matrix: np.ndarray) -> None:
    """Replace a matrix by its lower Cholesky factor, whose last element is NaN unless it was positive."""
    size = len(matrix)
    for block in range(0, size, 4):
        for row in range(block, size if block else 0):
            add_inner_products(matrix[row], matrix[row], matrix, block, 0, block, -1.0)
        for column in range(block, min(block + 4, size)):
            rest = matrix[column, column]
            for k in range(block, column):
                rest -= matrix[column, k] ** 2
            matrix[column, column] = math.sqrt(rest) if rest > 0 else math.nan
            _finish_column(matrix, matrix[column + 1 :], block, column)
            for k in range(np.uint64(column + 1), np.uint64(size)):
                matrix[np.uint64(column), k] = 0.0


@helper
def whiten_rows(lower: np.ndarray, rows: np.ndarray, first: int) -> None:
    """`whiten` each row. Row n is zero before `first` + n."""
    for block in range(first, len(lower), 4):
        for row in range(min(block - first, len(rows))):
            add_inner_products(rows[row], rows[row], lower, block, first + row, block, -1.0)
        for column in range(block, min(block + 4, len(lower))):
            _finish_column(lower, rows[: column + 1 - first], block, column)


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


@allocating_helper
def add_covariance(total: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray) -> None:
    """total += jacobian @ covariance @ jacobian.T."""
    rows, columns = jacobian.shape
    half, flipped = np.zeros((rows, columns)), np.zeros((columns, rows))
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
