import numpy as np
import pytest
from numba import errors

from lbc_pose.compiled import helper, kernel, scratch
from lbc_pose.geometry.small_matrices import median


@helper
def _count_into(rows, columns, total):
    counts, flags = scratch((rows, columns)), scratch((rows, 2, columns), np.uint8)
    for row in range(rows):
        for column in range(columns):
            counts[row, column] += row + flags[row, 1, column]
            flags[row, 0, column] = 200
    total[0] += counts[-1, -1] + counts.sum() + flags[0, 0, 0]


def _repeat(times, total):
    for _ in range(times):
        _count_into(20, 30, total)


def test_scratch_starts_as_zeros_on_every_call_as_it_does_in_python():
    compiled, plain = np.zeros((2, 1))
    kernel(_repeat)(100_000, compiled)  # enough to overflow a stack that was not given back
    _repeat(1, plain)
    assert compiled[0] == 100_000 * plain[0] > 0


def test_a_kernel_that_would_allocate_is_refused():
    with pytest.raises((errors.NumbaError, RuntimeError), match="NRT"):
        kernel(lambda values: (2 * values)[0])(np.ones(3))


def test_the_median_is_the_upper_one():
    rng = np.random.default_rng(0)
    for count in range(1, 40):
        values = rng.integers(0, 12, count).astype(np.float32)
        assert median(values) == np.sort(values)[count // 2]
