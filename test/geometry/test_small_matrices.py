import numpy as np
import pytest

from lbc_pose.geometry.small_matrices import factorise, median, whiten_rows


def positive_definite(size):
    root = np.random.default_rng(size).normal(size=(size, size + 3))
    return root @ root.T


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 7, 8, 13])
def test_the_factor_is_numpy_s_whatever_the_size(size):
    matrix = positive_definite(size)
    factor = np.tril(matrix) + np.triu(np.full_like(matrix, 9.0), 1)  # only the lower half is read
    factorise(factor)
    assert factor == pytest.approx(np.linalg.cholesky(matrix))


def test_a_matrix_that_is_not_positive_ends_in_nan():
    matrix = positive_definite(7) - 50 * np.eye(7)
    factorise(matrix)
    assert np.isnan(matrix[-1, -1])


@pytest.mark.parametrize(("first", "count"), [(0, 13), (3, 4), (6, 7), (12, 1)])
def test_whitened_units_are_columns_of_the_factor_s_inverse(first, count):
    lower, rows = np.linalg.cholesky(positive_definite(13)), np.eye(13)[first : first + count].copy()
    whiten_rows(lower, rows, first)
    assert rows == pytest.approx(np.linalg.inv(lower).T[first : first + count])


def test_the_median_is_the_upper_one():
    rng = np.random.default_rng(0)
    for count in range(1, 40):
        values = rng.integers(0, 12, count).astype(np.float32)
        assert median(values) == np.sort(values)[count // 2]
