import numpy as np
import pytest
from numba import errors, njit

from lbc_pose.compiled import helper
from lbc_pose.geometry.small_matrices import median


def test_a_helper_that_would_allocate_is_refused():
    doubled = helper(lambda values: (2 * values)[0])
    with pytest.raises((errors.NumbaError, RuntimeError), match="NRT"):
        njit(lambda values: doubled(values))(np.ones(3))


def test_the_median_is_the_upper_one():
    rng = np.random.default_rng(0)
    for count in range(1, 40):
        values = rng.integers(0, 12, count).astype(np.float32)
        assert median(values) == np.sort(values)[count // 2]
